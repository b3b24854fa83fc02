package move

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Groups is [Heads] for the groups of one stream, due or not, that come after one.
func Groups(
	ctx context.Context, conn *sqldb.Conn, s tables.Stream, after string, limit int,
) (heads []tables.GroupHead, err error) {
	const eachTakes = 50 * time.Microsecond // at most, if the server seeks
	err = conn.Poll(ctx, func(x sqldb.Session) error {
		start := time.Now()
		heads, err = tables.GroupHeads(x, s, after, limit)
		x.AnalyzeIfSlow(time.Since(start) - time.Duration(len(heads))*eachTakes)
		return err
	})
	slices.SortFunc(heads, func(a, b tables.GroupHead) int { return cmp.Compare(a.Group, b.Group) })
	return heads, err
}

// Span is some rows of a stream: the due ones of one group after a position, or all of the groups up to Last.
type Span struct {
	Group, Last string
	After       tables.Position
	Limit       int
}

// GroupRow is a row that a [Span] has.
type GroupRow struct {
	Group string
	tables.Position
	Due bool
}

// ScanGroups is [Scan] for some spans, in one statement. The rows come by group and position.
func ScanGroups(ctx context.Context, conn *sqldb.Conn, s tables.Stream, spans []Span) (found []GroupRow, err error) {
	err = conn.Poll(ctx, func(x sqldb.Session) error {
		found, err = scanGroups(x, s, spans)
		return err
	})
	return found, err
}

func scanGroups(x sqldb.Session, s tables.Stream, spans []Span) ([]GroupRow, error) {
	st := x.SQL("SELECT {group_key}, due_at, id, due_at <= {now} FROM (")
	for i, span := range spans {
		if i > 0 {
			st.Raw(" UNION ALL ")
		}
		st.Add("SELECT * FROM (SELECT group_key, due_at, id FROM ack_message {by group} WHERE ? AND ", s.Test)
		if at := span.After; span.Last == "" {
			st.Add("group_key = ? AND {after in group} AND {due in group} <= {now} ORDER BY",
				span.Group, at.DueAt, at.DueAt, at.ID)
		} else { // with a test of the due time, the limit would not bound what is read
			st.Add("group_key BETWEEN ? AND ? ORDER BY group_key,", span.Group, span.Last)
		}
		st.Add(" {due in group}, id LIMIT ?) span", span.Limit)
	}
	found, err := sqldb.Collect(st.Add(") found {on primary}"), func(r *GroupRow) []any {
		return []any{&r.Group, &r.DueAt, &r.ID, &r.Due}
	})
	slices.SortFunc(found, func(a, b GroupRow) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), a.Compare(b.Position))
	})
	return found, err
}
