package dispatcher

import (
	"context"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/report"
	"github.com/acktable/acktable/tables/sqldb"
)

// SyncEvery is how often Sync must be called.
const SyncEvery = 400 * time.Millisecond

// Sync takes in what operators and other nodes have decided: pauses, limits, order and cancels.
func (d *Dispatcher) Sync(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, d.beat()) // the heartbeat needs the connection too
	defer cancel()
	d.failed(ctx, "read the queues' settings", d.sync(limited))
}

func (d *Dispatcher) sync(ctx context.Context) error {
	var lasting sqldb.IDs
	d.ask(func(s *scheduler) {
		lasting = s.heldIDs(func(j *job) bool { return j.unfinished() && s.now.Sub(j.claimed) > SyncEvery/2 })
	})
	control, err := move.ReadControl(ctx, d.conns.any(), lasting)
	if err != nil {
		return err
	}
	var gone []*job
	d.tell(func(s *scheduler) {
		s.configure(control.Queues, control.PausedPollers)
		s.recheckKeys(control.Recheck)
		s.review(control.OutagesDue, false)
		for _, id := range control.Gone {
			if j := s.held.byID[id]; j != nil {
				gone = append(gone, j)
			}
		}
	})
	for _, j := range gone {
		j.delivery.cancel()
	}
	return nil
}

// Upkeep frees the messages of dead nodes, keeps this node's connections open, and
// reports handlers that ignore their timeout.
func (d *Dispatcher) Upkeep(ctx context.Context) {
	hung := map[*job]time.Duration{}
	d.tell(func(s *scheduler) {
		if s.claim == claimStale {
			s.rewriteClaim()
		}
		for _, j := range s.held.byID {
			age := s.now.Sub(j.started)
			if j.inHandler() && j.state != gathering &&
				age-d.cfg.Lease-time.Duration(j.delivery.extra.Load()) > j.consumer.queue.Policy.Timeout {
				hung[j] = age
			}
		}
	})
	for j, age := range hung {
		d.cfg.Observer.Hung(j.consumer.queue.Name, j.UID, age)
	}
	d.logSums(logWindow)
	d.conns.txs.Trim(d.beat())
	d.failed(ctx, "keep a connection", d.conns.keepAlive(ctx))
	d.failed(ctx, "store the activity", d.saveActivity(ctx, d.conns.claim))
	d.failed(ctx, "take over from a dead node", d.takeOver(ctx))
}

// A run counts as having waited at most this long, since plain SQL may set any due time.
const longestWait = sqldb.Time(30 * 24 * time.Hour / time.Microsecond)

// count adds a run that has ended to its queue's activity.
func (j *job) count(r move.Result) {
	a := &j.consumer.queue.activity
	a.Runs++
	a.Waited += int64(j.overdue) + j.started.Sub(j.claimed).Microseconds()
	if r.Outcome == tables.Done || r.Outcome == tables.Duplicate {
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
	d.ask(func(s *scheduler) {
		for _, q := range s.queues {
			if q.activity.Runs > 0 {
				counts[q.stored.Keyspace], q.activity = q.activity, report.Activity{}
			}
		}
	})
	if len(counts) == 0 {
		return nil
	}
	// A stop lets a save that is under way finish, since the last one will not have its counts.
	saving, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(cancelWait, cancel) })()
	return report.AddActivity(saving, conn, counts)
}
