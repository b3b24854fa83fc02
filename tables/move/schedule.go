package move

import (
	"context"
	"errors"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// ChangeSchedule locks a schedule, and stores what change makes of it. A schedule that does not exist, before or after,
// has no Definition. It works at any isolation level, and a tick comes wholly before it or wholly after.
func ChangeSchedule(x sqldb.Session, name string, change func(s *tables.Schedule, now sqldb.Time) error) error {
	// A placeholder is added first, since at REPEATABLE READ a locking read that found no row would lock a gap.
	const placeholder = "{}"
	err := x.SQL(`INSERT INTO ack_schedule (name, definition, last_at, next_at, declared)
		VALUES (?, ?, 0, ?, 0) {or lock schedule}`, name, placeholder, tables.PausedAt).Exec()
	if err != nil {
		return err
	}
	found, err := tables.ScheduleColumns.Select(x, "ack_schedule WHERE name = ? {locked}", name)
	if err != nil {
		return err
	}
	now, err := x.Now()
	if err != nil {
		return err
	}
	old := tables.Schedule{Name: name}
	if len(found) > 0 && (found[0].Declared() || found[0].Definition != placeholder) {
		old = found[0]
	}
	s := old
	refusal := change(&s, now)
	if refusal != nil {
		s = old
	}
	switch {
	case s.Definition == "":
		err = x.SQL("DELETE FROM ack_schedule WHERE name = ?", name).Exec()
	case s != old:
		err = x.SQL(`UPDATE ack_schedule SET definition = ?, group_key = ?, declared = ?, next_at = ?, planned_at = ?
			WHERE name = ?`, s.Definition, s.Group, s.Origin, s.NextAt, now, name).Exec()
	}
	return errors.Join(refusal, err)
}

// Outlook is what a process needs to know of the schedules that were set at run time.
type Outlook struct {
	NextAt    sqldb.Time // the first tick of any
	PlannedAt sqldb.Time // the latest time that a clock has shown when it planned a tick
	Now       sqldb.Time
}

// LookAhead costs one statement and two index entries, however many schedules there are.
func LookAhead(ctx context.Context, db *sqldb.DB) (o Outlook, err error) {
	err = db.Poll(ctx, func(x sqldb.Session) error {
		return x.SQL(`SELECT COALESCE((SELECT MIN(next_at) FROM ack_schedule WHERE declared = 0), ?),
			COALESCE((SELECT MAX(planned_at) FROM ack_schedule), 0), {now} {on primary}`, tables.PausedAt).
			Scan(&o.NextAt, &o.PlannedAt, &o.Now)
	})
	return o, err
}

// Choice names a batch of schedules, after passing over some.
type Choice func(x sqldb.Session, skip int) ([]string, error)

// DueSchedules chooses those that were set at run time and are due.
func DueSchedules(x sqldb.Session, skip int) ([]string, error) {
	return x.SQL(`SELECT {name} FROM ack_schedule {by next} WHERE declared = 0 AND next_at <= {now}
		ORDER BY next_at LIMIT ? OFFSET ?`, sqldb.BatchRows, skip).Texts()
}

// PlannedAhead chooses the schedules whose ticks were planned by a clock that was ahead by more than slack.
func PlannedAhead(slack time.Duration) Choice {
	return func(x sqldb.Session, skip int) ([]string, error) {
		return x.SQL(`SELECT {name} FROM ack_schedule WHERE planned_at > {now} + ?
			ORDER BY planned_at LIMIT ? OFFSET ?`, slack.Microseconds(), sqldb.BatchRows, skip).Texts()
	}
}

// Named chooses a few schedules, all at once.
func Named(names []string) Choice {
	return func(_ sqldb.Session, skip int) ([]string, error) {
		return names[min(skip, len(names)):], nil
	}
}

// Ticker returns the messages that a locked schedule is due to publish, and moves its times on.
// If it returns false, the schedule stays as it is.
type Ticker func(s *tables.Schedule, now sqldb.Time) ([]*Draft, bool)

// Ticked is what one batch did.
type Ticked struct {
	Chosen, Moved int
	Messages      []*Draft
}

// Tick publishes the messages of a batch of schedules and moves their times on, together. It passes over those that
// another transaction has locked.
func Tick(ctx context.Context, db *sqldb.DB, choose Choice, skip int, tick Ticker) (t Ticked, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		names, err := choose(x, skip)
		if t = (Ticked{Chosen: len(names)}); err != nil || len(names) == 0 {
			return err
		}
		rows, err := tables.ScheduleColumns.Select(x, "ack_schedule {by id} WHERE name ? {skip locked}",
			sqldb.OneOf(names))
		if err != nil || len(rows) == 0 {
			return err
		}
		now, err := x.Now()
		if err != nil {
			return err
		}
		var moved []*tables.Schedule
		for _, s := range rows {
			if messages, ok := tick(&s, now); ok {
				t.Messages = append(t.Messages, messages...)
				s.PlannedAt, s.Definition = now, "" // the definition is not written, and need not travel
				moved = append(moved, &s)
			}
		}
		if t.Moved = len(moved); t.Moved == 0 {
			return nil
		}
		if err := insertDrafts(x, t.Messages); err != nil {
			return err
		}
		// Every row is there. An UPDATE of a list would wait for a neighbour that a caller's transaction has added.
		return tables.ScheduleColumns.UpsertBy(x, "ack_schedule", 1, "last_at", moved)
	})
	if err != nil {
		return Ticked{}, err
	}
	return t, nil
}
