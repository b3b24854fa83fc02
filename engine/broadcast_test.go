package engine_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

func TestBroadcastReachesEachRunningProcessOnce(t *testing.T) {
	each(t, func(r *rig) {
		var caches [3]inbox
		start := func(i int) *node {
			cache := handlers.Broadcast(on("cache", caches[i].then(succeed)))
			return r.start(engine.Config{}, cache, on("points", succeed))
		}
		first, _ := start(0), start(1)
		uids := r.publishMany(orders(700), engine.WithHeaders(map[string]string{"h": "值"}))
		r.awaitDeliveries(&caches[0], 700)
		r.awaitDeliveries(&caches[1], 700)
		require.ElementsMatch(r, uids, caches[0].uids())
		require.Equal(r, caches[0].uids(), caches[1].uids())
		require.Equal(r, "值", caches[1].all()[0].Headers["h"])

		first.stop()
		start(2)
		r.publish(OrderPaid{}, engine.WithExpiry(time.Microsecond))
		last := r.publish(OrderPaid{}, engine.WithKey("person"))
		r.awaitDeliveries(&caches[1], 701)
		r.awaitDeliveries(&caches[2], 1)
		r.awaitCount(0, "ack_message")
		require.Equal(r, []string{last}, caches[2].uids())
		require.Equal(r, 700, caches[0].len())
		require.Equal(r, 2*701, r.count("ack_history WHERE outcome = 'done'"))

		_, err := r.pub.Erase(r.Context(), "person")
		require.NoError(r, err)
		require.Equal(r, 700, r.count("ack_broadcast"))
	})
}

func TestFailedBroadcastIsRetriedOnlyWhereItFailed(t *testing.T) {
	each(t, func(r *rig) {
		var good, bad inbox
		cfg := engine.Config{Retry: engine.Retry{Attempts: 3, Backoff: time.Millisecond}}
		r.start(cfg, handlers.Broadcast(handlers.Topic("cache", "price.*", good.then(succeed))))
		n := r.start(cfg, handlers.Broadcast(handlers.Topic("cache", "price.*",
			bad.then(func(_ context.Context, m *handlers.Message) error {
				if m.TableName == "price.bad" {
					panic("boom")
				}
				return nil
			}))))
		r.send("price.bad", "price.good")
		r.awaitDeliveries(&bad, 4)
		r.until("it to be given up", func() bool { return strings.Contains(n.log.String(), "given up") })
		r.awaitDeliveries(&good, 2)
		require.Equal(r, 2, good.len())
		require.True(r, slices.ContainsFunc(bad.all(), func(m handlers.Message) bool { return m.LastAttempt }))
	}, testdb.SQLite)
}

func TestProcessesThatHaveGoneLeaveNothingOfABroadcast(t *testing.T) {
	each(t, func(r *rig) {
		deploys := 5
		if *long {
			deploys = 1000
		}
		var in inbox
		quick := engine.Config{PollInterval: 5 * time.Millisecond}
		n := r.node(quick, handlers.Broadcast(on("cache", in.then(succeed))))
		for i := range deploys {
			n.start()
			r.publish(OrderPaid{})
			r.awaitDeliveries(&in, i+1)
			n.stop()
		}
		require.Equal(r, deploys, in.len())

		watcher := r.start(engine.Config{Lease: 2 * time.Second})
		r.publishMany(orders(20))
		r.publish(OrderPaid{}, engine.WithDelay(time.Hour))
		require.Empty(r, r.stats().Problems)
		r.awaitCount(1, "ack_message")
		require.Empty(r, watcher.alerts.all())
		require.Equal(r, 1, r.count("ack_binding"))
		require.Equal(r, 1, r.count("ack_queue"))

		r.exec("UPDATE ack_broadcast SET seq = seq - ?", 2*time.Hour.Microseconds())
		r.node(engine.Config{}).runDue()
		require.Zero(r, r.count("ack_broadcast"))
	})
}

func TestBroadcastHandlerHearsThatItsProcessStops(t *testing.T) {
	each(t, func(r *rig) {
		var (
			in    inbox
			heard recorder[error]
		)
		n := r.start(engine.Config{}, handlers.Broadcast(on("cache",
			in.then(func(ctx context.Context, _ *handlers.Message) error {
				select {
				case <-handlers.Stopping(ctx):
				case <-ctx.Done():
				}
				heard.add(ctx.Err())
				return nil
			}))))
		r.publish(OrderPaid{})
		r.awaitDeliveries(&in, 1)
		n.stop()
		require.Equal(r, []error{nil}, heard.all())
	}, testdb.SQLite)
}

func TestPublishOnlyProcessIsToldThatItGetsNoBroadcast(t *testing.T) {
	each(t, func(r *rig) {
		cache, cfg := handlers.Broadcast(on("cache", succeed)), engine.Config{PublishOnly: true}
		require.Contains(r, r.start(cfg, cache).log.String(), "gets no broadcasts")
		require.NotContains(r, r.start(cfg, on("points", succeed)).log.String(), "gets no broadcasts")
		require.NotContains(r, r.start(engine.Config{}, cache).log.String(), "gets no broadcasts")
	}, testdb.SQLite)
}

// hiding is a wrapper that passes on only what a Handler must have.
type hiding struct{ handlers.Handler }

func TestWrapperThatHidesABroadcastIsNamed(t *testing.T) {
	each(t, func(r *rig) {
		r.publish(OrderPaid{})
		r.node(engine.Config{}, hiding{handlers.Broadcast(on("cache", succeed))}).runDue()
		require.Equal(r, 1, r.count("ack_message WHERE error LIKE '%put Broadcast around%'"))
	}, testdb.SQLite)
}

func TestRunReturnsOnceItHasStopped(t *testing.T) {
	each(t, func(r *rig) {
		ctx, stop := context.WithCancel(r.Context())
		defer stop()
		n := r.node(engine.Config{}, on("points", func(ctx context.Context, _ *handlers.Message) error {
			stop()
			<-handlers.Stopping(ctx)
			return ctx.Err()
		}))
		r.publish(OrderPaid{})
		require.NoError(r, n.Run(ctx))
		require.Equal(r, 1, r.count("ack_history WHERE outcome = 'done'"))
		require.NoError(r, n.Run(ctx), "with a context that has ended")
		require.Empty(r, r.stats().Nodes)
	}, testdb.SQLite)
}
