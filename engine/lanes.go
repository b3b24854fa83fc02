package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/acktable/acktable/dispatcher"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/admin"
	"github.com/acktable/acktable/tables/sqldb"
)

// What was read of the stored lanes is good for this long. A started engine reads them twice as often by itself.
const lanesGoodFor = 2 * time.Second

// laneMap is the stored lanes, as this process last read them.
type laneMap struct {
	bases  tables.Lanes
	of     tables.LaneOf
	readAt time.Time // zero if of has not been read
}

// AssignLane has every process publish a routing key into a lane, within 2 s. The lane "general" ends an assignment.
// A config that lists the key assigns it again at its next Start or Migrate.
func (e *Engine) AssignLane(ctx context.Context, tableName, lane string) error {
	return e.admin(ctx, "assign", func() error {
		if err := tables.CheckName("the routing key", tableName); err != nil {
			return err
		}
		return e.assignLanes(ctx, tables.LaneOf{tableName: lane})
	})
}

// ForgetLane frees the name and the ack of a special lane that has no routing keys, messages or nodes.
func (e *Engine) ForgetLane(ctx context.Context, name string) error {
	return e.admin(ctx, "forget", func() error { return admin.ForgetLane(ctx, e.store, name) })
}

// take adds the lane to those allocated, at the ack it asks for.
func (l Lane) take(allocated tables.Lanes) error {
	for name, ack := range allocated {
		if ack == l.Ack && name != l.Name {
			return fault.Conflict.Errorf("lane %q wants ack %d, which lane %q holds", l.Name, l.Ack, name)
		}
	}
	if ack, ok := allocated[l.Name]; ok && ack != l.Ack {
		return fault.Conflict.Errorf("lane %q wants ack %d, but the database has given it %d", l.Name, l.Ack, ack)
	}
	allocated[l.Name] = l.Ack
	return nil
}

// planLanes returns the declared lanes that are not stored yet, with their bases.
// Lanes that name a number go first.
func (c Config) planLanes(stored tables.Lanes) (tables.Lanes, error) {
	all := maps.Clone(stored)
	for _, lane := range c.Lanes {
		if lane.Ack != 0 {
			if err := lane.take(all); err != nil {
				return nil, err
			}
		}
	}
	for _, lane := range c.Lanes {
		if _, ok := all[lane.Name]; !ok {
			all[lane.Name] = slices.Max(append(slices.Collect(maps.Values(all)), 0)) + tables.LaneWidth
		}
	}
	maps.DeleteFunc(all, func(name string, _ int) bool { return stored[name] != 0 })
	return all, nil
}

func (e *Engine) allocateLanes(ctx context.Context) error {
	bases, err := admin.Allocate(ctx, e.store, e.cfg.planLanes)
	if err == nil {
		e.lanes.Store(&laneMap{bases: bases, of: e.lanes.Load().of})
	}
	return err
}

// assignLanes stores the lanes of some routing keys, and has the next publish read them all.
func (e *Engine) assignLanes(ctx context.Context, want tables.LaneOf) error {
	err := admin.Assign(ctx, e.store, want)
	e.lanes.Store(&laneMap{bases: e.lanes.Load().bases, of: e.lanes.Load().of})
	return err
}

// storeLanes makes the config's assignments everyone's.
func (e *Engine) storeLanes(ctx context.Context) error {
	if err := e.allocateLanes(ctx); err != nil { // again, since one may have been forgotten
		return err
	}
	err := e.assignLanes(ctx, e.ownLanes)
	if err == nil {
		e.assigned.Store(true)
	}
	return err
}

// readLanes reads through tx if that is not nil, since the pool may have nothing left.
func (e *Engine) readLanes(ctx context.Context, tx sqldb.Executor) (m *laneMap, err error) {
	m = &laneMap{readAt: time.Now()}
	read := func(x sqldb.Session) error {
		m.bases, m.of, err = tables.ReadLanes(x)
		return err
	}
	if tx == nil {
		err = e.store.Read(ctx, read)
	} else if err = e.store.In(ctx, tx).BeginByWriting(); err == nil {
		err = read(e.store.In(ctx, tx))
	}
	if err != nil {
		return nil, err
	}
	for name, base := range e.lanes.Load().bases { // which tx may not see from an older snapshot
		if tx != nil {
			m.bases[name] = cmp.Or(m.bases[name], base)
		}
	}
	if _, err = e.cfg.planLanes(m.bases); err == nil {
		e.lanes.Store(m)
	}
	return m, err
}

// refreshLanes reads them if they are out of date. Callers outside a transaction share one read.
func (e *Engine) refreshLanes(ctx context.Context, tx sqldb.Executor) error {
	done := func() bool { return time.Since(e.lanes.Load().readAt) < lanesGoodFor }
	read := func(ctx context.Context) error {
		_, err := e.readLanes(ctx, tx)
		return err
	}
	switch {
	case done():
		return nil
	case tx != nil:
		return read(ctx)
	default:
		return e.unless(ctx, done, read)
	}
}

// laneOf names a routing key's lane, by what is stored. This process's config counts only until it is stored too.
func (e *Engine) laneOf(stored tables.LaneOf, tableName string) string {
	if own := e.ownLanes[tableName]; own != "" && !e.assigned.Load() {
		return own
	}
	return cmp.Or(stored[tableName], tables.GeneralLane)
}

// laneBase returns the ack at which a message starts. Inside a caller's transaction it only reads.
func (e *Engine) laneBase(ctx context.Context, tx sqldb.Executor, d *draft) (int, error) {
	if err := e.refreshLanes(ctx, tx); err != nil {
		return 0, err
	}
	name := cmp.Or(d.lane, e.laneOf(e.lanes.Load().of, d.TableName))
	if base, ok := e.lanes.Load().bases[name]; ok || name == tables.GeneralLane {
		return base, nil
	}
	var err error
	if tx == nil {
		err = e.allocateLanes(ctx)
	} else {
		_, err = e.readLanes(ctx, tx)
	}
	bases := e.lanes.Load().bases
	if base, ok := bases[name]; ok || err != nil {
		return base, err
	}
	if e.cfg.declares(name) {
		return 0, fault.NoLane.Errorf("lane %q has no ack yet; call Migrate or Start before the transaction", name)
	}
	return 0, bases.Lacks(name)
}

func (c Config) declares(lane string) bool {
	return slices.ContainsFunc(c.Lanes, func(l Lane) bool { return l.Name == lane })
}

// pollers lists those of the lanes that this process runs: the ones in its config, and the stored ones of the
// routing keys that it handles.
func (c Config) pollers(queues []dispatcher.Queue, stored *laneMap) (pollers []dispatcher.Poller) {
	add := func(l Lane, ack, workers int) {
		if !c.PublishOnly && (len(c.OnlyLanes) == 0 || slices.Contains(c.OnlyLanes, l.Name)) {
			p := dispatcher.Poller{Ack: ack, Workers: workers, Interval: l.PollInterval, TableNames: l.TableNames}
			pollers = append(pollers, p)
		}
	}
	add(Lane{Name: tables.GeneralLane, PollInterval: c.PollInterval}, 0, c.Workers)
	add(Lane{Name: tables.RetryLane, PollInterval: c.PollInterval}, tables.RetryOffset, c.RetryWorkers)
	lanes, undeclared := slices.Clone(c.Lanes), map[string][]string{}
	for _, q := range queues {
		for tableName, name := range stored.of {
			if name != "" && !c.declares(name) && q.Handles(tableName) {
				undeclared[name] = append(undeclared[name], tableName)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(undeclared)) {
		lanes = append(lanes, c.lane(Lane{Name: name, TableNames: undeclared[name]}))
	}
	for _, l := range lanes {
		add(l, stored.bases[l.Name], l.Workers)
		add(l, stored.bases[l.Name]+tables.RetryOffset, l.RetryWorkers)
	}
	return pollers
}

// laneAt returns the name and lowest ack of a poller's lane. A lane that nobody has
// declared is named by its number.
func laneAt(lanes tables.Lanes, poller int) (name string, base int) {
	switch poller {
	case 0:
		return tables.GeneralLane, poller
	case tables.RetryOffset:
		return tables.RetryLane, poller
	case -1:
		return "below 0", poller
	}
	base = poller - poller%tables.LaneWidth
	for name, ack := range lanes {
		if ack == base {
			return name, base
		}
	}
	return strconv.Itoa(base), base
}
