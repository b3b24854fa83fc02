package move

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// One tending takes at most this many of the outages whose time has come.
const tendedAtOnce = 200

// OutagePolicy is a node's.
type OutagePolicy struct {
	FailingAfter time.Duration
	AtOnce       bool // nothing is paced, since the node does not stay up
}

// Tended is the result of a [Tend].
type Tended struct {
	Busy    bool         // another transaction has the queue, so nothing was done
	Queue   tables.Queue // as it is now
	Changes []Change
	Woken   []tables.Stream
	More    bool // there is more to do at once
}

// Tend adds what a node has seen to a queue's outages, and moves on those whose time has come.
func Tend(
	ctx context.Context, conn *sqldb.Conn, queue string, seen map[tables.Scope]Seen, policy OutagePolicy,
) (Tended, error) {
	var t tending
	err := conn.Write(ctx, func(x sqldb.Session) error {
		t = tending{x: x, policy: policy}
		return t.run(queue, seen)
	})
	return t.Tended, err
}

// tending is a Tend's transaction.
type tending struct {
	x      sqldb.Session
	policy OutagePolicy
	now    sqldb.Time
	host   time.Time
	Tended
}

func (t *tending) run(queue string, seen map[tables.Scope]Seen) error {
	locked, err := tables.LockQueues(t.x, []string{queue}, sqldb.SkipLock)
	if t.Busy = !locked; t.Busy || err != nil {
		return err
	}
	stored, err := tables.LockAndReadQueues(t.x, []string{queue})
	if t.Queue = stored.Get(queue); err != nil || t.Queue.Name != queue { // this node no longer serves it
		return err
	}
	if t.now, err = t.x.Now(); err != nil {
		return err
	}
	t.host = time.Now()
	outages, err := t.read(seen)
	if err != nil {
		return err
	}
	var (
		changed []*tables.Outage
		over    []tables.Scope
	)
	for _, scope := range slices.Sorted(maps.Keys(outages)) {
		o := outages[scope]
		before := *o
		if err := t.tend(o, seen[scope]); err != nil {
			return err
		}
		if o.DueAt == 0 {
			over = append(over, scope)
		} else if !reflect.DeepEqual(*o, before) {
			changed = append(changed, o)
		}
	}
	return t.store(changed, over, seen[tables.WholeQueue].Stop != "")
}

// read returns the outages that are due or concerned, with a new one for each scope that has only now failed.
func (t *tending) read(seen map[tables.Scope]Seen) (map[tables.Scope]*tables.Outage, error) {
	outages, err := tables.OutagesOf(t.x, t.Queue, slices.Collect(maps.Keys(seen)))
	if err != nil {
		return nil, err
	}
	for scope, s := range seen {
		if outages[scope] == nil && len(s.Failures) > 0 {
			outages[scope] = &tables.Outage{Keyspace: t.Queue.Keyspace, Scope: scope}
		}
	}
	due, err := tables.ReadOutages(t.x, "queue = ? AND due_at <= ? ORDER BY due_at LIMIT ?",
		t.Queue.Keyspace, t.now, tendedAtOnce)
	for _, o := range due {
		outages[o.Scope] = o
	}
	t.More = len(due) == tendedAtOnce
	return outages, err
}

func (t *tending) tend(o *tables.Outage, seen Seen) (err error) {
	c := course{Outage: o, queue: t.Queue, policy: t.policy, now: t.now, host: t.host}
	due := o.DueAt <= t.now
	c.advance(seen)
	switch {
	case c.starved():
		err = t.supplyTrial(o)
	case c.mayForward() && (t.policy.AtOnce || due && t.now.Sub(o.Forward.StepAt) >= forwardStep):
		err = t.forward(&o.Forward)
	}
	next := c.nextAt()
	if t.policy.AtOnce && c.mayForward() {
		next, t.More = t.now, true
	}
	if due || next == 0 || next < o.DueAt { // or else frequent reports would put it off for ever
		o.DueAt = next
	}
	t.Changes = append(t.Changes, c.changes...)
	return err
}

// store writes the outages, and sums them up in the queue's row.
func (t *tending) store(changed []*tables.Outage, over []tables.Scope, stop bool) error {
	q := &t.Queue
	err := tables.StoreOutages(t.x, changed)
	for chunk := range slices.Chunk(over, sqldb.BatchRows) {
		if err == nil {
			err = t.x.SQL("DELETE FROM ack_outage WHERE queue = ? AND scope ?", q.Keyspace, tables.ScopeList(chunk)).
				Exec()
		}
	}
	was := *q
	if err == nil {
		const row = "EXISTS (SELECT 1 FROM ack_outage WHERE queue = ?"
		err = t.x.SQL("SELECT CASE WHEN "+row+" AND held_at > 0)", q.Keyspace).
			Add(" OR "+row+" AND held_at = 0 AND ramp_end > 0) THEN ?", q.Keyspace, int(tables.Gated)).
			Add(" WHEN "+row+") THEN ? ELSE 0 END", q.Keyspace, int(tables.Watched)).Scan(&q.Trouble)
	}
	if slices.ContainsFunc(t.Changes, func(c Change) bool { return c.Kind == Closed }) {
		q.GroupChanges++ // at which the other nodes ask again
	}
	if q.Paused = q.Paused || stop; err != nil || *q == was {
		return err
	}
	const set = "UPDATE ack_queue SET outage = ?, paused = ?, group_changes = ? WHERE name = ?"
	return t.x.SQL(set, int(q.Trouble), q.Paused, q.GroupChanges, q.Name).Exec()
}

// outagesDue lists, by their keyspaces, the queues that are to be tended.
func outagesDue(x sqldb.Session, queues tables.Queues) ([]string, error) {
	var troubled []string
	for name, q := range queues {
		if q.Trouble != tables.Healthy {
			troubled = append(troubled, queues.Get(name).Keyspace)
		}
	}
	if len(troubled) == 0 {
		return nil, nil
	}
	return x.SQL(`SELECT {queue} FROM (SELECT DISTINCT queue FROM ack_outage WHERE queue ? AND due_at <= {now}) due`,
		sqldb.OneOf(troubled)).Texts()
}
