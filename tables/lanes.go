package tables

import (
	"database/sql"

	"github.com/acktable/acktable/tables/sqldb"
)

// Lanes maps the name of each special lane to its base ack.
type Lanes map[string]int

// ReadLanes reads the special lanes.
func ReadLanes(x sqldb.Session) (Lanes, error) {
	lanes := Lanes{}
	return lanes, x.SQL("SELECT {name}, ack FROM ack_lane WHERE ack >= 100").Each(func(rows *sql.Rows) error {
		var (
			name string
			ack  int
		)
		err := rows.Scan(&name, &ack)
		lanes[name] = ack
		return err
	})
}

// LaneOf maps routing keys to the names of their special lanes.
type LaneOf map[string]string

// ReadLaneOf reads the routing keys of the special lanes.
func ReadLaneOf(x sqldb.Session) (LaneOf, error) {
	laneOf := LaneOf{}
	return laneOf, x.SQL("SELECT {table_name}, {lane} FROM ack_lane_assignment JOIN ack_lane ON name = lane").Each(func(rows *sql.Rows) error {
		var tableName, lane string
		err := rows.Scan(&tableName, &lane)
		laneOf[tableName] = lane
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
