package move

import (
	"maps"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// A node asks again after this long while another is claiming.
	lockWait = 2 * time.Millisecond
	// A message whose unique key is running is looked at again after this long.
	uniqueWait = 100 * time.Millisecond
	// A node stays away from a group for at most this long. It hears of a person's change sooner.
	longestHold = time.Minute
)

// gate decides which messages of one queue may start. It partitions them in four ways: by business key if the
// queue is ordered, by unique key, by group, and as a whole. The last two may have a concurrency, a rate and a
// breaker.
type gate struct {
	tables.Queue
	now     sqldb.Time
	locked  bool             // the queue's row, without which nothing that is counted can be decided
	heads   map[string]int64 // the message that holds each business key
	running func(share string) int

	whole  limit
	groups map[string]*groupGate // nil unless the queue limits its groups

	breakers map[tables.Scope]*breaker // those that are open, or have lately closed
}

// groupGate is a gate's part for one group.
type groupGate struct {
	limit
	name   string
	paused bool
}

// verdict is what becomes of a message. The zero value admits it.
type verdict struct {
	wait   time.Duration
	reason tables.Reason // parks it for the wait; with none it stays due, and the whole queue waits
	group  bool          // only its group waits
	astray bool          // it has no place in its key's order
}

// decide gives an admitted message its [tables.Hold], and returns the shares that it takes.
func (g *gate) decide(m *tables.Message, unsure bool) (v verdict, shares []string) {
	m.Ordered = g.Order != "" && m.Key != ""
	switch {
	case m.Ordered && m.Queue != "" && g.heads[m.Key] != m.ID: // an unrouted one has just been sequenced
		return verdict{wait: lockWait, astray: true}, nil
	case m.ExpiresAt > 0 && m.ExpiresAt < g.now && !unsure: // it will not run, so it uses nothing up
		return verdict{}, nil
	case !g.counts() && m.UniqueKey == "":
		return verdict{}, nil
	case !g.locked:
		return verdict{wait: lockWait}, nil
	}
	if m.UniqueKey != "" {
		m.Share = Digest(g.Keyspace, m.TableName, m.UniqueKey)
		if shares = append(shares, m.Share); unsure || g.running(m.Share) > 0 {
			return verdict{wait: uniqueWait, reason: tables.ForUnique}, nil
		}
	}
	if wait := g.whole.wait(g.now, g.running); wait > 0 {
		return verdict{wait: wait}, nil
	}
	b := g.breakerOf(m)
	if v := b.verdict(g.now); v.wait > 0 {
		return v, nil
	}
	if group := g.groups[m.Group]; group != nil {
		if group.paused {
			return verdict{wait: longestHold, group: true}, nil
		}
		if wait := group.wait(g.now, g.running); wait > 0 {
			return verdict{wait: min(wait, longestHold), group: true}, nil
		}
		shares, m.Counted = group.take(shares), group.Concurrency > 0
	}
	m.Trial = b.take(g.now)
	return verdict{}, g.whole.take(shares)
}

// counts reports whether the queue has any limit, or a breaker at work.
func (g *gate) counts() bool { return g.Limits != tables.Limits{} || g.LimitsGroups() || g.Breaks() }

// readGroups learns about the groups of some messages.
func (g *gate) readGroups(x sqldb.Session, messages []*tables.Message) error {
	var names []string
	for _, m := range messages {
		if g.groups[m.Group] == nil {
			g.groups[m.Group], names = &groupGate{name: m.Group}, append(names, m.Group)
		}
	}
	if len(names) == 0 {
		return nil
	}
	stored, err := tables.ReadGroups(x, g.Queue, "group_key ?", sqldb.OneOf(names))
	for _, name := range names {
		own, group := stored[name], g.groups[name]
		group.limit = limit{Limits: own.Over(g.PerGroup), share: g.ShareOf(name), nextAt: own.NextAt}
		group.paused = own.Paused
	}
	return err
}

// charge stores what the claim has used of the rates and breakers.
func (g *gate) charge(x sqldb.Session) error {
	if err := g.chargeBreakers(x); err != nil {
		return err
	}
	if g.whole.used > 0 {
		err := x.SQL("UPDATE ack_queue SET rate_next_at = ? WHERE name = ?", g.whole.next(), g.Name).Exec()
		if err != nil {
			return err
		}
	}
	used := slices.DeleteFunc(slices.Collect(maps.Values(g.groups)), func(g *groupGate) bool { return g.used == 0 })
	if len(used) == 0 {
		return nil
	}
	return sqldb.Columns[groupGate]{
		sqldb.Col("queue", func(*groupGate) any { return &g.Keyspace }),
		sqldb.Col("group_key", func(g *groupGate) any { return &g.name }),
		sqldb.Col("rate_next_at", func(g *groupGate) any { return new(g.next()) }),
	}.Upsert(x, "ack_group", "rate_next_at", used)
}

func newGate(q tables.Queue, running func(share string) int) *gate {
	g := &gate{Queue: q, running: running, whole: limit{Limits: q.Limits, share: q.Keyspace}}
	if q.LimitsGroups() {
		g.groups = map[string]*groupGate{}
	}
	return g
}
