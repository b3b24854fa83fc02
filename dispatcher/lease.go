package dispatcher

import (
	"context"
	"errors"
	"time"

	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// BeatsPerLease is how many times Heartbeat and Upkeep must be called in one lease.
const BeatsPerLease = 5

var errLeaseLost = errors.New("acktable: this node lost its lease")

// lease is this node's right to what it holds. The host's clock only measures how
// long ago the database last confirmed it.
type lease struct {
	node   int64
	until  time.Time // a little before other nodes may take over
	steady time.Time // from when this node may take over from others
	timer  *time.Timer

	ctx    context.Context // the parent of every handler's
	cancel context.CancelCauseFunc
}

func (l *lease) holds(now time.Time) bool { return now.Before(l.until) }

func (d *Dispatcher) beat() time.Duration { return d.cfg.Lease / BeatsPerLease }

// join starts a lease under a new id. Whatever is held under an older one can no
// longer be settled.
func (d *Dispatcher) join(ctx context.Context) error {
	sent := time.Now()
	node, err := move.Join(ctx, d.leaseConn, d.cfg.Name, d.serves)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lease.node = node
	d.extend(sent)
	return nil
}

// Heartbeat renews the lease.
func (d *Dispatcher) Heartbeat(ctx context.Context) {
	d.mu.Lock()
	node := d.lease.node
	d.mu.Unlock()

	// The limit leaves time to try a new connection if this one has stalled.
	limited, cancel := context.WithTimeout(ctx, 2*d.beat())
	defer cancel()
	sent := time.Now()
	err := move.Renew(limited, d.anyConn(), node)
	switch {
	case err == nil:
		d.mu.Lock()
		d.extend(sent)
		d.mu.Unlock()
	case errors.Is(err, move.ErrSuperseded):
		d.mu.Lock()
		d.lapse()
		d.mu.Unlock()
		err = d.join(limited)
	}
	if err != nil {
		d.failed(ctx, "renew the lease", err)
	}
}

// anyConn is the lease's connection or, if handlers have taken its place in the pool, another.
func (d *Dispatcher) anyConn() *sqldb.Conn {
	for _, conn := range []*sqldb.Conn{d.leaseConn, d.settleConn, d.claimConn} {
		if conn.Ready() {
			return conn
		}
	}
	return d.leaseConn
}

// extend counts the lease from when its renewal was sent.
func (d *Dispatcher) extend(sent time.Time) {
	l, now := &d.lease, time.Now()
	if l.ctx != nil && l.until.Sub(now) < 2*d.beat() {
		// After an outage the other nodes need time to renew their leases too.
		l.steady = now.Add(d.cfg.Lease)
	}
	l.until = sent.Add(d.cfg.Lease - d.beat()/2)
	if l.ctx == nil || l.ctx.Err() != nil {
		l.ctx, l.cancel = context.WithCancelCause(context.Background())
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	l.timer = time.AfterFunc(l.until.Sub(now), func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if !l.holds(time.Now()) {
			d.lapse()
		}
	})
	d.startWorkers(now)
	d.pollWake.send()
}

// lapse cancels the handlers and starts no more. Finished results are kept: they
// can still be settled if no node has taken over.
func (d *Dispatcher) lapse() {
	if d.lease.ctx.Err() == nil {
		d.cfg.Observer.NodeLost(d.cfg.Name, len(d.held))
	}
	d.lease.until = time.Now()
	d.lease.cancel(errLeaseLost)
	d.handBack(time.Now())
	d.ripenAll()
}

// Upkeep keeps the node's connections open, frees the messages of dead nodes, and
// reports handlers that ignore their timeout.
func (d *Dispatcher) Upkeep(ctx context.Context) {
	now := time.Now()
	d.mu.Lock()
	if d.stale {
		d.flush = true
		d.pollWake.send()
	}
	for _, j := range d.held {
		if age := now.Sub(j.started); j.running() && !j.gathering() && age-d.cfg.Lease > j.seat.queue.Policy.Timeout {
			d.cfg.Observer.Hung(j.seat.queue.Name, j.UID, age)
		}
	}
	for _, q := range d.queues {
		if now.Sub(q.contended) > contendedFor {
			q.contended = time.Time{}
		}
	}
	node, steady := d.lease.node, d.lease.holds(now) && now.After(d.lease.steady)
	d.mu.Unlock()

	d.txs.Trim(d.beat())
	if err := d.keepAlive(ctx); err != nil {
		d.failed(ctx, "keep a connection", err)
	}
	if err := d.saveActivity(ctx, d.claimConn); err != nil {
		d.failed(ctx, "store the activity", err)
	}
	if !steady {
		return
	}
	taken, err := move.TakeOver(ctx, d.claimConn, node)
	for _, t := range taken {
		if !t.Stopped {
			d.cfg.Observer.NodeLost(t.Name, t.Messages)
		}
	}
	if err != nil {
		d.failed(ctx, "take over from a dead node", err)
	}
}

func (d *Dispatcher) keepAlive(ctx context.Context) error {
	if err := d.claimConn.KeepAlive(ctx); err != nil {
		return err
	}
	return d.settleConn.KeepAlive(ctx)
}
