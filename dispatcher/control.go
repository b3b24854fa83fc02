package dispatcher

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/acktable/acktable/tables/move"
)

// SyncEvery is how often Sync must be called.
const SyncEvery = 400 * time.Millisecond

var errCancelled = errors.New("acktable: the message was cancelled")

// Sync takes in what operators and other nodes have decided: pauses, limits, order and cancels.
func (d *Dispatcher) Sync(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, d.beat()) // the heartbeat needs the connection too
	defer cancel()
	if err := d.sync(limited); err != nil {
		d.failed(ctx, "read the queues' settings", err)
	}
}

func (d *Dispatcher) sync(ctx context.Context) error {
	d.mu.Lock()
	since := time.Now().Add(-SyncEvery / 2)
	lasting := d.heldIDs(func(j *job) bool { return j.claimed.Before(since) && !j.returned && !j.acked })
	d.mu.Unlock()
	control, err := move.ReadControl(ctx, d.anyConn(), lasting)
	if err != nil {
		return err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stored = control.Queues; control.Recheck {
		d.recheck = true
		d.pollWake.send()
	}
	for _, q := range d.queues {
		if state := control.Queues.Get(q.Name); state != q.state {
			d.flush = d.flush || state.Limits != q.state.Limits // to publish this node's share
			q.state, q.notBefore = state, time.Time{}
		}
	}
	for _, p := range d.pollers {
		p.paused = slices.Contains(control.PausedPollers, p.Ack)
		for _, s := range p.seats {
			if s.paused() {
				d.handBackFrom(s, time.Now())
				d.ripenIn(s) // to be put back
			}
		}
	}
	d.startBatches()
	for _, id := range control.Gone {
		if j := d.held[id]; j != nil && !j.returned && !j.acked {
			j.vanish()
		}
	}
	return nil
}

// paused also holds for a queue that has been renamed since this node started.
func (s *seat) paused() bool {
	q := s.queue
	return s.poller.paused || q.state.Paused || q.state.Name != q.Name
}

// vanish cancels a job whose row has gone. A transaction gets until the next time, since
// it may be its own commit that took the row.
func (j *job) vanish() {
	if j.transacting && !j.missed {
		j.missed = true
		return
	}
	j.cancelled.Store(true)
	j.timeout.end()
	if cancel := j.cancelBatch.Load(); cancel != nil {
		(*cancel)()
	}
}
