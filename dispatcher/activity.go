package dispatcher

import (
	"context"
	"time"

	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/report"
	"github.com/acktable/acktable/tables/sqldb"

	"github.com/acktable/acktable/tables"
)

// A run counts as having waited at most this long, since plain SQL may set any due time.
const longestWait = sqldb.Time(30 * 24 * time.Hour / time.Microsecond)

// count adds a run that has ended to its queue's activity.
func (j *job) count(r move.Result) {
	a := &j.seat.queue.activity
	a.Runs++
	a.Waited += int64(j.overdue) + j.started.Sub(j.claimed).Microseconds()
	if j.succeeded {
		a.Done++
	}
	if r.Error != "" && r.Outcome != tables.Expired {
		a.Failed++
	}
	if r.Outcome == tables.Dead {
		a.Dead++
	}
}

// saveActivity is for charts, so counts that cannot be stored are dropped.
func (d *Dispatcher) saveActivity(ctx context.Context, conn *sqldb.Conn) error {
	counts := map[string]report.Activity{}
	d.mu.Lock()
	for _, q := range d.queues {
		if q.activity.Runs > 0 {
			counts[q.state.Keyspace], q.activity = q.activity, report.Activity{}
		}
	}
	d.mu.Unlock()
	if len(counts) == 0 {
		return nil
	}
	// A stop lets a save that is under way finish, since the last one will not have its counts.
	saving, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(cancelWait, cancel) })()
	return report.AddActivity(saving, conn, counts)
}
