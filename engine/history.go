package engine

import (
	"cmp"
	"context"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables/admin"
)

// Replay moves dead letters back to their own queues, and no other. Each keeps its
// uid, and starts at its lane's base with no attempts and no expiry. Replay works in
// batches and returns how many it moved, even with an error.
func (e *Engine) Replay(ctx context.Context, f Filter) (replayed int, err error) {
	err = e.admin(ctx, "replay", func() error {
		var tooLarge int
		replayed, tooLarge, err = admin.Replay(ctx, e.store, f.rows(), e.cfg.MaxBodyBytes)
		return cmp.Or(err, e.leftOut(tooLarge))
	})
	return replayed, err
}

// Discard marks dead letters as discarded, which leaves them to retention. It works
// in batches and returns how many it marked, even with an error.
func (e *Engine) Discard(ctx context.Context, f Filter) (n int, err error) {
	err = e.admin(ctx, "discard", func() error {
		n, err = admin.Discard(ctx, e.store, f.rows())
		return err
	})
	return n, err
}

// Purge deletes history ahead of its retention, but no dead letter. It works in batches and
// returns how many rows it deleted, even with an error.
func (e *Engine) Purge(ctx context.Context, f Filter) (n int, err error) {
	err = e.admin(ctx, "purge", func() error {
		n, err = admin.Purge(ctx, e.store, f.rows(), false)
		return err
	})
	return n, err
}

// Erase deletes every message with a business key, whether waiting, finished or dead, and its workflows' runs. It
// returns the number of rows. Its unique and idempotency keys are replaced by digests, so a resend is still a
// duplicate.
func (e *Engine) Erase(ctx context.Context, key string) (n int, err error) {
	err = e.admin(ctx, "erase", func() error {
		if key == "" {
			return fault.Invalid.Errorf("the business key is empty")
		}
		n, err = admin.Erase(ctx, e.store, key)
		return err
	})
	return n, err
}
