package engine_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
)

func (r *rig) countsOf(queue string) engine.Counts {
	queues := r.stats().Queues
	counts := queues[slices.IndexFunc(queues, func(q engine.QueueStats) bool { return q.Name == queue })].Counts
	counts.OldestDue = 0
	return counts
}

func TestSnoozedMessagesAreScheduledAndNotRetrying(t *testing.T) {
	each(t, func(r *rig) {
		n := r.node(engine.Config{}, on("points", func(_ context.Context, m *handlers.Message) error {
			if m.Key == "fails" || m.Key == "fails and then snoozes" && m.Attempt == 1 {
				return handlers.RetryAfter(time.Hour, errBoom)
			}
			return handlers.Snooze(time.Hour)
		}))
		r.publish(OrderPaid{}, engine.WithKey("fails and then snoozes"))
		must(n.RunDue(r.Context()))
		must(n.RetryNow(r.Context(), engine.Filter{All: true}))
		r.publish(OrderPaid{}, engine.WithKey("fails"))
		r.publish(OrderPaid{}, engine.WithKey("snoozes"))
		must(n.RunDue(r.Context()))

		require.Equal(r, engine.Counts{Scheduled: 2, Retrying: 1}, r.countsOf("points"))
		require.Len(r, r.search(engine.Search{State: engine.Scheduled, Limit: 1}), 2)
		require.Len(r, r.search(engine.Search{State: engine.Retrying, Limit: 1}), 1)
		require.Empty(r, r.search(engine.Search{State: engine.Blocked}))
	})
}

func TestMessageCancelledForOneQueueCountsForTheOthers(t *testing.T) {
	each(t, func(r *rig) {
		r.start(engine.Config{PublishOnly: true}, on("points", succeed), on("sms", succeed))
		for _, delay := range []time.Duration{0, time.Hour} {
			r.cancel(engine.Filter{Queue: "sms", UID: r.publishMany(orders(3), engine.WithDelay(delay))[0]})
		}
		require.Equal(r, engine.Counts{Due: 3, Scheduled: 3}, r.countsOf("points"))
		require.Equal(r, engine.Counts{Due: 2, Scheduled: 2}, r.countsOf("sms"))
	})
}

func TestKilledNodesMessagesStopCountingAsRunning(t *testing.T) {
	each(t, func(r *rig) {
		r.start(engine.Config{PublishOnly: true}, on("points", succeed)).stop()
		r.publishMany(orders(3))
		r.exec("INSERT INTO ack_node (id, name, serves, expires_at) VALUES (7, 'killed', '{}', ?)",
			time.Now().Add(time.Hour).UnixMicro())
		r.exec("INSERT INTO ack_claim (node, ids, shares) VALUES (7, '1-2', '')")
		require.Equal(r, engine.Counts{Due: 1, Running: 2}, r.countsOf("points"))
		require.Len(r, r.search(engine.Search{State: engine.Running}), 2)

		r.exec("UPDATE ack_node SET expires_at = 1")
		require.Equal(r, engine.Counts{Due: 3}, r.countsOf("points"))
		require.Empty(r, r.search(engine.Search{State: engine.Running}))
		require.Len(r, r.search(engine.Search{State: engine.Due}), 3)
	})
}

func TestThinBacklogIsEstimatedFromBoundedReads(t *testing.T) {
	each(t, func(r *rig) {
		r.start(engine.Config{PublishOnly: true}, on("points", succeed)).stop()
		insert := "INSERT INTO ack_message (id, uid, table_name, msg, queue, due_at, attempts, waits_for) "
		if r.Kind == servers.Postgres {
			insert += "OVERRIDING SYSTEM VALUE "
		}
		const later = "4000000000000000"
		rows := r.fill(insert + "SELECT (i + 1) * 10000000000, i, 'orderPaid', '{}', 'points', " + later +
			", 1, 'snooze'")
		r.exec(insert + "SELECT id + 7000000000, id, table_name, msg, queue, due_at, 1, waits_for FROM ack_message")
		r.exec(insert +
			"SELECT id + 1000000000, id + 1, table_name, msg, queue, due_at + 1, 1, 'retry' FROM ack_message")

		counts := r.countsOf("points")
		require.True(r, counts.Estimated)
		require.InEpsilon(r, 2*rows, counts.Scheduled, 0.4)
		require.InEpsilon(r, 2*rows, counts.Retrying, 0.4)

		if slices.Contains(mysqlFamily, r.Kind) {
			db, _ := r.limitedPool(1)
			n := r.nodeOn(db, engine.Config{})
			must(n.Stats(r.Context())) // which may refresh the table's statistics
			before := r.sessionCount(db, "Handler_read_next")
			must(n.Stats(r.Context()))
			must(n.Search(r.Context(), engine.Search{State: engine.Blocked}))
			require.Less(r, r.sessionCount(db, "Handler_read_next")-before, 50_000)
		}
	})
}
