package report

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// ErrorGroup is the dead letters of one queue whose errors have one pattern. Its Error is
// that pattern, or their text if they all have the same.
type ErrorGroup struct {
	Queue, Error string
	Count        int
	Last         time.Time
	Errors       []tables.ErrorCount
}

// sameError is the dead letters of one queue that have one text.
type sameError struct {
	queue, text string
	count       int
	last        sqldb.Time
}

// ErrorGroups groups dead letters, largest group first, and reports whether it left some out.
func ErrorGroups(ctx context.Context, db *sqldb.DB, limit int) (groups []ErrorGroup, cut bool, err error) {
	var all []sameError
	err = db.Read(ctx, func(x sqldb.Session) error {
		all, cut, err = latestErrors(x)
		return err
	})
	groups = groupErrors(all)
	return groups[:min(len(groups), limit)], cut || len(groups) > limit, err
}

// latestErrors counts the errors of each queue's latest dead letters, and reports whether there are older ones.
func latestErrors(x sqldb.Session) (all []sameError, cut bool, err error) {
	known, err := tables.ReadQueues(x)
	if err != nil {
		return nil, false, err
	}
	queues, err := x.SQL(`SELECT {queue} FROM (
		SELECT DISTINCT queue FROM ack_history {by outcome} WHERE outcome = ?) d`, tables.Dead).Texts()
	if err != nil {
		return nil, false, err
	}
	share := max(searchRows/max(len(queues), 1), 100)
	lists, err := sqldb.Union(x, queues, func(st *sqldb.Statement, queue string) {
		st.Add(`SELECT {error} AS text, COUNT(*) AS n, MAX(finished_at) AS last FROM (
			SELECT error, finished_at FROM ack_history {by outcome} WHERE outcome = ? AND queue = ?
			ORDER BY finished_at DESC LIMIT ?) latest GROUP BY error`, tables.Dead, queue, share)
	}, func(e *sameError) []any { return []any{&e.text, &e.count, &e.last} })
	for i, list := range lists {
		seen := 0
		for _, e := range list {
			e.queue, seen = known.Current(queues[i]), seen+e.count
			all = append(all, e)
		}
		cut = cut || seen == share
	}
	return all, cut, err
}

func groupErrors(all []sameError) (groups []ErrorGroup) {
	type name struct{ queue, pattern string }
	members := map[name][]sameError{}
	for _, e := range all {
		n := name{e.queue, tables.PatternOf(e.text)}
		members[n] = append(members[n], e)
	}
	for n, list := range members {
		g, counts, last := ErrorGroup{Queue: n.queue, Error: n.pattern}, map[string]int{}, sqldb.Time(0)
		for _, e := range list { // a renamed queue may have one text twice
			g.Count, counts[e.text], last = g.Count+e.count, counts[e.text]+e.count, max(last, e.last)
		}
		if g.Last, g.Errors = last.Std(), tables.ErrorCounts(counts); len(counts) == 1 {
			g.Error = list[0].text
		}
		groups = append(groups, g)
	}
	slices.SortFunc(groups, func(a, b ErrorGroup) int {
		return cmp.Or(b.Count-a.Count, b.Last.Compare(a.Last),
			cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Error, b.Error))
	})
	return groups
}
