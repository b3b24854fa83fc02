package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/acktable/acktable/tables/admin"
)

// RenameQueue gives a queue a new name, with its backlog, dead letters, keys and settings.
// Running processes that use the old name stop taking its messages, and follow the rename
// when they next start. [Queue.RenamedFrom] does the same as part of a deploy.
func (e *Engine) RenameQueue(ctx context.Context, from, to string) error {
	return e.admin(ctx, "rename", func() error { return admin.Rename(ctx, e.store, from, to) })
}

// Retirement says what to retire, and what becomes of its messages.
type Retirement struct {
	Queue string
	// TableName retires only the binding to this routing key.
	TableName string
	// Cancel cancels the waiting messages. Otherwise they stay, for the handler to drain.
	Cancel bool
}

// RetireQueue removes a queue's bindings for good: a process that still registers its
// handlers does not bring them back. It returns how many messages it cancelled.
func (e *Engine) RetireQueue(ctx context.Context, r Retirement) (cancelled int, err error) {
	err = e.admin(ctx, "retire", func() error {
		cancelled, err = admin.Retire(ctx, e.store, r.Queue, r.TableName, r.Cancel, e.cfg.MaxBodyBytes)
		return err
	})
	return cancelled, err
}

// Backfill asks for the messages that were published before a queue was bound.
type Backfill struct {
	Queue string
	// Since leaves out those that were published earlier.
	Since time.Time
	// DryRun only counts them.
	DryRun bool
	// Progress, if set, is told after each batch how many there have been.
	Progress func(done int)
}

// Backfill gives a queue each earlier message that another queue still has a row of, once,
// and returns their number. After an interruption, call it again.
func (e *Engine) Backfill(ctx context.Context, b Backfill) (added int, err error) {
	err = e.admin(ctx, "backfill", func() error {
		var tooLarge int
		added, tooLarge, err = admin.RunBackfill(ctx, e.store, admin.Backfill(b), e.cfg.MaxBodyBytes)
		return cmp.Or(err, e.leftOut(tooLarge))
	})
	return added, err
}
