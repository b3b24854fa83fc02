package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
)

func TestScheduleOnTheLastDayOfTheMonth(t *testing.T) {
	each(t, func(r *rig) {
		r.start(scheduled(engine.Schedule{Name: "close", Cron: "0 0 L * *", Zone: "UTC"}))
		require.Equal(r, 1, r.stats().Schedules[0].Next.UTC().AddDate(0, 0, 1).Day())
	})
}

// During a rolling upgrade, a process of the first release may store an expression that is now refused.
func TestAmbiguousScheduleOfTheFirstReleaseStillTicks(t *testing.T) {
	each(t, func(r *rig) {
		r.start(scheduled(engine.Schedule{Name: "close", Every: time.Second}))
		r.exec("UPDATE ack_schedule SET next_at = 1, definition = ?",
			`{"table_name":"old","cron":"0 0 12 ? * 2","zone":"UTC"}`)
		r.awaitCount(1, "ack_message WHERE table_name = 'old'")
		require.Equal(r, "Tue 12:00", r.stats().Schedules[0].Next.UTC().Format("Mon 15:04"))
	})
}
