package sqldb

import (
	"context"
	"database/sql"
	"time"
)

// AnalyzeIfSlow is told how long a [Session.HeadsQuery] took, under [Conn.Poll].
//
// MySQL gives up the loose scan if it last read the table's statistics while that was
// nearly empty, and walks the whole backlog instead. Only ANALYZE makes it read them again.
func (x Session) AnalyzeIfSlow(took time.Duration) {
	if x.wantsAnalysis(took) {
		x.analyzed.Store(new(time.Now()))
		_ = x.SQL("ANALYZE LOCAL TABLE ack_message").Each(func(*sql.Rows) error { return nil }) // polls work without it
	}
}

// AnalyzeIfSlow is [Session.AnalyzeIfSlow] for a caller with no connection of its own.
func (db *DB) AnalyzeIfSlow(ctx context.Context, took time.Duration) {
	if db.wantsAnalysis(took) {
		c := db.Reserve(5 * time.Second) // since ANALYZE takes no hint that limits its wait for a lock
		defer c.Close()
		_ = c.Poll(ctx, func(x Session) error {
			x.AnalyzeIfSlow(took)
			return nil
		})
	}
}

func (db *DB) wantsAnalysis(took time.Duration) bool {
	const slow, every = 10 * time.Millisecond, 5 * time.Second
	last := db.analyzed.Load()
	return db.dialect.looseScan && took > slow && (last == nil || time.Since(*last) > every)
}

const streamColumns = "table_name, queue, poller, priority, crashes"

// HeadsQuery selects the first row of each stream of some routing keys, or of all if it is given none, at the cost
// of one index seek for each. Another column may follow, in which that row is head. The caller may add a WHERE.
func (x Session) HeadsQuery(tableNames []string, column string) *Statement {
	read := "SELECT {table_name}, {queue}, poller, priority, crashes, due_at, {now}, " + column + " FROM "
	if !x.dialect.looseScan {
		return x.hop(tableNames).Add(read + "head")
	}
	st := x.SQL(read + "(SELECT " + streamColumns + ", MIN(due_at) AS due_at FROM ack_message {by poll}")
	if tableNames != nil {
		st.Add(" WHERE table_name ?", OneOf(tableNames))
	}
	return st.Add(" GROUP BY " + streamColumns + ") head")
}

// hop spells out a loose index scan: from the first row of one stream, it seeks
// the first row of the next.
func (x Session) hop(tableNames []string) *Statement {
	const (
		seek  = " JOIN ack_message m ON m.id = (SELECT id FROM ack_message {by poll} WHERE "
		first = " ORDER BY queue, poller, priority, crashes, due_at LIMIT 1)"
		row   = "SELECT m.table_name, m.queue, m.poller, m.priority, m.crashes, m.due_at FROM "
	)
	st := x.SQL("WITH RECURSIVE keys (name) AS (")
	switch {
	case tableNames == nil:
		st.Add(`SELECT MIN(table_name) FROM ack_message UNION ALL
			SELECT (SELECT MIN(table_name) FROM ack_message WHERE table_name > name) FROM keys WHERE name IS NOT NULL`)
	case x.dialect.arrays:
		st.Raw("SELECT unnest(")
		st.numbered(tableNames, "text[]")
		st.Raw(")")
	default:
		st.Raw("VALUES ")
		List(st, tableNames, func(name string) { st.Add("(?)", name) })
	}
	// SQLite seeks to a row value only with >=, and only if no part is a bare column.
	return st.Add("), head AS (" + row + "keys k" + seek + "table_name = k.name" + first +
		" UNION ALL " + row + "head h" + seek + `table_name = h.table_name
		AND (queue, poller, priority, crashes) >= (h.queue || '', h.poller + 0, h.priority + 0, h.crashes + 1)` +
		first + ") ")
}

// GroupsQuery selects the groups of a stream that come after one, each with its first due time and the clock, at the
// cost of an index seek or two for each. stream writes the test for its rows.
func (x Session) GroupsQuery(stream func(*Statement), after string, limit int) *Statement {
	const read, rows = "SELECT {group_key}, due_at, {now} FROM (", " FROM ack_message {by group} WHERE ? AND group_key "
	if x.dialect.looseScan {
		const order = " BY " + streamColumns + ", group_key"
		return x.SQL(read+"SELECT group_key, MIN(due_at) AS due_at"+rows+"> ? GROUP"+order+" ORDER"+order+
			" LIMIT ?) found {on primary}", stream, after, limit)
	}
	const next = " ORDER BY group_key LIMIT 1)"
	return x.SQL("WITH RECURSIVE names (name) AS (SELECT (SELECT group_key"+rows+"> ?"+next+
		" UNION ALL SELECT (SELECT group_key"+rows+"> name"+next+" FROM names WHERE name IS NOT NULL) "+
		read+"SELECT name AS group_key, (SELECT due_at"+rows+"= name ORDER BY {due in group} LIMIT 1) AS due_at "+
		"FROM names WHERE name IS NOT NULL LIMIT ?) found", stream, after, stream, stream, limit)
}
