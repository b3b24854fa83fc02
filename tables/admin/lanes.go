package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Allocate stores the lanes that plan adds to those already stored, and returns
// them all. If another process allocates meanwhile, plan is asked again.
func Allocate(ctx context.Context, db *sqldb.DB, plan func(tables.Lanes) (tables.Lanes, error)) (tables.Lanes, error) {
	var (
		previous tables.Lanes
		failure  error
	)
	for {
		var stored tables.Lanes
		err := db.Read(ctx, func(x sqldb.Session) (err error) {
			stored, _, err = tables.ReadLanes(x)
			return err
		})
		if err != nil {
			return nil, err
		}
		if failure != nil && maps.Equal(stored, previous) {
			return nil, failure // it was not a race
		}
		added, err := plan(stored)
		if err != nil || len(added) == 0 {
			return stored, err
		}
		previous, failure = stored, db.Write(ctx, func(x sqldb.Session) error {
			st := x.SQL("INSERT INTO ack_lane (ack, name) VALUES ")
			sqldb.List(st, slices.Sorted(maps.Keys(added)), func(name string) { st.Add("(?, ?)", added[name], name) })
			return st.Exec()
		})
	}
}

// Assign stores the lanes of some routing keys. It writes only what differs, so that a plain restart waits for no lock.
func Assign(ctx context.Context, db *sqldb.DB, want tables.LaneOf) error {
	if len(want) == 0 {
		return nil
	}
	return db.Write(ctx, func(x sqldb.Session) error {
		lanes, stored, err := tables.ReadLanes(x)
		if err != nil {
			return err
		}
		var changed, special []string
		for _, tableName := range slices.Sorted(maps.Keys(want)) {
			switch lane := want[tableName]; {
			case lane == cmp.Or(stored[tableName], tables.GeneralLane):
			case lane == tables.GeneralLane:
				changed = append(changed, tableName)
			case lanes[lane] == 0:
				return lanes.Lacks(lane)
			default:
				changed, special = append(changed, tableName), append(special, tableName)
			}
		}
		if len(changed) == 0 {
			return nil
		}
		if err := x.SQL("DELETE FROM ack_lane_assignment WHERE table_name ?", sqldb.OneOf(changed)).Exec(); err != nil {
			return err
		}
		return insertNew(x, "ack_lane_assignment (table_name, lane)", special, func(st *sqldb.Statement, key string) {
			st.Add("(?, ?)", key, want[key])
		})
	})
}

// ForgetLane deletes a special lane that is out of use.
func ForgetLane(ctx context.Context, db *sqldb.DB, name string) error {
	return db.Write(ctx, func(x sqldb.Session) error {
		lanes, laneOf, err := tables.ReadLanes(x)
		base := lanes[name]
		if err != nil || base == 0 {
			return cmp.Or(err, lanes.Lacks(name))
		}
		for tableName, lane := range laneOf {
			if lane == name {
				return fault.Conflict.Errorf("lane %q has routing key %q; assign that to another first",
					name, tableName)
			}
		}
		streams, err := tables.AllHeads(x, nil)
		if slices.ContainsFunc(streams, func(h tables.Head) bool {
			return h.Poller-h.Poller%tables.LaneWidth == base
		}) {
			return fault.Conflict.Errorf("lane %q has messages; let them finish, or cancel them", name)
		}
		nodes, failed := tables.ReadNodes(x)
		for _, node := range nodes {
			if slices.Contains(node.Serves.Pollers, base) {
				return fault.Conflict.Errorf("node %q polls lane %q; restart it without the lane", node.Name, name)
			}
		}
		if err = cmp.Or(err, failed); err != nil {
			return err
		}
		return x.SQL("DELETE FROM ack_lane WHERE name = ?", name).Exec()
	})
}

// PauseLane pauses or resumes "general", "retry" or a special lane.
func PauseLane(ctx context.Context, db *sqldb.DB, name string, paused bool) error {
	return db.Write(ctx, func(x sqldb.Session) error {
		names, err := x.SQL("SELECT {name} FROM ack_lane ORDER BY ack").Texts()
		if err == nil && !slices.Contains(names, name) {
			err = fault.NoLane.Errorf("there is no lane %.100q; the lanes are %q", name, names)
		}
		if err != nil {
			return err
		}
		return x.SQL("UPDATE ack_lane SET paused = ? WHERE name = ?", paused, name).Exec()
	})
}
