package webhook_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/acktest"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/webhook"
)

func publish(t *testing.T, kit *acktest.Kit, n int) {
	for range n {
		_, err := kit.Publish(t.Context(), engine.Raw("k", "{}"))
		require.NoError(t, err)
	}
}

func queueStats(t *testing.T, kit *acktest.Kit) engine.QueueStats {
	stats, err := kit.Stats(t.Context())
	require.NoError(t, err)
	return stats.Queues[0]
}

func TestGoneStopsTheEndpointUntilItIsResumed(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		var back atomic.Bool
		to := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if !back.Load() {
				w.WriteHeader(http.StatusGone)
			}
		})
		alerts := make(chan engine.Alert, 10)
		kit := acktest.New(t, db.Open(t), engine.Config{
			Retry: engine.Retry{Attempts: 1}, OnAlert: func(a engine.Alert) { alerts <- a },
		})
		require.NoError(t, kit.Register(webhook.Handler("q", "k", to)))
		publish(t, kit, 5)
		require.Len(t, kit.Run(), 1)
		require.Regexp(t, `has paused itself.*410`, (<-alerts).Text)
		kit.Advance(time.Hour)
		require.Empty(t, kit.Run())
		stats := queueStats(t, kit)
		require.True(t, stats.Paused && stats.Outage.Stopped)

		back.Store(true)
		require.NoError(t, kit.ResumeQueue(t.Context(), "q"))
		ran := kit.Run()
		require.Len(t, ran, 5)
		for _, d := range ran {
			require.Equal(t, []any{1, nil}, []any{d.Attempt, d.Err})
		}
		require.Nil(t, queueStats(t, kit).Outage)
	})
}

func TestQueueHasABreakerUnlessItIsRemoved(t *testing.T) {
	for failures, held := range map[int]bool{0: true, engine.Unlimited: false} {
		t.Run(map[bool]string{true: "default", false: "removed"}[held], func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, db testdb.DB) {
				to := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
				kit := acktest.New(t, db.Open(t), engine.Config{
					Queues: map[string]engine.Queue{"q": {Breaker: engine.Breaker{Failures: failures}}},
				})
				require.NoError(t, kit.Register(webhook.Handler("q", "k", to)))
				publish(t, kit, 40)
				require.Equal(t, held, len(kit.Run()) < 40)
				require.Equal(t, held, queueStats(t, kit).Breaker.Failures == 20)
			}, testdb.SQLite)
		})
	}
}

// timed is a webhook's handler that reports how long it would have.
type timed struct {
	handlers.Handler
	left *time.Duration
}

func (h timed) QueueDefaults() work.Defaults { return work.DefaultsOf(h.Handler) }

func (h timed) Handle(ctx context.Context, _ *handlers.Message) error {
	deadline, _ := ctx.Deadline()
	*h.left = time.Until(deadline)
	return nil
}

func TestRequestHasThirtySecondsUnlessItsQueueSaysOtherwise(t *testing.T) {
	for want, cfg := range map[time.Duration]engine.Config{
		30 * time.Second: {Queues: map[string]engine.Queue{"q": {Workers: 1}}},
		10 * time.Second: {Timeout: 10 * time.Second},
		time.Hour:        {Queues: map[string]engine.Queue{"q": {Timeout: time.Hour}}},
	} {
		t.Run(want.String(), func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, db testdb.DB) {
				var left time.Duration
				kit := acktest.New(t, db.Open(t), cfg)
				require.NoError(t, kit.Register(timed{webhook.Handler("q", "k", serve(t, nil)), &left}))
				publish(t, kit, 1)
				kit.Run()
				require.InDelta(t, want, left, float64(5*time.Second))
			}, testdb.SQLite)
		})
	}
}

func TestEitherSecretVerifiesDuringARotation(t *testing.T) {
	t.Parallel()
	old := "whsec_" + strings.Repeat("b2xk", 8)
	to := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for key, good := range map[string]bool{secret: true, old: true, "whsec_" + strings.Repeat("bm90", 8): false} {
			verifier, err := standard.NewWebhook(key)
			assert.NoError(t, err)
			assert.Equal(t, good, verifier.Verify(body, r.Header) == nil, key)
		}
	})
	to.OldSecret = old
	require.NoError(t, deliver(t.Context(), to, 1))
	to.OldSecret = "short"
	require.ErrorContains(t, deliver(t.Context(), to, 1), "old secret is not 24 or more bytes")
	to.Secret, to.OldSecret = "", old
	require.ErrorContains(t, deliver(t.Context(), to, 1), "only with a new one")
}

func TestRecoveryResolvesTheAlertInAlertmanager(t *testing.T) {
	t.Parallel()
	type alert struct {
		Labels map[string]string
		EndsAt time.Time
	}
	posted := make(chan alert, 2)
	to := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		var body [1]alert
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&body))
		posted <- body[0]
	})
	post, err := webhook.Alerts(webhook.Endpoint{URL: to.URL, Service: webhook.Alertmanager}, nil)
	require.NoError(t, err)
	post(engine.Alert{Kind: engine.AlertFailing, Queue: "sms"})
	post(engine.Alert{Kind: engine.AlertRecovered, Queue: "sms"})
	failing, recovered := <-posted, <-posted
	require.Equal(t, failing.Labels, recovered.Labels)
	require.Zero(t, failing.EndsAt)
	require.NotZero(t, recovered.EndsAt)
}
