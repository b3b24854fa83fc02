package tables

import (
	"cmp"
	"math"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables/sqldb"
)

// Head is a stream's first row.
type Head struct {
	Stream
	DueAt   sqldb.Time // of its first row
	Now     sqldb.Time
	Grouped bool // some of its rows have a group; only DueHeads says
}

// Age is how long the stream's first row has been due.
func (h Head) Age() time.Duration { return h.Now.Sub(h.DueAt) }

// DueHeads is AllHeads for the streams that have a due row.
func DueHeads(x sqldb.Session, tableNames []string) ([]Head, error) {
	// With less in the ORDER BY, MySQL sorts the whole stream.
	const grouped = `COALESCE((SELECT g.group_key <> '' FROM ack_message g {by group}
		WHERE g.table_name = head.table_name AND g.queue = head.queue AND g.poller = head.poller
		AND g.priority = head.priority AND g.crashes = head.crashes
		ORDER BY g.table_name DESC, g.queue DESC, g.poller DESC, g.priority DESC, g.crashes DESC, g.group_key DESC
		LIMIT 1), false)`
	return heads(x.HeadsQuery(tableNames, grouped).Add(" WHERE due_at <= {now} {on primary}"))
}

// AllHeads finds the first row of each stream. It looks at every routing key if it is given none.
func AllHeads(x sqldb.Session, tableNames []string) ([]Head, error) {
	return heads(x.HeadsQuery(tableNames, "false"))
}

func heads(st *sqldb.Statement) ([]Head, error) {
	return sqldb.Collect(st, func(h *Head) []any {
		return []any{&h.TableName, &h.Queue, &h.Poller, &h.Priority, &h.Crashes, &h.DueAt, &h.Now, &h.Grouped}
	})
}

// Test writes the condition for the stream's rows.
func (s Stream) Test(st *sqldb.Statement) {
	st.Add("table_name = ? AND queue = ? AND poller = ? AND priority = ? AND crashes = ?",
		s.TableName, s.Queue, s.Poller, s.Priority, s.Crashes)
}

// Position is a row's place in its stream.
type Position struct {
	DueAt sqldb.Time
	ID    int64
}

// Compare orders positions as their stream does.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.DueAt, other.DueAt), cmp.Compare(p.ID, other.ID))
}

// IDsAt returns the ids at some positions.
func IDsAt(rows []Position) sqldb.IDs {
	return sqldb.NewIDs(each.Map(rows, func(p Position) int64 { return p.ID }))
}

// Before returns the position before every row that is due at t.
func Before(t sqldb.Time) Position { return Position{t, math.MinInt64} }
