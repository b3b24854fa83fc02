package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	scheduleEvery = 100 * time.Millisecond // in memory; the database is asked only when a tick is near
	lookEvery     = time.Second            // or after this long, for schedules that were set at run time
	recheckEvery  = 10 * time.Second       // and after this long, in case a deploy has changed a declared one
	missedAfter   = time.Minute
	// A clock that is set back by less is waited for, so that no tick is published twice.
	clockSlack = 10 * time.Minute
)

// scheduleJob publishes the due ticks of this process's schedules, and of all that were set at run time.
func (e *Engine) scheduleJob(r *run) job {
	type source struct {
		fire func(context.Context) (wait time.Duration, err error)
		wake time.Time
	}
	sources := []*source{{fire: e.fireRunTime}}
	if len(e.cfg.Schedules) > 0 {
		sources = []*source{{fire: e.fireDeclared}, {fire: e.fireRunTime}}
	}
	return job{every: scheduleEvery, atOnce: true, run: func(ctx context.Context) {
		for _, s := range sources {
			if time.Now().Before(s.wake) {
				continue
			}
			wait, err := s.fire(ctx)
			if s.wake = time.Now().Add(wait); err != nil && ctx.Err() == nil {
				s.wake = time.Now().Add(time.Second)
				r.alerts.DatabaseFailed("tick the schedules", err)
			}
		}
	}}
}

// fireDeclared returns how long it is until the next tick, by the database's clock.
func (e *Engine) fireDeclared(ctx context.Context) (wait time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, sqldb.Timeout)
	defer cancel()
	rows, now, err := e.readDeclared(ctx)
	if err != nil {
		return 0, err
	}
	var due []string
	wait = recheckEvery
	for _, s := range e.cfg.Schedules {
		switch row, stored := rows[s.Name]; {
		case !stored: // someone has deleted it
			wait, err = 0, errors.Join(err, e.declareSchedule(ctx, s))
		case row.NextAt <= now || rightTick(row, now) != row.NextAt:
			wait, due = 0, append(due, s.Name)
		case row.Paused(): // so that it goes on soon after a resume
			wait = min(wait, lookEvery)
		default:
			wait = min(wait, row.NextAt.Sub(now))
		}
	}
	if len(due) > 0 {
		err = errors.Join(err, e.tickAll(ctx, move.Named(due)))
	}
	return wait, err
}

// fireRunTime is fireDeclared for the schedules that were set at run time, which any process may publish.
func (e *Engine) fireRunTime(ctx context.Context) (wait time.Duration, err error) {
	limited, cancel := context.WithTimeout(ctx, sqldb.Timeout)
	defer cancel()
	o, err := move.LookAhead(limited, e.store)
	if err != nil {
		return 0, err
	}
	if o.PlannedAt > o.Now.Add(clockSlack) {
		err = e.tickAll(ctx, move.PlannedAhead(clockSlack))
	}
	if o.NextAt <= o.Now {
		err = errors.Join(err, e.tickAll(ctx, move.DueSchedules))
	}
	return min(o.NextAt.Sub(o.Now), lookEvery), err
}

// tickAll goes through the chosen schedules in batches. It passes over those that other processes are at, and those
// that it cannot publish, so that they hold up no others.
func (e *Engine) tickAll(ctx context.Context, choose move.Choice) error {
	t, skip := ticker{Engine: e, calendars: map[Schedule]zoned{}}, 0
	err := sqldb.InBatches(ctx, func(ctx context.Context) (bool, error) {
		batch, err := move.Tick(ctx, e.store, choose, skip, t.tick)
		e.announce(dueStreams(batch.Messages))
		skip += batch.Chosen - batch.Moved
		return batch.Chosen == sqldb.BatchRows, err
	})
	return cmp.Or(err, t.failure)
}

// ticker works out the ticks of many schedules, most of which share their times.
type ticker struct {
	*Engine
	calendars map[Schedule]zoned
	failure   error // the first
}

type zoned struct {
	next calendar
	zone *time.Location
	err  error
}

func (t *ticker) tick(row *tables.Schedule, now sqldb.Time) ([]*move.Draft, bool) {
	if row.NextAt <= now {
		drafts, err := t.due(row, now.Std())
		t.failure = cmp.Or(t.failure, err)
		return drafts, err == nil
	}
	right := rightTick(*row, now)
	wrong := right != row.NextAt
	if wrong {
		t.cfg.Logger.Warn("the database's clock was ahead, so the schedule's next tick is brought back",
			"schedule", row.Name, "from", row.NextAt.Std(), "to", right.Std())
	}
	row.NextAt = right
	return nil, wrong || row.PlannedAt > now.Add(clockSlack)
}

// due returns the messages of a due schedule, and moves its times on.
func (t *ticker) due(row *tables.Schedule, now time.Time) ([]*move.Draft, error) {
	s, err := openSchedule(*row, t.keys)
	if err != nil {
		return nil, err
	}
	c, known := t.calendars[s.times()]
	if !known {
		c.next, c.err = s.calendar()
		c.zone = s.zone()
		t.calendars[s.times()] = c
	}
	if c.err != nil {
		return nil, naming("schedule", s.Name, c.err)
	}
	var drafts []*move.Draft
	lanes := t.lanes.Load() // with no read, since the caller's transaction may have the pool's last connection
	for _, tick := range c.next.due(row.NextAt.Std(), now) {
		if s.SkipMissed && now.Sub(tick) > missedAfter {
			continue
		}
		d, err := encode(s.message(tick.In(c.zone)), nil, t.cfg.MaxBodyBytes, t.keys)
		if err != nil {
			return nil, naming("schedule", s.Name, err)
		}
		d.Ack = lanes.bases[t.laneOf(lanes.of, d.TableName)]
		drafts, row.LastAt = append(drafts, &d.Draft), sqldb.At(tick)
	}
	following := c.next(now)
	if following.IsZero() {
		return nil, fmt.Errorf("schedule %q has no tick in the next five years", s.Name)
	}
	row.NextAt = sqldb.At(following)
	return drafts, nil
}

// rightTick returns a schedule's next tick, which is the stored one unless a clock that was ahead has set that.
func rightTick(row tables.Schedule, now sqldb.Time) sqldb.Time {
	if row.Paused() || row.NextAt <= now.Add(clockSlack) {
		return row.NextAt
	}
	s, _ := storedSchedule(row)
	next, err := s.calendar()
	if err != nil {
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
