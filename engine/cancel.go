package engine

import (
	"context"

	"gorm.io/gorm"

	"github.com/acktable/acktable/tables/admin"
)

// Cancellation is what a cancel found: how many messages it Cancelled, how many of those were Running, and how many
// were already Done. Its TooLate reports whether a handler has run, or may have.
type Cancellation = admin.Cancellation

// Cancel moves waiting and running messages to history as cancelled. It works in batches,
// and returns what it did even with an error.
func (e *Engine) Cancel(ctx context.Context, f Filter) (Cancellation, error) {
	var n Cancellation
	err := e.admin(ctx, "cancel", func() (err error) {
		n, err = admin.Cancel(ctx, e.store, f.rows())
		return err
	})
	return n, err
}

// CancelTx is Cancel in the caller's transaction, for a few messages. They cannot start while
// tx is open, and are cancelled if it commits. It finds all that are committed, whatever the isolation level, and
// waits for any other transaction that has called it with the same Key.
func (e *Engine) CancelTx(ctx context.Context, tx *gorm.DB, f Filter) (Cancellation, error) {
	conn, err := e.enter(ctx, tx)
	if err != nil || tx.DryRun {
		return Cancellation{}, failure("cancel", err)
	}
	n, err := admin.CancelIn(e.store.In(ctx, conn), f.rows())
	return n, failure("cancel", err)
}
