package engine_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

var twoQuickAttempts = engine.Retry{Attempts: 2, Backoff: time.Millisecond}

func TestEveryWayToDieHasAFollowUp(t *testing.T) {
	each(t, func(r *rig) {
		ways := map[string]string{
			"error": "boom", "reject": "boom", "timeout": "timed out", "panic": "panic: boom",
			"crashes": "5 processes died", "headers": "not a JSON object",
		}
		uids := map[string]string{}
		for way := range ways {
			uids[way] = r.publish(engine.Raw("orderPaid", "订单 "+way), engine.WithKey(way), engine.WithGroup("t1"),
				engine.WithRemark("note"), engine.WithHeaders(map[string]string{"trace": way}))
		}
		r.exec("UPDATE ack_message SET crashes = 5 WHERE biz_key = 'crashes'")
		r.exec("UPDATE ack_message SET headers = '[' WHERE biz_key = 'headers'")
		r.publish(OrderPaid{}, engine.WithKey("fine"))
		r.publish(OrderPaid{}, engine.WithExpiry(time.Microsecond))

		var in inbox
		cfg := queueConfig("sms", engine.Queue{
			DeadLetterTo: "smsFailed", Retry: twoQuickAttempts, Timeout: 50 * time.Millisecond,
		})
		cfg.Lanes = []engine.Lane{{Name: "care", TableNames: []string{"smsFailed"}}}
		r.start(cfg, handlers.Raw("call", "smsFailed", in.then(succeed)),
			on("sms", func(ctx context.Context, m *handlers.Message) error {
				switch m.Key {
				case "fine":
					return nil
				case "reject":
					return handlers.Reject(errBoom)
				case "timeout":
					<-ctx.Done()
				case "panic":
					panic("boom")
				}
				return errBoom
			}))
		r.awaitCount(0, "ack_message")

		require.Len(r, in.all(), len(ways))
		for _, m := range in.all() {
			letter := r.finished(uids[m.Key])
			require.Equal(r, "dead", letter.Outcome)
			require.Equal(r, &handlers.DeadLetter{
				Queue: "sms", TableName: "orderPaid", UID: letter.UID, Attempts: letter.Attempts, Error: letter.Error,
			}, m.DeadLetter())
			require.Contains(r, letter.Error, ways[m.Key])
			require.Equal(r, []string{"订单 " + m.Key, "t1", "note"}, []string{string(m.Body), m.Group, m.Remark})
			require.Equal(r, m.Key != "headers", m.Headers["trace"] == m.Key)
			require.Equal(r, 100, m.AckValue, "the lane of its routing key")
		}
	})
}

func TestFollowUpCommitsWithItsDeadLetter(t *testing.T) {
	each(t, func(r *rig) {
		const n = 300
		r.publishMany(orders(n))
		cfg := queueConfig("sms", engine.Queue{DeadLetterTo: "smsFailed"})
		reject := handlers.Tx("sms", func(context.Context, *gorm.DB, OrderPaid) error {
			return handlers.Reject(errBoom)
		})
		r.start(cfg, reject)
		r.start(cfg, reject)
		r.until("all to die", func() bool {
			var c struct{ Dead, Followed int }
			require.NoError(r, r.sql.Raw(`SELECT (SELECT COUNT(*) FROM ack_history) AS dead,
				(SELECT COUNT(*) FROM ack_message WHERE table_name = 'smsFailed') AS followed`).Scan(&c).Error)
			require.Equal(r, c.Dead, c.Followed)
			return c.Dead == n
		})
		require.Equal(r, n, r.count("(SELECT DISTINCT msg FROM ack_message) bodies"))
	})
}

func TestOversizedBodyHasAFollowUpInEachQueue(t *testing.T) {
	each(t, func(r *rig) {
		body := strings.Repeat("x", 200)
		r.publish(engine.Raw("orderPaid", body))
		r.start(engine.Config{MaxBodyBytes: 100, Queues: map[string]engine.Queue{
			"a": {DeadLetterTo: "aFailed"}, "b": {DeadLetterTo: "bFailed"},
		}}, on("a", succeed), on("b", succeed))
		for _, key := range []string{"aFailed", "bFailed"} {
			require.Equal(r, body, r.awaitRow("ack_message WHERE table_name = ?", key).Msg)
		}
	})
}

func TestFollowUpsCannotLoop(t *testing.T) {
	each(t, func(r *rig) {
		reject := returning(handlers.Reject(errBoom))
		r.start(engine.Config{Queues: map[string]engine.Queue{
			"self": {DeadLetterTo: "self"}, "ping": {DeadLetterTo: "pong"}, "pong": {DeadLetterTo: "ping"},
		}}, handlers.Raw("self", "self", reject),
			handlers.Raw("ping", "ping", reject), handlers.Raw("pong", "pong", reject))
		r.publishMany([]handlers.Payload{engine.Raw("self", "1"), engine.Raw("ping", "2")})
		r.awaitCount(0, "ack_message")
		for queue, letters := range map[string]int{"self": 2, "ping": 2, "pong": 1} {
			require.Equal(r, letters, r.count("ack_history WHERE outcome = 'dead' AND queue = ?", queue), queue)
		}
	})
}

func TestDeadLetterToStaysUntilItIsRemoved(t *testing.T) {
	each(t, func(r *rig) {
		for i, step := range []struct{ yaml, stored string }{
			{"{dead_letter_to: smsFailed}", "smsFailed"}, {"{}", "smsFailed"}, {"{dead_letter_to: none}", ""},
		} {
			cfg, err := engine.ParseConfig([]byte("queues: {sms: " + step.yaml + "}"))
			require.NoError(r, err)
			r.publish(OrderPaid{Cents: int64(i)})
			_, err = r.node(cfg, on("sms", returning(handlers.Reject(errBoom)))).RunDue(r.Context())
			require.NoError(r, err)
			require.Equal(r, step.stored, r.stats().Queues[0].DeadLetterTo)
			require.Equal(r, min(i+1, 2), r.count("ack_message WHERE table_name = 'smsFailed'"))
		}
	})
}

func TestHandlerKnowsItsLastAttempt(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		uid := r.publish(OrderPaid{})
		r.start(engine.Config{Retry: engine.Retry{Attempts: 3, Backoff: time.Millisecond}},
			on("sms", in.then(returning(errBoom))))
		require.Equal(r, "dead", r.finished(uid).Outcome)
		var last []bool
		for _, m := range in.all() {
			last = append(last, m.LastAttempt)
			require.Nil(r, m.DeadLetter())
		}
		require.Equal(r, []bool{false, false, true}, last)
	})
}

func TestHandlerSavesItsPlaceWhenTheProcessStops(t *testing.T) {
	each(t, func(r *rig) {
		var began, saved recorder[error]
		export := func(ctx context.Context) error {
			select {
			case <-handlers.Stopping(ctx):
				began.add(errBoom)
			default:
				began.add(nil)
			}
			<-handlers.Stopping(ctx)
			saved.add(ctx.Err())
			return handlers.Snooze(0)
		}
		r.publish(OrderPaid{})
		n := r.node(engine.Config{StopGrace: patience},
			handlers.Func("one", func(ctx context.Context, _ OrderPaid) error { return export(ctx) }),
			handlers.Batch("many", 1, time.Millisecond,
				func(ctx context.Context, _ []OrderPaid) error { return export(ctx) }))
		for _, runs := range []int{2, 4} { // an engine that starts again is not stopping
			n.start()
			r.until("both handlers", func() bool { return began.len() == runs })
			n.stop()
			require.Equal(r, make([]error, runs), began.all())
			require.Equal(r, make([]error, runs), saved.all())
			require.Equal(r, 2, r.count("ack_message WHERE attempts = 0"))
		}
	})
}
