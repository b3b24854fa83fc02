package move

import (
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// debounce puts off a key's debounced repeats until the last of their quiet times has passed, but none beyond its
// own deadline. It changes them in place, and returns those that it changed.
//
// Each was published to fall due after its quiet time. So a busy key costs one collapse for each quiet time.
func debounce(repeats []*tables.Message, now sqldb.Time) (later map[*tables.Message]bool) {
	var quietAt sqldb.Time
	for _, m := range repeats {
		if mayPutOff(m) && m.WaitsFor == tables.ForDebounce {
			quietAt = max(quietAt, m.DueAt)
		}
	}
	later = map[*tables.Message]bool{}
	for _, m := range repeats {
		if at := min(quietAt, m.Deadline); mayPutOff(m) && at > max(m.DueAt, now) {
			m.DueAt, m.WaitsFor, later[m] = at, tables.ForDebounce, true
		}
	}
	return later
}

// mayPutOff reports whether a message is debounced, has never started and has no place in a line.
func mayPutOff(m *tables.Message) bool {
	return m.Deadline != 0 && m.Attempts+m.Crashes == 0 && !m.Parked() &&
		(m.WaitsFor == "" || m.WaitsFor == tables.ForDebounce || m.WaitsFor == tables.ForUnique)
}
