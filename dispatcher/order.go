package dispatcher

import (
	"context"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// How many rows one sequencing looks at: at least, and at most.
const minWindow, maxWindow = 16, 2 * claimRows

// sequence is scan for a stream whose routing key has an ordered queue.
func (p *poller) sequence(ctx context.Context, r *round, c *consumer, s *stream, limit int) ([]*move.Pick, error) {
	step, err := p.runSequence(ctx, r, c, s, limit, nil)
	// The window grows while it is full of rows that cannot run, to get past them quickly.
	stuck := step.Full && !step.More
	if s.window = 0; stuck || step.More && step.Moved > limit {
		s.window = 2 * step.Window
	}
	if s.ready = step.More || step.Unordered || stuck && step.Window < maxWindow || err != nil; s.ready {
		p.wake.send()
	}
	return step.Picks, err
}

func (p *poller) runSequence(
	ctx context.Context, r *round, c *consumer, s *stream, limit int, asked []tables.Position,
) (move.Sequencing, error) {
	var held sqldb.IDs
	p.d.ask(func(s *scheduler) { held = s.heldIDs(anyJob) })
	for _, pick := range r.Picks {
		for _, at := range pick.Rows {
			if pick.Sequenced { // a row that was only scanned has no place in its key's order yet
				held = append(held, at.ID)
			}
		}
	}
	step := move.Sequencing{
		Stream: s.Stream, For: c.queue.Name, Handles: c.queue.Handles,
		Want: limit, Asked: asked, Window: min(max(limit+limit/2, s.window, minWindow), maxWindow),
		Node: r.Node, Held: sqldb.NewIDs(held), MaxBody: r.MaxBody,
	}
	if err := move.Sequence(ctx, p.d.conns.claim, &step); err != nil {
		return move.Sequencing{}, err
	}
	p.routed(step.Routed)
	p.progress += step.Moved
	s.ordered = !step.Unordered
	if step.Busy {
		s.timer.hurry(time.Now())
	}
	return step, nil
}

// advance frees the keys that could not be freed as their messages finished.
func (p *poller) advance(ctx context.Context) error {
	var (
		node int64
		held sqldb.IDs
	)
	p.d.ask(func(s *scheduler) {
		if s.recheck {
			s.recheck, node, held = false, s.lease.node, s.heldIDs(anyJob)
		}
	})
	if node == 0 {
		return nil
	}
	f, err := move.Recheck(ctx, p.d.conns.claim, node, held)
	p.routed(move.Routed{Woken: f.Woken})
	if p.readInbox(); f.Recheck {
		p.d.tell(func(s *scheduler) {
			s.recheck = true
			s.wakeAt(s.now.Add(firstRepoll))
		})
	}
	return err
}
