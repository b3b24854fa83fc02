package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/acktable/acktable/tables/admin"
	"github.com/acktable/acktable/tables/sqldb"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/tables"
)

// withStoredLanes returns a target whose config also has the lanes that the database has for
// routing keys, where it gives those keys none. So it publishes and polls as the application does.
func (t target) withStoredLanes(ctx context.Context) (target, error) {
	store, err := sqldb.Open(t.db, t.cfg.Prefix)
	if err != nil {
		return t, err
	}
	stored, err := admin.StoredLaneOf(ctx, store)
	if err != nil {
		return t, err
	}
	lanes := slices.Clone(t.cfg.Lanes)
	for tableName, name := range stored {
		if slices.ContainsFunc(lanes, func(l engine.Lane) bool { return slices.Contains(l.TableNames, tableName) }) {
			continue
		}
		i := slices.IndexFunc(lanes, func(l engine.Lane) bool { return l.Name == name })
		if i < 0 {
			i, lanes = len(lanes), append(lanes, engine.Lane{Name: name})
		}
		lanes[i].TableNames = append(lanes[i].TableNames, tableName)
	}
	t.cfg.Lanes = lanes
	t.Engine, err = engine.New(t.db, t.cfg)
	return t, err
}

// checkLanesExist keeps a misspelt name in the config from becoming a lane that nobody polls.
func (t target) checkLanesExist(ctx context.Context) error {
	store, err := sqldb.Open(t.db, t.cfg.Prefix)
	if err != nil {
		return err
	}
	_, err = admin.Allocate(ctx, store, func(stored tables.Lanes) (tables.Lanes, error) {
		for _, lane := range t.cfg.Lanes {
			if stored[lane.Name] == 0 {
				return nil, fmt.Errorf("the config has lane %q, but the database's special lanes are %q; to add it, "+
					"run migrate with this config",
					lane.Name, slices.Sorted(maps.Keys(stored)))
			}
		}
		return nil, nil
	})
	return err
}
