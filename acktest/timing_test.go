package acktest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

func TestDebounceRescheduleAndSchedulesGoByTheKitsClock(t *testing.T) {
	each(t, engine.Config{}, func(s shop) {
		require.NoError(s, s.Register(handlers.Func("points", func(context.Context, OrderPaid) error { return nil })))
		after := func(d time.Duration) (bodies []string) {
			s.Advance(d)
			for _, ran := range s.Run() {
				bodies = append(bodies, string(ran.Body))
			}
			return bodies
		}
		debounce := engine.WithDebounce("P1", time.Hour, 24*time.Hour)
		s.publish("A1", debounce)
		require.Empty(s, after(50*time.Minute))
		s.publish("A2", debounce)
		require.Empty(s, after(50*time.Minute))
		ran := after(20 * time.Minute)
		require.Len(s, ran, 1)
		require.Contains(s, ran[0], "A2")

		s.publish("A3", engine.WithKey("A3"))
		_, err := s.Reschedule(s.Context(), engine.Filter{Key: "A3"}, s.Now().Add(time.Hour))
		require.NoError(s, err)
		require.Empty(s, after(50*time.Minute))
		require.Len(s, after(20*time.Minute), 1)

		bill := engine.Schedule{Name: "bill", TableName: "orderPaid", Body: "{}", Cron: "@yearly", Zone: "UTC"}
		require.NoError(s, s.SetSchedule(s.Context(), bill))
		require.Empty(s, after(0))
		require.Equal(s, []string{"{}"}, after(366*24*time.Hour))
	})
}
