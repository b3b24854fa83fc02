package engine_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

type Tick struct{ ScheduledAt time.Time }

func (Tick) TableName() string { return "tick" }

func scheduled(all ...engine.Schedule) engine.Config { return engine.Config{Schedules: all} }

func TestOneMessagePerTickOverNodesAndRestarts(t *testing.T) {
	each(t, func(r *rig) {
		var ticks recorder[time.Time]
		cfg := scheduled(engine.Schedule{Name: "tick", Every: time.Second})
		r.start(cfg, handlers.Func("report", func(ctx context.Context, tick Tick) error {
			m := handlers.MessageFrom(ctx)
			assert.Equal(r, tick.ScheduledAt.Format(time.RFC3339), m.Headers["scheduled_at"])
			assert.False(r, m.PublishedAt.Before(tick.ScheduledAt))
			ticks.add(tick.ScheduledAt)
			return handlers.Reject(errBoom) // which does not stop the next tick
		}))
		r.start(cfg)
		restarting := r.node(cfg)
		r.until("four ticks", func() bool {
			restarting.start().stop()
			return ticks.len() >= 4
		})
		seen := map[int64]bool{}
		for _, tick := range ticks.all() {
			require.False(r, seen[tick.Unix()])
			seen[tick.Unix()] = true
		}
	})
}

func TestLatestMissedTickFiresOnce(t *testing.T) {
	each(t, func(r *rig) {
		yearly := engine.Schedule{Name: "yearly", Cron: "30 2 1 1 *", Zone: "Asia/Shanghai"}
		skipping := engine.Schedule{Name: "skipping", Cron: "30 2 1 1 *", Zone: "UTC", SkipMissed: true}
		n := r.node(scheduled(yearly, skipping))
		run := func(n *node) {
			_, err := n.RunDue(r.Context())
			require.NoError(r, err)
		}
		run(n)
		require.Zero(r, r.count("ack_message"), "a new schedule has missed nothing")
		next := r.stats().Schedules[1].Next

		r.exec("UPDATE ack_schedule SET next_at = next_at - ?", (5 * 366 * 24 * time.Hour).Microseconds())
		run(n)
		run(n)
		got, stats := r.awaitRow("ack_message"), r.stats().Schedules[1]
		require.Equal(r, []any{"yearly", "yearly", next, next.AddDate(-1, 0, 0)},
			[]any{got.Table, got.BizKey, stats.Next, stats.Last})
		require.Contains(r, got.Msg, "-01-01T02:30:00+08:00")

		yearly.Cron = "0 0 1 1 *"
		run(r.node(scheduled(yearly)))
		require.Equal(r, 1, r.count("ack_message"), "nor has a changed one")
		require.Equal(r, yearly.Cron, r.stats().Schedules[1].Cron)
	})
}

func TestDeadTickIsReplayedAndTheNextOneRuns(t *testing.T) {
	each(t, func(r *rig) {
		var rejected atomic.Bool
		r.start(scheduled(engine.Schedule{Name: "tick", Every: time.Second}), handlers.Raw("report", "tick",
			func(context.Context, *handlers.Message) error {
				if !rejected.Swap(true) {
					return handlers.Reject(errBoom)
				}
				return nil
			}))
		dead := r.awaitRow("ack_history WHERE outcome = 'dead'")
		r.until("the next tick", func() bool { return r.count("ack_history WHERE outcome = 'done'") > 0 })

		replayed, err := r.pub.Replay(r.Context(), engine.Filter{Key: "tick"})
		require.NoError(r, err)
		require.Equal(r, 1, replayed)
		require.Equal(r, dead.Msg, r.awaitRow("ack_history WHERE uid = ? AND outcome = 'done'", dead.UID).Msg)
	})
}
