package acktest_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
)

var errDown = errors.New("the provider is down")

func TestFollowUpIsPublishedAndRun(t *testing.T) {
	cfg := engine.Config{Queues: map[string]engine.Queue{"sms": {DeadLetterTo: "smsFailed"}}}
	each(t, cfg, func(s shop) {
		require.NoError(s, s.Register(
			handlers.Func("sms", func(context.Context, OrderPaid) error { return handlers.Reject(errDown) }),
			handlers.Raw("call", "smsFailed", func(context.Context, *handlers.Message) error { return nil })))
		s.publish("A1")
		ran := s.Run()
		require.Len(s, ran, 2)
		require.Equal(s, errDown.Error(), ran[1].DeadLetter().Error)
		require.Equal(s, ran[0].UID, s.Messages("smsFailed")[0].DeadLetter().UID)
	})
}

func TestRunStoppingTellsTheHandlers(t *testing.T) {
	each(t, engine.Config{}, func(s shop) {
		require.NoError(s, s.Register(handlers.Func("export", func(ctx context.Context, _ OrderPaid) error {
			select {
			case <-handlers.Stopping(ctx):
				return handlers.Snooze(0)
			default:
				return nil
			}
		})))
		s.publish("A1")
		require.Equal(s, handlers.Snooze(0), s.RunStopping()[0].Err)
		require.NoError(s, s.Run()[0].Err)
	})
}

// sendWhen registers a transactional handler that fails until up is set.
func (s shop) sendWhen(up *atomic.Bool) {
	require.NoError(s, s.Register(handlers.Tx("sms", func(context.Context, *gorm.DB, OrderPaid) error {
		if !up.Load() {
			return handlers.RetryLater(errDown)
		}
		return nil
	})))
}

func (s shop) outage() *engine.Outage {
	stats, err := s.Stats(s.Context())
	require.NoError(s, err)
	return stats.Queues[0].Outage
}

func TestBreakerHoldsUntilTimePassesAndATrialSucceeds(t *testing.T) {
	cfg := engine.Config{
		Retry:  engine.Retry{Backoff: 24 * time.Hour},
		Queues: map[string]engine.Queue{"sms": {Breaker: engine.Breaker{Failures: 3}}},
	}
	each(t, cfg, func(s shop) {
		var up atomic.Bool
		s.sendWhen(&up)
		for range 20 {
			s.publish("A")
		}
		require.Less(s, len(s.Run()), 20)
		require.True(s, s.outage().Held)
		s.Advance(time.Hour)
		require.Len(s, s.Run(), 1)
		stats, err := s.Stats(s.Context())
		require.NoError(s, err)
		for _, problem := range stats.Problems {
			require.NotEqual(s, engine.AlertStuck, problem.Kind)
		}

		up.Store(true)
		s.Advance(time.Minute)
		require.Len(s, s.Run(), 20)
		require.Nil(s, s.outage())
	})
}

func TestRecoveryLeavesARescheduledRetry(t *testing.T) {
	each(t, engine.Config{Retry: engine.Retry{Backoff: 24 * time.Hour}}, func(s shop) {
		var up atomic.Bool
		s.sendWhen(&up)
		for _, key := range []string{"A1", "A2", "A3", "moved"} {
			s.publish(key, engine.WithKey(key))
		}
		s.Run()
		s.Advance(time.Minute)
		require.Empty(s, s.Run())
		require.Equal(s, 4, s.outage().Failures)
		_, err := s.Reschedule(s.Context(), engine.Filter{Key: "moved"}, s.Now().Add(time.Hour))
		require.NoError(s, err)

		up.Store(true)
		s.publish("new")
		require.Len(s, s.Run(), 4)
		require.EqualValues(s, 1, s.count("ack_message"))
	})
}

func TestBreakerChargesAStepNoAttempts(t *testing.T) {
	cfg := engine.Config{
		Retry:  engine.Retry{Backoff: 24 * time.Hour},
		Queues: map[string]engine.Queue{"ship": {Breaker: engine.Breaker{Failures: 2}}},
	}
	each(t, cfg, func(s shop) {
		var up atomic.Bool
		ship := flow.New(s.Engine, "ship", func(ctx context.Context, _ string) (bool, error) {
			return flow.Step(ctx, "call", func(context.Context) (bool, error) {
				if !up.Load() {
					return false, handlers.RetryLater(errDown)
				}
				return true, nil
			}, flow.Attempts(2))
		})
		require.NoError(s, s.Register(ship))
		require.NoError(s, errors.Join(ship.Start(s.Context(), "A1", ""), ship.Start(s.Context(), "A2", "")))
		s.Run()
		for range 4 {
			s.Advance(time.Minute)
			require.Len(s, s.Run(), 1)
		}
		up.Store(true)
		s.Advance(time.Minute)
		s.Run()
		require.EqualValues(s, 2, s.count("(SELECT 1 FROM ack_run WHERE state = 'done') done"))
	})
}
