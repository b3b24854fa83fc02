package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

func queueConfig(name string, q engine.Queue) engine.Config {
	return engine.Config{Queues: map[string]engine.Queue{name: q}}
}

func ordered(names ...string) engine.Config {
	cfg := engine.Config{Queues: map[string]engine.Queue{}}
	for _, name := range names {
		cfg.Queues[name] = engine.Queue{Order: engine.ByKey}
	}
	return cfg
}

// step is a message whose body is its place among those of its key.
func step(tableName, key string, n int, opts ...engine.Option) handlers.Payload {
	return engine.Envelope(engine.Raw(tableName, strconv.Itoa(n)), append(opts, engine.WithKey(key))...)
}

// orderCheck checks that each queue runs a key's steps from 0, one at a time.
type orderCheck struct {
	r       *rig
	mu      sync.Mutex
	next    map[[2]string]int
	running map[[2]string]bool
}

func (r *rig) orderCheck() *orderCheck {
	return &orderCheck{r: r, next: map[[2]string]int{}, running: map[[2]string]bool{}}
}

func (l *orderCheck) then(fn handlers.HandleFunc) handlers.HandleFunc {
	return func(ctx context.Context, m *handlers.Message) (err error) {
		key := [2]string{m.Queue, m.Key}
		l.mu.Lock()
		assert.False(l.r, l.running[key], "%v runs twice at once", key)
		assert.Equal(l.r, strconv.Itoa(l.next[key]), string(m.Body), key)
		l.running[key] = true
		l.mu.Unlock()
		err = fn(ctx, m)
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.running[key] = false; err == nil {
			l.next[key]++
		}
		return err
	}
}

func TestOrderHoldsAcrossRoutingKeysLanesAndFanOut(t *testing.T) {
	each(t, func(r *rig) {
		l := r.orderCheck()
		flaky := l.then(func(_ context.Context, m *handlers.Message) error {
			if m.Attempt == 1 && len(m.Key) == 2 && string(m.Body) == "3" {
				return handlers.RetryAfter(20*time.Millisecond, errBoom)
			}
			return nil
		})
		cfg := ordered("sync", "audit")
		cfg.Lanes = []engine.Lane{{Name: "slow", Ack: 100}}
		all := []handlers.Handler{
			handlers.Raw("sync", "a", flaky), handlers.Raw("sync", "b", flaky), handlers.Raw("sync", "c", flaky),
			handlers.Raw("audit", "a", flaky), handlers.Raw("audit", "b", flaky), handlers.Raw("audit", "c", flaky),
		}
		n := r.start(cfg, all...)
		r.start(cfg, all[:3]...)
		r.start(lanes(cfg.Lanes...), handlers.Raw("sms", "a", succeed)) // which knows nothing of order

		var payloads []handlers.Payload
		for i := range 8 {
			for key := range 30 {
				opts := [][]engine.Option{nil, {engine.WithPriority(5)}, {engine.WithLane("slow")}, {engine.WithDueAt(
					time.Unix(1, 0))}}[(i+key)%4]
				payloads = append(payloads, step([]string{"a", "b", "c"}[(i+key)%3], fmt.Sprint("k", key), i, opts...))
			}
		}
		for _, part := range [][]handlers.Payload{payloads[:100], payloads[100:]} {
			_, err := n.PublishMany(r.Context(), part)
			require.NoError(r, err)
		}
		r.exec("INSERT INTO ack_message (table_name, msg, biz_key) VALUES ('c', '8', 'k1'), ('b', '9', 'k1')")
		r.awaitDone(2*242 + 80)
		r.awaitCount(0, "ack_key")
		require.Zero(r, r.count("ack_turn"))
	})
}

func TestOrderHoldsInABacklogOfOneQueue(t *testing.T) {
	each(t, func(r *rig) {
		var payloads []handlers.Payload
		steps := map[int]int{}
		for i := range 3000 {
			key := i * i % 499
			payloads = append(payloads, step([]string{"a", "b"}[i%2], fmt.Sprint(key), steps[key]))
			steps[key]++
		}
		r.publishMany(payloads)
		fn := r.orderCheck().then(succeed)
		for range 2 {
			r.start(ordered("sync"), handlers.Raw("sync", "a", fn), handlers.Raw("sync", "b", fn))
		}
		r.awaitDone(3000)
	})
}

func TestLateCommitWaitsForTheRunningMessage(t *testing.T) {
	each(t, func(r *rig) {
		tx := r.begin()
		_, err := r.pub.PublishTx(r.Context(), tx, step("orderPaid", "k", 1))
		require.NoError(r, err)
		r.publish(step("orderPaid", "k", 0))
		var in inbox
		g := r.gate()
		r.start(ordered("points"), on("points", in.then(r.orderCheck().then(g.wait))))
		r.awaitDeliveries(&in, 1)
		require.NoError(r, tx.Commit().Error)
		r.awaitCount(1, "ack_turn")
		g.open()
		r.awaitDone(2)
	}, withRowLocks...)
}

func TestDeadLetterHoldsItsKeyOnly(t *testing.T) {
	each(t, func(r *rig) {
		var (
			in    inbox
			fixed atomic.Bool
		)
		fn := func(_ context.Context, m *handlers.Message) error {
			if string(m.Body) == "0" && m.Key != "fine" && !fixed.Load() {
				return handlers.Reject(errBoom)
			}
			return nil
		}
		cfg := ordered("points")
		cfg.Queues["lenient"] = engine.Queue{Order: engine.ByKeyCarryOn}
		r.start(cfg, on("points", in.then(fn)), on("lenient", fn))
		for i := range 3 {
			r.publishMany([]handlers.Payload{
				step("orderPaid", "replayed", i), step("orderPaid", "discarded", i), step("orderPaid", "fine", i),
			})
		}
		r.awaitCount(9, "ack_history WHERE queue = 'lenient'")
		r.awaitCount(5, "ack_history WHERE queue = 'points'")
		r.awaitBeats(time.Millisecond)
		require.Equal(r, 4, r.stats().Queues[1].Blocked)
		blocked, err := r.pub.BlockedKeys(r.Context())
		require.NoError(r, err)
		require.Len(r, blocked, 2)
		require.Equal(r, []any{"points", "discarded", 2, true}, []any{
			blocked[0].Queue, blocked[0].Key, blocked[0].Waiting, blocked[0].DeadLetter > 0,
		})

		fixed.Store(true)
		_, err = r.pub.Replay(r.Context(), engine.Filter{Queue: "points", Key: "replayed"})
		require.NoError(r, err)
		_, err = r.pub.Discard(r.Context(), engine.Filter{IDs: []int64{blocked[0].DeadLetter}})
		require.NoError(r, err)
		r.awaitCount(0, "ack_message")
		bodies := map[string]string{}
		for _, m := range in.all() {
			bodies[m.Key] += string(m.Body)
		}
		require.Equal(r, map[string]string{"replayed": "0012", "discarded": "012", "fine": "012"}, bodies)
	})
}

func TestDelayedMessageJoinsTheOrderWhenDue(t *testing.T) {
	each(t, func(r *rig) {
		r.publish(step("orderPaid", "k", 2, engine.WithDelay(time.Hour)))
		r.publish(step("orderPaid", "k", 0))
		r.start(ordered("points"), on("points", r.orderCheck().then(succeed)))
		r.awaitDone(1)
		r.publish(step("orderPaid", "k", 1))
		r.awaitDone(2)
		r.exec("UPDATE ack_message SET due_at = created_at")
		r.awaitDone(3)
	})
}

func TestRowsBehindABlockedKeyLeaveThePoll(t *testing.T) {
	each(t, func(r *rig) {
		var payloads []handlers.Payload
		const hot = 2500 // more than one claim reads
		for i := range hot {
			payloads = append(payloads, step("orderPaid", "hot", i))
		}
		r.publishMany(append(payloads, step("orderPaid", "cold", 0), OrderPaid{}, OrderPaid{}))
		r.start(ordered("points"), on("points", func(_ context.Context, m *handlers.Message) error {
			if m.Key == "hot" && string(m.Body) == "0" {
				return handlers.RetryAfter(time.Hour, errBoom)
			}
			return nil
		}))
		r.awaitDone(3)
		r.until("the rest to be parked", func() bool {
			return r.stats().Queues[0].Counts == engine.Counts{Retrying: 1, Blocked: hot - 1}
		})
		n, err := r.pub.RetryNow(r.Context(), engine.Filter{All: true})
		require.NoError(r, err)
		require.Equal(r, 1, n, "a parked message keeps its place")

		require.Equal(r, hot, r.cancel(engine.Filter{Key: "hot"}).Cancelled)
		r.publish(step("orderPaid", "hot", 1))
		r.awaitDone(4)
	})
}

func TestOrderCanBeginAndEndWithABacklog(t *testing.T) {
	each(t, func(r *rig) {
		r.start(engine.Config{PublishOnly: true}, on("points", succeed))
		r.start(engine.Config{}, on("sms", succeed))
		for i := range 6 {
			r.publish(step("orderPaid", "k", i))
			r.awaitDone(i + 1)
		}
		var in inbox
		g := r.gate()
		n := r.start(ordered("points"),
			on("points", in.then(r.orderCheck().then(func(_ context.Context, m *handlers.Message) error {
				if string(m.Body) == "3" {
					return handlers.Reject(errBoom)
				}
				return nil
			}))))
		r.awaitCount(1, "ack_history WHERE outcome = 'dead'")
		n.stop()
		r.start(engine.Config{}, on("points", succeed)).stop()
		require.Equal(r, engine.ByKey, r.stats().Queues[0].Order, "a config that is silent changes nothing")

		r.start(queueConfig("points", engine.Queue{Order: engine.Unordered}), on("points", in.then(g.wait)))
		r.awaitDeliveries(&in, 6)
		require.Zero(r, r.count("ack_key")+r.count("ack_turn"))
	})
}

func TestOrderedBatchesInSharedTransactions(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		var payloads []handlers.Payload
		for i := range 200 {
			payloads = append(payloads,
				engine.Envelope(OrderPaid{fmt.Sprint(i % 20), int64(i / 20)}, engine.WithKey(fmt.Sprint(i%20))))
		}
		r.publishMany(payloads)
		r.start(ordered("points"), handlers.BatchTx("points",
			10, 5*time.Millisecond, func(ctx context.Context, tx *gorm.DB, all []OrderPaid) error {
				for _, o := range all {
					var before int64
					assert.NoError(r, tx.Table("ledger").Where("order_no = ?", o.OrderNo).Count(&before).Error)
					body, _ := json.Marshal(o)
					assert.Equal(r, o.Cents, before, string(body))
				}
				return creditAll(ctx, tx, all)
			}))
		r.awaitDone(200)
	})
}

func TestPriorityPassesOtherKeysButNotItsOwn(t *testing.T) {
	each(t, func(r *rig) {
		var payloads []handlers.Payload
		for i := range 500 {
			payloads = append(payloads, step("orderPaid", fmt.Sprint(i), 0))
		}
		urgent := r.publishMany(append(payloads, step("orderPaid", "free", 0, engine.WithPriority(9)),
			step("orderPaid", "400", 1, engine.WithPriority(9))))[500]
		var in inbox
		cfg := ordered("points")
		cfg.Workers = 1
		r.start(cfg, on("points", in.then(r.orderCheck().then(succeed))))
		r.awaitDone(502)
		require.Contains(r, in.uids()[:3], urgent)
	})
}

func TestLockedRowsHoldUpOnlyTheirKey(t *testing.T) {
	each(t, func(r *rig) {
		r.start(engine.Config{PublishOnly: true, Queues: ordered("points").Queues}, on("points", succeed))
		r.publishMany(orders(200), engine.WithKey("locked"))
		tx := r.begin()
		_, err := r.pub.CancelTx(r.Context(), tx, engine.Filter{Key: "locked", Limit: 1})
		require.NoError(r, err)
		free := r.publish(OrderPaid{}, engine.WithKey("free"))
		r.start(ordered("points"), on("points", succeed))
		r.finished(free)
		require.Equal(r, 1, r.count("ack_history"))
	}, withRowLocks...)
}

func TestMessageThatRunsWhenOrderBeginsKeepsItsPlace(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		g := r.gate()
		r.publish(step("orderPaid", "k", 0))
		r.start(engine.Config{},
			on("points", in.then(r.orderCheck().then(func(ctx context.Context, m *handlers.Message) error {
				if m.Attempt == 1 && string(m.Body) == "0" {
					return errors.Join(g.wait(ctx, m), errBoom)
				}
				return nil
			}))))
		r.awaitDeliveries(&in, 1)
		r.start(engine.Config{PublishOnly: true, Queues: ordered("points").Queues}, on("points", succeed))
		r.publish(step("orderPaid", "k", 1))
		r.awaitCount(1, "ack_turn")
		g.open()
		r.awaitDone(2)
	})
}

func TestNodeThatIsStillLearningOfOrderKeepsIt(t *testing.T) {
	each(t, func(r *rig) {
		r.start(engine.Config{PublishOnly: true, Queues: ordered("points").Queues}, on("points", succeed))
		n := r.start(engine.Config{}, on("sms", succeed))
		r.finished(r.publish(step("orderPaid", "k", 0)))
		// It knows that the stream of priority 0 is ordered, and meets the other for the first time.
		_, err := n.PublishMany(r.Context(), []handlers.Payload{
			step("orderPaid", "k", 1, engine.WithPriority(5)), step("orderPaid", "k", 2),
		})
		require.NoError(r, err)
		r.awaitDone(3)
		r.start(engine.Config{}, on("points", r.orderCheck().then(succeed)))
		r.awaitDone(6)
	})
}

func TestTransactionsThatCommitDuringAPollKeepTheirOrder(t *testing.T) {
	each(t, func(r *rig) {
		fn := r.orderCheck().then(succeed)
		r.start(ordered("sync"), handlers.Raw("sync", "a", fn), handlers.Raw("sync", "b", fn),
			handlers.Raw("sync", "c", fn))
		var publishers sync.WaitGroup
		for p := range 4 {
			publishers.Go(func() {
				for i := range 60 {
					key := fmt.Sprint(p, "-", i)
					_, err := r.pub.PublishMany(r.Context(), []handlers.Payload{
						step("a", key, 0), step("b", key, 1), step("c", key, 2),
					})
					assert.NoError(r, err)
					time.Sleep(3 * time.Millisecond)
				}
			})
		}
		publishers.Wait()
		r.awaitDone(720)
	}, withRowLocks...)
}
