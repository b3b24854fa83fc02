package engine

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/acktable/acktable/dispatcher"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/admin"
	"github.com/acktable/acktable/tables/sqldb"
)

// The lanes that always exist.
const (
	generalLane = "general"
	retryLane   = "retry"
)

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
	lanes, err := admin.Allocate(ctx, e.store, e.cfg.planLanes)
	if err == nil {
		e.lanes.Store(&lanes)
	}
	return err
}

// assignLanes stores the lane of each routing key that this process lists or handles. One that it
// handles and does not list has none, so a rollback leaves no key in a lane that nobody polls.
//
// The stored lanes serve the command line and the stats. An engine publishes by its own config,
// since what it had read at its start could name a lane that is dropped later.
func (e *Engine) assignLanes(ctx context.Context, queues []dispatcher.Queue) error {
	want := maps.Clone(e.laneOf)
	for _, q := range queues {
		for tableName := range q.Handlers {
			want[tableName] = e.laneOf[tableName]
		}
	}
	return admin.Assign(ctx, e.store, want)
}

// laneBase returns the ack at which a lane's new rows start. Inside a caller's
// transaction it only reads, and through tx, since the pool may have nothing left.
func (e *Engine) laneBase(ctx context.Context, tx sqldb.Executor, name string) (int, error) {
	if name == "" || name == generalLane {
		return 0, nil
	}
	if base, ok := (*e.lanes.Load())[name]; ok {
		return base, nil
	}
	var err error
	if tx == nil {
		err = e.allocateLanes(ctx)
	} else {
		err = e.readLanes(ctx, tx)
	}
	if base, ok := (*e.lanes.Load())[name]; ok || err != nil {
		return base, err
	}
	if slices.ContainsFunc(e.cfg.Lanes, func(l Lane) bool { return l.Name == name }) {
		return 0, fault.NoLane.Errorf("lane %q has no ack yet; call Migrate or Start before the transaction", name)
	}
	return 0, fault.NoLane.Errorf("there is no special lane %.100q, only %q; a lane is declared in Config.Lanes", name, slices.Sorted(maps.Keys(*e.lanes.Load())))
}

func (e *Engine) readLanes(ctx context.Context, tx sqldb.Executor) error {
	lanes, err := admin.LanesIn(ctx, e.store, tx)
	if err != nil {
		return err
	}
	if _, err := e.cfg.planLanes(lanes); err != nil {
		return err
	}
	maps.Copy(lanes, *e.lanes.Load()) // tx may read from an older snapshot
	e.lanes.Store(&lanes)
	return nil
}

// laneAt returns the name and lowest ack of a poller's lane. A lane that nobody has
// declared is named by its number.
func laneAt(lanes tables.Lanes, poller int) (name string, base int) {
	switch poller {
	case 0:
		return generalLane, poller
	case tables.RetryOffset:
		return retryLane, poller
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
