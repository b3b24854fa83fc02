package engine_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

func TestPlainInsertIsACompletePublish(t *testing.T) {
	each(t, func(r *rig) {
		var got recorder[OrderPaid]
		r.start(engine.Config{}, on("sms", failOnce),
			handlers.Func("points", func(_ context.Context, o OrderPaid) error {
				got.add(o)
				return nil
			}))
		r.exec(
			`INSERT INTO ack_message (table_name, msg)
			VALUES ('orderPaid', '{"OrderNo":"A1","Cents":9007199254740993}')`)
		r.awaitDone(2)
		require.Equal(r, []OrderPaid{{"A1", 9007199254740993}}, got.all())

		rows := r.rows("ack_history")
		require.Equal(r, rows[0].UID, rows[1].UID)
		id, err := uuid.Parse(rows[0].UID)
		require.NoError(r, err)
		require.Equal(r, []any{uuid.Version(7), uuid.RFC4122, rows[0].UID},
			[]any{id.Version(), id.Variant(), id.String()})
		require.WithinDuration(r, time.UnixMicro(rows[0].CreatedAt), time.Unix(id.Time().UnixTime()), patience)

		r.exec(
			`INSERT INTO ack_message (uid, table_name, msg, remark, ack, biz_key)
			VALUES ('u1', 'orderPaid', '{"Cents":1}', '备注', 1, 'A2')`)
		r.awaitCount(2, "ack_history WHERE uid = 'u1' AND remark = '备注' AND biz_key = 'A2'")

		r.exec(`INSERT INTO ack_message (table_name, msg) SELECT 'other', msg FROM ack_history`)
		require.Equal(r, 4, r.count("(SELECT DISTINCT uid FROM ack_message) uids"))
	})
}

func TestBindingsOutliveTheirProcesses(t *testing.T) {
	each(t, func(r *rig) {
		old := r.start(engine.Config{}, on("points", succeed))
		before := r.publish(OrderPaid{})
		r.finished(before)
		r.start(engine.Config{}, on("sms", succeed)).stop()

		// Only the older process runs, and it has never heard of sms.
		uid := r.publish(OrderPaid{})
		require.Equal(r, "points", r.finished(uid).Queue)
		waiting := r.awaitRow("ack_message")
		require.Equal(r, []any{uid, "sms", 0}, []any{waiting.UID, waiting.Queue, waiting.Attempts})

		old.stop()
		r.start(engine.Config{}, on("sms", succeed))
		r.awaitDone(3)
	})
}

func TestKeysCompareByteForByte(t *testing.T) {
	each(t, func(r *rig) {
		keys := []string{"abc", "ABC", "abc ", "ábc"}
		var all []handlers.Handler
		for _, key := range keys {
			all = append(all, handlers.Raw(key, key, returning(handlers.Reject(errBoom))))
		}
		r.start(engine.Config{}, all...)
		for _, key := range keys {
			r.publish(engine.Raw(key, key), engine.WithKey(key), engine.WithUID(key))
		}
		r.awaitCount(0, "ack_message")
		for _, key := range keys {
			for _, f := range []engine.Filter{{Queue: key}, {TableName: key}, {Key: key}, {UID: key}} {
				page, err := r.pub.Search(r.Context(), engine.Search{
					State: engine.Dead, Queue: f.Queue, TableName: f.TableName, UID: f.UID, Key: f.Key,
				})
				letters := page.Messages
				require.NoError(r, err)
				require.Len(r, letters, 1)
				require.Equal(r, []string{key, key}, []string{letters[0].Queue, letters[0].Body})
			}
		}
	})
}

func TestWorkerCapSpansAQueuesKeysAndLanes(t *testing.T) {
	each(t, func(r *rig) {
		var (
			running  atomic.Int32
			together recorder[int32]
		)
		pair := r.gate()
		work := func(ctx context.Context, m *handlers.Message) error {
			now := running.Add(1)
			defer running.Add(-1)
			if together.add(now); now > 1 {
				pair.open()
			}
			time.Sleep(5 * time.Millisecond)
			return pair.wait(ctx, m)
		}
		n := r.start(engine.Config{
			Lanes:  []engine.Lane{{Name: "refunds", TableNames: []string{"refund"}}},
			Queues: map[string]engine.Queue{"ledger": {Workers: 2}},
		}, on("ledger", work), handlers.Raw("ledger", "refund", work))
		payloads := orders(40)
		for range 40 {
			payloads = append(payloads, engine.Raw("refund", "{}"))
		}
		_, err := n.PublishMany(r.Context(), payloads)
		require.NoError(r, err)
		r.awaitCount(80, "ack_history WHERE queue = 'ledger'")
		require.EqualValues(r, 2, slices.Max(together.all()))
	})
}

func TestHungQueuesHoldUpNoOther(t *testing.T) {
	each(t, func(r *rig) {
		var hung inbox
		held := r.gate()
		r.start(engine.Config{}, on("points", succeed),
			handlers.Raw("a", "a", hung.then(held.wait)), handlers.Raw("b", "b", hung.then(held.wait)), on("c",
				hung.then(held.wait)))
		for _, key := range []string{"a", "b"} {
			before := hung.len()
			payloads := make([]handlers.Payload, 100)
			for i := range payloads {
				payloads[i] = engine.Raw(key, "")
			}
			r.publishMany(payloads)
			r.awaitDeliveries(&hung, before+1)
		}
		r.publishMany(orders(200))
		r.awaitCount(200, "ack_history WHERE queue = 'points'")
		require.Less(r, hung.len(), 32)
	})
}

func TestBacklogHoldsUpNoOtherQueue(t *testing.T) {
	each(t, func(r *rig) {
		const backlog = 3000
		r.publishMany(orders(backlog))
		r.publishMany(orders(1000), engine.WithDelay(time.Hour))
		r.start(engine.Config{Workers: 4}, handlers.Raw("refunds", "refund", succeed),
			on("points", func(context.Context, *handlers.Message) error {
				time.Sleep(20 * time.Millisecond)
				return nil
			}))
		r.until("the backlog to move", func() bool { return r.count("ack_history") > 10 })
		r.finished(r.publish(engine.Raw("refund", "")))
		require.Less(r, r.count("ack_history"), backlog/2)
	})
}

func TestSlowQueueHoardsNothing(t *testing.T) {
	each(t, func(r *rig) {
		var first inbox
		held := r.gate()
		r.publishMany(orders(500))
		r.start(engine.Config{Workers: 2},
			on("points", first.then(func(ctx context.Context, m *handlers.Message) error {
				if first.len() > 50 {
					return held.wait(ctx, m)
				}
				return nil
			})))
		r.awaitDeliveries(&first, 51)
		r.start(engine.Config{}, on("points", succeed))
		r.awaitDone(498)
	})
}

func TestHigherPriorityRunsFirst(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		for i, priority := range []int{0, -1, 9, 0, 3} {
			r.publish(OrderPaid{}, engine.WithPriority(priority), engine.WithUID(fmt.Sprint(i)))
		}
		r.start(engine.Config{Workers: 1}, on("points", in.then(succeed)))
		r.awaitDone(5)
		require.Equal(r, []string{"2", "4", "0", "3", "1"}, in.uids())
	})
}
