package engine

import (
	"cmp"
	"context"

	"gorm.io/gorm"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// The most that the body of a schedule that is set at run time may have, since hundreds are read at once.
const maxScheduleBody = 64 << 10

// SetSchedule creates a schedule at run time, or changes the one of that name. Any started process publishes its ticks.
// One whose times have changed has missed no tick, and one that is paused stays so. A name that a config declares
// is refused with [ErrConflict].
//
// With the context of a transactional handler, this and the other calls that change a schedule join its transaction.
func (e *Engine) SetSchedule(ctx context.Context, s Schedule) error {
	return e.changeSchedule(ctx, e.setting(s))
}

// SetScheduleTx is SetSchedule in the caller's transaction. The schedule does not tick while tx is open, and other
// changes to it wait. The same holds for the other calls that take a tx.
func (e *Engine) SetScheduleTx(ctx context.Context, tx *gorm.DB, s Schedule) error {
	return e.changeScheduleIn(ctx, tx, e.setting(s))
}

// PauseSchedule stops a schedule's ticks until it is resumed, through restarts too. It may be a declared one.
func (e *Engine) PauseSchedule(ctx context.Context, name string) error {
	return e.changeSchedule(ctx, pausing(name))
}

// PauseScheduleTx is PauseSchedule in the caller's transaction.
func (e *Engine) PauseScheduleTx(ctx context.Context, tx *gorm.DB, name string) error {
	return e.changeScheduleIn(ctx, tx, pausing(name))
}

// ResumeSchedule lets a paused schedule go on with its next tick. Those that fell in the pause are left out.
func (e *Engine) ResumeSchedule(ctx context.Context, name string) error {
	return e.changeSchedule(ctx, resuming(name))
}

// ResumeScheduleTx is ResumeSchedule in the caller's transaction.
func (e *Engine) ResumeScheduleTx(ctx context.Context, tx *gorm.DB, name string) error {
	return e.changeScheduleIn(ctx, tx, resuming(name))
}

// DeleteSchedule deletes a schedule that was set at run time. Messages that it has published stay.
func (e *Engine) DeleteSchedule(ctx context.Context, name string) error {
	return e.changeSchedule(ctx, deleting(name))
}

// DeleteScheduleTx is DeleteSchedule in the caller's transaction.
func (e *Engine) DeleteScheduleTx(ctx context.Context, tx *gorm.DB, name string) error {
	return e.changeScheduleIn(ctx, tx, deleting(name))
}

// ForgetSchedule deletes a schedule that no process declares any more. One that still does stores it again.
func (e *Engine) ForgetSchedule(ctx context.Context, name string) error {
	return e.changeSchedule(ctx, existing("forget", name, func(row *tables.Schedule, _ sqldb.Time) error {
		if row.Definition = ""; !row.Declared() {
			return fault.Conflict.Errorf("schedule %q was set at run time, and never declared; delete it instead", name)
		}
		return nil
	}))
}

// RunSchedule publishes a schedule's message now, even if it is paused, and returns its uid. It moves no tick.
func (e *Engine) RunSchedule(ctx context.Context, name string) (string, error) {
	var message handlers.Payload
	if err := e.changeSchedule(ctx, e.running(name, &message)); err != nil {
		return "", err
	}
	return e.Publish(ctx, message)
}

// RunScheduleTx is RunSchedule in the caller's transaction.
func (e *Engine) RunScheduleTx(ctx context.Context, tx *gorm.DB, name string) (string, error) {
	var message handlers.Payload
	if err := e.changeScheduleIn(ctx, tx, e.running(name, &message)); err != nil || tx.DryRun {
		return "", err
	}
	return e.PublishTx(ctx, tx, message)
}

// scheduleChange is something to do to a schedule's row, under its lock.
type scheduleChange struct {
	verb, name string
	invalid    error
	apply      func(row *tables.Schedule, now sqldb.Time) error
}

func (c scheduleChange) check() error {
	return cmp.Or(tables.CheckName("the name of a schedule", c.name), fault.Invalid.Mark(c.invalid))
}

func (e *Engine) changeSchedule(ctx context.Context, c scheduleChange) error {
	tx, err := e.handlerTx(ctx)
	if tx != nil {
		return e.changeScheduleIn(ctx, tx, c)
	}
	if err = cmp.Or(err, c.check()); err == nil {
		err = e.prepare(ctx)
	}
	if err == nil {
		err = e.store.Write(ctx, func(x sqldb.Session) error { return move.ChangeSchedule(x, c.name, c.apply) })
	}
	return failure(c.verb+" schedule", err)
}

func (e *Engine) changeScheduleIn(ctx context.Context, tx *gorm.DB, c scheduleChange) error {
	conn, err := e.enter(ctx, tx)
	if err = cmp.Or(err, c.check()); err == nil && !tx.DryRun {
		err = move.ChangeSchedule(e.store.In(ctx, conn), c.name, c.apply)
	}
	return failure(c.verb+" schedule", err)
}

func (e *Engine) setting(s Schedule) scheduleChange {
	invalid := s.check(e.cfg.MaxBodyBytes, e.keys)
	if len(s.Body) > maxScheduleBody {
		invalid = fault.TooLarge.Errorf("schedule %q: the body has %d bytes, over the limit of %d",
			s.Name, len(s.Body), maxScheduleBody)
	}
	return scheduleChange{"set", s.Name, invalid, func(row *tables.Schedule, now sqldb.Time) error {
		if row.Declared() {
			return fault.Conflict.Errorf("schedule %q is declared in a config; change it there, "+
				"or take it out and forget it first", s.Name)
		}
		return s.store(row, now, e.keys)
	}}
}

// existing is a change that fails for a schedule that is not there.
func existing(verb, name string, apply func(*tables.Schedule, sqldb.Time) error) scheduleChange {
	return scheduleChange{verb: verb, name: name, apply: func(row *tables.Schedule, now sqldb.Time) error {
		if row.Definition == "" {
			return noSchedule(name)
		}
		return apply(row, now)
	}}
}

func noSchedule(name string) error { return fault.NoSchedule.Errorf("there is no schedule %q", name) }

func pausing(name string) scheduleChange {
	return existing("pause", name, func(row *tables.Schedule, _ sqldb.Time) error {
		row.NextAt = tables.PausedAt
		return nil
	})
}

func resuming(name string) scheduleChange {
	return existing("resume", name, func(row *tables.Schedule, now sqldb.Time) error {
		s, err := storedSchedule(*row)
		if err != nil || !row.Paused() {
			return err
		}
		return s.begin(row, now)
	})
}

func deleting(name string) scheduleChange {
	return existing("delete", name, func(row *tables.Schedule, _ sqldb.Time) error {
		if row.Definition = ""; row.Declared() {
			return fault.Conflict.Errorf("schedule %q is declared in a config, and would come back; pause it, "+
				"or take it out and forget it", name)
		}
		return nil
	})
}

// running changes nothing, and sets message.
func (e *Engine) running(name string, message *handlers.Payload) scheduleChange {
	return existing("run", name, func(row *tables.Schedule, now sqldb.Time) error {
		s, err := openSchedule(*row, e.keys)
		*message = s.message(now.Std().In(s.zone()))
		return err
	})
}
