package report

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// Of the schedules that were set at run time, a timetable lists this many, and counts no more than this.
	listedSchedules, countedSchedules = 20, 200_000
	// A page of schedules with these names is read at once.
	namesAtOnce = 1000
)

// Timetable is the declared schedules, and a summary of the others.
type Timetable struct {
	Schedules      []tables.Schedule // by name: all that are declared, and the others that are due first
	Active, Paused int               // of the others
	Cut            bool              // there are more than were counted
}

// ReadTimetable reads a bounded number of rows.
func ReadTimetable(ctx context.Context, db *sqldb.DB) (t Timetable, err error) {
	err = db.Read(ctx, func(x sqldb.Session) error {
		declared, err := tables.ScheduleColumns.Select(x, "ack_schedule {by next} WHERE declared = 1")
		if err != nil {
			return err
		}
		const active = "ack_schedule {by next} WHERE declared = 0 AND next_at < ? ORDER BY next_at LIMIT ?"
		first, err := tables.ScheduleColumns.Select(x, active, tables.PausedAt, listedSchedules)
		if t.Schedules = slices.Concat(declared, first); err != nil {
			return err
		}
		return x.SQL(`SELECT (SELECT COUNT(*) FROM (SELECT 1 AS one FROM `+active+`) a), (SELECT COUNT(*) FROM (
			SELECT 1 AS one FROM ack_schedule {by next} WHERE declared = 0 AND next_at >= ? LIMIT ?) p)`,
			tables.PausedAt, countedSchedules, tables.PausedAt, countedSchedules).Scan(&t.Active, &t.Paused)
	})
	slices.SortFunc(t.Schedules, func(a, b tables.Schedule) int { return cmp.Compare(a.Name, b.Name) })
	t.Cut = max(t.Active, t.Paused) == countedSchedules
	return t, err
}

// SchedulesNamed reads those of some schedules that exist, and then the database's clock.
func SchedulesNamed(
	ctx context.Context, db *sqldb.DB, names ...string,
) (byName map[string]tables.Schedule, now sqldb.Time, err error) {
	byName = map[string]tables.Schedule{}
	err = db.Read(ctx, func(x sqldb.Session) error {
		for some := range slices.Chunk(names, namesAtOnce) {
			found, err := tables.ScheduleColumns.Select(x, "ack_schedule WHERE name ?", sqldb.OneOf(some))
			if err != nil {
				return err
			}
			for _, s := range found {
				byName[s.Name] = s
			}
		}
		now, err = x.Now()
		return err
	})
	return byName, now, err
}

// ScheduleSearch selects a page of schedules. Empty texts match all.
type ScheduleSearch struct {
	Prefix, Group, After string
	Limit                int
}

// FindSchedules reads one range of an index.
func FindSchedules(ctx context.Context, db *sqldb.DB, q ScheduleSearch) (found []tables.Schedule, err error) {
	// Names compare by code point. No name with the prefix is above the end, since it would be too long.
	end := q.Prefix + strings.Repeat("\U0010FFFF", max(tables.MaxName-len([]rune(q.Prefix)), 0))
	from, values := "ack_schedule s {by id} WHERE ", []any{}
	if q.Group != "" {
		from, values = "ack_schedule s {by schedule group} WHERE group_key = ? AND ", []any{q.Group}
	}
	err = db.Read(ctx, func(x sqldb.Session) error {
		found, err = tables.ScheduleColumns.Select(x,
			from+"name >= ? AND name <= ? AND name <> ? ORDER BY s.name LIMIT ?",
			append(values, max(q.Prefix, q.After), end, q.After, q.Limit)...)
		return err
	})
	return found, err
}
