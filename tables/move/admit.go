package move

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// A rate's unused allowance lapses after this long, which bounds a burst.
	rateBurst = 40 * time.Millisecond
	// When a node that got less than it wanted asks again: at the soonest, while another node
	// is claiming, and while the other nodes use all of the concurrency.
	rateStep, lockWait, concurrencyWait = 10 * time.Millisecond, 2 * time.Millisecond, 100 * time.Millisecond
	// A message whose unique key is running is looked at again after this long.
	uniqueWait = 100 * time.Millisecond
)

// gate decides which messages of one queue may start. It partitions them in three ways: by business key if the
// queue is ordered, by unique key, and as a whole for its concurrency and rate.
type gate struct {
	tables.Queue
	now     sqldb.Time
	locked  bool             // the queue's row, without which nothing that is counted can be decided
	heads   map[string]int64 // the message that holds each business key
	running func(share string) int

	nextAt sqldb.Time // when the rate next admits a message
	used   int        // of the rate, by this claim
}

// verdict is what becomes of a message. The zero value admits it.
type verdict struct {
	wait   time.Duration
	reason tables.Reason // parks it for the wait; with none it stays due, and the whole queue waits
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
	case g.Limits == (tables.Limits{}) && m.UniqueKey == "":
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
	if g.Concurrency > 0 && g.running(g.Keyspace) >= g.Concurrency {
		return verdict{wait: concurrencyWait}, nil
	}
	if g.Rate > 0 {
		if at := g.after(g.used); at > g.now {
			return verdict{wait: max(at.Sub(g.now), rateStep)}, nil
		}
		g.used++
	}
	if g.Limits != (tables.Limits{}) {
		shares = append(shares, g.Keyspace)
	}
	return verdict{}, shares
}

// open sets the gate to a time. A rate that is further ahead than one message was stored by a clock that was wrong.
func (g *gate) open(now sqldb.Time) {
	if g.now = now; g.Rate > 0 {
		if g.nextAt > now.Add(g.Per/time.Duration(g.Rate)+time.Second) {
			g.nextAt = now
		}
		g.nextAt = max(g.nextAt, now.Add(-min(rateBurst, g.Per/25)))
	}
}

// after is when the rate admits another message, once it has admitted some.
func (g *gate) after(messages int) sqldb.Time {
	return g.nextAt + sqldb.Time(math.Ceil(float64(messages)*float64(g.Per.Microseconds())/float64(g.Rate)))
}

func (g *gate) charge(x sqldb.Session) error {
	if g.used == 0 {
		return nil
	}
	return x.SQL("UPDATE ack_queue SET rate_next_at = ? WHERE name = ?", g.after(g.used), g.Name).Exec()
}

// lockQueues comes before the read of the other nodes' shares, so that those are current.
func (a *admission) lockQueues() error {
	a.gates, a.shares = map[string]*gate{}, tables.Shares{}
	maps.Copy(a.shares, a.Shares)
	for _, pick := range a.Picks {
		g := a.gates[pick.For]
		if g == nil {
			g = &gate{Queue: a.catalogue.Queues.Get(pick.For)}
			g.running = func(share string) int { return a.shares[share] + a.Others.Shares[share] }
			a.gates[pick.For] = g
		}
		counted := g.Limits != tables.Limits{} || slices.ContainsFunc(pick.Rows, func(at tables.Position) bool {
			return a.rows[at.ID] != nil && a.rows[at.ID].UniqueKey != ""
		})
		if !counted || g.locked {
			continue
		}
		err := a.x.SQL("SELECT true, rate_next_at FROM ack_queue WHERE name = ? {skip locked}", g.Name).
			Scan(&g.locked, &g.nextAt)
		if err != nil {
			return err
		}
	}
	return nil
}

// admit cuts each pick down to the messages that may start, or that are to be parked.
func (a *admission) admit() error {
	a.parked = map[*tables.Message]verdict{}
	for _, pick := range a.Picks {
		g := a.gates[pick.For]
		if g.open(a.Now); g.Order != "" && pick.Queue != "" {
			l, err := readOrder(a.x, g.Queue, pick.Got)
			if err != nil {
				return err
			}
			g.heads = l.holders
		}
		var astray []*tables.Message
		for i, m := range pick.Got {
			if m.SkipQueues != "" && !slices.Contains(a.catalogue.Of(m), pick.For) {
				continue // it is only routed
			}
			v, shares := g.decide(m, a.unsure[m.ID])
			for _, share := range shares {
				a.shares[share]++
			}
			if v.reason != "" {
				a.parked[m] = v
			} else if v.wait > 0 {
				if v.astray {
					astray = pick.Got[i:]
				}
				pick.Got, pick.Cut, pick.Wait = pick.Got[:i], true, v.wait
				break
			}
		}
		if err := a.place(g.Queue, astray); err != nil {
			return err
		}
	}
	return nil
}

// place orders the keys of messages that fell due in a retired queue, or whose places were lost.
func (a *admission) place(q tables.Queue, astray []*tables.Message) error {
	if len(astray) == 0 {
		return nil
	}
	if locked, err := tables.LockQueues(a.x, []string{q.Name}, sqldb.SkipLock); !locked || err != nil {
		return err
	}
	a.Changed++
	return RestoreOrder(a.x, a.catalogue, q, tables.KeysOf(astray))
}
