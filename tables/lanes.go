package tables

import (
	"database/sql"
	"maps"
	"slices"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables/sqldb"
)

// The lanes that always exist.
const (
	GeneralLane = "general"
	RetryLane   = "retry"
)

// Lanes maps the name of each special lane to its base ack.
type Lanes map[string]int

// Lacks is the error for a name that is not among them.
func (l Lanes) Lacks(name string) error {
	return fault.NoLane.Errorf("there is no special lane %.100q, only %q; a lane is declared in Config.Lanes",
		name, slices.Sorted(maps.Keys(l)))
}

// LaneOf maps routing keys to the names of their lanes.
type LaneOf map[string]string

// ReadLanes reads the special lanes, and the routing keys that are assigned to them.
func ReadLanes(x sqldb.Session) (Lanes, LaneOf, error) {
	lanes, laneOf := Lanes{}, LaneOf{}
	st := x.SQL(`SELECT {name}, ack, {table_name} FROM ack_lane LEFT JOIN ack_lane_assignment ON lane = name
		WHERE ack >= ?`, LaneWidth)
	return lanes, laneOf, st.Each(func(rows *sql.Rows) error {
		var (
			name      string
			ack       int
			tableName sql.NullString
		)
		err := rows.Scan(&name, &ack, &tableName)
		if lanes[name] = ack; tableName.String != "" {
			laneOf[tableName.String] = name
		}
		return err
	})
}

// PausedPollers lists the pollers of the lanes that are paused.
func PausedPollers(x sqldb.Session) (pollers []int, err error) {
	bases, err := x.SQL("SELECT ack FROM ack_lane WHERE paused = 1").IDs()
	for _, base := range bases {
		if pollers = append(pollers, int(base)); base >= LaneWidth {
			pollers = append(pollers, int(base)+RetryOffset)
		}
	}
	return pollers, err
}
