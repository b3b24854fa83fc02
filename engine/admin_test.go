package engine_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

func (r *rig) cancel(f engine.Filter) engine.Cancellation {
	r.Helper()
	result, err := r.pub.Cancel(r.Context(), f)
	require.NoError(r, err)
	return result
}

func TestPauseAndResume(t *testing.T) {
	each(t, func(r *rig) {
		cfg := lanes(engine.Lane{Name: "billing"})
		cfg.Lease, cfg.StuckAfter = 2*shortLease, time.Millisecond
		n := r.start(cfg, on("points", succeed), on("sms", succeed))
		require.ErrorContains(r, r.pub.PauseQueue(r.Context(), "ponts"),
			`no queue "ponts"; the queues are ["points" "sms"]`)
		require.ErrorContains(r, r.pub.PauseLane(r.Context(), "x"), `the lanes are ["general" "retry" "billing"]`)
		require.NoError(r, r.pub.PauseQueue(r.Context(), "points"))
		require.NoError(r, r.pub.PauseLane(r.Context(), "billing"))
		r.awaitBeats(2 * time.Second)

		r.publish(OrderPaid{}, engine.WithLane("billing"))
		r.publish(OrderPaid{})
		r.awaitDone(1)
		n.stop()
		r.start(cfg, on("points", succeed), on("sms", succeed)).awaitTick()
		stats := r.stats()
		require.Equal(r, []any{true, 2, false, 1, true}, []any{
			stats.Queues[0].Paused, stats.Queues[0].Due, stats.Queues[1].Paused, stats.Queues[1].Due,
			stats.Lanes[2].Paused,
		})
		require.Empty(r, stats.Problems)

		require.NoError(r, r.pub.ResumeLane(r.Context(), "billing"))
		r.awaitCount(2, "ack_history WHERE queue = 'sms'")
		require.NoError(r, r.pub.ResumeQueue(r.Context(), "points"))
		r.awaitDone(4)
	})
}

// awaitTick returns once the node has had time to poll.
func (n *node) awaitTick() { n.r.awaitBeats(time.Millisecond) }

func TestCancelBeforeAndAfterRouting(t *testing.T) {
	each(t, func(r *rig) {
		r.start(engine.Config{}, on("points", succeed), on("sms", returning(handlers.Snooze(time.Hour))))
		r.publish(OrderPaid{}, engine.WithKey("all"), engine.WithDelay(time.Hour))
		one := r.publish(OrderPaid{}, engine.WithKey("one"), engine.WithDelay(time.Hour))
		late := r.publish(OrderPaid{})
		r.publish(Receipt{}, engine.WithKey("unrouted"))

		require.Equal(r, engine.Cancellation{Cancelled: 2}, r.cancel(engine.Filter{Key: "all"}))
		require.Equal(r, engine.Cancellation{Cancelled: 1}, r.cancel(engine.Filter{Key: "unrouted"}))
		require.Equal(r, engine.Cancellation{Cancelled: 1}, r.cancel(engine.Filter{Key: "one", Queue: "sms"}))
		require.Zero(r, r.cancel(engine.Filter{Key: "one", Queue: "sms"}))
		r.exec("UPDATE ack_message SET due_at = created_at WHERE uid = ?", one)
		r.awaitDone(2)

		r.until("the snooze to be recorded", func() bool { return r.stats().Queues[1].Scheduled == 1 })
		result := r.cancel(engine.Filter{UID: late})
		require.Equal(r, []any{1, 1, true}, []any{result.Cancelled, result.Done, result.TooLate()})
		require.Zero(r, r.count("ack_message"))
		require.Equal(r, 5, r.count("ack_history WHERE outcome = 'cancelled'"))

		_, err := r.pub.Cancel(r.Context(), engine.Filter{})
		require.ErrorContains(r, err, "filter is empty")
		_, err = r.pub.Cancel(r.Context(), engine.Filter{Queue: "nope"})
		require.ErrorContains(r, err, `no queue "nope"`)
	})
}

func TestCancelStopsARunningHandlerOnAnotherNode(t *testing.T) {
	each(t, func(r *rig) {
		uid := r.publish(OrderPaid{})
		c := r.spawn(childSpec{Hold: true})
		c.await("start " + uid)
		require.Equal(r, engine.Cancellation{Cancelled: 1, Running: 1}, r.cancel(engine.Filter{UID: uid}))
		c.await("cancelled " + uid)
		require.Equal(r, "cancelled", r.finished(uid).Outcome)
	})
}

func TestCancelledTransactionCommitsNothing(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		n := r.start(engine.Config{}, handlers.Tx("points", func(ctx context.Context, tx *gorm.DB, o OrderPaid) error {
			assert.NoError(r, credit(ctx, tx, o))
			_, err := r.pub.Cancel(r.Context(), engine.Filter{All: true}) // from a context that is not the handler's
			return err
		}))
		require.Equal(r, "cancelled", r.finished(r.publish(OrderPaid{OrderNo: "A1"})).Outcome)
		n.stop()
		r.creditedOnce(0)
	}, withRowLocks...)
}

func TestCancelInATransaction(t *testing.T) {
	each(t, func(r *rig) {
		r.publish(OrderPaid{}, engine.WithKey("A1"))
		cancel := func(tx *gorm.DB, key string) engine.Cancellation {
			result, err := r.pub.CancelTx(r.Context(), tx, engine.Filter{Key: key, TableName: "orderPaid"})
			require.NoError(r, err)
			return result
		}
		tx := r.begin()
		require.Equal(r, engine.Cancellation{Cancelled: 1}, cancel(tx, "A1"))
		require.NoError(r, tx.Rollback().Error)
		require.Equal(r, 1, r.count("ack_message"))
		if r.Kind == testdb.SQLite {
			return
		}

		tx = r.begin()
		require.Equal(r, engine.Cancellation{Cancelled: 1}, cancel(tx, "A1"))
		running := r.publish(OrderPaid{}, engine.WithKey("A2")) // which waits for no lock
		second := r.begin()
		require.Zero(r, cancel(second, "none")) // so its snapshot is older than the claim
		var in inbox
		r.start(engine.Config{}, on("points", in.then(r.gate().wait)))
		r.awaitDeliveries(&in, 1)
		require.True(r, cancel(second, "A2").TooLate())
		require.NoError(r, second.Commit().Error)
		require.NoError(r, tx.Commit().Error)
		require.Equal(r, []string{running}, in.uids())
		require.Equal(r, 2, r.count("ack_history WHERE outcome = 'cancelled'"))
	})
}

func TestRetryNowEndsBackoffButNoDelay(t *testing.T) {
	each(t, func(r *rig) {
		var back atomic.Bool
		fn := func(context.Context, *handlers.Message) error {
			if back.Load() {
				return nil
			}
			return handlers.RetryAfter(time.Hour, errBoom)
		}
		r.start(engine.Config{}, on("points", fn), on("sms", fn))
		r.publishMany(orders(600))
		r.publish(OrderPaid{}, engine.WithDelay(time.Hour))
		r.awaitCount(1200, "ack_message WHERE attempts = 1")
		back.Store(true)
		var progress []int
		n, err := r.pub.RetryNow(r.Context(), engine.Filter{Queue: "sms", Error: "boom", Progress: func(done int) {
			progress = append(progress, done)
		}})
		require.NoError(r, err)
		require.Equal(r, []any{600, []int{500, 600}}, []any{n, progress})
		r.awaitDone(600)
		require.Equal(r, 601, r.count("ack_message"))
	})
}

func TestDeadNodesShareOfTheConcurrencyComesBack(t *testing.T) {
	each(t, func(r *rig) {
		cfg := queueConfig("points", engine.Queue{Concurrency: 2})
		cfg.Lease = shortLease
		var in inbox
		r.start(engine.Config{PublishOnly: true, Queues: cfg.Queues}, on("points", succeed))
		uids := r.publishMany(orders(5))
		c := r.spawn(childSpec{Lease: shortLease, Hold: true, Queue: cfg.Queues["points"]})
		c.await("start " + uids[0])
		c.await("start " + uids[1])
		r.start(cfg, on("points", in.then(r.gate().wait))).awaitTick()
		require.Zero(r, in.len())
		c.kill()
		r.awaitDeliveries(&in, 2)
		r.awaitBeats(time.Second)
		require.Equal(r, 2, in.len())
	})
}

func TestEnvironmentPin(t *testing.T) {
	each(t, func(r *rig) {
		ctx := r.Context()
		r.start(engine.Config{Environment: "staging"}, on("points", succeed)).stop()
		for name, want := range map[string]string{"": "names none", "laptop": `is "laptop"`} {
			n := r.node(engine.Config{Environment: name, Lanes: []engine.Lane{{Name: "new"}}}, on("sms", succeed))
			_, published := n.Publish(ctx, OrderPaid{})
			_, discarded := n.Discard(ctx, engine.Filter{All: true})
			inTx := n.db.Transaction(func(tx *gorm.DB) error {
				_, err := n.PublishTx(ctx, tx, OrderPaid{})
				return err
			})
			for _, err := range []error{
				n.Migrate(ctx), n.Start(ctx), n.PauseQueue(ctx, "points"), published, discarded, inTx,
			} {
				require.ErrorContains(r, err, `belongs to environment "staging", and this process `+want)
			}
		}
		require.Zero(r, r.count("ack_message")+r.count("ack_lane WHERE ack >= 100")+
			r.count("ack_queue WHERE name = 'sms'"))
	})
}

func TestPauseAndCancelReachBatches(t *testing.T) {
	each(t, func(r *rig) {
		var (
			seen inbox
			runs atomic.Int32
		)
		r.start(engine.Config{Middleware: []handlers.Middleware{seen.then}},
			handlers.Batch("index", 2, time.Minute, func(ctx context.Context, _ []OrderPaid) error {
				runs.Add(1)
				<-ctx.Done()
				runs.Add(1)
				return ctx.Err()
			}))
		r.publish(OrderPaid{})
		r.awaitDeliveries(&seen, 1)
		require.NoError(r, r.pub.PauseQueue(r.Context(), "index"))
		r.awaitCount(1, "ack_message WHERE queue = 'index' AND attempts = 0")
		require.Zero(r, runs.Load())

		r.publish(OrderPaid{})
		require.NoError(r, r.pub.ResumeQueue(r.Context(), "index"))
		r.until("the batch to run", func() bool { return runs.Load() == 1 })
		r.cancel(engine.Filter{All: true})
		r.until("the batch to be cancelled", func() bool { return runs.Load() == 2 })
	})
}

func TestExpiredMessagesUseUpNoRate(t *testing.T) {
	each(t, func(r *rig) {
		r.publishMany(orders(50), engine.WithExpiry(-time.Second))
		r.publishMany(orders(2))
		r.start(queueConfig("sms", engine.Queue{Rate: engine.Rate{Count: 1, Per: time.Hour}}), on("sms", succeed)).
			awaitTick()
		r.awaitCount(51, "ack_history")
		require.Equal(r, 1, r.count("ack_history WHERE outcome = 'done'"))
	})
}
