package engine_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

func TestFailuresClimbTheTiersToADeadLetter(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		n := r.start(engine.Config{
			Queues: map[string]engine.Queue{"points": {Retry: engine.Retry{Attempts: 4, Backoff: time.Millisecond}}},
		},
			on("points", in.then(returning(errors.New("余额不足")))))
		uid := r.publish(OrderPaid{"A<1>", 995}, engine.WithRemark("备注"))

		got := r.finished(uid)
		require.Equal(r, []any{"dead", 4, 4, "余额不足", "备注", `{"OrderNo":"A<1>","Cents":995}`},
			[]any{got.Outcome, got.Ack, got.Attempts, got.Error, got.Remark, got.Msg})
		for i, m := range in.all() {
			require.Equal(r, []any{uid, i, i + 1}, []any{m.UID, m.AckValue, m.Attempt})
		}
		alert := n.awaitAlert(engine.AlertDeadLetter)
		require.Equal(r, []any{"points", uid, 1}, []any{alert.Queue, alert.UID, alert.Count})
		require.Contains(r, n.log.String(), "alert=dead_letter")
		require.Equal(r, 1, r.stats().Queues[0].Dead)
	})
}

func TestHandlerSteersTheDelay(t *testing.T) {
	each(t, func(r *rig) {
		cases := map[string]struct {
			ack, attempts         int
			err                   error
			wantAck, wantAttempts int
			least, most           time.Duration
		}{
			"backoff":     {1, 1, errBoom, 2, 2, 45 * time.Minute, time.Hour},
			"doubled":     {3, 3, errBoom, 4, 4, 3 * time.Hour, 4 * time.Hour},
			"capped":      {18, 18, errBoom, 19, 19, 18 * time.Hour, 24 * time.Hour},
			"retry later": {0, 0, handlers.RetryLater(errBoom), 1, 1, 45 * time.Minute, time.Hour},
			"retry after": {0, 0, handlers.RetryAfter(48*time.Hour, errBoom), 1, 1, 48 * time.Hour, 48 * time.Hour},
			"snooze":      {1, 1, fmt.Errorf("wrapped: %w", handlers.Snooze(time.Hour)), 1, 1, time.Hour, time.Hour},
		}
		for name, c := range cases {
			for range 10 {
				r.exec(`INSERT INTO ack_message (table_name, msg, ack, attempts) VALUES ('orderPaid', ?, ?, ?)`,
					name, c.ack, c.attempts)
			}
		}
		start := time.Now()
		r.start(engine.Config{Retry: engine.Retry{Backoff: time.Hour}},
			on("points", func(_ context.Context, m *handlers.Message) error { return cases[string(m.Body)].err }))
		r.awaitCount(10*len(cases), "ack_message WHERE queue = 'points'")

		for name, c := range cases {
			rows := r.rows("ack_message WHERE msg = ? ORDER BY due_at", name)
			for _, got := range rows {
				require.Equal(r, []int{c.wantAck, c.wantAttempts}, []int{got.Ack, got.Attempts}, name)
				require.WithinRange(r, time.UnixMicro(got.DueAt), start.Add(c.least), time.Now().Add(c.most), name)
				require.Equal(r, name == "snooze", got.Error == "", name)
			}
			if c.least < c.most {
				require.Greater(r, rows[9].DueAt-rows[0].DueAt, (5 * time.Minute).Microseconds(), "jitter of "+name)
			}
		}
		require.Equal(r, engine.Counts{Retrying: 50, Scheduled: 10}, r.stats().Queues[0].Counts)
	})
}

func TestTwentiethFailureIsTheLast(t *testing.T) {
	each(t, func(r *rig) {
		r.start(engine.Config{}, on("points", returning(errBoom)))
		r.exec(
			`INSERT INTO ack_message (uid, table_name, msg, ack, attempts)
			VALUES ('a', 'orderPaid', '', 18, 18), ('b', 'orderPaid', '', 19, 19)`)
		require.Equal(r, "a", r.awaitRow("ack_message WHERE attempts = 19 AND queue = 'points'").UID)
		require.Equal(r, "b", r.awaitRow("ack_history WHERE outcome = 'dead' AND attempts = 20").UID)
	})
}

type brokenError struct{ text string }

func (e *brokenError) Error() string { return e.text }

func TestAnyFailureIsRecorded(t *testing.T) {
	each(t, func(r *rig) {
		ways := map[string]func() error{
			"panic: oops":      func() error { panic("oops") },
			"Goexit":           func() error { runtime.Goexit(); return nil },
			"<nil>":            func() error { return (*brokenError)(nil) },
			"no text":          func() error { return errors.New("") },
			"a\uFFFDb\uFFFD错错": func() error { return errors.New("a\x00b\xff" + strings.Repeat("错", 100_000)) },
		}
		r.start(engine.Config{Workers: 1, Retry: engine.Retry{Attempts: 2}},
			on("points", func(_ context.Context, m *handlers.Message) error { return ways[string(m.Body)]() }))
		for want := range ways {
			got := r.finished(r.publish(engine.Raw("orderPaid", want)))
			require.Equal(r, []any{"dead", 2}, []any{got.Outcome, got.Attempts})
			require.Contains(r, got.Error, want)
		}
	})
}

func TestUndecodableBodyWaitsForTheNextDeploy(t *testing.T) {
	each(t, func(r *rig) {
		bad := map[string]string{
			`{"OrderNo":`: "unexpected EOF", `{"Cents":"995"}`: "cannot unmarshal string", ``: "empty",
			`{"id":1}`: "shares no field",
		}
		for body := range bad {
			r.publish(engine.Raw("orderPaid", body))
		}
		r.publishMany(orders(5))
		n := r.start(engine.Config{Retry: engine.Retry{Backoff: time.Hour}},
			handlers.Func("points", func(context.Context, OrderPaid) error { return nil }))
		r.awaitDone(5)
		r.awaitCount(len(bad), "ack_message WHERE ack = 2")
		for _, got := range r.rows("ack_message") {
			require.Contains(r, got.Error, bad[got.Msg])
		}

		n.stop()
		r.exec("UPDATE ack_message SET due_at = 0")
		r.start(engine.Config{}, on("points", succeed))
		r.awaitDone(5 + len(bad))
	})
}

func TestExpiredMessageDoesNotRun(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		expired := r.publish(OrderPaid{}, engine.WithExpiry(time.Millisecond),
			engine.WithDueAt(time.Now().Add(100*time.Millisecond)))
		fresh := r.publish(OrderPaid{}, engine.WithExpiry(time.Hour))
		r.start(engine.Config{}, on("points", in.then(succeed)), on("sms", in.then(succeed)))
		r.awaitCount(2, "ack_history WHERE uid = ? AND outcome = 'expired' AND attempts = 0", expired)
		r.awaitDone(2)
		require.Equal(r, []string{fresh, fresh}, in.uids())
	})
}

func TestManualAck(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		held := r.gate()
		r.start(engine.Config{Queues: map[string]engine.Queue{"points": {AckMode: engine.ManualAck}}},
			on("points", in.then(func(ctx context.Context, m *handlers.Message) error {
				switch {
				case m.UID == "forgets" && m.Attempt == 1:
					return nil
				case m.UID == "nacks" && m.Attempt == 1:
					assert.NoError(r, m.Nack(errBoom))
					assert.Error(r, m.Ack())
					return nil
				case m.UID == "rejects":
					return m.Nack(handlers.Reject(errBoom))
				}
				assert.NoError(r, m.Ack())
				assert.Error(r, m.Nack(errBoom))
				return errors.Join(held.wait(ctx, m), errBoom)
			})))
		for uid, want := range map[string][]any{
			"acks":    {"done", 1, ""},
			"forgets": {"done", 2, handlers.ErrNotAcked.Error()},
			"nacks":   {"done", 2, "boom"},
			"rejects": {"dead", 1, "boom"},
		} {
			got := r.finished(r.publish(OrderPaid{}, engine.WithUID(uid)))
			require.Equal(r, want, []any{got.Outcome, got.Attempts, got.Error}, uid)
		}
		held.open()
		for _, m := range in.all() {
			r.until("Ack to be too late", func() bool { return m.Ack() != nil })
		}
	})
}

func TestAutoAckRunsAtMostOnce(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		fail := in.then(func(_ context.Context, m *handlers.Message) error {
			assert.Equal(r, 1, r.count("ack_history WHERE uid = ? AND queue = ?", m.UID, m.Queue),
				"acked before it runs")
			return errBoom
		})
		n := r.start(engine.Config{Queues: map[string]engine.Queue{"sms": {AckMode: engine.AutoAck}}},
			handlers.AutoAck(on("points", fail)), on("sms",
				fail), handlers.AutoAck(handlers.AutoAck(on("twice", fail))),
			handlers.AutoAck(handlers.Batch("batch", 1, time.Second, func(ctx context.Context, _ []OrderPaid) error {
				return fail(ctx, handlers.MessagesFrom(ctx)[0])
			})))
		r.publishMany(orders(3))
		r.awaitDeliveries(&in, 12)
		n.stop()
		require.Zero(r, r.count("ack_message"))
		require.Equal(r, 12, strings.Count(n.log.String(), "failed after its ack"))
	})
}

func TestMiddlewareWrapsInOrder(t *testing.T) {
	each(t, func(r *rig) {
		var calls recorder[string]
		named := func(name string) handlers.Middleware {
			return func(next handlers.HandleFunc) handlers.HandleFunc {
				return func(ctx context.Context, m *handlers.Message) error {
					calls.add(name)
					return fmt.Errorf("%s: %w", name, next(ctx, m))
				}
			}
		}
		r.start(engine.Config{Middleware: []handlers.Middleware{named("outer"), named("inner")}},
			on("points", returning(handlers.Reject(errBoom))))
		require.Equal(r, "outer: inner: boom", r.finished(r.publish(OrderPaid{})).Error)
		require.Equal(r, []string{"outer", "inner"}, calls.all())
	})
}

func TestMiddlewareSeesWhatAManualHandlerDecided(t *testing.T) {
	each(t, func(r *rig) {
		var seen sync.Map
		errNo := errors.New("no")
		n := r.node(engine.Config{Middleware: []handlers.Middleware{func(next handlers.HandleFunc) handlers.HandleFunc {
			return func(ctx context.Context, m *handlers.Message) error {
				err := next(ctx, m)
				seen.Store(m.Queue, err)
				return err
			}
		}}},
			handlers.ManualAck(on("acks", func(_ context.Context, m *handlers.Message) error { return m.Ack() })),
			handlers.ManualAck(on("nacks", func(_ context.Context, m *handlers.Message) error {
				return m.Nack(errNo)
			})),
			handlers.ManualAck(on("forgets", succeed)))
		r.publish(OrderPaid{})
		require.Equal(r, 3, must(n.RunDue(r.Context())))
		for queue, want := range map[string]error{"acks": nil, "nacks": errNo, "forgets": handlers.ErrNotAcked} {
			got, _ := seen.Load(queue)
			require.Equal(r, want, got, queue)
		}
	}, testdb.SQLite)
}

func TestResultsInOneCommitKeepTheirOwnTextAndDelay(t *testing.T) {
	each(t, func(r *rig) {
		const count = 250
		text := func(n int) string {
			return fmt.Sprintf([]string{"order %d failed", "订单 %d 的 'x'", `a\b %d`}[n%3], n)
		}
		judge := func(verdict func(n int) error) func(context.Context, []OrderPaid) error {
			return func(_ context.Context, all []OrderPaid) error {
				failures := handlers.Failures{}
				for i, o := range all {
					failures[i] = verdict(int(o.Cents))
				}
				return failures
			}
		}
		payloads := make([]handlers.Payload, count)
		for n := range payloads {
			payloads[n] = engine.Envelope(OrderPaid{"A", int64(n)}, engine.WithUID(fmt.Sprint(n)))
		}
		r.publishMany(payloads)
		r.start(engine.Config{},
			handlers.Batch("rejects",
				count, time.Second, judge(func(n int) error { return handlers.Reject(errors.New(text(n))) })),
			handlers.Batch("retries", count, time.Second, judge(func(n int) error {
				return handlers.RetryAfter(time.Duration(n+1)*time.Hour, errors.New(text(n)))
			})))
		r.awaitCount(count, "ack_history")
		r.awaitCount(count, "ack_message WHERE attempts = 1")
		for _, got := range append(r.rows("ack_history"), r.rows("ack_message")...) {
			n, err := strconv.Atoi(got.UID)
			require.NoError(r, err)
			require.Equal(r, text(n), got.Error)
			if got.Queue == "retries" {
				require.EqualValues(r, n+1, (got.DueAt-got.CreatedAt)/time.Hour.Microseconds())
			}
		}
	})
}
