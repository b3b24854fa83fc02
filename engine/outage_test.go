package engine_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

// provider is a service that is down until it is told otherwise.
type provider struct {
	up        atomic.Bool
	refused   atomic.Int64
	delivered recorder[time.Time]
}

// send never takes a message with the remark "bad".
func (p *provider) send(_ context.Context, m *handlers.Message) error {
	switch {
	case m.Remark == "bad":
		return errBoom
	case !p.up.Load():
		return fmt.Errorf("gateway down, request %d", p.refused.Add(1))
	}
	p.delivered.add(time.Now())
	return nil
}

// requireRisingPace fails if any doubling of the deliveries from the 80th on came quicker than it may.
func (p *provider) requireRisingPace(r *rig, since time.Time, doubling time.Duration) {
	r.Helper()
	times := p.delivered.all()
	for n, least := 80, doubling; n < min(len(times), 4000); n, least = 2*n, least+doubling {
		require.GreaterOrEqual(r, times[n].Sub(since), least, "delivery %d", n)
	}
}

// afterAnHour has retries wait as they do late in a long outage, and alerts come at once.
func afterAnHour(queue engine.Queue) engine.Config {
	cfg := queueConfig("sms", queue)
	cfg.Retry, cfg.FailingAfter = engine.Retry{Backoff: time.Hour}, 50*time.Millisecond
	return cfg
}

func (r *rig) smsStats() engine.QueueStats {
	r.Helper()
	queues := r.stats().Queues
	return queues[slices.IndexFunc(queues, func(q engine.QueueStats) bool { return q.Name == "sms" })]
}

func TestOutageRaisesOneAlertAndItsRecoveryAnother(t *testing.T) {
	each(t, func(r *rig) {
		const n = 100
		var (
			p      provider
			alerts recorder[engine.Alert]
		)
		cfg := afterAnHour(engine.Queue{})
		cfg.OnAlert = alerts.add
		nodes := []*node{r.start(cfg, on("sms", p.send)), r.start(cfg, on("sms", p.send))}
		r.publishMany(orders(n))
		r.publish(OrderPaid{}, engine.WithRemark("bad"))
		r.until("all failures to be counted", func() bool {
			o := r.smsStats().Outage
			return o != nil && o.Failures == 2*(n+1) && alerts.len() > 0
		})
		outage, problems := r.smsStats().Outage, r.stats().Problems
		require.Contains(r, outage.Error, "gateway down")
		require.False(r, outage.Held)
		require.Len(r, problems, 1)
		require.Equal(r, engine.AlertFailing, problems[0].Kind)

		p.up.Store(true)
		r.publish(OrderPaid{})
		r.awaitDone(n + 1)
		r.awaitCount(1, "ack_message WHERE waits_for = 'fixed_retry' AND attempts = 2") // its early run was free
		r.until("the recovery", func() bool { return alerts.len() >= 2 })
		require.Nil(r, r.smsStats().Outage)
		require.Empty(r, r.stats().Problems)

		var log string
		for _, n := range nodes {
			n.stop()
			log += n.log.String()
		}
		got := alerts.all()
		require.Len(r, got, 2)
		require.Equal(r, []engine.AlertKind{engine.AlertFailing, engine.AlertRecovered},
			[]engine.AlertKind{got[0].Kind, got[1].Kind})
		require.Regexp(r, `^everything in queue "sms" fails: .* mostly "gateway down, request \d+"$`, got[0].Text)

		lines, failures := strings.Count(log, "handler failed"), strings.Count(log, "retry_in=")
		for _, sum := range regexp.MustCompile(`repeats=(\d+)`).FindAllStringSubmatch(log, -1) {
			failures += must(strconv.Atoi(sum[1]))
		}
		require.Equal(r, 2*(n+1)+1, failures, "each is in a line or a sum")
		require.Less(r, lines, 40)
	})
}

func TestFailedMessagesComeForwardAtARisingPace(t *testing.T) {
	each(t, func(r *rig) {
		n := 200
		if *long {
			n = 100_000
		}
		var p provider
		r.start(afterAnHour(engine.Queue{}), on("sms", func(ctx context.Context, m *handlers.Message) error {
			switch err := p.send(ctx, m); {
			case m.Key == "named":
				return handlers.RetryAfter(time.Hour, err)
			case m.Key == "snoozed":
				return handlers.Snooze(time.Hour)
			case err != nil:
				return handlers.RetryLater(err)
			}
			return nil
		}))
		r.publish(OrderPaid{}, engine.WithKey("earlier"))
		r.awaitCount(1, "ack_outage")
		p.up.Store(true)
		r.publish(OrderPaid{})
		r.awaitCount(0, "ack_outage")

		p.up.Store(false)
		r.publishMany(orders(n))
		r.publish(OrderPaid{}, engine.WithKey("named"))
		r.publish(OrderPaid{}, engine.WithKey("snoozed"))
		r.publish(OrderPaid{}, engine.WithKey("delayed"), engine.WithDelay(time.Hour))
		r.awaitCount(n+3, "ack_message WHERE waits_for <> ''")
		r.until("the alarm", func() bool { return r.smsStats().Outage != nil })

		back := time.Now()
		p.up.Store(true)
		r.publish(OrderPaid{})
		r.awaitCount(0, "ack_outage")
		r.awaitDone(n + 2)
		r.Logf("%d came forward in %v", n, time.Since(back).Round(100*time.Millisecond))
		p.requireRisingPace(r, back, 350*time.Millisecond)
		var stayed []string
		for _, m := range r.rows("ack_message ORDER BY id") {
			stayed = append(stayed, m.BizKey)
		}
		require.Equal(r, []string{"earlier", "named", "snoozed", "delayed"}, stayed)
	})
}

// failInOutage returns once some messages wait out an hour's backoff, and the outage has been noticed.
func (r *rig) failInOutage(n int) {
	r.Helper()
	r.awaitCount(n, "ack_message WHERE attempts = 2")
	r.until("the alarm", func() bool { return r.smsStats().Outage != nil })
}

func TestFailedMessagesOfAPatternComeForward(t *testing.T) {
	each(t, func(r *rig) {
		var p provider
		r.start(afterAnHour(engine.Queue{}), handlers.Topic("sms", "order.*", p.send))
		r.send("order.new", "order.paid", "order.sent")
		r.failInOutage(3)
		p.up.Store(true)
		r.send("order.new")
		r.awaitDone(4)
	})
}

func TestPausedGroupKeepsNoOtherFromComingForward(t *testing.T) {
	each(t, func(r *rig) {
		var p provider
		r.start(afterAnHour(engine.Queue{}), on("sms", p.send))
		r.publishMany(orders(75), engine.WithGroup("large"))
		last := r.publish(OrderPaid{}, engine.WithGroup("small"))
		r.failInOutage(76)
		r.exec("UPDATE ack_message SET due_at = due_at + ? WHERE uid = ?", time.Hour.Microseconds(), last)
		require.NoError(r, r.pub.PauseGroup(r.Context(), "sms", "large"))
		p.up.Store(true)
		r.publish(OrderPaid{})
		require.Equal(r, "done", r.finished(last).Outcome)
		require.Equal(r, 75, r.count("ack_message"))
	}, testdb.SQLite)
}

func TestAFewBadMessagesAreNoOutage(t *testing.T) {
	each(t, func(r *rig) {
		cfg := queueConfig("sms", engine.Queue{Breaker: engine.Breaker{Failures: 3}})
		cfg.FailingAfter = time.Millisecond
		cfg.Retry = engine.Retry{Attempts: 25, Backoff: time.Millisecond, MaxBackoff: time.Millisecond}
		r.publishMany(orders(2))
		n := r.start(cfg, on("sms", returning(errBoom)))
		r.awaitCount(2, "ack_history WHERE outcome = 'dead' AND attempts = 25")
		r.awaitCount(1, "ack_outage WHERE failures = 50 AND held_at = 0 AND alarm = ''")
		n.stop()
		require.Empty(r, n.alertsOf(engine.AlertFailing))
	})
}

func TestQueueThatNeverFailsLeavesOutagesAlone(t *testing.T) {
	each(t, func(r *rig) {
		r.exec("DROP TABLE ack_outage") // so any statement about outages raises an alert
		n := r.start(queueConfig("sms", withBreaker(3)), on("sms", succeed))
		r.publishMany(orders(100))
		r.awaitDone(100)
		r.awaitBeats(time.Second)
		require.Nil(r, r.smsStats().Outage)
		n.stop()
		require.Empty(r, n.alerts.all())
	})
}
