package tables

import "github.com/acktable/acktable/tables/sqldb"

// PausedAt is the next tick of a paused schedule: the start of the year 9999. So the first release honours a pause too.
const PausedAt sqldb.Time = 253_370_764_800_000_000

// The values of ack_schedule.declared.
const (
	SetAtRunTime = 0
	InConfig     = 1
)

// Schedule is a row of ack_schedule.
type Schedule struct {
	Name           string
	Definition     string // JSON, which only package engine reads
	Group          string
	Origin         int
	LastAt, NextAt sqldb.Time // LastAt is zero before the first tick
	PlannedAt      sqldb.Time // when NextAt was worked out
}

// Declared reports whether it comes from a config.
func (s Schedule) Declared() bool { return s.Origin != SetAtRunTime }

// Paused reports whether it has no next tick.
func (s Schedule) Paused() bool { return s.NextAt >= PausedAt }

// ScheduleColumns reads and writes whole rows. A tick changes those from last_at on.
var ScheduleColumns = sqldb.Columns[Schedule]{
	sqldb.Col("name", func(s *Schedule) any { return &s.Name }),
	sqldb.Col("definition", func(s *Schedule) any { return &s.Definition }),
	sqldb.Col("group_key", func(s *Schedule) any { return &s.Group }),
	sqldb.Col("declared", func(s *Schedule) any { return &s.Origin }),
	sqldb.Col("last_at", func(s *Schedule) any { return &s.LastAt }),
	sqldb.Col("next_at", func(s *Schedule) any { return &s.NextAt }),
	sqldb.Col("planned_at", func(s *Schedule) any { return &s.PlannedAt }),
}
