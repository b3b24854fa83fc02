package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzParseConfig(f *testing.F) {
	f.Add("workers: 8\nretention: 7d\nlanes: [{name: a, ack: 100}]\nqueues: {q: {rate: 10/5m, order: by_key, " +
		"idempotency_retention: off}}")
	f.Add("schedules: [&s {name: a, cron: '@daily', zone: UTC}, *s]\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		if cfg, err := ParseConfig([]byte(text)); err == nil {
			require.NoError(t, cfg.withDefaults().validate())
		}
	})
}

func FuzzCalendar(f *testing.F) {
	f.Add("30 2 * * *", uint8(0), uint32(1_805_000_000))
	f.Add("*/20 15,45 1-3 * * sun", uint8(1), uint32(1_824_900_000))
	f.Fuzz(func(t *testing.T, expression string, zone uint8, at uint32) {
		zones := []string{
			"America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago", "Asia/Shanghai",
		}
		next, err := Schedule{Cron: expression, Zone: zones[int(zone)%len(zones)]}.calendar()
		if err != nil {
			return
		}
		from := time.Unix(int64(at), 0)
		if tick := next(from); !tick.IsZero() {
			require.True(t, tick.After(from))
			require.NotEmpty(t, next.due(tick, tick.Add(time.Hour)))
		}
	})
}

func FuzzCursor(f *testing.F) {
	f.Add("true.1800000000000000.7")
	f.Fuzz(func(t *testing.T, cursor string) {
		if q, err := (Search{State: Dead, Cursor: cursor}).query(1); err == nil {
			require.False(t, q.Waiting)
		}
	})
}
