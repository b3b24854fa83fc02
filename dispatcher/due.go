package dispatcher

import (
	"context"
	"time"

	"github.com/acktable/acktable/tables/move"
)

// RunDue does the poller's work for a dispatcher started with Config.Manual, until nothing is due that it has not run.
// That includes what dead nodes hold. It returns how many messages it ran.
func (d *Dispatcher) RunDue(ctx context.Context) (ran int, err error) {
	for heard := 1; heard > 0; ran += heard { // whose handlers may publish
		if heard, err = 0, d.runDue(ctx); err != nil {
			return 0, err
		}
		for _, l := range d.listeners {
			n, err := l.catchUp(ctx)
			if heard += n; err != nil {
				return 0, err
			}
		}
	}
	var node int64
	d.ask(func(s *scheduler) { node = s.lease.node })
	expired, _, err := move.Expired(ctx, d.conns.claim, node)
	if err == nil && len(expired) > 0 {
		d.await(ctx, func(s *scheduler) bool { return s.lease.mayTakeOver(s.now) })
		if err = d.takeOver(ctx); err == nil {
			err = d.runDue(ctx)
		}
	}
	d.ask(func(s *scheduler) { ran += len(s.ran) })
	return ran, err
}

func (d *Dispatcher) runDue(ctx context.Context) error {
	for p := d.poller; ; {
		var quiet bool
		if !d.await(ctx, func(s *scheduler) bool {
			quiet = len(s.held.byID) == 0
			s.review(nil, true)
			return !s.busy() && s.waiting.rows == 0
		}) {
			return ctx.Err()
		}
		before := p.progress
		p.streams.looks, p.signalled = pace{}, d.workflows
		for _, t := range p.streams.timers {
			t.at = time.Now()
		}
		for _, s := range p.streams.all {
			s.turns.idleAt, s.turns.busyAt = time.Time{}, time.Time{}
		}
		if _, err := p.poll(ctx); err != nil || quiet && p.progress == before {
			return err
		}
		if p.progress == before { // so no batch will get any fuller
			d.await(ctx, func(s *scheduler) bool {
				s.batcher.close(func(*batch) bool { return true })
				return len(s.held.byID) == s.waiting.rows
			})
		}
	}
}
