package move

import (
	"cmp"
	"context"
	"slices"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables/sqldb"
)

// Schedule is a row of ack_schedule.
type Schedule struct {
	Name           string
	Definition     string     // JSON, which only package engine reads
	LastAt, NextAt sqldb.Time // LastAt is zero before the first tick
}

// DefineSchedule stores a schedule. If it is new or its definition has changed, next gives
// its next tick, from the row as it was and the time.
func DefineSchedule(
	ctx context.Context, db *sqldb.DB, name, definition string, next func(old Schedule, now sqldb.Time) sqldb.Time,
) error {
	return db.Write(ctx, func(x sqldb.Session) error {
		found, _, err := readSchedules(x, " WHERE name = ?", name)
		if err != nil {
			return err
		}
		if len(found) == 0 {
			now, err := x.Now()
			if err != nil {
				return err
			}
			return x.SQL(`INSERT {ignore} INTO ack_schedule (name, definition, last_at, next_at)
				VALUES (?, ?, 0, ?) {do nothing}`, name, definition, next(Schedule{}, now)).Exec()
		}
		if found[0].Definition == definition {
			return nil
		}
		found, now, err := readSchedules(x, " WHERE name = ? {locked}", name)
		if err != nil || len(found) == 0 {
			return err
		}
		return x.SQL("UPDATE ack_schedule SET definition = ?, next_at = ? WHERE name = ?",
			definition, next(found[0], now), name).Exec()
	})
}

// Schedules lists them all, with the database's clock.
func Schedules(ctx context.Context, db *sqldb.DB) (all []Schedule, now sqldb.Time, err error) {
	err = db.Read(ctx, func(x sqldb.Session) error {
		all, now, err = readSchedules(x, " ORDER BY name")
		return err
	})
	return all, now, err
}

func readSchedules(x sqldb.Session, clause string, values ...any) (all []Schedule, now sqldb.Time, err error) {
	st := x.SQL("SELECT {name}, {definition}, last_at, next_at, {now} FROM ack_schedule")
	all, err = sqldb.Collect(st.Add(clause, values...),
		func(s *Schedule) []any { return []any{&s.Name, &s.Definition, &s.LastAt, &s.NextAt, &now} })
	return all, now, err
}

// Reschedule moves the next tick of a schedule, unless that has changed since it was listed.
func Reschedule(ctx context.Context, db *sqldb.DB, s Schedule, to sqldb.Time) error {
	return db.WriteOne(ctx, func(x sqldb.Session) error {
		return x.SQL("UPDATE ack_schedule SET next_at = ? WHERE name = ? AND next_at = ?", to, s.Name, s.NextAt).Exec()
	})
}

// ForgetSchedule deletes one.
func ForgetSchedule(ctx context.Context, db *sqldb.DB, name string) error {
	return db.Write(ctx, func(x sqldb.Session) error {
		names, err := x.SQL("SELECT {name} FROM ack_schedule ORDER BY name").Texts()
		if err != nil || !slices.Contains(names, name) {
			return cmp.Or(err, fault.NoSchedule.Errorf("there is no schedule %.100q, only %q", name, names))
		}
		return x.SQL("DELETE FROM ack_schedule WHERE name = ?", name).Exec()
	})
}

// Fire lets one node publish a due schedule's messages and move its times on, together.
func Fire(
	ctx context.Context, db *sqldb.DB, name string, fire func(due *Schedule, now sqldb.Time) ([]*Draft, error),
) (messages []*Draft, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		messages = nil
		due, now, err := readSchedules(x, " WHERE name = ? AND next_at <= {now} {skip locked}", name)
		if err != nil || len(due) == 0 {
			return err
		}
		if messages, err = fire(&due[0], now); err != nil {
			return err
		}
		if err := insertDrafts(x, messages); err != nil {
			return err
		}
		return x.SQL("UPDATE ack_schedule SET last_at = ?, next_at = ? WHERE name = ?",
			due[0].LastAt, due[0].NextAt, name).Exec()
	})
	return messages, err
}
