package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// Promise 5.

func TestStopKeepsSuccessesAndHandsBackTheRest(t *testing.T) {
	each(t, func(r *rig) {
		r.onOwnClock(func(r *rig) {
			const grace = 2 * time.Second
			var in inbox
			stopping, never := r.gate(), r.gate()
			n := r.start(engine.Config{StopGrace: grace, Lease: shortLease},
				on("points", in.then(func(ctx context.Context, m *handlers.Message) error {
					switch m.UID {
					case "succeeds":
						return stopping.wait(ctx, m)
					case "obeys":
						<-ctx.Done()
						return ctx.Err()
					default:
						return never.wait(ctx, m)
					}
				})))
			for _, uid := range []string{"succeeds", "obeys", "ignores"} {
				r.publish(OrderPaid{}, engine.WithUID(uid))
			}
			r.awaitDeliveries(&in, 3)

			cancelled, cancel := context.WithCancel(r.Context())
			cancel()
			time.AfterFunc(grace/10, stopping.open)
			start := time.Now()
			require.ErrorContains(r, n.Stop(cancelled), "1 handlers ignored their cancellation")
			require.WithinRange(r, time.Now(), start.Add(grace), start.Add(grace+2*time.Second))
			require.Equal(r, 1, r.count("ack_history WHERE uid = 'succeeds'"))
			require.Equal(r, 2, r.count("ack_message WHERE ack = 0 AND attempts = 0"))
			require.Equal(r, 1, r.count("ack_claim WHERE ids <> ''"), "the handler that still runs keeps its claim")
		})

		next := r.start(engine.Config{Lease: shortLease}, on("points", returning(handlers.Snooze(time.Hour))))
		r.awaitCount(2, "ack_message WHERE queue = 'points' AND attempts = 0 AND crashes = 0")
		require.Empty(r, next.alertsOf(engine.AlertNodeLost))
	})
}

func TestStopHandsBackUnstartedMessagesAtOnce(t *testing.T) {
	each(t, func(r *rig) {
		var first, second inbox
		held := r.gate()
		r.publishMany(orders(300))
		// Fast at first, so that it claims ahead. With no ticks, only Stop hands back.
		n := r.start(engine.Config{Workers: 1, StopGrace: 2 * patience, PollInterval: time.Hour},
			on("points", first.then(func(ctx context.Context, m *handlers.Message) error {
				if first.len() == 20 {
					return held.wait(ctx, m)
				}
				return nil
			})))
		r.awaitDone(19)
		r.until("messages to be claimed ahead", func() bool { return r.stats().Queues[0].Running > 1 })

		stopped := make(chan error)
		go func() { stopped <- n.Stop(context.Background()) }()
		r.start(engine.Config{}, on("points", second.then(succeed)))
		r.awaitDone(299)
		held.open()
		require.NoError(r, <-stopped)
		require.Equal(r, 300, r.count("ack_history WHERE attempts = 1"))
		require.Equal(r, []int{20, 280}, []int{first.len(), second.len()})
	})
}

func TestStopIsOnTimeWhenTheDatabaseStalls(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		held := r.gate()
		proxy := r.Proxy(r.T)
		n := r.nodeOn(proxy.Open(r.T), engine.Config{StopGrace: time.Hour}, on("points", in.then(held.wait))).start()
		r.publish(OrderPaid{})
		r.awaitDeliveries(&in, 1)
		proxy.Rule(func([]byte, [][]byte) testdb.Fate { return testdb.Swallow })
		held.open()

		brief, cancel := context.WithTimeout(r.Context(), 100*time.Millisecond)
		defer cancel()
		start := time.Now()
		require.ErrorContains(r, n.Stop(brief), "did not answer in time")
		require.Less(r, time.Since(start), 25*time.Second, "it waited for the statement's own timeout")
		require.Equal(r, 1, r.count("ack_message"))
		proxy.Rule(nil)
		proxy.CutAll()
	}, servers.Kinds...)
}

func TestLifecycleMisuseIsAnError(t *testing.T) {
	each(t, func(r *rig) {
		n := r.node(engine.Config{}, on("points", succeed))
		n.stop() // before Start, it does nothing

		brief, cancel := context.WithCancel(r.Context())
		require.NoError(r, n.Start(brief))
		cancel()
		r.finished(r.publish(OrderPaid{}))
		require.ErrorContains(r, n.Start(r.Context()), "already running")
		require.ErrorContains(r, n.Register(on("sms", succeed)), "before Start")

		n.stop()
		n.stop()
		require.Zero(r, r.count("ack_node")+r.count("ack_claim"))
		require.ErrorIs(r, n.Start(brief), context.Canceled)
		_, err := n.Publish(r.Context(), OrderPaid{})
		require.NoError(r, err)
	})
}

func TestHandlerUnderRunDueMayRegisterAndStop(t *testing.T) {
	each(t, func(r *rig) {
		var n *node
		stopped := make(chan error, 1)
		cfg := engine.Config{StopGrace: time.Millisecond}
		n = r.node(cfg, on("points", func(context.Context, *handlers.Message) error {
			assert.ErrorIs(r, n.Register(on("more", succeed)), engine.ErrRunning)
			stopped <- n.Stop(context.Background())
			return nil
		}))
		r.publish(OrderPaid{})
		_, err := n.RunDue(r.Context())
		require.ErrorIs(r, err, context.Canceled)
		require.NoError(r, <-stopped)
	}, testdb.SQLite)
}
