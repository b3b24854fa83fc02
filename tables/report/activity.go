package report

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// ActivityStep is the time that one row of ack_activity covers.
	ActivityStep = 10 * time.Second
	// ActivityKept is how long the rows stay.
	ActivityKept = 24 * time.Hour
)

// Activity counts handler runs that ended.
type Activity struct {
	Runs, Done, Failed, Dead int64
	Waited                   int64 // microseconds from due to start, over all the runs
}

// Add adds other's counts.
func (a *Activity) Add(other Activity) {
	*a = Activity{
		a.Runs + other.Runs, a.Done + other.Done, a.Failed + other.Failed, a.Dead + other.Dead, a.Waited + other.Waited,
	}
}

// AddActivity adds a node's counts, by keyspace, to the current step and to its total, whose
// queue is empty. It is a single statement, so a node that freezes holds no lock.
func AddActivity(ctx context.Context, conn *sqldb.Conn, counts map[string]Activity) error {
	var total Activity
	for _, a := range counts {
		total.Add(a)
	}
	counts[""] = total
	step := ActivityStep.Microseconds()
	return conn.WriteOne(ctx, func(x sqldb.Session) error {
		st := x.SQL("INSERT INTO ack_activity (queue, at, runs, done, failed, dead, waited) VALUES ")
		sqldb.List(st, slices.Sorted(maps.Keys(counts)), func(queue string) {
			a := counts[queue]
			st.Add("(?, {now} - {now} % ?, ?, ?, ?, ?, ?)", queue, step, a.Runs, a.Done, a.Failed, a.Dead, a.Waited)
		})
		return st.Add(" {or add activity}").Exec()
	})
}

// ReadActivity returns a queue's counts, or the totals, over a span. They are keyed by their time.
func ReadActivity(
	ctx context.Context, db *sqldb.DB, queue string, span time.Duration,
) (steps map[sqldb.Time]Activity, now sqldb.Time, err error) {
	type row struct {
		at sqldb.Time
		Activity
	}
	err = db.Read(ctx, func(x sqldb.Session) error {
		f := tables.Filter{Queue: queue}
		c, err := tables.Resolve(x, &f)
		if err == nil {
			now, err = x.Now()
		}
		if err != nil {
			return err
		}
		st := x.SQL("SELECT at, runs, done, failed, dead, waited FROM ack_activity WHERE queue = ? AND at >= ?",
			c.Queues.Get(queue).Keyspace, now.Add(-span))
		rows, err := sqldb.Collect(st, func(r *row) []any {
			return []any{&r.at, &r.Runs, &r.Done, &r.Failed, &r.Dead, &r.Waited}
		})
		steps = map[sqldb.Time]Activity{}
		for _, r := range rows {
			steps[r.at] = r.Activity
		}
		return err
	})
	return steps, now, err
}

// PurgeActivity deletes the old steps of a few queues that have any, and reports whether it found one.
func PurgeActivity(ctx context.Context, db *sqldb.DB) (more bool, err error) {
	// An hour's slack, so that a queue comes up only once an hour.
	keep, slack := ActivityKept.Microseconds(), time.Hour.Microseconds()
	err = db.Write(ctx, func(x sqldb.Session) error {
		queues, err := x.SQL(`SELECT {name} FROM (SELECT name FROM ack_queue UNION ALL SELECT '') q
			WHERE (SELECT at FROM ack_activity a WHERE a.queue = q.name ORDER BY at LIMIT 1) < {now} - ? LIMIT 20`,
			keep+slack).Texts()
		if more = len(queues) > 0; !more || err != nil {
			return err
		}
		return x.SQL("DELETE FROM ack_activity WHERE queue ? AND at < {now} - ?", sqldb.OneOf(queues), keep).Exec()
	})
	return more, err
}
