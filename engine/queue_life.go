package engine

import (
	"cmp"
	"context"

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

// RetireQueue removes a queue's bindings. A process that still registers its handlers
// does not bring them back; only UnretireQueue does. It returns how many messages it cancelled.
func (e *Engine) RetireQueue(ctx context.Context, r Retirement) (cancelled int, err error) {
	err = e.admin(ctx, "retire", func() error {
		cancelled, err = admin.Retire(ctx, e.store, r.Queue, r.TableName, r.Cancel, e.cfg.MaxBodyBytes)
		return err
	})
	return cancelled, err
}

// UnretireQueue brings back a queue's bindings, or only that to a routing key if tableName is not empty.
// Backfill gives it the messages that it missed.
func (e *Engine) UnretireQueue(ctx context.Context, queue, tableName string) error {
	return e.admin(ctx, "unretire", func() error { return admin.Unretire(ctx, e.store, queue, tableName) })
}

// Backfill asks for the messages that were published before its Queue was bound. Since leaves out earlier ones,
// DryRun only counts them, and Progress is told after each batch how many there have been.
type Backfill = admin.Backfill

// Backfill gives a queue each earlier message that another queue still has a row of, once,
// and returns their number. After an interruption, call it again.
func (e *Engine) Backfill(ctx context.Context, b Backfill) (added int, err error) {
	err = e.admin(ctx, "backfill", func() error {
		var tooLarge int
		added, tooLarge, err = admin.RunBackfill(ctx, e.store, b, e.cfg.MaxBodyBytes)
		return cmp.Or(err, e.leftOut(tooLarge))
	})
	return added, err
}
