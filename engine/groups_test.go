package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

// tenants follows a queue's handlers by group.
type tenants struct {
	mu            sync.Mutex
	running, peak map[string]int
	starts        recorder[*handlers.Message]
}

func (ts *tenants) then(next handlers.HandleFunc) handlers.HandleFunc {
	ts.running, ts.peak = map[string]int{}, map[string]int{}
	count := func(group string, n int) {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		ts.running[group] += n
		ts.peak[group] = max(ts.peak[group], ts.running[group])
	}
	return func(ctx context.Context, m *handlers.Message) error {
		count(m.Group, +1)
		defer count(m.Group, -1)
		ts.starts.add(m)
		return next(ctx, m)
	}
}

func (ts *tenants) read(counts map[string]int, group string) int {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return counts[group]
}

func (ts *tenants) groups() (groups []string) {
	for _, m := range ts.starts.all() {
		groups = append(groups, m.Group)
	}
	return groups
}

func (r *rig) awaitRunning(ts *tenants, group string, n int) {
	r.Helper()
	r.until(fmt.Sprint(n, " handlers of group ", group), func() bool { return ts.read(ts.running, group) == n })
}

func briefly(context.Context, *handlers.Message) error {
	time.Sleep(5 * time.Millisecond)
	return nil
}

// spread gives each of n orders a key and a group.
func spread(n int, of func(i int) (key, group string)) []handlers.Payload {
	payloads := orders(n)
	for i := range payloads {
		key, group := of(i)
		payloads[i] = engine.Envelope(payloads[i], engine.WithKey(key), engine.WithGroup(group))
	}
	return payloads
}

func TestSmallGroupPassesAnotherGroupsBacklog(t *testing.T) {
	for name, c := range map[string]struct {
		large, small, smallKey string
		order                  engine.Order
		fanOut                 bool
	}{
		"two groups":          {large: "large", small: "小", smallKey: "orderPaid"},
		"large one has none":  {small: "small", smallKey: "orderPaid"},
		"small one has none":  {large: "large", smallKey: "orderPaid"},
		"another routing key": {small: "small", smallKey: "refund"},
		"ordered":             {large: "large", small: "small", smallKey: "orderPaid", order: engine.ByKey},
		"fanned out":          {large: "large", small: "small", smallKey: "orderPaid", fanOut: true},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(r *rig) {
				const backlog = 1500
				var ts tenants
				handle := ts.then(briefly)
				all := []handlers.Handler{on("export", handle), handlers.Raw("export", "refund", handle)}
				if c.fanOut {
					all = append(all, on("audit", succeed))
				}
				r.publishMany(spread(backlog, func(i int) (string, string) { return fmt.Sprint(i % 500), c.large }))
				r.start(engine.Config{Queues: map[string]engine.Queue{"export": {Workers: 1, Order: c.order}}}, all...)
				r.until("the large group to run", func() bool { return ts.starts.len() > 10 })

				r.exec("INSERT INTO ack_message (table_name, msg, biz_key, group_key) VALUES (?, '{}', 'S', ?)",
					c.smallKey, c.small)
				before := ts.starts.len()
				r.until("the small group to run", func() bool { return slices.Contains(ts.groups(), c.small) })
				require.Less(r, slices.Index(ts.groups(), c.small)-before, backlog/2)
			})
		})
	}
}

func TestGroupsShareWorkersAndLeaveNoneIdle(t *testing.T) {
	each(t, func(r *rig) {
		var ts tenants
		gates := map[string]gate{"a": r.gate(), "b": r.gate(), "": r.gate()}
		for _, group := range []string{"a", "b", ""} {
			r.publishMany(orders(40), engine.WithGroup(group))
		}
		r.start(engine.Config{Workers: 6}, on("export", ts.then(func(ctx context.Context, m *handlers.Message) error {
			return gates[m.Group].wait(ctx, m)
		})))
		for group := range gates {
			r.awaitRunning(&ts, group, 2)
		}
		gates["b"].open()
		gates[""].open()
		r.awaitRunning(&ts, "a", 6)
		gates["a"].open()
		r.awaitDone(120)
	})
}

func TestManySmallGroupsAreClaimedTogether(t *testing.T) {
	each(t, func(r *rig) {
		const n = 3000
		r.publishMany(spread(n, func(i int) (string, string) { return "", fmt.Sprint("g", i) }))
		r.publishMany(spread(n/10, func(i int) (string, string) { return "", fmt.Sprint("g", i*10) }),
			engine.WithDelay(time.Hour))
		r.start(engine.Config{}, on("export", succeed))
		r.awaitDone(n)
		require.Equal(r, 1, r.count("ack_claim WHERE writes < ?", n/40))
	})
}

func TestGroupsConcurrencyHoldsAcrossNodes(t *testing.T) {
	each(t, func(r *rig) {
		var ts tenants
		held := r.gate()
		handle := ts.then(func(ctx context.Context, m *handlers.Message) error {
			if m.Group == "large" || m.Group == "vip" {
				_ = held.wait(ctx, m)
			}
			return briefly(ctx, m)
		})
		cfg := engine.Config{Queues: map[string]engine.Queue{"export": {PerGroup: engine.Limits{Concurrency: 2}}}}
		r.start(cfg, on("export", handle))
		r.start(engine.Config{}, on("export", handle)) // silence keeps the limit
		require.NoError(r, r.pub.SetGroupLimits(r.Context(), "export", "vip", engine.Limits{Concurrency: 5}))
		r.publishMany(orders(100), engine.WithGroup("large"))
		r.publishMany(orders(20), engine.WithGroup("vip"))
		r.awaitRunning(&ts, "large", 2)
		r.awaitRunning(&ts, "vip", 5)

		r.publishMany(spread(90, func(i int) (string, string) { return "", []string{"", "b", "c"}[i%3] }))
		r.awaitDone(90)
		require.NoError(r, r.pub.SetGroupLimits(r.Context(), "export", "large", engine.Limits{Concurrency: 3}))
		r.awaitRunning(&ts, "large", 3)
		held.open()
		r.awaitDone(210)
		for group, most := range map[string]int{"large": 3, "vip": 5, "": 2, "b": 2, "c": 2} {
			require.LessOrEqual(r, ts.read(ts.peak, group), most, group)
		}
		require.Equal(r, engine.Limits{Concurrency: 2}, r.stats().Queues[0].PerGroup)
	})
}

func TestGroupsRateHoldsAcrossNodes(t *testing.T) {
	each(t, func(r *rig) {
		daily := engine.Limits{Rate: engine.Rate{Count: 1, Per: 24 * time.Hour}}
		cfg := engine.Config{Queues: map[string]engine.Queue{"export": {PerGroup: daily}}}
		r.start(cfg, on("export", succeed))
		r.start(cfg, on("export", succeed))
		set := func(group string, rate engine.Rate) {
			require.NoError(r, r.pub.SetGroupLimits(r.Context(), "export", group, engine.Limits{Rate: rate}))
		}
		set("vip", engine.Rate{Count: engine.Unlimited})
		set("paced", engine.Rate{Count: 20})
		start := time.Now()
		r.publishMany(spread(150, func(i int) (string, string) { return "", fmt.Sprint("g", i%50) }))
		r.publishMany(orders(200), engine.WithGroup("vip"))
		r.publishMany(orders(21), engine.WithGroup("paced"))
		r.awaitDone(50 + 200 + 21)
		require.Greater(r, time.Since(start), 950*time.Millisecond)
		require.Equal(r, 100, r.count("ack_message"))

		set("g7", engine.Rate{Count: 1000})
		r.awaitCount(0, "ack_message WHERE group_key = 'g7'")
		require.Equal(r, 98, r.count("ack_message"))
	})
}

func TestPausedGroupWaitsAloneAndIsNotStuck(t *testing.T) {
	each(t, func(r *rig) {
		var ts tenants
		cfg := engine.Config{StuckAfter: time.Minute}
		n := r.start(cfg, on("export", ts.then(succeed)), on("audit", succeed))
		require.NoError(r, r.pub.PauseGroup(r.Context(), "export", "unpaid"))
		r.exec("INSERT INTO ack_message (table_name, msg, group_key, due_at) VALUES ('orderPaid', '{}', 'unpaid', 1)")
		r.publishMany(orders(499), engine.WithGroup("unpaid"))
		r.publishMany(orders(10), engine.WithGroup("good"))
		r.publish(OrderPaid{})
		r.awaitCount(511, "ack_history WHERE queue = 'audit'")
		r.awaitCount(11, "ack_history WHERE queue = 'export'")
		require.NotContains(r, ts.groups(), "unpaid")

		stats, err := n.Stats(r.Context())
		require.NoError(r, err)
		require.Empty(r, stats.Problems)
		require.Equal(r, 1, stats.Queues[1].PausedGroups)
		require.Zero(r, stats.Queues[1].OldestDue)
		r.publish(OrderPaid{}, engine.WithGroup("later"), engine.WithDelay(time.Hour))
		groups, more, err := n.Groups(r.Context(), "export")
		require.NoError(r, err)
		require.False(r, more)
		require.Positive(r, groups[0].OldestDue)
		groups[0].OldestDue = 0
		require.Equal(r, []engine.GroupStats{
			{Name: "unpaid", Waiting: 500, Due: 500, Paused: true}, {Name: "later", Waiting: 1},
		}, groups)

		require.NoError(r, r.pub.RenameQueue(r.Context(), "export", "exports"))
		n.stop()
		r.start(cfg, on("exports", succeed))
		r.publish(OrderPaid{}, engine.WithGroup("good"))
		r.awaitCount(1, "ack_history WHERE queue = 'exports'")
		require.NoError(r, r.pub.ResumeGroup(r.Context(), "exports", "unpaid"))
		r.awaitCount(501, "ack_history WHERE queue = 'exports'")
	})
}

func TestGroupsKeepTheOrderOfEachKey(t *testing.T) {
	each(t, func(r *rig) {
		var ts tenants
		cfg := engine.Config{Queues: map[string]engine.Queue{
			"ledger": {Order: engine.ByKey, PerGroup: engine.Limits{Concurrency: 3}},
		}}
		// Some keys cross groups.
		uids := r.publishMany(spread(200, func(i int) (string, string) {
			return fmt.Sprint(i % 25), fmt.Sprint(i / 50)
		}))
		handle := ts.then(succeed)
		r.start(cfg, on("ledger", handle))
		r.start(cfg, on("ledger", handle))
		r.awaitDone(len(uids))
		last := map[string]int{}
		for _, m := range ts.starts.all() {
			at := slices.Index(uids, m.UID)
			require.GreaterOrEqual(r, at, last[m.Key])
			last[m.Key] = at
		}
	})
}

func TestGroupSurvivesAndSelects(t *testing.T) {
	each(t, func(r *rig) {
		ctx := r.Context()
		var in inbox
		r.start(engine.Config{Retry: engine.Retry{Attempts: 2}},
			on("export", in.then(returning(errBoom))), on("audit", in.then(succeed)))
		r.publish(OrderPaid{}, engine.WithGroup("甲"))
		r.publish(OrderPaid{}, engine.WithGroup("other"))
		r.awaitCount(2, "ack_history WHERE outcome = 'dead'")
		replayed, err := r.pub.Replay(ctx, engine.Filter{Group: "甲"})
		require.NoError(r, err)
		require.Equal(r, 1, replayed)
		r.start(engine.Config{}, on("late", in.then(succeed)))
		_, err = r.pub.Backfill(ctx, engine.Backfill{Queue: "late", Since: time.Unix(1, 0)})
		require.NoError(r, err)
		r.awaitDeliveries(&in, 10)
		r.awaitCount(0, "ack_message")
		page, err := r.pub.Search(ctx, engine.Search{Group: "甲"})
		require.NoError(r, err)
		require.Len(r, page.Messages, 3)
		require.Equal(r, "甲", page.Messages[0].Group)
		require.Len(r, slices.DeleteFunc(in.all(), func(m handlers.Message) bool { return m.Group != "甲" }), 6)
	})
}

func TestBadGroupSettingsAreRefused(t *testing.T) {
	each(t, func(r *rig) {
		ctx, long := r.Context(), strings.Repeat("g", 192)
		r.start(engine.Config{}, on("export", succeed))
		_, err := r.pub.Publish(ctx, OrderPaid{}, engine.WithGroup(long))
		require.ErrorContains(r, err, "the group")
		require.ErrorContains(r, r.pub.PauseGroup(ctx, "export", long), "the group")
		require.ErrorIs(r, r.pub.PauseGroup(ctx, "exprot", "a"), engine.ErrNoQueue)
		require.ErrorContains(r, r.pub.SetGroupLimits(ctx, "export", "a", engine.Limits{Concurrency: -2}),
			"Concurrency")
		_, _, err = r.pub.Groups(ctx, "exprot")
		require.ErrorIs(r, err, engine.ErrNoQueue)
	}, testdb.SQLite)
	cfg, err := engine.ParseConfig([]byte("queues: {export: {per_group: {concurrency: 2, rate: 10/s}}}"))
	require.NoError(t, err)
	want := engine.Limits{Concurrency: 2, Rate: engine.Rate{Count: 10, Per: time.Second}}
	require.Equal(t, want, cfg.Queues["export"].PerGroup)
}
