package dispatcher

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// How many rows one sequencing looks at: at least, and at most.
	minWindow, maxWindow = 16, 2 * claimRows
)

// sequence is scan for a stream whose routing key has an ordered queue.
func (d *Dispatcher) sequence(ctx context.Context, r *round, seat *seat, s *stream, limit int) ([]*move.Pick, error) {
	d.mu.Lock()
	held := d.heldIDs(anyJob)
	s.ready = false
	d.mu.Unlock()
	for _, pick := range r.Picks {
		for _, at := range pick.Rows {
			if pick.Sequenced { // a row that was only scanned has no place in its line yet
				held = append(held, at.ID)
			}
		}
	}
	step := move.Sequencing{
		Stream: s.Stream, For: seat.queue.Name, TableNames: slices.Collect(maps.Keys(seat.queue.Handlers)),
		Want: limit, Window: min(max(limit+limit/2, s.window, minWindow), maxWindow),
		Node: r.Node, Held: sqldb.NewIDs(held), MaxBody: r.MaxBody,
	}
	if err := move.Sequence(ctx, d.claimConn, &step); err != nil {
		return nil, err
	}
	// The window grows while it is full of rows that cannot run, to get past them quickly.
	stuck := step.Full && !step.More
	if s.window = 0; stuck || step.More && step.Moved > limit {
		s.window = 2 * step.Window
	}
	d.routed(step.Routed)

	d.mu.Lock()
	defer d.mu.Unlock()
	d.progress += step.Moved
	s.ordered = !step.Unordered
	if step.More || step.Unordered || stuck && step.Window < maxWindow {
		s.ready = true
		d.pollWake.send()
	}
	if step.Busy {
		seat.poller.hurry()
	}
	return step.Picks, nil
}

// advance frees the keys that could not be freed as their messages finished.
func (d *Dispatcher) advance(ctx context.Context) error {
	d.mu.Lock()
	wanted, node := d.recheck, d.lease.node
	var held sqldb.IDs
	if wanted {
		d.recheck, held = false, d.heldIDs(anyJob)
	}
	d.mu.Unlock()
	if !wanted {
		return nil
	}
	f, err := move.Recheck(ctx, d.claimConn, node, held)
	d.Announce(f.Woken)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.progress += len(f.Woken); f.Recheck {
		d.recheck = true
		time.AfterFunc(firstRepoll, d.pollWake.send)
	}
	return err
}
