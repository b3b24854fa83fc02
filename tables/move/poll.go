package move

import (
	"context"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Heads finds the streams of these routing keys that have a due row, at the cost
// of one index seek for each stream that is not empty.
func Heads(ctx context.Context, conn *sqldb.Conn, tableNames []string) (heads []tables.Head, err error) {
	err = conn.Poll(ctx, func(x sqldb.Session) error {
		start := time.Now()
		heads, err = tables.DueHeads(x, tableNames)
		x.AnalyzeIfSlow(time.Since(start))
		return err
	})
	return heads, err
}

// Scan lists the due rows of a stream after a position, whether claimed or not.
// It reads only the index, and locks nothing.
func Scan(
	ctx context.Context, conn *sqldb.Conn, s tables.Stream, after tables.Position, limit int,
) (found []tables.Position, err error) {
	err = conn.Poll(ctx, func(x sqldb.Session) error {
		found, err = scan(x, s, after, limit)
		return err
	})
	return found, err
}

func scan(x sqldb.Session, s tables.Stream, after tables.Position, limit int) ([]tables.Position, error) {
	st := x.SQL(`SELECT due_at, id FROM (SELECT due_at, id FROM ack_message {by poll}
		WHERE ? AND {after} AND due_at <= {now} ORDER BY due_at, id LIMIT ?) found {on primary}`,
		s.Test, after.DueAt, after.DueAt, after.ID, limit)
	found, err := sqldb.AppendRows(make([]tables.Position, 0, limit), st, func(p *tables.Position) []any {
		return []any{&p.DueAt, &p.ID}
	})
	slices.SortFunc(found, tables.Position.Compare) // SQL does not promise to keep a subquery's order
	return found, err
}
