package report

import (
	"cmp"
	"context"
	"slices"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// ErrorGroup is the dead letters of one queue whose errors have one pattern. Its Error is
// that pattern, or their text if they all have the same.
type ErrorGroup struct {
	Queue, Error string
	Count        int
	Last         sqldb.Time
}

// ErrorGroups groups dead letters, largest group first, and reports whether it left some out.
func ErrorGroups(ctx context.Context, db *sqldb.DB, limit int) (groups []ErrorGroup, cut bool, err error) {
	err = db.Read(ctx, func(x sqldb.Session) error {
		c, err := tables.ReadCatalogue(x, nil)
		if err != nil {
			return err
		}
		queues, err := x.SQL("SELECT {queue} FROM (SELECT DISTINCT queue FROM ack_history {by outcome} WHERE outcome = ?) d", tables.Dead).Texts()
		if err != nil {
			return err
		}
		share := max(searchRows/max(len(queues), 1), 100)
		lists, err := sqldb.Union(x, queues, func(st *sqldb.Statement, queue string) {
			st.Add(`SELECT {error} AS text, COUNT(*) AS n, MAX(finished_at) AS last FROM (SELECT error, finished_at FROM ack_history {by outcome}
				WHERE outcome = ? AND queue = ? ORDER BY finished_at DESC LIMIT ?) latest GROUP BY error`, tables.Dead, queue, share)
		}, func(g *ErrorGroup) []any { return []any{&g.Error, &g.Count, &g.Last} })
		places := map[[2]string]int{}
		for i, list := range lists {
			seen := 0
			for _, g := range list {
				g.Queue, seen = c.Queues.Current(queues[i]), seen+g.Count
				pattern := tables.PatternOf(g.Error)
				at, ok := places[[2]string{g.Queue, pattern}]
				if !ok {
					places[[2]string{g.Queue, pattern}], groups = len(groups), append(groups, g)
					continue
				}
				if g.Error != groups[at].Error {
					g.Error = pattern
				}
				groups[at] = ErrorGroup{g.Queue, g.Error, g.Count + groups[at].Count, max(g.Last, groups[at].Last)}
			}
			cut = cut || seen == share
		}
		return err
	})
	slices.SortFunc(groups, func(a, b ErrorGroup) int { return cmp.Or(b.Count-a.Count, cmp.Compare(b.Last, a.Last)) })
	return groups[:min(len(groups), limit)], cut || len(groups) > limit, err
}
