package engine_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

func TestRenameInARollingDeploy(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		var runs recorder[string]
		handler := func(queue string) handlers.Handler {
			return handlers.Tx(queue, func(ctx context.Context, tx *gorm.DB, o OrderPaid) error {
				if m := handlers.MessageFrom(ctx); o.OrderNo == "later" && m.Attempt == 1 {
					return handlers.RetryAfter(time.Hour, errBoom)
				} else if o.OrderNo == "dead" && m.Queue == "points" {
					return handlers.Reject(errBoom)
				}
				runs.add(o.OrderNo)
				return credit(ctx, tx, o)
			}, handlers.Once(orderNo))
		}
		old := r.start(ordered("points"), handler("points"), on("sms", succeed))
		r.publish(OrderPaid{OrderNo: "later"}, engine.WithKey("later"))
		r.publish(OrderPaid{OrderNo: "dead"}, engine.WithKey("k"))
		r.publish(OrderPaid{OrderNo: "behind"}, engine.WithKey("k"))
		r.awaitCount(1, "ack_history WHERE outcome = 'dead'")
		r.publishMany(orders(150))
		r.until("the old process to be at work", func() bool { return runs.len() > 0 })

		renamed := r.start(queueConfig("rewards", engine.Queue{RenamedFrom: "points"}), handler("rewards"))
		r.publishMany(orders(200))
		r.awaitCount(350, "ack_history WHERE queue <> 'sms' AND outcome <> 'dead'")
		r.creditedOnce(200)
		require.Equal(r, 200, runs.len())
		stats := r.stats().Queues[0]
		require.Equal(r, []any{"rewards", 1, 1, 1}, []any{stats.Name, stats.Dead, stats.Retrying, stats.Blocked})

		old.stop()
		renamed.stop()
		rolledBack := r.start(engine.Config{}, handler("points"))
		require.Contains(r, rolledBack.log.String(), "renamed_to=rewards")
		_, err := r.pub.Replay(r.Context(), engine.Filter{Queue: "rewards"})
		require.NoError(r, err)
		_, err = r.pub.RetryNow(r.Context(), engine.Filter{Queue: "rewards"})
		require.NoError(r, err)
		r.awaitCount(203, "ledger")
		require.Less(r, slices.Index(runs.all(), "dead"), slices.Index(runs.all(), "behind"))
		require.Equal(r, 2, r.count("ack_binding"))

		first, err := r.pub.Once(r.Context(), r.begin(), "rewards", "A1")
		require.NoError(r, err)
		require.False(r, first)
	})
}

func TestRenameRefusals(t *testing.T) {
	each(t, func(r *rig) {
		ctx := r.Context()
		r.start(engine.Config{}, on("points", succeed), on("sms", succeed)).stop()
		require.ErrorContains(r, r.pub.RenameQueue(ctx, "points", "sms"), "which is another queue")
		require.ErrorContains(r, r.pub.RenameQueue(ctx, "nope", "x"), `no queue "nope"`)
		require.NoError(r, r.pub.RenameQueue(ctx, "points", "rewards"))
		require.NoError(r, r.pub.RenameQueue(ctx, "points", "rewards"))
		require.ErrorContains(r, r.pub.RenameQueue(ctx, "points", "x"), `already been renamed to "rewards"`)
		require.ErrorContains(r, r.node(engine.Config{}, on("points", succeed), on("rewards", succeed)).Start(ctx),
			"one queue since a rename")
		require.NoError(r, r.pub.RenameQueue(ctx, "rewards", "points"))
		require.Equal(r, "points", r.stats().Queues[0].Name)
	})
}

func TestRetiringDrainsOrDiscards(t *testing.T) {
	each(t, func(r *rig) {
		ctx := r.Context()
		all := []handlers.Handler{
			on("drained", succeed), handlers.Raw("drained", "receipt", succeed), on("discarded", succeed),
			on("kept", succeed),
		}
		cfg := ordered("drained")
		cfg.PublishOnly = true
		r.start(cfg, all...)
		r.publishMany(append(orders(600), Receipt{}), engine.WithKey("k"))
		r.exec("UPDATE ack_message SET biz_key = '' WHERE id > 3")

		_, err := r.pub.RetireQueue(ctx, engine.Retirement{Queue: "kept", TableName: "receipt"})
		require.ErrorContains(r, err, "not bound")
		_, err = r.pub.RetireQueue(ctx, engine.Retirement{Queue: "drained"})
		require.NoError(r, err)
		discarded, err := r.pub.RetireQueue(ctx, engine.Retirement{Queue: "discarded", Cancel: true})
		require.NoError(r, err)
		require.Equal(r, 600, discarded)

		r.publish(OrderPaid{})
		n := r.start(engine.Config{}, all...)
		r.awaitCount(0, "ack_message")
		require.Contains(r, n.log.String(), "binding is retired")
		for queue, want := range map[string]int{"drained": 601, "discarded": 0, "kept": 601} {
			require.Equal(r, want, r.count("ack_history WHERE outcome = 'done' AND queue = ?", queue), queue)
		}
	})
}

func TestBackfillGivesEachEarlierMessageOnce(t *testing.T) {
	each(t, func(r *rig) {
		ctx := r.Context()
		slow := func(_ context.Context, m *handlers.Message) error {
			if m.Key == "slow" {
				return handlers.Snooze(time.Hour)
			}
			return nil
		}
		r.start(engine.Config{}, on("points", slow), on("sms", slow), handlers.Raw("points", "receipt", succeed))
		r.publishMany(append(orders(1200), Receipt{}))
		r.publish(OrderPaid{}, engine.WithKey("slow"))
		r.cancel(engine.Filter{UID: r.publish(OrderPaid{}, engine.WithDelay(time.Hour))})
		delayed := r.publish(OrderPaid{}, engine.WithDelay(time.Hour))
		r.awaitDone(2401)
		r.awaitCount(2, "ack_message WHERE queue <> ''")

		var in inbox
		r.start(ordered("search"), on("search", in.then(succeed)))
		r.exec("UPDATE ack_message SET due_at = created_at WHERE uid = ?", delayed)
		r.publishMany(orders(5))
		r.awaitDeliveries(&in, 6)

		backfill := func(b engine.Backfill) int {
			b.Queue = "search"
			n, err := r.pub.Backfill(ctx, b)
			require.NoError(r, err)
			return n
		}
		require.Zero(r, backfill(engine.Backfill{Since: time.Now().Add(time.Hour)}))
		require.Equal(r, 1201, backfill(engine.Backfill{DryRun: true}))
		interrupted, cancel := context.WithCancel(ctx)
		part, err := r.pub.Backfill(interrupted, engine.Backfill{Queue: "search", Progress: func(done int) {
			if done > 1 {
				cancel()
			}
		}})
		cancel()
		require.ErrorIs(r, err, context.Canceled)
		require.Equal(r, 1201, part+backfill(engine.Backfill{}))
		r.awaitCount(1207, "ack_history WHERE queue = 'search'")

		r.exec("DELETE FROM ack_history WHERE queue = 'search' AND biz_key = ''") // as a shorter retention would
		require.Zero(r, backfill(engine.Backfill{}))
		require.Equal(r, 1207, in.len())
	})
}

func TestBackfillKeepsOrderOverRoutingKeysAndBothTables(t *testing.T) {
	each(t, func(r *rig) {
		onBoth := func(queue string, fn handlers.HandleFunc) []handlers.Handler {
			return []handlers.Handler{handlers.Raw(queue, "a", fn), handlers.Raw(queue, "b", fn)}
		}
		for i, tableName := range []string{"b", "a", "b", "a"} {
			r.publish(step(tableName, "k", i))
		}
		r.node(engine.Config{}, onBoth("points", func(_ context.Context, m *handlers.Message) error {
			return map[string]error{"3": handlers.Snooze(time.Hour)}[string(m.Body)]
		})...).runAllDue()

		r.start(ordered("search"), onBoth("search", r.orderCheck().then(succeed))...)
		require.Equal(r, 4, must(r.pub.Backfill(r.Context(), engine.Backfill{Queue: "search"})))
		r.awaitCount(4, "ack_history WHERE queue = 'search'")
	})
}

func TestRetiringOneRoutingKeyKeepsOrderAndDelays(t *testing.T) {
	each(t, func(r *rig) {
		fn := r.orderCheck().then(succeed)
		all := []handlers.Handler{handlers.Raw("sync", "a", fn), handlers.Raw("sync", "b", fn)}
		r.start(engine.Config{PublishOnly: true, Queues: ordered("sync").Queues}, all...)
		r.publishMany([]handlers.Payload{
			step("b", "k", 2, engine.WithDelay(time.Hour)), step("a", "k", 0), step("b", "k", 1),
		})
		_, err := r.pub.RetireQueue(r.Context(), engine.Retirement{Queue: "sync", TableName: "b"})
		require.NoError(r, err)
		hurried, err := r.pub.RetryNow(r.Context(), engine.Filter{All: true})
		require.NoError(r, err)
		require.Zero(r, hurried)
		r.start(engine.Config{}, all...)
		r.awaitDone(2)
		r.exec("UPDATE ack_message SET due_at = created_at")
		r.awaitDone(3)
	})
}

func TestBackfillWaitsForWhatRunsAndRefusesAfterAPurge(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		g := r.gate()
		r.start(engine.Config{}, on("points", in.then(g.wait)))
		r.publish(OrderPaid{})
		r.awaitDeliveries(&in, 1)
		r.start(queueConfig("search", engine.Queue{Retention: time.Second}), on("search", in.then(succeed)))
		added, err := r.pub.Backfill(r.Context(), engine.Backfill{Queue: "search", Progress: func(int) { g.open() }})
		require.NoError(r, err)
		require.Equal(r, 1, added)
		r.awaitCount(1, "ack_binding WHERE purged = 1")
		_, err = r.pub.Backfill(r.Context(), engine.Backfill{Queue: "search"})
		require.ErrorContains(r, err, "has been purged")
		require.Equal(r, 2, in.len())
	})
}

func TestRunDueGoesOnAfterAClaimThatRunsNothing(t *testing.T) {
	each(t, func(r *rig) {
		ctx, n := r.Context(), r.node(engine.Config{}, on("fax", succeed), on("mail", succeed))
		must(n.RunDue(ctx))
		for range 4 {
			must(n.Cancel(ctx, engine.Filter{Queue: "fax", UID: r.publish(OrderPaid{})}))
			require.Equal(r, 1, must(n.RunDue(ctx)), "when the message is withdrawn from the queue that claims it")
		}
		must(n.RetireQueue(ctx, engine.Retirement{Queue: "fax"}))
		for range 4 {
			r.publish(OrderPaid{})
			require.Equal(r, 1, must(n.RunDue(ctx)), "when that queue is retired")
		}
	})
}
