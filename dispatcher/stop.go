package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// After the grace period, handlers get this long to notice their cancellation.
const cancelWait = 500 * time.Millisecond

var errStopped = error(fault.Stopped)

// Drain claims no more, hands back what has not started, and lets the rest finish
// until grace ends. Then it cancels them. Heartbeats must go on meanwhile.
func (d *Dispatcher) Drain(grace context.Context) {
	d.tell((*scheduler).stop)
	close(d.stopping)
	done := d.await(grace, func(s *scheduler) bool { return len(s.held.byID) == 0 && d.listening.Load() == 0 })
	if d.stopListeners(errStopped); done {
		return
	}
	d.ask(func(s *scheduler) { s.lease.cancel(errStopped) })
	brief, cancel := context.WithTimeout(context.Background(), cancelWait)
	defer cancel()
	d.await(brief, func(s *scheduler) bool { return len(s.held.byID) == s.unsettled.rows && d.listening.Load() == 0 })
}

// Close records the last results and ends the lease, after Drain and the last heartbeat.
func (d *Dispatcher) Close(ctx context.Context) error {
	d.await(ctx, func(s *scheduler) bool { return s.unsettled.rows == 0 })
	d.stopLoops()
	d.loops.Wait()
	defer d.conns.close()
	d.logSums(0)
	d.ask(func(s *scheduler) { s.review(nil, true) })
	d.poller.tend(ctx, d.conns.settle)
	_ = d.poller.advance(ctx)               // or else another node will
	_ = d.saveActivity(ctx, d.conns.settle) // which, unlike the poll's, was not interrupted

	var (
		errs    []error
		node    int64
		running sqldb.IDs
		shares  tables.Shares
	)
	if lost := d.settler.close(); lost > 0 {
		errs = append(errs, fmt.Errorf("%d results could not be recorded, so their messages will run again", lost))
	}
	d.ask(func(s *scheduler) {
		s.lease.end(errStopped)
		d.alarm.Stop()
		node, running, shares = s.lease.node, s.heldIDs((*job).inHandler), s.shares()
		if n := len(s.held.byID) - s.unsettled.rows; n > 0 {
			errs = append(errs,
				fmt.Errorf("%d handlers ignored their cancellation; their messages run again once the lease ends", n))
		}
	})
	if err := move.Leave(ctx, d.conns.settle, node, running, shares); err != nil {
		errs = append(errs, fmt.Errorf("ending the lease, which will run out by itself: %w", err))
	}
	return errors.Join(errs...)
}

// await reports whether done became true before ctx ended.
func (d *Dispatcher) await(ctx context.Context, done func(*scheduler) bool) (ok bool) {
	for {
		d.tell(func(s *scheduler) { ok = done(s) })
		if ok || !sleep(ctx, nil, time.Now().Add(2*time.Millisecond)) {
			return ok
		}
	}
}
