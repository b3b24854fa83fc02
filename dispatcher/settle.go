package dispatcher

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"

	"github.com/acktable/acktable/tables"
)

// The most in one settle transaction.
const settleRows, settleBytes = 2000, 8 << 20

var errClosed = errors.New("the engine stopped before the result was recorded")

// entry is a result to record.
type entry struct {
	*job
	result   move.Result
	recorded chan<- error // set if the handler waits for the commit
}

// settler is the results that are not yet recorded.
type settler struct {
	load
	fresh      []entry
	freshBytes int
	retries    []retry // oldest first
	retried    bool    // the last batch was a retry, so fresh results go next
	closed     bool
}

type retry struct {
	entries []entry
	at      time.Time
}

func (d *Dispatcher) record(e entry) {
	e.unsettled = true
	d.settler.add(e.Message, +1)
	if d.settler.closed {
		d.recorded(e, errClosed)
		return
	}
	d.settler.fresh = append(d.settler.fresh, e)
	d.settler.freshBytes += e.Size
	d.settleWake.send()
	if d.settler.behind() {
		d.assistWake.send()
	}
}

// recorded ends an entry's way: in the database if err is nil, or else dropped.
func (d *Dispatcher) recorded(e entry, err error) {
	e.unsettled, e.gone = false, err == nil && e.result.Outcome != ""
	d.settler.add(e.Message, -1)
	d.release(e.job)
	if e.recorded != nil {
		e.recorded <- err
	}
}

// settle is the loop that records results. It uses no timer: whatever finishes
// during one commit goes into the next.
func (d *Dispatcher) settle(ctx context.Context) {
	for ctx.Err() == nil {
		if worked, retryAt := d.settleBatch(ctx, d.settleConn); !worked {
			sleep(ctx, d.settleWake, retryAt)
		}
	}
}

// assist settles on a second connection, which it keeps only while full batches wait.
func (d *Dispatcher) assist(ctx context.Context) {
	conn := d.cfg.Store.Reserve(d.cfg.Lease)
	defer conn.Close()
	var idle <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-idle:
			conn.Close()
		case <-d.assistWake:
			// It dials first, so that no batch waits for the pool.
			if d.settlerBehind() && conn.KeepAlive(ctx) == nil {
				d.settleBatch(ctx, conn)
				idle = time.After(d.beat())
			}
		}
	}
}

func (d *Dispatcher) settlerBehind() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.settler.behind()
}

// behind reports whether a full batch waits.
func (s *settler) behind() bool { return len(s.fresh) >= settleRows || s.freshBytes >= settleBytes }

// settleBatch records one batch. If there is none, it says when a retry is due.
func (d *Dispatcher) settleBatch(ctx context.Context, conn *sqldb.Conn) (worked bool, retryAt time.Time) {
	batch, node, retryAt := d.nextBatch()
	if len(batch) == 0 {
		return false, retryAt
	}
	endings := make([]move.Ending, len(batch))
	for i, e := range batch {
		endings[i] = move.Ending{Message: e.Message, Result: e.result, Later: e.recorded != nil} // an Ack may come before the return
	}
	s, err := move.Settle(ctx, conn, node, endings)
	busy := s.Busy
	if err == nil {
		d.Announce(s.Woken)
		d.mu.Lock()
		d.recheck, d.progress = d.recheck || s.Recheck, d.progress+len(s.Woken)
		d.mu.Unlock()
	}
	d.settled(batch, busy, err)
	switch {
	case err == nil:
		d.reportDead(batch, busy)
	case !errors.Is(err, move.ErrSuperseded):
		d.failed(ctx, "settle", err)
		sleep(ctx, nil, time.Now().Add(errorPause/10))
	}
	return true, time.Time{}
}

// nextBatch returns entries of the current lease or, if there are none, when a retry is due.
func (d *Dispatcher) nextBatch() (batch []entry, node int64, retryAt time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := &d.settler
	for len(batch) == 0 {
		retryDue := len(s.retries) > 0 && time.Now().After(s.retries[0].at)
		s.retried = retryDue && (!s.retried || len(s.fresh) == 0)
		switch {
		case s.retried:
			batch = s.retries[0].entries
			s.retries = slices.Delete(s.retries, 0, 1)
		case len(s.fresh) > 0:
			batch = s.takeFresh()
		case len(s.retries) > 0:
			return nil, 0, s.retries[0].at
		default:
			return nil, 0, time.Time{}
		}
		batch = slices.DeleteFunc(batch, func(e entry) bool {
			if e.node != d.lease.node {
				d.recorded(e, move.ErrSuperseded)
			}
			return e.node != d.lease.node
		})
	}
	return batch, d.lease.node, time.Time{}
}

func (s *settler) takeFresh() []entry {
	var taken load
	for taken.rows < min(len(s.fresh), settleRows) && taken.bytes < settleBytes {
		taken.add(s.fresh[taken.rows].Message, +1)
	}
	batch := slices.Clone(s.fresh[:taken.rows])
	s.fresh, s.freshBytes = slices.Delete(s.fresh, 0, taken.rows), s.freshBytes-taken.bytes
	return batch
}

// settled releases what a transaction recorded, and keeps the rest for later.
func (d *Dispatcher) settled(batch []entry, busy sqldb.IDs, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil && !errors.Is(err, move.ErrSuperseded) {
		// In halves, so that a row the database refuses soon holds up no other.
		d.later(batch[:len(batch)/2])
		d.later(batch[len(batch)/2:])
		return
	}
	var locked []entry
	for _, e := range batch {
		if err == nil && busy.Has(e.ID) {
			locked = append(locked, e)
		} else {
			d.recorded(e, err)
		}
	}
	d.later(locked)
}

func (d *Dispatcher) later(entries []entry) {
	if len(entries) > 0 {
		d.settler.retries = append(d.settler.retries, retry{entries, time.Now().Add(errorPause)})
		d.settleWake.send()
	}
}

func (d *Dispatcher) reportDead(batch []entry, busy sqldb.IDs) {
	dead := map[string][]entry{}
	for _, e := range batch {
		if e.result.Outcome == tables.Dead && !busy.Has(e.ID) {
			dead[e.result.Queue] = append(dead[e.result.Queue], e)
		}
	}
	for queue, entries := range dead {
		d.cfg.Observer.DeadLetters(queue, len(entries), entries[0].UID, entries[0].result.Error)
	}
}

// abandon drops every result that is not recorded, now or later, and counts them.
func (d *Dispatcher) abandon() int {
	s := &d.settler
	entries := s.fresh
	for _, r := range s.retries {
		entries = append(entries, r.entries...)
	}
	s.fresh, s.freshBytes, s.retries, s.closed = nil, 0, nil, true
	for _, e := range entries {
		d.recorded(e, errClosed)
	}
	return len(entries)
}
