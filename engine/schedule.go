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
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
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
	// A clock that is set back by less is waited for, so that no tick is published twice.
	clockSlack = 10 * time.Minute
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

// defineSchedule stores this process's definition, which all processes then follow.
func (e *Engine) defineSchedule(ctx context.Context, s Schedule) error {
	s.TableName = cmp.Or(s.TableName, s.Name)
	next, badTimes := s.calendar()
	text, err := json.Marshal(definition(s))
	if err = cmp.Or(badTimes, err); err != nil {
		return err
	}
	return move.DefineSchedule(ctx, e.store, s.Name, string(text), func(row move.Schedule, now sqldb.Time) sqldb.Time {
		old, err := storedSchedule(row)
		if err == nil && old.Cron == s.Cron && old.Zone == s.Zone && old.Every == s.Every {
			return row.NextAt
		}
		return sqldb.At(next(max(now, row.LastAt).Std()))
	})
}

// ForgetSchedule deletes a schedule that no process declares any more. One that still does stores it again.
func (e *Engine) ForgetSchedule(ctx context.Context, name string) error {
	return e.admin(ctx, "forget", func() error { return move.ForgetSchedule(ctx, e.store, name) })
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
	if err != nil {
		return 0, err
	}
	wait = recheckEvery
	for _, s := range e.cfg.Schedules {
		at := slices.IndexFunc(rows, func(row move.Schedule) bool { return row.Name == s.Name })
		if at < 0 { // someone has deleted it
			wait, err = 0, errors.Join(err, e.defineSchedule(ctx, s))
			continue
		}
		row := rows[at]
		if right := rightTick(row, now); right != row.NextAt {
			e.cfg.Logger.Warn("the database's clock was ahead, so the schedule's next tick is brought back",
				"schedule", s.Name, "from", row.NextAt.Std(), "to", right.Std())
			row.NextAt, err = right, errors.Join(err, move.Reschedule(ctx, e.store, rows[at], right))
		}
		if wait = min(wait, row.NextAt.Sub(now)); row.NextAt > now {
			continue
		}
		fire := func(due *move.Schedule, now sqldb.Time) ([]*move.Draft, error) { return e.ticks(due, now.Std()) }
		messages, failed := move.Fire(ctx, e.store, row.Name, fire)
		e.announce(dueStreams(messages))
		err = errors.Join(err, failed)
	}
	return wait, err
}

// rightTick returns a schedule's next tick, which is the stored one unless a clock that was ahead has set that.
func rightTick(row move.Schedule, now sqldb.Time) sqldb.Time {
	s, _ := storedSchedule(row)
	next, err := s.calendar()
	if err != nil || row.NextAt <= now.Add(clockSlack) {
		return row.NextAt
	}
	tick := next(now.Std())
	if sqldb.At(tick) == row.LastAt { // which has been published early
		tick = next(tick)
	}
	if tick.IsZero() || tick.Add(clockSlack).After(row.NextAt.Std()) {
		return row.NextAt
	}
	return sqldb.At(tick)
}

// ticks returns the messages of a due schedule, and moves its times on.
func (e *Engine) ticks(row *move.Schedule, now time.Time) ([]*move.Draft, error) {
	s, err := storedSchedule(*row)
	if err != nil {
		return nil, err
	}
	next, err := s.calendar()
	if err != nil {
		return nil, naming("schedule", s.Name, err)
	}
	var drafts []*move.Draft
	lanes := e.lanes.Load() // with no read, since the caller's transaction may have the pool's last connection
	for _, tick := range next.due(row.NextAt.Std(), now) {
		if s.SkipMissed && now.Sub(tick) > missedAfter {
			continue
		}
		d, err := encode(s.message(tick), nil, e.cfg.MaxBodyBytes)
		if err != nil {
			return nil, naming("schedule", s.Name, err)
		}
		d.Ack = lanes.bases[e.laneOf(lanes.of, d.TableName)]
		drafts, row.LastAt = append(drafts, &d.Draft), sqldb.At(tick)
	}
	following := next(now)
	if following.IsZero() {
		return nil, fmt.Errorf("schedule %q has no tick in the next five years", s.Name)
	}
	row.NextAt = sqldb.At(following)
	return drafts, nil
}

// ScheduleStats is a schedule as the database has it. One that no process declares any more
// stays, with Next in the past, until [Engine.ForgetSchedule].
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
