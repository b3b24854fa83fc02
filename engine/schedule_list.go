package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/report"
)

const defaultSchedulePage, largestSchedulePage = 100, 1000

// ScheduleStats is a schedule as the database has it. A declared one that no process declares any more
// stays, with Next in the past, until [Engine.ForgetSchedule].
type ScheduleStats struct {
	Schedule
	Last, Next time.Time // Last is zero before the first tick, and Next while it is paused
	Paused     bool
	Declared   bool // in a config, and not set at run time
	// MissingKey is the id of the key that the Body is encrypted with, if this engine cannot decrypt it.
	MissingKey string
}

// ScheduleCounts counts the schedules that were set at run time.
type ScheduleCounts struct {
	Active, Paused int
	More           bool // there are more than the 200,000 of each that are counted
}

// statsOf shows only the name and the ticks of a row that someone has made unreadable, which then is overdue.
func (e *Engine) statsOf(row tables.Schedule) ScheduleStats {
	s, _ := storedSchedule(row)
	stats := ScheduleStats{Schedule: s, Last: row.LastAt.OrZero(), Paused: row.Paused(), Declared: row.Declared()}
	stats.Body, stats.MissingKey = e.reveal(s.Body)
	if !stats.Paused {
		stats.Next = row.NextAt.Std()
	}
	return stats
}

func (e *Engine) scheduleStats(ctx context.Context) (stats []ScheduleStats, counts ScheduleCounts, err error) {
	t, err := report.ReadTimetable(ctx, e.store)
	for _, row := range t.Schedules {
		stats = append(stats, e.statsOf(row))
	}
	return stats, ScheduleCounts{t.Active, t.Paused, t.Cut}, err
}

// Schedule reads one schedule, or fails with [ErrNoSchedule].
func (e *Engine) Schedule(ctx context.Context, name string) (ScheduleStats, error) {
	if err := tables.CheckName("the name of a schedule", name); err != nil {
		return ScheduleStats{}, failure("read schedule", err)
	}
	rows, _, err := report.SchedulesNamed(ctx, e.store, name)
	if err != nil || len(rows) == 0 {
		return ScheduleStats{}, failure("read schedule", cmp.Or(err, noSchedule(name)))
	}
	stats := e.statsOf(rows[name])
	if stats.MissingKey != "" { // or a caller that changes the schedule and sets it again would lose its body
		_, err = openSchedule(rows[name], e.keys)
	}
	return stats, failure("read schedule", err)
}

// ScheduleSearch selects schedules. All fields that are set must match.
type ScheduleSearch struct {
	Prefix string // of the name
	Group  string
	After  string // the last name of the page before
	Limit  int    // default 100, and at most 1,000
}

// Schedules lists a page of the schedules by name, whether they are declared or were set at run time.
func (e *Engine) Schedules(ctx context.Context, q ScheduleSearch) ([]ScheduleStats, error) {
	err := cmp.Or(tables.CheckText("the prefix", q.Prefix, tables.MaxName),
		tables.CheckText("the group", q.Group, tables.MaxKey), tables.CheckText("After", q.After, tables.MaxName))
	if q.Limit = cmp.Or(q.Limit, defaultSchedulePage); q.Limit < 0 || q.Limit > largestSchedulePage {
		err = fault.Invalid.Errorf("the limit is %d; it must be from 1 to %d", q.Limit, largestSchedulePage)
	}
	var rows []tables.Schedule
	if err == nil {
		rows, err = report.FindSchedules(ctx, e.store, report.ScheduleSearch(q))
	}
	return each.Map(rows, e.statsOf), failure("list schedules", err)
}
