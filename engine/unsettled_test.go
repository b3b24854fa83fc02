package engine_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
)

// These tests are about the time between a handler's run and the record of its result.

func TestRetryOfAnOldEditNeverFollowsANewerOne(t *testing.T) {
	each(t, func(r *rig) {
		var ran recorder[int64]
		locked := make(chan struct{})
		cfg := engine.Config{Lease: shortLease, Retry: engine.Retry{Backoff: time.Millisecond}}
		r.start(cfg, handlers.Func("points", func(ctx context.Context, o OrderPaid) error {
			if ran.add(o.Cents); len(ran.all()) > 1 {
				return nil
			}
			select {
			case <-locked:
			case <-ctx.Done():
			}
			return errors.New("a passing failure")
		}))
		r.publish(OrderPaid{Cents: 1}, engine.WithUnique("A1", 0))
		r.until("the first run", func() bool { return len(ran.all()) == 1 })

		var id int64
		require.NoError(r, r.sql.Raw("SELECT id FROM ack_message").Scan(&id).Error)
		tx := r.sql.Begin() // which keeps the failure from being recorded
		defer tx.Rollback()
		require.NoError(r, tx.Raw("SELECT id FROM ack_message WHERE id = ? FOR UPDATE", id).Scan(&id).Error)
		r.publish(OrderPaid{Cents: 2}, engine.WithUnique("A1", 0))
		close(locked)
		r.awaitBeats(time.Second)
		require.NoError(r, tx.Rollback().Error)

		r.awaitCount(0, "ack_message")
		require.Equal(r, []int64{1, 2}, ran.all())
	}, servers.MySQL, servers.MariaDB, servers.Postgres)
}

func TestCancelIsTooLateOnceADeadNodeHasHeldTheMessage(t *testing.T) {
	each(t, func(r *rig) {
		uid := r.publish(OrderPaid{})
		c := r.spawn(childSpec{Hold: true, Lease: shortLease})
		c.await("start " + uid)
		c.kill()
		r.start(engine.Config{Lease: shortLease}, handlers.Raw("other", "receipt", succeed)) // only takes over
		r.awaitRow("ack_message WHERE crashes = 1")

		require.Equal(r, engine.Cancellation{Cancelled: 1, Running: 1}, r.cancel(engine.Filter{UID: uid}))
	})
}
