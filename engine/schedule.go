package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/tables"
)

// Schedule publishes a message at each tick, however many processes run.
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

const (
	scheduleEvery = 100 * time.Millisecond // in memory; the database is asked only when a tick is near
	recheckEvery  = 10 * time.Second       // or after this long, in case a deploy has changed a schedule
	missedAfter   = time.Minute
)

func (c Config) validateSchedules() error {
	var errs []error
	for i, s := range c.Schedules {
		if err := tables.CheckName("the name of a schedule", s.Name); err != nil {
			return err
		}
		if slices.ContainsFunc(c.Schedules[:i], func(other Schedule) bool { return other.Name == s.Name }) {
			return fmt.Errorf("there is already a schedule named %q", s.Name)
		}
		_, badMessage := encode(s.message(time.Time{}), nil, cmp.Or(c.MaxBodyBytes, defaultMaxBodyBytes))
		errs = append(errs, naming("schedule", s.Name, cmp.Or(s.checkTimes(), badMessage)))
	}
	return errors.Join(errs...)
}

func (s Schedule) message(tick time.Time) handlers.Payload {
	if zone, err := time.LoadLocation(s.Zone); err == nil {
		tick = tick.In(zone)
	}
	at := tick.Format(time.RFC3339Nano)
	return Envelope(Raw(cmp.Or(s.TableName, s.Name), cmp.Or(s.Body, `{"ScheduledAt":"`+at+`"}`)),
		WithKey(s.Name), WithHeaders(map[string]string{"scheduled_at": at}))
}

// definition is a Schedule as ack_schedule stores it.
type definition struct {
	Name       string        `json:"-"`
	TableName  string        `json:"table_name"`
	Body       string        `json:"body,omitempty"`
	Cron       string        `json:"cron,omitempty"`
	Zone       string        `json:"zone,omitempty"`
	Every      time.Duration `json:"every,omitempty"`
	SkipMissed bool          `json:"skip_missed,omitempty"`
}

func storedSchedule(row move.Schedule) (Schedule, error) {
	d := definition{Name: row.Name}
	err := json.Unmarshal([]byte(row.Definition), &d)
	return Schedule(d), naming("schedule", row.Name, err)
}

// defineSchedules stores this process's definitions, which all processes then follow.
func (e *Engine) defineSchedules(ctx context.Context) error {
	for _, s := range e.cfg.Schedules {
		s.TableName = cmp.Or(s.TableName, s.Name)
		next, badTimes := s.calendar()
		text, err := json.Marshal(definition(s))
		if err = cmp.Or(badTimes, err); err == nil {
			err = move.DefineSchedule(ctx, e.store, s.Name, string(text), func(row move.Schedule, now sqldb.Time) sqldb.Time {
				if old, err := storedSchedule(row); err == nil && old.Cron == s.Cron && old.Zone == s.Zone && old.Every == s.Every {
					return row.NextAt
				}
				return sqldb.At(next(max(now, row.LastAt).Std()))
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// scheduleJob publishes the due ticks of this process's schedules.
func (e *Engine) scheduleJob(r *run) job {
	var wake time.Time
	return job{every: scheduleEvery, atOnce: true, run: func(ctx context.Context) {
		if time.Now().Before(wake) {
			return
		}
		limited, cancel := context.WithTimeout(ctx, sqldb.Timeout)
		defer cancel()
		wait, err := e.fireSchedules(limited)
		if wake = time.Now().Add(wait); err != nil && ctx.Err() == nil {
			wake = time.Now().Add(time.Second)
			r.alerts.DatabaseFailed("publish a schedule's message", err)
		}
	}}
}

// fireSchedules returns how long it is until the next tick, by the database's clock.
func (e *Engine) fireSchedules(ctx context.Context) (wait time.Duration, err error) {
	rows, now, err := move.Schedules(ctx, e.store)
	wait = recheckEvery
	for _, row := range rows {
		if !slices.ContainsFunc(e.cfg.Schedules, func(s Schedule) bool { return s.Name == row.Name }) {
			continue
		}
		if wait = min(wait, row.NextAt.Sub(now)); row.NextAt <= now {
			messages, failed := move.Fire(ctx, e.store, row.Name, func(due *move.Schedule, now sqldb.Time) ([]*move.Draft, error) {
				return e.ticks(ctx, due, now.Std())
			})
			e.announce(dueStreams(messages))
			err = errors.Join(err, failed)
		}
	}
	return wait, err
}

// ticks returns the messages of a due schedule, and moves its times on.
func (e *Engine) ticks(ctx context.Context, row *move.Schedule, now time.Time) ([]*move.Draft, error) {
	s, err := storedSchedule(*row)
	if err != nil {
		return nil, err
	}
	next, err := s.calendar()
	if err != nil {
		return nil, naming("schedule", s.Name, err)
	}
	var payloads []handlers.Payload
	for _, tick := range next.due(row.NextAt.Std(), now) {
		if !s.SkipMissed || now.Sub(tick) <= missedAfter {
			payloads, row.LastAt = append(payloads, s.message(tick)), sqldb.At(tick)
		}
	}
	following := next(now)
	if following.IsZero() {
		return nil, fmt.Errorf("schedule %q has no tick in the next five years", s.Name)
	}
	row.NextAt = sqldb.At(following)
	drafts, err := e.draft(ctx, nil, payloads, nil)
	return rowsOf(drafts), err
}

// ScheduleStats is a schedule as the database has it. One that no process declares any more
// stays, with Next in the past.
type ScheduleStats struct {
	Schedule
	Last, Next time.Time // Last is zero before the first tick
}

func (e *Engine) scheduleStats(ctx context.Context) (stats []ScheduleStats, err error) {
	rows, _, err := move.Schedules(ctx, e.store)
	for _, row := range rows {
		s, bad := storedSchedule(row)
		stats, err = append(stats, ScheduleStats{s, row.LastAt.OrZero(), row.NextAt.Std()}), errors.Join(err, bad)
	}
	return stats, err
}
