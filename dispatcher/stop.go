package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/acktable/acktable/tables/move"
)

// After the grace period, handlers get this long to notice their cancellation.
const cancelWait = 500 * time.Millisecond

var errStopped = errors.New("acktable: the engine is stopping")

// Drain claims no more, hands back what has not started, and lets the rest finish
// until grace ends. Then it cancels them. Heartbeats must go on meanwhile.
func (d *Dispatcher) Drain(grace context.Context) {
	d.mu.Lock()
	d.stopping = true
	d.handBack(time.Now())
	d.ripenAll()
	d.mu.Unlock()
	if d.await(grace, func() bool { return len(d.held) == 0 }) {
		return
	}
	d.mu.Lock()
	d.lease.cancel(errStopped)
	d.mu.Unlock()
	brief, cancel := context.WithTimeout(context.Background(), cancelWait)
	defer cancel()
	d.await(brief, func() bool { return d.running+d.inBatch == 0 })
}

// Close records the last results and ends the lease, after Drain and the last heartbeat.
func (d *Dispatcher) Close(ctx context.Context) error {
	d.await(ctx, func() bool { return d.settler.rows == 0 })
	d.stopLoops()
	d.loops.Wait()
	defer d.closeConns()
	_ = d.advance(ctx)                    // or else another node's sweep will
	_ = d.saveActivity(ctx, d.settleConn) // which, unlike the poll's, was not interrupted

	d.mu.Lock()
	d.lease.timer.Stop()
	d.lease.cancel(errStopped)
	lost := d.abandon()
	node, running, shares, stillRunning := d.lease.node, d.heldIDs((*job).running), d.shares(), d.running
	d.mu.Unlock()

	var errs []error
	if lost > 0 {
		errs = append(errs, fmt.Errorf("%d results could not be recorded, so their messages will run again", lost))
	}
	if stillRunning > 0 {
		errs = append(errs, fmt.Errorf("%d handlers ignored their cancellation; their messages run again once the lease ends", stillRunning))
	}
	if err := move.Leave(ctx, d.settleConn, node, running, shares); err != nil {
		errs = append(errs, fmt.Errorf("ending the lease, which will run out by itself: %w", err))
	}
	return errors.Join(errs...)
}

// await reports whether done became true before ctx ended.
func (d *Dispatcher) await(ctx context.Context, done func() bool) bool {
	for {
		d.mu.Lock()
		ok := done()
		d.mu.Unlock()
		if ok || !sleep(ctx, nil, time.Now().Add(2*time.Millisecond)) {
			return ok
		}
	}
}
