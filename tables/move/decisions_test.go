package move

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

func TestGateDecides(t *testing.T) {
	const now = sqldb.Time(1e9)
	var (
		unique = tables.Message{ID: 1, TableName: "t", UniqueKey: "u"}
		share  = Digest("q", "t", "u")
		keyed  = tables.Message{ID: 1, Queue: "q", Key: "k"}
		two    = tables.Limits{Concurrency: 2}
		ten    = tables.Limits{Rate: 10, Per: time.Second}
		parked = verdict{wait: uniqueWait, reason: tables.ForUnique}
	)
	for name, c := range map[string]struct {
		limits           tables.Limits
		order            tables.Order
		head             int64
		nextAt           sqldb.Time
		running          tables.Shares
		unlocked, unsure bool
		m                tables.Message
		group            *groupGate
		want             verdict
		shares           []string
	}{
		"no limit":            {unlocked: true},
		"holds its key":       {order: tables.ByKey, head: 1, m: keyed},
		"has no place":        {order: tables.ByKey, head: 2, m: keyed, want: verdict{wait: lockWait, astray: true}},
		"below concurrency":   {limits: two, running: tables.Shares{"q": 1}, shares: []string{"q"}},
		"at concurrency":      {limits: two, running: tables.Shares{"q": 2}, want: verdict{wait: concurrencyWait}},
		"expired":             {limits: two, running: tables.Shares{"q": 2}, m: tables.Message{ExpiresAt: now - 1}},
		"another node claims": {limits: two, unlocked: true, want: verdict{wait: lockWait}},
		"within the rate":     {limits: ten, nextAt: now, shares: []string{"q"}},
		"ahead of the rate": {
			limits: ten, nextAt: now.Add(70 * time.Millisecond), want: verdict{wait: 70 * time.Millisecond},
		},
		"a clock was ahead":  {limits: ten, nextAt: now.Add(24 * time.Hour), shares: []string{"q"}},
		"unique key is free": {m: unique, limits: two, shares: []string{share, "q"}},
		"unique key runs":    {m: unique, running: tables.Shares{share: 1}, want: parked},
		"a repeat is locked": {m: unique, unsure: true, want: parked},

		"below both limits": {limits: two, group: &groupGate{limit: limit{Limits: two}}, shares: []string{"g", "q"}},
		"group is paused":   {group: &groupGate{paused: true}, want: verdict{wait: longestHold, group: true}},
		"group at concurrency": {
			group: &groupGate{limit: limit{Limits: two}}, running: tables.Shares{"g": 2},
			want: verdict{wait: concurrencyWait, group: true},
		},
		"group ahead of its rate": {
			group: &groupGate{limit: limit{Limits: ten, nextAt: now.Add(70 * time.Millisecond)}},
			want:  verdict{wait: 70 * time.Millisecond, group: true},
		},
	} {
		q := tables.Queue{Name: "q", Keyspace: "q", Order: c.order, Limits: c.limits}
		g := newGate(q, func(share string) int { return c.running[share] })
		g.now, g.locked, g.heads, g.whole.nextAt = now, !c.unlocked, map[string]int64{"k": c.head}, c.nextAt
		if c.group != nil {
			g.GroupRules, g.groups, c.group.share = tables.SomeRules, map[string]*groupGate{"": c.group}, "g"
		}
		got, shares := g.decide(&c.m, c.unsure)
		require.Equal(t, c.want, got, name)
		require.Equal(t, c.shares, shares, name)
	}
}

func TestEachQueueKeepsOneRepeatAndWaitsNoLonger(t *testing.T) {
	const now = sqldb.Time(100)
	var c tables.Catalogue
	queues := []string{"a", "b", "c"}
	for _, queue := range queues {
		c.Bindings.Add("t", queue)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var repeats []*tables.Message
		soonest := map[string]sqldb.Time{}
		for id := range 1 + random.Int64N(6) {
			m := &tables.Message{
				ID: id, TableName: "t", Queue: append(queues, "")[random.IntN(4)], DueAt: sqldb.Time(random.IntN(200)),
			}
			for _, queue := range c.Of(m) {
				soonest[queue] = min(cmp.Or(soonest[queue], tables.Never), max(m.DueAt, now))
			}
			repeats = append(repeats, m)
		}
		stay, lose := survivors(c, repeats, now)
		kept := map[string]sqldb.Time{}
		for _, m := range stay {
			for _, queue := range c.Of(m) {
				if !slices.ContainsFunc(lose, func(w Withdrawal) bool {
					return w.Message == m && slices.Contains(w.Queues, queue)
				}) {
					require.NotContains(t, kept, queue)
					kept[queue] = max(m.DueAt, now)
				}
			}
		}
		require.Equal(t, soonest, kept)
	}
}
