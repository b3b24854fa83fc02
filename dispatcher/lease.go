package dispatcher

import (
	"context"
	"errors"
	"time"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// BeatsPerLease is how many times Heartbeat and Upkeep must be called in one lease.
const BeatsPerLease = 5

var errLeaseLost = error(fault.LeaseLost)

// lease is this node's right to what it holds. The host's clock only measures how
// long ago the database last confirmed it.
type lease struct {
	length time.Duration
	node   int64
	until  time.Time // a little before other nodes may take over; zero once it has ended
	steady time.Time // from when this node may take over from others

	clock   sqldb.Time // the database's, as it was last read
	askedAt time.Time  // when that read was sent

	ctx      context.Context // the parent of every handler's
	cancel   context.CancelCauseFunc
	stopping <-chan struct{} // which that context passes on
}

func (l *lease) holds(now time.Time) bool       { return now.Before(l.until) }
func (l *lease) mayTakeOver(now time.Time) bool { return l.holds(now) && !now.Before(l.steady) }

// renew counts the lease from when its renewal was sent.
//
// After an outage every lease has run out, and the other nodes need time to renew theirs. A node that has just
// started cannot know whether there was one, so it gives them time for one try that stalls and a second.
func (l *lease) renew(node int64, sent, now time.Time) {
	beat := l.length / BeatsPerLease
	switch {
	case l.node == 0:
		l.steady = now.Add(3*beat - beat/4)
	case l.until.Before(now.Add(2 * beat)):
		l.steady = now.Add(l.length)
	}
	if l.until.IsZero() {
		l.ctx, l.cancel = context.WithCancelCause(work.WithStopping(context.Background(), l.stopping))
	}
	l.node, l.until = node, sent.Add(l.length-beat/2)
}

// sawClock takes in the database's clock. A leap forward ends every lease at once, just as an outage does.
func (l *lease) sawClock(clock sqldb.Time, sent, now time.Time) {
	if l.clock != 0 && clock.Sub(l.clock)-now.Sub(l.askedAt) > 3*l.length/BeatsPerLease {
		l.steady = now.Add(l.length)
	}
	l.clock, l.askedAt = clock, sent
}

// end cancels the handlers, and reports whether they had not been already.
func (l *lease) end(cause error) bool {
	first := l.ctx != nil && l.ctx.Err() == nil
	if l.until = (time.Time{}); first {
		l.cancel(cause)
	}
	return first
}

func (d *Dispatcher) beat() time.Duration { return d.cfg.Lease / BeatsPerLease }

// HoldsLease is false while the database takes no renewals.
func (d *Dispatcher) HoldsLease() (holds bool) {
	d.ask(func(s *scheduler) { holds = s.lease.holds(s.now) })
	return holds
}

// join starts a lease under a new id. Whatever is held under the former one, if any, can no longer be settled.
func (d *Dispatcher) join(ctx context.Context, former int64) error {
	sent := time.Now()
	node, err := move.Join(ctx, d.conns.any(), d.cfg.Name, d.serves, former)
	if err == nil {
		d.tell(func(s *scheduler) { s.renewed(node, sent) })
	}
	return err
}

// Heartbeat renews the lease, or starts a new one if the database no longer has it.
func (d *Dispatcher) Heartbeat(ctx context.Context) {
	var node int64
	d.ask(func(s *scheduler) { node = s.lease.node })

	// The limit leaves time to try a new connection if this one has stalled.
	limited, cancel := context.WithTimeout(ctx, 2*d.beat())
	defer cancel()
	sent := time.Now()
	err := move.Renew(limited, d.conns.any(), node)
	switch {
	case err == nil:
		d.tell(func(s *scheduler) { s.renewed(node, sent) })
	case errors.Is(err, move.ErrSuperseded):
		d.tell((*scheduler).loseLease)
		d.cfg.Log.Warn("this node's rows are gone, by a takeover or a DELETE, so it joins again", "node", d.cfg.Name)
		err = d.join(limited, node)
	}
	d.failed(ctx, "renew the lease", err)
}

// takeOver frees the messages of nodes whose leases have run out, if this node's own is steady.
func (d *Dispatcher) takeOver(ctx context.Context) error {
	var node int64
	d.ask(func(s *scheduler) {
		if s.lease.holds(s.now) {
			node = s.lease.node
		}
	})
	if node == 0 {
		return nil
	}
	sent := time.Now()
	expired, clock, err := move.Expired(ctx, d.conns.claim, node)
	if err != nil || clock == 0 {
		return err
	}
	d.ask(func(s *scheduler) {
		if s.lease.sawClock(clock, sent, s.now); !s.lease.mayTakeOver(s.now) {
			expired = nil
		}
	})
	taken, err := move.TakeOver(ctx, d.conns.claim, expired)
	for _, t := range taken {
		if !t.Stopped {
			d.cfg.Observer.NodeLost(t.Name, t.Messages)
		}
	}
	return err
}
