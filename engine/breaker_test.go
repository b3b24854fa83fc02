package engine_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

func withBreaker(failures int) engine.Queue {
	return engine.Queue{Breaker: engine.Breaker{Failures: failures}}
}

func (r *rig) awaitTrials(n int) {
	r.Helper()
	r.until(fmt.Sprint(n, " trials"), func() bool { return r.count("ack_outage WHERE trials >= ?", n) > 0 })
}

// With -long this is an outage of 15 s, on the default config. It ends at the worst moment: just after a trial, and
// with the pauses of a breaker that has been open for an hour.
func TestBreakerSparesAServiceThatIsDown(t *testing.T) {
	each(t, func(r *rig) {
		n, outage, cfg := 700, time.Duration(0), queueConfig("sms", withBreaker(20))
		if *long {
			n, outage = 10_000, 15*time.Second
		} else {
			cfg.FailingAfter = time.Millisecond
		}
		var (
			p      provider
			alerts recorder[engine.Alert]
		)
		cfg.OnAlert = alerts.add
		for range 3 {
			r.start(cfg, on("sms", p.send))
		}
		r.publishMany(orders(n))
		began := time.Now()
		r.awaitTrials(4)
		r.until("the alert", func() bool { return alerts.len() > 0 && time.Since(began) >= outage })
		require.Contains(r, alerts.all()[0].Text, `queue "sms" is held by its breaker`)
		stats := r.smsStats()
		require.True(r, stats.Outage.Held)
		require.Contains(r, stats.Outage.Error, "gateway down")
		require.False(r, stats.Paused)

		if *long {
			r.until("the longest pause between trials", func() bool {
				r.exec("UPDATE ack_outage SET held_at = since - ?", time.Hour.Microseconds())
				return r.count("ack_outage WHERE trial_at > last_at + ? AND last_at > trial_at - ?",
					9_000_000, 10_000_000) > 0
			})
		}
		back := time.Now()
		p.up.Store(true)
		r.awaitDone(n)
		took := time.Since(back)
		r.Logf("%d calls failed in %v, and %d messages were delivered %v later", p.refused.Load(),
			back.Sub(began).Round(100*time.Millisecond), n, took.Round(100*time.Millisecond))
		require.Less(r, p.refused.Load(), int64(300))
		if p.requireRisingPace(r, back, 250*time.Millisecond); *long {
			require.Less(r, took, 30*time.Second)
		}
		r.until("the recovery", func() bool { return alerts.len() == 2 })
		require.Equal(r, engine.AlertRecovered, alerts.all()[1].Kind)
	})
}

// Once the first attempts have opened it, every message has one left, and the trials go through all of them.
func TestBreakerChargesNoAttempts(t *testing.T) {
	each(t, func(r *rig) {
		var (
			p  provider
			in inbox
		)
		cfg := queueConfig("sms", withBreaker(2))
		cfg.Workers, cfg.Retry = 1, engine.Retry{Attempts: 2, Backoff: time.Hour}
		r.publishMany(orders(3))
		r.start(cfg, on("sms", in.then(func(ctx context.Context, m *handlers.Message) error {
			if err := p.send(ctx, m); err != nil {
				return handlers.RetryLater(err)
			}
			return nil
		})))
		r.awaitDeliveries(&in, 5)
		require.Equal(r, 2, r.count("ack_message WHERE attempts = 1"))
		require.Equal(r, 1, r.count("ack_message WHERE attempts = 0"))
		for _, m := range in.all() {
			require.False(r, m.LastAttempt)
		}
		p.up.Store(true)
		r.awaitDone(3)
	})
}

func TestBadTrialsHoldUpNoGoodMessage(t *testing.T) {
	for name, publish := range map[string]func(r *rig){
		"behind many": func(r *rig) {
			r.publishMany(orders(300), engine.WithRemark("bad"))
			r.publish(OrderPaid{})
		},
		"between": func(r *rig) {
			r.publishMany(orders(5), engine.WithRemark("bad"))
			r.publish(OrderPaid{})
			r.publishMany(orders(3), engine.WithRemark("bad"))
		},
		"of lower priority": func(r *rig) {
			r.publishMany(orders(6), engine.WithRemark("bad"), engine.WithPriority(1))
			r.publish(OrderPaid{})
		},
	} {
		kinds := []servers.Kind{testdb.SQLite}
		if name == "behind many" { // which needs the statement that finds the newest
			kinds = nil
		}
		t.Run(name, func(t *testing.T) {
			each(t, func(r *rig) {
				var (
					p  provider
					in inbox
				)
				p.up.Store(true)
				publish(r)
				cfg := afterAnHour(withBreaker(3))
				cfg.Workers = 1
				n := r.start(cfg, on("sms", in.then(func(ctx context.Context, m *handlers.Message) error {
					if m.Remark == "bad" {
						return handlers.RetryLater(errBoom)
					}
					return p.send(ctx, m)
				})))
				r.awaitDone(1)
				n.stop()
				require.Contains(r, n.log.String(), "the breaker has opened")
				good := r.awaitRow("ack_history").UID
				require.Contains(r, in.uids()[:min(in.len(), 10)], good)
			}, kinds...)
		})
	}
}

func TestBreakerThatClosesLeavesAPause(t *testing.T) {
	each(t, func(r *rig) {
		var (
			p     provider
			trial inbox
		)
		held := r.gate()
		r.publishMany(orders(50))
		cfg := afterAnHour(withBreaker(3))
		cfg.Workers = 1
		n := r.start(cfg, on("sms", func(ctx context.Context, m *handlers.Message) error {
			if p.up.Load() {
				_ = trial.then(held.wait)(ctx, m)
			}
			return p.send(ctx, m)
		}))
		r.awaitTrials(1)
		p.up.Store(true)
		r.awaitDeliveries(&trial, 1)
		require.NoError(r, r.pub.PauseQueue(r.Context(), "sms"))
		r.awaitBeats(time.Second)
		held.open()
		n.awaitAlert(engine.AlertRecovered)
		r.awaitBeats(time.Second)

		stats := r.smsStats()
		require.True(r, stats.Paused)
		require.Nil(r, stats.Outage)
		require.Equal(r, 1, p.delivered.len())
		require.NoError(r, r.pub.ResumeQueue(r.Context(), "sms"))
		r.awaitDone(50)
	})
}

func TestGroupsBreakerHoldsNoOtherGroup(t *testing.T) {
	each(t, func(r *rig) {
		const n = 300
		var p provider
		cfg := afterAnHour(engine.Queue{Breaker: engine.Breaker{Failures: 5, PerGroup: true}})
		cfg.Workers = 4
		var alerts recorder[engine.Alert]
		cfg.OnAlert = alerts.add
		for range 2 {
			r.start(cfg, on("sms", func(ctx context.Context, m *handlers.Message) error {
				if m.Group == "租户" {
					return p.send(ctx, m)
				}
				return nil
			}))
		}
		r.publishMany(orders(n), engine.WithGroup("租户"))
		r.awaitTrials(2)
		r.publishMany(orders(n), engine.WithGroup("other"))
		r.publishMany(orders(n))
		r.awaitDone(2 * n)
		stats := r.smsStats()
		require.Equal(r, 1, stats.HeldGroupCount)
		require.Equal(r, "租户", stats.HeldGroups[0].Group)
		require.Less(r, p.refused.Load(), int64(n/3))

		p.up.Store(true)
		r.awaitDone(3 * n)
		require.Empty(r, r.smsStats().HeldGroups)
		r.until("the group's alerts", func() bool {
			kinds := map[engine.AlertKind]bool{}
			for _, a := range alerts.all() {
				kinds[a.Kind] = kinds[a.Kind] || a.Group == "租户"
			}
			return kinds[engine.AlertFailing] && kinds[engine.AlertRecovered]
		})
	})
}

func TestBreakerKeepsTheOrderOfKeys(t *testing.T) {
	each(t, func(r *rig) {
		const keys, each = 10, 5
		var (
			p  provider
			in inbox
		)
		want := map[string][]string{}
		for i := range keys * each {
			key := fmt.Sprint("k", i%keys)
			want[key] = append(want[key], r.publish(OrderPaid{}, engine.WithKey(key)))
		}
		cfg := afterAnHour(engine.Queue{Order: engine.ByKey, Breaker: engine.Breaker{Failures: 3}})
		cfg.Workers = 2
		r.start(cfg, on("sms", func(ctx context.Context, m *handlers.Message) error {
			if err := p.send(ctx, m); err != nil {
				return err
			}
			return in.then(succeed)(ctx, m)
		}))
		r.awaitTrials(4)
		p.up.Store(true)
		r.awaitDone(keys * each)
		got := map[string][]string{}
		for _, m := range in.all() {
			got[m.Key] = append(got[m.Key], m.UID)
		}
		require.Equal(r, want, got)
	})
}

func TestHoldOutlivesItsProcessUntilTheBreakerIsRemoved(t *testing.T) {
	each(t, func(r *rig) {
		var p provider
		r.publishMany(orders(200))
		start := func(yaml string) *node {
			cfg, err := engine.ParseConfig([]byte("{workers: 1, queues: {sms: " + yaml + "}}"))
			require.NoError(r, err)
			return r.start(cfg, on("sms", p.send))
		}
		first := start("{breaker: {failures: 3}}")
		r.awaitTrials(1)
		first.stop()

		second := start("{}")
		r.awaitTrials(4)
		stats := r.smsStats()
		require.Equal(r, engine.Breaker{Failures: 3}, stats.Breaker)
		require.True(r, stats.Outage.Held)
		require.Less(r, r.count("ack_message WHERE attempts > 0"), 10)
		second.stop()

		start("{breaker: none}")
		r.until("the held messages to run", func() bool { return r.count("ack_message WHERE attempts > 0") > 100 })
		require.Zero(r, r.smsStats().Breaker)
	})
}

func TestBreakerInYAML(t *testing.T) {
	for text, want := range map[string]engine.Breaker{
		"20":                             {Failures: 20},
		"{failures: 5, per_group: true}": {Failures: 5, PerGroup: true},
		"none":                           {Failures: engine.Unlimited},
		"{failures: off}":                {Failures: engine.Unlimited},
	} {
		cfg, err := engine.ParseConfig([]byte("queues: {sms: {breaker: " + text + "}}"))
		require.NoError(t, err)
		require.Equal(t, want, cfg.Queues["sms"].Breaker)
	}
	for text, want := range map[string]string{
		"breaker: true":              "write a whole number, or none",
		"breaker: -3":                "write a whole number, or none",
		"breaker: {per_group: true}": "PerGroup but no Failures",
		"breaker: {failure: 3}":      `unknown field "failure"`,
		"dead_letter_to: true":       "write one routing key, or none",
		"dead_letter_to: [a, b]":     "a single value belongs here",
	} {
		_, err := engine.ParseConfig([]byte("queues: {sms: {" + text + "}}"))
		require.ErrorContains(t, err, want)
	}
}
