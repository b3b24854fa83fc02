package engine_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

func TestRepeatsAreSkippedAcrossNodes(t *testing.T) {
	for name, h := range map[string]handlers.Handler{
		"single": handlers.Tx("points", credit, handlers.Once(orderNo)),
		"batch":  handlers.BatchTx("points", 20, 10*time.Millisecond, creditAll, handlers.Once(orderNo)),
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(r *rig) {
				r.openLedger()
				r.start(engine.Config{}, h)
				r.start(engine.Config{}, h)
				var thrice []handlers.Payload
				for _, o := range orders(60) {
					thrice = append(thrice, o, o)
				}
				r.publishMany(slices.Concat(thrice, orders(60)))
				r.awaitCount(180, "ack_history")
				r.creditedOnce(60)
				require.Equal(r, 120, r.count("ack_history WHERE outcome = 'duplicate'"))
				require.Equal(r, 60,
					r.count("ack_idempotency k JOIN ack_history h ON h.uid = k.uid AND h.outcome = 'done'"))
			})
		})
	}
}

func TestIdempotencyKeysArePerQueueAndExact(t *testing.T) {
	each(t, func(r *rig) {
		pass := func(context.Context, *gorm.DB, OrderPaid) error { return nil }
		r.start(noRetry, handlers.Tx("points", pass, handlers.Once(orderNo)),
			handlers.Tx("coupons", pass, handlers.Once(orderNo)))
		for _, key := range []string{
			"abc", "ABC", "abc ", "ábc", `'\订单😀`, strings.Repeat("单", 191), strings.Repeat("x", 192), "",
		} {
			r.publish(OrderPaid{key, 1})
		}
		r.awaitDone(12)
		r.awaitCount(2, "ack_history WHERE error = 'the idempotency key is empty'")
		r.awaitCount(2, "ack_history WHERE error = 'the idempotency key is longer than 191 characters'")
	})
}

func TestOnlySuccessStoresTheKey(t *testing.T) {
	each(t, func(r *rig) {
		r.start(noRetry, handlers.Tx("points", func(_ context.Context, _ *gorm.DB, o OrderPaid) error {
			if o.Cents == 0 {
				return errors.New("no")
			}
			return nil
		}, handlers.Once(orderNo)))
		dead := r.publish(OrderPaid{"A1", 0})
		require.Equal(r, "dead", r.finished(dead).Outcome)
		require.Equal(r, "done", r.finished(r.publish(OrderPaid{"A1", 1})).Outcome)
		_, err := r.pub.Replay(r.Context(), engine.Filter{UID: dead})
		require.NoError(r, err)
		require.Equal(r, "duplicate", r.finished(dead).Outcome)
	})
}

func TestOnceInTheHostsOwnTransaction(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		ctx := r.Context()
		_, err := r.pub.Once(ctx, r.sql, "points", "A1")
		require.ErrorContains(r, err, "not a transaction")

		tx := r.begin()
		_, err = r.pub.Once(ctx, tx, "points", "")
		require.ErrorContains(r, err, "key is empty")
		first, err := r.pub.Once(ctx, tx, "points", "A1")
		require.NoError(r, err)
		require.True(r, first)
		require.NoError(r, tx.Rollback().Error)

		db := r.sql
		if slices.Contains(mysqlFamily, r.Kind) {
			db = r.With(r.T, "clientFoundRows=true").Open(r.T)
		}
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() {
				assert.NoError(r, db.Transaction(func(tx *gorm.DB) error {
					first, err := r.pub.Once(ctx, tx, "points", "A1")
					if err == nil && first {
						err = credit(ctx, tx, OrderPaid{OrderNo: "A1"})
					}
					return errors.Join(err, touch(tx, 1))
				}))
			})
		}
		callers.Wait()
		require.Equal(r, 1, r.count("account WHERE cents = 10"))

		r.start(engine.Config{}, handlers.Tx("points", credit, handlers.Once(orderNo)))
		require.Equal(r, "duplicate", r.finished(r.publish(OrderPaid{OrderNo: "A1"})).Outcome)
		r.creditedOnce(1)
	})
}
