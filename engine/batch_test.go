package engine_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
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

func TestBatchesFillBeyondTheWorkersAndKeepToTheCap(t *testing.T) {
	each(t, func(r *rig) {
		var (
			sizes   recorder[int]
			running atomic.Int32
			seen    inbox
		)
		uids := r.publishMany(orders(600))
		r.start(engine.Config{
			Queues: map[string]engine.Queue{"index": {Workers: 1}}, Middleware: []handlers.Middleware{seen.then},
		},
			handlers.Batch("index", 200, time.Minute, func(ctx context.Context, all []OrderPaid) error {
				assert.EqualValues(r, 1, running.Add(1))
				defer running.Add(-1)
				for i, m := range handlers.MessagesFrom(ctx) {
					assert.Equal(r, uids[all[i].Cents], m.UID)
				}
				sizes.add(len(all))
				time.Sleep(20 * time.Millisecond)
				return nil
			}))
		r.awaitDone(600)
		require.Equal(r, []int{200, 200, 200}, sizes.all())
		require.ElementsMatch(r, uids, seen.uids(), "middleware sees each message")
	})
}

func TestShortBatchRunsAfterItsWaitOrAtStop(t *testing.T) {
	each(t, func(r *rig) {
		var seen inbox
		pass := func(context.Context, []OrderPaid) error { return nil }
		n := r.start(engine.Config{Middleware: []handlers.Middleware{seen.then}},
			handlers.Batch("soon", 100, 1500*time.Millisecond, pass), handlers.Batch("late", 100, time.Minute, pass))
		r.publishMany(orders(3))
		r.awaitDone(3)
		r.awaitDeliveries(&seen, 6)
		require.Zero(r, r.count("ack_history WHERE queue = 'late' OR finished_at - created_at < 1500000"))
		n.stop()
		require.Equal(r, 6, r.count("ack_history WHERE outcome = 'done'"))
	})
}

func TestOneBadMessageFailsAlone(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		fn := func(ctx context.Context, all []OrderPaid) error {
			for i, o := range all {
				switch o.OrderNo {
				case "A3":
					return errors.New("bad order")
				case "A11":
					panic("worse order")
				case "A12":
					<-ctx.Done()
					return ctx.Err()
				}
				all[i].OrderNo = "changed"
			}
			return nil
		}
		cfg := noRetry
		cfg.Timeout = time.Second
		r.publish(engine.Raw("orderPaid", "{"))
		r.publishMany(orders(16))
		run := func(r *rig) {
			r.start(cfg, handlers.Batch("plain", 16, time.Minute, fn),
				handlers.BatchTx("shared",
					16, time.Minute, func(ctx context.Context, tx *gorm.DB, all []OrderPaid) error {
						return errors.Join(creditAll(ctx, tx, all), fn(ctx, all))
					}))
			r.awaitCount(34, "ack_history")
		}
		if r.Kind == testdb.SQLite { // where the wait for the hung transaction's lock would stop that clock
			run(r)
		} else {
			r.onOwnClock(run) // so that only the handler that waits for it runs out of time
		}
		for _, cause := range []string{"bad order", "panic: worse order%", "timed out after 1s%", "payload %"} {
			require.Equal(r, 2, r.count("ack_history WHERE outcome = 'dead' AND error LIKE ?", cause), cause)
		}
		require.Equal(r, 26, r.count("ack_history WHERE outcome = 'done' AND attempts = 1"))
		r.creditedOnce(13)
	})
}

func TestFailuresNameTheirMessages(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		judge := func(all []OrderPaid) error {
			failures := handlers.Failures{}
			for i, o := range all {
				failures[i] = map[string]error{"A1": handlers.Reject(errors.New("fraud")), "A2": handlers.Snooze(
					time.Hour)}[o.OrderNo]
			}
			return failures
		}
		var plain, shared recorder[int]
		r.publishMany(orders(5))
		r.start(engine.Config{},
			handlers.Batch("plain", 5, time.Minute, func(_ context.Context, all []OrderPaid) error {
				plain.add(len(all))
				return judge(all)
			}),
			handlers.BatchTx("shared", 5, time.Minute, func(ctx context.Context, tx *gorm.DB, all []OrderPaid) error {
				shared.add(len(all))
				assert.NoError(r, creditAll(ctx, tx, all))
				return judge(all)
			}, handlers.Once(orderNo)))
		r.awaitDone(6)
		r.awaitCount(2, "ack_history WHERE error = 'fraud'")
		r.awaitCount(2, "ack_message WHERE attempts = 0 AND due_at - created_at > 3000000000")
		require.Equal(r, [][]int{{5}, {5, 3}}, [][]int{plain.all(), shared.all()})
		r.creditedOnce(3)
		require.Equal(r, 3, r.count("ack_idempotency"))
	})
}

func TestBatchesThatDeadlockAllFinish(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		var (
			runs atomic.Int32
			met  sync.WaitGroup
		)
		met.Add(2)
		r.publishMany(orders(40))
		r.start(engine.Config{},
			handlers.BatchTx("points", 20, time.Minute, func(ctx context.Context, tx *gorm.DB, all []OrderPaid) error {
				if run := int64(runs.Add(1)); run <= 2 {
					_ = touch(tx, run)
					met.Done()
					met.Wait()
					_ = touch(tx, 3-run)
				}
				return creditAll(ctx, tx, all)
			}))
		r.awaitCount(40, "ack_history WHERE outcome = 'done' AND attempts = 1")
		require.EqualValues(r, 4, runs.Load(), "the batch that lost ran in halves")
		r.creditedOnce(40)
	}, withRowLocks...)
}

func TestBatchMisuse(t *testing.T) {
	each(t, func(r *rig) {
		fn := func(_ context.Context, all []OrderPaid) error {
			if slices.Contains(all, OrderPaid{OrderNo: "exit"}) {
				runtime.Goexit()
			}
			return handlers.Failures{7: errors.New("no")}
		}
		n := r.node(noRetry, handlers.Batch("index", 1, time.Second, fn))
		require.ErrorContains(r, n.Register(handlers.Batch("none", 0, time.Second, fn)), "batch size is 0")
		require.ErrorContains(r, n.Register(handlers.Batch("bare", 10, 50, fn)), "batch wait is 50ns")
		n.start()
		require.Contains(r, r.finished(r.publish(OrderPaid{OrderNo: "exit"})).Error, "Goexit")
		require.Contains(r, r.finished(r.publish(OrderPaid{OrderNo: "A1"})).Error, "index 7 of a batch of 1")
	}, testdb.SQLite)
}
