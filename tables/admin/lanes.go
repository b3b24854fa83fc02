package admin

import (
	"context"
	"maps"
	"slices"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Allocate stores the lanes that plan adds to those already stored, and returns
// them all. If another process allocates meanwhile, plan is asked again.
func Allocate(ctx context.Context, db *sqldb.DB, plan func(stored tables.Lanes) (tables.Lanes, error)) (tables.Lanes, error) {
	var (
		previous tables.Lanes
		failure  error
	)
	for {
		var stored tables.Lanes
		err := db.Read(ctx, func(x sqldb.Session) (err error) {
			stored, err = tables.ReadLanes(x)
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

// LanesIn reads the stored lanes through a caller's transaction.
func LanesIn(ctx context.Context, db *sqldb.DB, tx sqldb.Executor) (tables.Lanes, error) {
	return tables.ReadLanes(db.In(ctx, tx))
}

// StoredLaneOf reads the routing keys of the stored lanes.
func StoredLaneOf(ctx context.Context, db *sqldb.DB) (laneOf tables.LaneOf, err error) {
	err = db.Read(ctx, func(x sqldb.Session) (err error) {
		laneOf, err = tables.ReadLaneOf(x)
		return err
	})
	return laneOf, err
}

// Assign stores the lanes of some routing keys, where an empty name is none. It writes only
// what differs, so that a plain restart waits for no lock.
func Assign(ctx context.Context, db *sqldb.DB, want tables.LaneOf) error {
	stored, err := StoredLaneOf(ctx, db)
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(want)), func(tableName string) bool { return want[tableName] == stored[tableName] })
	if err != nil || len(changed) == 0 {
		return err
	}
	return db.Write(ctx, func(x sqldb.Session) error {
		err := x.SQL("DELETE FROM ack_lane_assignment WHERE table_name ?", sqldb.OneOf(changed)).Exec()
		for _, tableName := range changed {
			if lane := want[tableName]; err == nil && lane != "" {
				err = x.SQL("INSERT {ignore} INTO ack_lane_assignment (table_name, lane) VALUES (?, ?) {do nothing}", tableName, lane).Exec()
			}
		}
		return err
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
