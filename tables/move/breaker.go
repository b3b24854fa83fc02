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
	// An open breaker tries a message this often: soon at first, and then less the longer it has been open.
	soonestTrial, latestTrial = 250 * time.Millisecond, 10 * time.Second
	// Once it has closed it admits this many messages, and doubles that total this often before it admits all.
	rampStart, rampDoublings = 20, 13
	// A doubling takes from this long, after a short outage, to this long.
	quickestDoubling, slowestDoubling = 250 * time.Millisecond, time.Second
	// A node asks about a whole queue's breaker at least this often, since another node may close it.
	longestBreak = time.Second
)

func trialWait(held time.Duration) time.Duration { return min(max(held/10, soonestTrial), latestTrial) }

func rampAfter(held time.Duration, now sqldb.Time) tables.Ramp {
	doubling := min(max(held/4, quickestDoubling), slowestDoubling)
	return tables.Ramp{RampAt: now, RampEnd: now.Add(rampDoublings * doubling)}
}

// breaker is the gate's part for one outage, during one claim. A nil one admits everything.
type breaker struct {
	*tables.Outage
	used bool
}

// wait is how long until it may admit a message, or zero if it does. A time that is too far ahead was stored by a
// clock that was wrong.
func (b *breaker) wait(now sqldb.Time) (wait time.Duration) {
	switch {
	case b.HeldAt != 0:
		wait = b.TrialAt.Sub(now)
	case now < b.RampEnd:
		doublings := min(math.Log2(float64(b.Admitted+1)/rampStart), rampDoublings)
		wait = b.RampAt.Sub(now) + time.Duration(doublings/rampDoublings*float64(b.RampEnd.Sub(b.RampAt)))
	}
	if wait <= 0 || wait > max(latestTrial, rampDoublings*slowestDoubling) {
		return 0
	}
	return max(wait, rateStep)
}

func (b *breaker) verdict(now sqldb.Time) verdict {
	switch {
	case b == nil:
		return verdict{}
	case b.Scope == tables.WholeQueue:
		return verdict{wait: min(b.wait(now), longestBreak)}
	}
	return verdict{wait: b.wait(now), group: true}
}

// take admits a message, and reports whether it is a trial.
func (b *breaker) take(now sqldb.Time) (trial bool) {
	if b == nil {
		return false
	}
	if b.HeldAt != 0 {
		b.TrialAt, b.Trials, b.used = now.Add(trialWait(now.Sub(b.HeldAt))), b.Trials+1, true
	} else if now < b.RampEnd {
		b.Admitted, b.used = b.Admitted+1, true
	}
	return b.HeldAt != 0
}

// wantsNewest holds for every other trial, so that a run of bad messages does not hide that the service works.
func (b *breaker) wantsNewest(now sqldb.Time) bool {
	return b != nil && b.HeldAt != 0 && b.Trials%2 == 1 && b.wait(now) == 0
}

func (g *gate) breakerOf(m *tables.Message) *breaker {
	if len(g.breakers) == 0 {
		return nil
	}
	return g.breakers[g.Breaker.ScopeOf(m.Group)]
}

func (g *gate) chargeBreakers(x sqldb.Session) error {
	var used []*tables.Outage
	for _, b := range g.breakers {
		if b.used {
			used = append(used, b.Outage)
		}
	}
	return tables.StoreOutages(x, used)
}

// readBreakers learns about those of the picked rows, and adds the rows that they want as trials.
func (a *admission) readBreakers() error {
	for _, pick := range a.Picks {
		g := a.gates[pick.For]
		if !g.Breaks() || !g.locked {
			continue
		}
		scopes := map[tables.Scope]bool{}
		for _, at := range pick.Rows {
			if m := a.rows[at.ID]; m != nil && g.breakerOf(m) == nil {
				scopes[g.Breaker.ScopeOf(m.Group)] = true
			}
		}
		found, err := tables.OutagesOf(a.x, g.Queue, slices.Collect(maps.Keys(scopes)))
		if len(found) > 0 && g.breakers == nil && err == nil {
			g.breakers = map[tables.Scope]*breaker{}
			g.now, err = a.x.Now()
		}
		for scope, o := range found {
			b := &breaker{Outage: o}
			if g.breakers[scope] = b; b.wantsNewest(g.now) && !pick.Sequenced && err == nil {
				err = a.pickNewest(pick, scope)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pickNewest puts first in a pick the row of its stream and a scope that fell due last, if that is free.
func (a *admission) pickNewest(pick *Pick, scope tables.Scope) error {
	st := a.x.SQL(`SELECT id FROM ack_message {by poll} WHERE ? AND due_at <= {now}
		ORDER BY due_at DESC, id DESC LIMIT 1`, pick.Test)
	if scope != tables.WholeQueue {
		st = a.x.SQL(`SELECT id FROM ack_message {by group} WHERE ? AND group_key = ? AND {due in group} <= {now}
			ORDER BY {due in group} DESC, id DESC LIMIT 1`, pick.Test, scope.Group())
	}
	var id int64
	if err := st.Scan(&id); err != nil || a.Held.Has(id) {
		return err
	}
	locked, err := tables.LockRows(a.x, sqldb.IDs{id}, a.MaxBody, sqldb.SkipLock)
	if m := locked[id]; m != nil && m.DueAt <= a.gates[pick.For].now {
		a.rows[id], pick.Rows = m, slices.Insert(pick.Rows, 0, tables.Position{DueAt: m.DueAt, ID: id})
	}
	return err
}
