package dispatcher

import (
	"context"
	"slices"
	"time"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// A report that found its queue locked is tried again after this long.
const reportPause = 5 * time.Millisecond

// observe tells a queue's watch how a run ended. A reject, a snooze and a duplicate say nothing about the service.
func (s *scheduler) observe(j *job, end *ending, r move.Result) {
	run := move.Run{ID: j.ID, Began: j.started, Ended: s.now, Trial: j.Trial}
	switch {
	case r.Outcome == tables.Done, r.WaitsFor != "" && r.WaitsFor != tables.ForSnooze: // or a run has got somewhere
	case r.Error != "" && end != nil && end.unrun == "" && !end.locked && end.action != handlers.ActionReject:
		run.Error, run.Free, run.Fresh = r.Error, j.free() || end.stop, r.Attempts == 1
	default:
		return
	}
	q := j.consumer.queue
	if q.watch.ran(q.stored.Breaker, j.Group, run, run.Error != "" && end.stop) {
		s.reports, s.out.claim = true, true
		s.giveUp((*consumer).paused)
	}
}

// review has the queues that have news reported, and those whose outages are due. With all, no news waits.
func (s *scheduler) review(due []string, all bool) {
	for _, q := range s.queues {
		q.watch.review(s.now, q.stored.Trouble != tables.Healthy, slices.Contains(due, q.stored.Keyspace), all)
		if q.watch.wanted {
			s.reports, s.out.claim = true, true
		}
	}
}

// tended takes in what came of a queue's report.
func (s *scheduler) tended(q *queue, report map[tables.Scope]move.Seen, t move.Tended) {
	if t.Busy {
		q.watch.putBack(report)
		s.reports = true
		s.wakeAt(s.now.Add(reportPause))
		return
	}
	q.watch.tripped = q.watch.tripped && q.watch.wanted // it has tripped again meanwhile
	if q.watch.wanted = q.watch.wanted || t.More; q.watch.wanted {
		s.reports, s.out.claim = true, true
	}
	if t.Queue.Name == q.Name {
		q.stored.Trouble, q.stored.Paused = t.Queue.Trouble, t.Queue.Paused
	}
	for _, change := range t.Changes {
		if change.Kind == move.Closed {
			q.notBefore, s.out.claim = time.Time{}, true
			delete(q.holds, change.Scope.Group())
		}
	}
	s.giveUp((*consumer).paused)
}

// paced reports whether a breaker has lately cut a claim short, so that rows claimed ahead would be read in vain.
func (q *queue) paced(now time.Time) bool {
	return q.stored.Breaks() && now.Sub(q.notBefore) < lookahead
}

// tend makes the reports that are wanted. It shares the poller's goroutine with the claims, so that no claim from
// before a breaker opened is admitted after it. A report that fails is dropped: more failures will make another.
func (p *poller) tend(ctx context.Context, conn *sqldb.Conn) {
	d, reports := p.d, map[*queue]map[tables.Scope]move.Seen{}
	d.ask(func(s *scheduler) {
		if !s.reports {
			return
		}
		s.reports = false
		for _, q := range s.queues {
			if q.watch.wanted {
				reports[q] = q.watch.take(s.now, d.cfg.Manual || s.stopping)
			}
		}
	})
	for q, report := range reports {
		policy := move.OutagePolicy{FailingAfter: d.cfg.FailingAfter, AtOnce: d.cfg.Manual}
		t, err := move.Tend(ctx, conn, q.Name, report, policy)
		if d.failed(ctx, "record a queue's failures", err); err != nil {
			t = move.Tended{}
		}
		d.tell(func(s *scheduler) { s.tended(q, report, t) })
		for _, change := range t.Changes {
			d.cfg.Observer.Outage(change)
		}
		if p.routed(move.Routed{Woken: t.Woken}); len(t.Changes) > 0 || t.More {
			p.progress++
		}
	}
}
