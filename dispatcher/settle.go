package dispatcher

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// The most in one settle transaction.
const settleRows, settleBytes = 2000, 8 << 20

var errClosed = errors.New("the engine stopped before the result was recorded")

// entry is a result to record.
type entry struct {
	*job
	result move.Result
	run    *move.RunChange // commits with it; with done, in its place
	done   chan<- error    // set if the handler is still running, and waits for the commit
}

// results is those that are not yet recorded, and decides which go next.
type results struct {
	fresh   []entry
	bytes   int     // of the fresh ones
	retries []retry // oldest first
	retried bool    // the last ones taken were a retry, so fresh ones go next
	closed  bool
}

type retry struct {
	entries []entry
	at      time.Time
}

func (r *results) add(e entry) { r.fresh, r.bytes = append(r.fresh, e), r.bytes+e.Size }

// full reports whether a whole transaction's worth waits.
func (r *results) full() bool { return len(r.fresh) >= settleRows || r.bytes >= settleBytes }

// take returns entries of one lease or, if there are none, when a retry is due.
func (r *results) take(now time.Time) (entries []entry, retryAt time.Time) {
	if len(r.retries) > 0 {
		retryAt = r.retries[0].at
	}
	if r.retried = len(r.retries) > 0 && !now.Before(retryAt) && (!r.retried || len(r.fresh) == 0); r.retried {
		entries, r.retries = r.retries[0].entries, r.retries[1:]
		return entries, retryAt
	}
	var taken load
	for _, e := range r.fresh {
		if taken.rows == settleRows || taken.bytes >= settleBytes || e.node != r.fresh[0].node {
			break
		}
		taken.add(e.job, +1)
	}
	entries = slices.Clone(r.fresh[:taken.rows])
	r.fresh, r.bytes = slices.Delete(r.fresh, 0, taken.rows), r.bytes-taken.bytes
	return entries, retryAt
}

// retry keeps entries for later. It splits those that failed, so that a row that the database refuses soon holds up
// no other.
func (r *results) retry(entries []entry, failed bool, now time.Time) {
	size := len(entries)
	if failed {
		size = (size + 1) / 2
	}
	for part := range slices.Chunk(entries, max(size, 1)) {
		r.retries = append(r.retries, retry{part, now.Add(errorPause)})
	}
}

// settler records results. It uses no timer: whatever finishes during one commit goes into the next.
type settler struct {
	d                  *Dispatcher
	wake, wakeOverflow signal

	mu      sync.Mutex // taken only by with
	results results
}

func newSettler(d *Dispatcher) *settler {
	return &settler{d: d, wake: make(signal, 1), wakeOverflow: make(signal, 1)}
}

func (s *settler) with(fn func(*results)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn(&s.results)
}

func (s *settler) add(e entry) {
	var closed, full bool
	s.with(func(r *results) {
		if closed = r.closed; !closed {
			r.add(e)
			full = r.full()
		}
	})
	if s.wake.send(); full {
		s.wakeOverflow.send()
	}
	if closed {
		s.end([]entry{e}, errClosed)
	}
}

func (s *settler) run(ctx context.Context) {
	for ctx.Err() == nil {
		if worked, retryAt := s.settle(ctx, s.d.conns.settle); !worked {
			sleep(ctx, s.wake, retryAt)
		}
	}
}

// runOverflow settles on a second connection, which it keeps only while full transactions wait.
func (s *settler) runOverflow(ctx context.Context) {
	conn := s.d.conns.overflow
	defer conn.Close()
	for closeAt := (time.Time{}); sleep(ctx, s.wakeOverflow, closeAt); {
		var full bool
		s.with(func(r *results) { full = r.full() })
		if full && conn.KeepAlive(ctx) == nil { // it dials first, so that no result waits for the pool
			s.settle(ctx, conn)
			closeAt = time.Now().Add(s.d.beat())
		} else if !time.Now().Before(closeAt) {
			conn.Close()
			closeAt = time.Time{}
		}
	}
}

// settle records one transaction's worth. If there is nothing, it says when a retry is due.
func (s *settler) settle(ctx context.Context, conn *sqldb.Conn) (worked bool, retryAt time.Time) {
	var entries, again []entry
	s.with(func(r *results) { entries, retryAt = r.take(time.Now()) })
	if len(entries) == 0 {
		return false, retryAt
	}
	endings := make([]move.Ending, len(entries))
	for i, e := range entries {
		endings[i] = move.Ending{Message: e.Message, Result: e.result, Later: e.done != nil}
		endings[i].Run, endings[i].GoesOn = e.run, e.run != nil && e.done != nil
	}
	settled, err := move.Settle(ctx, conn, entries[0].node, endings)
	if s.d.Announce(settled.Woken); settled.Recheck {
		s.d.tell(func(s *scheduler) { s.recheckKeys(true) })
	}
	failed := err != nil && !errors.Is(err, move.ErrSuperseded)
	entries = slices.DeleteFunc(entries, func(e entry) bool {
		later := failed || err == nil && settled.Busy.Has(e.ID)
		if later {
			again = append(again, e)
		}
		return later
	})
	if len(again) > 0 {
		s.with(func(r *results) { r.retry(again, failed, time.Now()) })
		s.wake.send()
	}
	if s.end(entries, err); failed {
		s.d.failed(ctx, "settle", err)
		sleep(ctx, nil, time.Now().Add(errorPause/10))
	}
	return true, time.Time{}
}

// end is for entries that are in the database if err is nil, or else dropped.
func (s *settler) end(entries []entry, err error) {
	dead := map[string][]entry{}
	for _, e := range entries {
		if e.done != nil {
			e.done <- err
		}
		if err == nil && e.run != nil && e.run.Stored && e.result.Outcome == tables.Done && e.run.Committed != nil {
			e.run.Committed()
		}
		if err == nil && e.result.Outcome == tables.Dead {
			dead[e.result.Queue] = append(dead[e.result.Queue], e)
		}
	}
	s.d.tell(func(s *scheduler) {
		for _, e := range entries {
			if e.done == nil && err == nil {
				s.settled(e.job, e.result.Outcome)
			} else if e.done == nil {
				s.settled(e.job, "")
			}
		}
	})
	for queue, all := range dead {
		s.d.cfg.Observer.DeadLetters(queue, len(all), all[0].UID, all[0].result.Error)
	}
}

// close drops every result that is not recorded, now or later, and counts them.
func (s *settler) close() int {
	var entries []entry
	s.with(func(r *results) {
		entries = r.fresh
		for _, later := range r.retries {
			entries = append(entries, later.entries...)
		}
		*r = results{closed: true}
	})
	s.end(entries, errClosed)
	return len(entries)
}
