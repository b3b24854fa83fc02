package acktest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

func TestEverythingGoesByTheKitsClock(t *testing.T) {
	const day = 24 * time.Hour
	cfg := engine.Config{Schedules: []engine.Schedule{{Name: "noon", Cron: "0 12 * * *", Zone: "UTC"}}}
	each(t, cfg, func(s shop) {
		start, reminders := s.Now(), 0
		require.NoError(s, s.Register(handlers.Func("remind", func(ctx context.Context, o OrderPaid) error {
			if reminders++; reminders == 7 {
				return nil
			}
			_, err := s.Publish(ctx, o, engine.WithDueAt(start.Add(time.Duration(reminders+1)*day)))
			return err
		})))
		s.publish("A1", engine.WithDueAt(start.Add(day)))
		require.Empty(s, s.Run())
		for range 7 {
			s.Advance(day)
			ran := s.Run()
			require.Len(s, ran, 1)
			require.WithinDuration(s, s.Now().Add(-day), ran[0].PublishedAt, time.Hour)

			ticks := s.Messages("noon")
			tick, err := time.Parse(time.RFC3339, ticks[len(ticks)-1].Headers["scheduled_at"])
			require.NoError(s, err)
			require.Equal(s, 12, tick.Hour())
			require.WithinDuration(s, s.Now(), tick, day+time.Hour)
		}
	})
}

func TestPlainSQLIsMovedToTheKitsClock(t *testing.T) {
	each(t, engine.Config{}, func(s shop) {
		require.NoError(s, s.Register(handlers.Func("points", func(context.Context, OrderPaid) error { return nil })))
		s.Advance(24 * time.Hour)
		require.NoError(s, s.db.Exec("INSERT INTO ack_message (table_name, msg, due_at) VALUES ('orderPaid', '{}', ?)",
			time.Now().Add(time.Hour).UnixMicro()).Error)
		require.Empty(s, s.Run())
		require.Empty(s, s.Run())
		s.Advance(2 * time.Hour)
		require.Len(s, s.Run(), 1)
	})
}
