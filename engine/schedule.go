package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/internal/seal"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/report"
	"github.com/acktable/acktable/tables/sqldb"
)

// Schedule publishes a message at each tick, however many processes run. Declare it in
// Config.Schedules, or give it to [Engine.SetSchedule] at run time.
//
// The message's business key is the schedule's name. Its header "scheduled_at" has the tick's
// time in RFC 3339, and so has the default body, {"ScheduledAt": ...}.
type Schedule struct {
	// Name identifies the schedule in every process and release.
	Name string `yaml:"name"`
	// TableName is the routing key to publish under. Default the Name.
	TableName string `yaml:"table_name"`
	// Body replaces the default body. No variable is expanded in it.
	Body string `yaml:"body" expand:"no"`
	// Group is the group of its messages, as in [WithGroup].
	Group string `yaml:"group"`

	// Cron has five fields, or six with seconds first, or is a word such as @daily.
	Cron string `yaml:"cron"`
	// Zone is Cron's time zone, such as "Asia/Shanghai". It is required.
	Zone string `yaml:"zone"`
	// Every is an interval of at least a second, in place of Cron.
	Every time.Duration `yaml:"every"`

	// SkipMissed drops a tick that is over a minute late. By default the latest of the ticks
	// that were missed is published once.
	SkipMissed bool `yaml:"skip_missed"`
}

func (c Config) validateSchedules() error {
	var (
		errs []error
		keys seal.Keys
	)
	if c.Encryption.validate() == nil {
		keys = c.Encryption.keys()
	}
	for i, s := range c.Schedules {
		if err := tables.CheckName("the name of a schedule", s.Name); err != nil {
			return err
		}
		if slices.ContainsFunc(c.Schedules[:i], func(other Schedule) bool { return other.Name == s.Name }) {
			return fmt.Errorf("there is already a schedule named %q", s.Name)
		}
		errs = append(errs, s.check(cmp.Or(c.MaxBodyBytes, defaultMaxBodyBytes), keys))
	}
	return errors.Join(errs...)
}

func (s Schedule) check(maxBody int, keys seal.Keys) error {
	_, badMessage := encode(s.message(time.Time{}), nil, maxBody, keys)
	return naming("schedule", s.Name, cmp.Or(s.checkTimes(), badMessage))
}

// message is that of a tick, which is in the zone that it is to show.
func (s Schedule) message(tick time.Time) handlers.Payload {
	at := tick.Format(time.RFC3339Nano)
	return Envelope(Raw(cmp.Or(s.TableName, s.Name), cmp.Or(s.Body, `{"ScheduledAt":"`+at+`"}`)),
		WithKey(s.Name), WithGroup(s.Group), WithHeaders(map[string]string{"scheduled_at": at}))
}

// zone is UTC for a schedule that has none.
func (s Schedule) zone() *time.Location {
	zone, _ := time.LoadLocation(s.Zone)
	return cmp.Or(zone, time.UTC)
}

// times is the part of a schedule that decides when it ticks.
func (s Schedule) times() Schedule { return Schedule{Cron: s.Cron, Zone: s.Zone, Every: s.Every} }

// definition is a Schedule as ack_schedule stores it.
type definition struct {
	Name       string        `json:"-"`
	TableName  string        `json:"table_name"`
	Body       string        `json:"body,omitempty"`
	Group      string        `json:"-"`
	Cron       string        `json:"cron,omitempty"`
	Zone       string        `json:"zone,omitempty"`
	Every      time.Duration `json:"every,omitempty"`
	SkipMissed bool          `json:"skip_missed,omitempty"`
}

// storedSchedule leaves the Body as it is stored.
func storedSchedule(row tables.Schedule) (Schedule, error) {
	d := definition{Name: row.Name, Group: row.Group}
	err := json.Unmarshal([]byte(row.Definition), &d)
	return Schedule(d), naming("schedule", row.Name, err)
}

// openSchedule is storedSchedule with the Body decrypted.
func openSchedule(row tables.Schedule, keys seal.Keys) (Schedule, error) {
	s, err := storedSchedule(row)
	if err != nil {
		return s, err
	}
	s.Body, err = keys.Open(s.Body)
	return s, naming("schedule", row.Name, err)
}

// store puts a checked schedule into its row. That keeps its next tick if its times are the same, and stays paused.
func (s Schedule) store(row *tables.Schedule, now sqldb.Time, keys seal.Keys) error {
	s.TableName = cmp.Or(s.TableName, s.Name)
	old, unreadable := storedSchedule(*row)
	s.Body = keys.Reseal(s.Body, old.Body)
	text, err := json.Marshal(definition(s))
	row.Definition, row.Group = string(text), s.Group
	if err != nil || row.Paused() || unreadable == nil && old.times() == s.times() {
		return err
	}
	return s.begin(row, now)
}

// begin sets the next tick so that none has been missed, and none comes twice.
func (s Schedule) begin(row *tables.Schedule, now sqldb.Time) error {
	next, err := s.calendar()
	if err != nil {
		return naming("schedule", s.Name, err)
	}
	if row.LastAt <= now.Add(clockSlack) { // or else a clock that was ahead has set it
		now = max(now, row.LastAt)
	}
	row.NextAt = sqldb.At(next(now.Std()))
	return nil
}

func (e *Engine) readDeclared(ctx context.Context) (map[string]tables.Schedule, sqldb.Time, error) {
	return report.SchedulesNamed(ctx, e.store, each.Map(e.cfg.Schedules, func(s Schedule) string { return s.Name })...)
}

// declareSchedules stores this process's definitions, which all processes then follow.
func (e *Engine) declareSchedules(ctx context.Context) error {
	if len(e.cfg.Schedules) == 0 {
		return nil
	}
	rows, now, err := e.readDeclared(ctx)
	for _, s := range e.cfg.Schedules {
		row := rows[s.Name]
		if err == nil && (s.declare(&row, now, e.keys) != nil || row != rows[s.Name]) { // or else it waits for no lock
			err = e.declareSchedule(ctx, s)
		}
	}
	return err
}

func (e *Engine) declareSchedule(ctx context.Context, s Schedule) error {
	declare := func(row *tables.Schedule, now sqldb.Time) error { return s.declare(row, now, e.keys) }
	return e.store.Write(ctx, func(x sqldb.Session) error { return move.ChangeSchedule(x, s.Name, declare) })
}

func (s Schedule) declare(row *tables.Schedule, now sqldb.Time, keys seal.Keys) error {
	if row.Definition != "" && !row.Declared() {
		return fault.Conflict.Errorf("the config declares schedule %q, but one of that name was set at run time; "+
			"choose another name, or delete that one first", s.Name)
	}
	row.Origin = tables.InConfig
	return s.store(row, now, keys)
}
