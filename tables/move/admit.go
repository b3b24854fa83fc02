package move

import (
	"maps"
	"slices"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// lockQueues comes before the read of the other nodes' shares, so that those are current.
func (a *admission) lockQueues() error {
	a.gates, a.shares = map[string]*gate{}, tables.Shares{}
	maps.Copy(a.shares, a.Shares)
	for _, pick := range a.Picks {
		g := a.gates[pick.For]
		if g == nil {
			g = newGate(a.catalogue.Queues.Get(pick.For), func(share string) int {
				return a.shares[share] + a.Others.Shares[share]
			})
			a.gates[pick.For] = g
		}
		counted := g.counts() || slices.ContainsFunc(pick.Rows, func(at tables.Position) bool {
			return a.rows[at.ID] != nil && a.rows[at.ID].UniqueKey != ""
		})
		if !counted || g.locked {
			continue
		}
		err := a.x.SQL("SELECT true, rate_next_at FROM ack_queue WHERE name = ? {skip locked}", g.Name).
			Scan(&g.locked, &g.whole.nextAt)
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
		if g.now = a.Now; g.Order != "" && pick.Queue != "" {
			l, err := readOrder(a.x, g.Queue, pick.Got)
			if err != nil {
				return err
			}
			g.heads = l.holders
		}
		if g.groups != nil && g.locked {
			if err := g.readGroups(a.x, pick.Got); err != nil {
				return err
			}
		}
		if err := a.place(g.Queue, a.sift(g, pick)); err != nil {
			return err
		}
	}
	return nil
}

// sift returns the messages that it has cut off, if the first of them is astray.
func (a *admission) sift(g *gate, pick *Pick) (astray []*tables.Message) {
	all := pick.Got
	pick.Got, pick.GroupChanges = all[:0], g.GroupChanges
	for i, m := range all {
		if m.SkipQueues != "" && !slices.Contains(a.catalogue.Of(m), pick.For) {
			pick.Got = append(pick.Got, m) // it is only routed
			continue
		}
		v, shares := g.decide(m, a.unsure[m.ID])
		if pick.Broadcast { // which is over when the claim commits
			shares = nil
		}
		for _, share := range shares {
			a.shares[share]++
		}
		switch {
		case v.reason != "":
			a.parked[m] = v
		case v.group:
			pick.hold(m.Group, v.wait)
			continue
		case v.astray:
			astray = all[i:]
			fallthrough
		case v.wait > 0:
			pick.Cut, pick.Wait = true, v.wait
			return astray
		}
		pick.Got = append(pick.Got, m)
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
