package engine

import (
	"context"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/tables/admin"
)

// Rescheduling is what a reschedule found: how many messages it Moved, how many were already Running, and how many
// were already Done. Its TooLate reports whether a handler has run, or may have.
type Rescheduling = admin.Rescheduling

// Reschedule gives waiting messages another due time, earlier or later. A time in the past means now. It works in
// batches, and returns what it did even with an error.
func (e *Engine) Reschedule(ctx context.Context, f Filter, dueAt time.Time) (Rescheduling, error) {
	var n Rescheduling
	err := e.admin(ctx, "reschedule", func() (err error) {
		n, err = admin.Reschedule(ctx, e.store, f.rows(), dueAt, e.cfg.MaxBodyBytes)
		return err
	})
	return n, err
}

// RescheduleTx is Reschedule in the caller's transaction, for a few messages. They cannot start while tx is open, and
// have the new time if it commits. Like [Engine.CancelTx], it finds all that are committed, whatever the isolation
// level, and waits for any other transaction that has called either with the same Key.
func (e *Engine) RescheduleTx(ctx context.Context, tx *gorm.DB, f Filter, dueAt time.Time) (Rescheduling, error) {
	conn, err := e.enter(ctx, tx)
	if err != nil || tx.DryRun {
		return Rescheduling{}, failure("reschedule", err)
	}
	n, err := admin.RescheduleIn(e.store.In(ctx, conn), f.rows(), dueAt, e.cfg.MaxBodyBytes)
	return n, failure("reschedule", err)
}
