package engine_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

func TestDeadLettersAreListedReplayedAndDiscarded(t *testing.T) {
	each(t, func(r *rig) {
		const messages = 700 // more than a batch
		var (
			fixed atomic.Bool
			sms   inbox
		)
		n := r.start(lanes(engine.Lane{Name: "billing"}), on("sms", sms.then(succeed)),
			on("points", func(context.Context, *handlers.Message) error {
				if fixed.Load() {
					return nil
				}
				return handlers.Reject(errBoom)
			}))
		headers := map[string]string{"trace": "t1"}
		uids := r.publishMany(orders(messages), engine.WithLane("billing"), engine.WithKey("K"),
			engine.WithRemark("note"), engine.WithHeaders(headers))
		r.awaitCount(2*messages, "ack_history")

		var listed []string
		for _, letter := range r.search(engine.Search{State: engine.Dead}) {
			listed = append(listed, letter.UID)
		}
		require.ElementsMatch(r, uids, listed)

		first := r.search(engine.Search{UID: uids[0], State: engine.Dead})[0]
		require.Equal(r, engine.Message{
			ID: first.ID, UID: uids[0], TableName: "orderPaid", Queue: "points", Body: `{"OrderNo":"A0","Cents":0}`,
			Key:    "K",
			Remark: "note", Headers: headers, Attempts: 1, Error: "boom", PublishedAt: first.PublishedAt,
			FinishedAt: first.FinishedAt,
			State:      engine.Dead, Ack: 101, Size: 26,
		}, first)
		require.WithinRange(r, first.FinishedAt, first.PublishedAt, time.Now().Add(time.Second))

		for want, ids := range [][]int64{{}, {first.ID}} {
			discarded, err := n.Discard(r.Context(), engine.Filter{IDs: ids})
			require.NoError(r, err)
			require.Equal(r, want, discarded)
		}

		fixed.Store(true)
		var (
			group sync.WaitGroup
			total atomic.Int64
		)
		for range 2 { // two operators at once
			group.Go(func() {
				replayed, err := r.pub.Replay(r.Context(), engine.Filter{Queue: "points"})
				assert.NoError(r, err)
				total.Add(int64(replayed))
			})
		}
		group.Wait()
		require.EqualValues(r, messages-1, total.Load())
		r.awaitCount(messages-1,
			"ack_history WHERE queue = 'points' AND outcome = 'done' AND ack = 100 AND attempts = 1 AND remark "+
				"= 'note'")
		require.Equal(r, messages, sms.len())
		require.Equal(r, uids[0], r.awaitRow("ack_history WHERE outcome = 'discarded'").UID)
	})
}

func TestRetentionSparesDeadLettersAndOtherQueues(t *testing.T) {
	each(t, func(r *rig) {
		const old = 600 // more than a batch
		rejectOne := func(_ context.Context, m *handlers.Message) error {
			if m.UID == "dead" {
				return handlers.Reject(errBoom)
			}
			return nil
		}
		all := []handlers.Handler{on("default", rejectOne), on("short", rejectOne), on("forever", rejectOne)}
		n := r.start(engine.Config{}, append(all, on("elsewhere", succeed))...)
		r.publishMany(orders(old))
		r.publish(OrderPaid{}, engine.WithUID("dead"))
		r.publish(OrderPaid{}, engine.WithUID("recent"))
		r.awaitCount(4*(old+2), "ack_history")
		n.stop()
		day := (24 * time.Hour).Microseconds()
		r.exec("UPDATE ack_history SET finished_at = finished_at - ? WHERE uid <> 'recent'", 31*day)
		r.exec("UPDATE ack_history SET finished_at = finished_at - ? WHERE uid = 'recent'", 29*day)

		cfg := engine.Config{
			Queues: map[string]engine.Queue{"short": {Retention: time.Second}, "forever": {Retention: engine.Forever}},
		}
		r.start(cfg, all...)
		r.awaitCount(2, "ack_history WHERE queue = 'default'")
		r.awaitCount(1, "ack_history WHERE queue = 'short'")
		require.Equal(r, 2*(old+2), r.count("ack_history WHERE queue IN ('forever', 'elsewhere')"))
		require.Equal(r, 3, r.count("ack_history WHERE outcome = 'dead'"))
	})
}
