package engine_test

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// snapshot begins a REPEATABLE READ transaction that has read something.
func (r *rig) snapshot(db *gorm.DB) *gorm.DB {
	tx := db.Begin(&sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	r.Cleanup(func() { tx.Rollback() })
	require.NoError(r, tx.Table("ack_message").Count(new(int64)).Error)
	return tx
}

func TestCancelTxSeesPastItsSnapshot(t *testing.T) {
	each(t, func(r *rig) {
		for i, pool := range []int{0, 1} { // the second has no connection to spare
			key, db := fmt.Sprint("A", i), r.Open(r.T)
			must(db.DB()).SetMaxOpenConns(pool)
			host := r.nodeOn(db, engine.Config{})
			r.publish(OrderPaid{}, engine.WithKey(key))
			tx := r.snapshot(db)
			n := r.node(engine.Config{}, on("points", returning(handlers.Snooze(time.Hour))),
				on("sms", returning(handlers.Snooze(time.Hour))))
			n.runAllDue()
			r.publish(OrderPaid{}, engine.WithKey(key), engine.WithDelay(time.Hour))
			must(host.PublishTx(r.Context(), tx, OrderPaid{}, engine.WithKey(key)))

			result, err := host.CancelTx(r.Context(), tx, engine.Filter{Key: key})
			if r.Kind == servers.Postgres {
				require.ErrorContains(r, err, "could not serialize access", "it cannot delete what its snapshot lacks")
				require.NoError(r, tx.Rollback().Error)
				r.cancel(engine.Filter{Key: key})
				continue
			}
			require.NoError(r, err)
			require.Equal(r, engine.Cancellation{Cancelled: 6}, result)
			require.Zero(r, must(host.CancelTx(r.Context(), tx, engine.Filter{Key: key})))
			require.NoError(r, tx.Commit().Error)
			require.Zero(r, r.count("ack_message"))
		}
	}, withRowLocks...)
}

func TestCancelTxKnowsWhatFinishedOrStartedSinceItsSnapshot(t *testing.T) {
	each(t, func(r *rig) {
		r.publish(OrderPaid{}, engine.WithKey("A1"))
		tx, g, in := r.snapshot(r.sql), r.gate(), &inbox{}
		r.start(engine.Config{}, on("points", succeed), on("sms", in.then(g.wait)))
		r.awaitDone(1)
		r.awaitDeliveries(in, 1)
		result := must(r.pub.CancelTx(r.Context(), tx, engine.Filter{Key: "A1"}))
		require.Equal(r, engine.Cancellation{Cancelled: 1, Running: 1, Done: 1}, result)
	}, mysqlFamily...)
}

func TestCancelTxIgnoresWhatOnlyItsSnapshotStillHas(t *testing.T) {
	each(t, func(r *rig) {
		n := r.node(engine.Config{}, on("points", succeed))
		cancelIn := func(tx *gorm.DB, f engine.Filter) engine.Cancellation {
			defer tx.Commit()
			return must(r.pub.CancelTx(r.Context(), tx, f))
		}
		r.publish(OrderPaid{}, engine.WithKey("A1"))
		tx := r.snapshot(r.sql)
		r.cancel(engine.Filter{Key: "A1"})
		r.publish(OrderPaid{}, engine.WithKey("A1"))
		n.runAllDue()
		require.Equal(r, engine.Cancellation{Done: 1}, cancelIn(tx, engine.Filter{Key: "A1"}), "its replacement ran")

		r.publish(OrderPaid{}, engine.WithKey("A2"))
		tx = r.snapshot(r.sql)
		n.runAllDue()
		r.publish(OrderPaid{}, engine.WithKey("A2"))
		require.Equal(r, engine.Cancellation{Cancelled: 1}, cancelIn(tx, engine.Filter{Key: "A2", Limit: 1}))
	}, mysqlFamily...)
}

func TestConcurrentReplacementsLeaveOneReminder(t *testing.T) {
	each(t, func(r *rig) {
		var (
			callers   sync.WaitGroup
			cancelled atomic.Int64
		)
		for i := range 24 {
			key := fmt.Sprint("A", i%3) // neighbours in the index
			callers.Go(func() {
				assert.NoError(r, r.sql.Transaction(func(tx *gorm.DB) error {
					if r.Kind != testdb.SQLite {
						tx.Table("ack_lane").Count(new(int64))
					}
					result, err := r.pub.CancelTx(r.Context(), tx, engine.Filter{TableName: "orderPaid", Key: key})
					if cancelled.Add(int64(result.Cancelled)); err != nil {
						return err
					}
					assert.False(r, result.TooLate())
					_, err = r.pub.PublishTx(r.Context(), tx, OrderPaid{}, engine.WithKey(key),
						engine.WithDelay(time.Hour))
					return err
				}))
			})
		}
		callers.Wait()
		require.Equal(r, []int{3, 21}, []int{r.count("ack_message"), int(cancelled.Load())})
	})
}

func TestTooLateIsAboutTheMessageThatWasMeant(t *testing.T) {
	each(t, func(r *rig) {
		f := engine.Filter{Key: "A1"}
		r.publish(OrderPaid{}, engine.WithKey("A1"))
		r.node(engine.Config{}, on("points", succeed)).runAllDue()
		require.Equal(r, engine.Cancellation{Done: 1}, r.cancel(f))
		r.publish(OrderPaid{}, engine.WithKey("A1"), engine.WithDelay(time.Hour))
		require.Equal(r, engine.Cancellation{Cancelled: 1}, r.cancel(f))
		require.Zero(r, r.cancel(f))
	})
}

func TestEraseLeavesNothingReadableAndAResendIsStillADuplicate(t *testing.T) {
	each(t, func(r *rig) {
		const person = "张三_13800138000"
		r.openLedger()
		n := r.node(engine.Config{Queues: map[string]engine.Queue{"points": {Order: engine.ByKey}}},
			handlers.Tx("points", func(ctx context.Context, tx *gorm.DB, o OrderPaid) error {
				if o.Cents < 0 {
					return handlers.Reject(errBoom)
				}
				return credit(ctx, tx, o)
			}, handlers.Once(orderNo)))
		own := engine.WithKey(person)
		r.publish(OrderPaid{OrderNo: "secret-order"}, own, engine.WithUnique("secret-window", time.Hour))
		r.publish(OrderPaid{OrderNo: "other"})
		r.publish(OrderPaid{"dead", -1}, own)
		r.publish(OrderPaid{OrderNo: "behind"}, own, engine.WithUnique(person+":edit", 0))
		n.runAllDue()
		require.True(r, r.isFirst(person+":paid"))
		r.exec("UPDATE ack_idempotency SET digest = NULL") // as schema version 1 stored them

		require.Equal(r, 3, must(r.pub.Erase(r.Context(), person)))
		for _, table := range r.tableNames("ack_") {
			var rows []map[string]any
			require.NoError(r, r.sql.Table(table).Find(&rows).Error)
			require.NotRegexp(r, "13800138000|secret", fmt.Sprintf("%s", rows), table)
		}
		require.False(r, r.isFirst(person+":paid"))
		var repeat bool
		r.publish(OrderPaid{}, engine.WithUnique("secret-window", time.Hour), engine.ReportRepeat(&repeat))
		require.True(r, repeat)
		resend := r.publish(OrderPaid{OrderNo: "secret-order"}, own)
		n.runAllDue()
		require.Equal(r, "duplicate", r.finished(resend).Outcome)
		r.creditedOnce(2)
	})
}
