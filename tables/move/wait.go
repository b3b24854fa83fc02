package move

import (
	"slices"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// park takes locked messages out of the poll's reach for a reason, until they are released or a time has come.
// For them to keep a due time that is still ahead, first store it with keepDueTime.
func park(x sqldb.Session, ids sqldb.IDs, reason tables.Reason, until sqldb.Time) error {
	return updateAll(x, ids, "waits_for = ?, due_at = ?, due_set_at = {now}", reason, until)
}

// parkNew is park for a message that is yet to be inserted.
func parkNew(m *tables.Message, reason tables.Reason, until sqldb.Time) {
	m.WaitsFor, m.DueAt = reason, until
}

func keepDueTime(x sqldb.Session, ids sqldb.IDs) error {
	return updateAll(x, ids, "not_before = due_at")
}

// release makes parked messages due, and returns their streams. It misses those that it cannot lock.
func release(x sqldb.Session, ids sqldb.IDs, how sqldb.Locking) (woken []tables.Stream, missed sqldb.IDs, err error) {
	rows, err := tables.ReadRows(x, tables.MessageTable, ids, 0, how)
	if err != nil {
		return nil, nil, err
	}
	missed = ids.Without(tables.IDsOf(rows))
	rows = slices.DeleteFunc(rows, func(m *tables.Message) bool { return !m.Parked() })
	for _, m := range rows {
		woken = withStream(woken, m.Stream())
	}
	// What is above Never is the due time, as schema version 1 kept it.
	err = updateAll(x, tables.IDsOf(rows),
		"waits_for = '', due_at = {greatest}({now}, not_before, due_at - ?), due_set_at = {now}", tables.Never)
	return woken, missed, err
}

// SetDueTime changes when locked messages fall due. One that is parked stays so, and gets that time on release.
func SetDueTime(x sqldb.Session, messages []*tables.Message, dueTime func(*tables.Message) sqldb.Time) error {
	type change struct {
		dueAt, notBefore sqldb.Time
		reason           tables.Reason
	}
	alike := map[change][]int64{}
	for _, m := range messages {
		c := change{dueAt: dueTime(m), reason: m.WaitsFor}
		switch {
		case m.Parked(): // in both of the forms that release reads, since the first release knows only one
			c.dueAt, c.notBefore = tables.Never+c.dueAt, c.dueAt
		case c.reason == tables.ForDebounce || c.reason == tables.ForUnique:
			c.reason = ""
		case c.reason == tables.ForRetry: // the end of an outage must not move it again
			c.reason = tables.ForFixedRetry
		}
		if c.dueAt != m.DueAt || c.reason != m.WaitsFor {
			alike[c] = append(alike[c], m.ID)
		}
	}
	for c, ids := range alike {
		err := updateAll(x, sqldb.NewIDs(ids), "due_at = ?, not_before = ?, waits_for = ?",
			c.dueAt, c.notBefore, c.reason)
		if err != nil {
			return err
		}
	}
	return nil
}

func withStream(streams []tables.Stream, more ...tables.Stream) []tables.Stream {
	for _, s := range more {
		if !slices.Contains(streams, s) {
			streams = append(streams, s)
		}
	}
	return streams
}

// updateAll changes any number of messages.
func updateAll(x sqldb.Session, ids sqldb.IDs, set string, values ...any) error {
	const most = 10_000 // in one statement
	for chunk := range slices.Chunk(ids, most) {
		if err := x.Update(tables.MessageTable, chunk, set, values...); err != nil {
			return err
		}
	}
	return nil
}
