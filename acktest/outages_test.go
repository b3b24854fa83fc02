package acktest_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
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
