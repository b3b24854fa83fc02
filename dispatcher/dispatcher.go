// Package dispatcher takes messages from the table to their handlers and back.
//
// A message's way is poll.go, claim.go, run.go and settle.go, in that order. On the way, transaction.go and batch.go
// serve the handlers that ask for those, and outcome.go says what a run's end means for its row.
//
// Those files do the I/O. What happens when is decided by types that have no I/O, goroutines or timers, and are
// told the time: [streams] says where to look for rows, [scheduler] how many to claim and which to start, with
// its [lease] and its [batcher], and [results] what to record next.
//
// It is internal to acktable: applications import engine and handlers, and
// nothing here is kept compatible between releases.
package dispatcher

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/acktable/acktable/internal/seal"
	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Config is what a dispatcher runs. Every field but Manual is required.
type Config struct {
	Store    *sqldb.DB
	Name     string // of this node, for people
	Queues   []Queue
	Pollers  []Poller
	Lease    time.Duration
	Keys     seal.Keys
	MaxBody  int
	Log      *slog.Logger
	Observer Observer
	// FailingAfter is how long everything in a queue must fail before that is an alarm.
	FailingAfter time.Duration
	Manual       bool // poll only in RunDue
}

// Poller serves the fresh rows or the retries of one lane.
type Poller struct {
	Ack      int // the lowest that it takes
	Workers  int
	Interval time.Duration
	// TableNames, if any, are the routing keys that are expected in its lane.
	TableNames []string
}

// Observer hears of what must not go unnoticed. Like the log, it is never called under a lock.
type Observer interface {
	// DeadLetters reports messages that ended for one reason; uid is one of them.
	DeadLetters(queue string, count int, uid, reason string)
	// Hung reports a handler that has not returned long after its timeout.
	Hung(queue, uid string, running time.Duration)
	// Undecryptable reports a message that waits for a key.
	Undecryptable(queue, uid, reason string)
	// NodeLost reports a lease that ran out, this node's or another's.
	NodeLost(name string, messages int)
	// Outage reports a step in one, on the node that took it.
	Outage(move.Change)
	// DatabaseFailed reports an operation that will be tried again.
	DatabaseFailed(operation string, err error)
}

// Dispatcher is one node. It starts once and stops once.
type Dispatcher struct {
	cfg      Config
	serves   tables.Serves
	conns    connections
	poller   *poller
	settler  *settler
	failures failureLog

	listeners     map[string]*listener // by broadcast queue
	listening     atomic.Int32         // how many of them run
	stopListeners context.CancelCauseFunc

	workflows bool          // it runs some
	stepSlots chan struct{} // bounds the transactions of their steps

	stopping  chan struct{}   // closed by Drain
	looping   context.Context // ends with the loops
	stopLoops context.CancelFunc
	loops     sync.WaitGroup

	mu        sync.Mutex // taken only by ask and step
	scheduler *scheduler
	alarm     *time.Timer // tells the scheduler when a time that it named has come
}

// Start joins as a node and begins to poll. The context bounds only the start.
func Start(ctx context.Context, cfg Config) (*Dispatcher, error) {
	slots := txSlotsFor(cfg.Store.Capacity())
	d := &Dispatcher{cfg: cfg, serves: servesOf(cfg), conns: connect(cfg, slots), scheduler: newScheduler(cfg, slots)}
	d.workflows = slices.ContainsFunc(cfg.Queues, func(q Queue) bool { return q.Workflow })
	d.stepSlots = make(chan struct{}, slots.size)
	d.stopping = make(chan struct{})
	if d.scheduler.lease.stopping = d.stopping; cfg.Manual && work.Stopping(ctx) != nil { // as package acktest asks
		d.scheduler.lease.stopping = work.Stopping(ctx)
	}
	d.poller, d.settler = newPoller(d), newSettler(d)
	d.alarm = time.AfterFunc(cfg.Lease, func() { d.tell(func(*scheduler) {}) })

	err := d.conns.keepAlive(ctx)
	if err == nil {
		err = d.sync(ctx)
	}
	if err == nil {
		err = d.subscribe(ctx)
	}
	if err == nil {
		err = d.join(ctx, 0)
	}
	if err != nil {
		d.alarm.Stop()
		d.conns.close()
		return nil, err
	}
	ctx, d.stopLoops = context.WithCancel(context.Background())
	d.looping = ctx
	if !cfg.Manual {
		d.loops.Go(func() { d.poller.run(ctx) })
	}
	d.listen()
	d.loops.Go(func() { d.settler.run(ctx) })
	if d.conns.overflow != nil {
		d.loops.Go(func() { d.settler.runOverflow(ctx) })
	}
	return d, nil
}

// ask puts a question to the scheduler. Nothing that fn does may let a job start.
func (d *Dispatcher) ask(fn func(*scheduler)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.scheduler.now = time.Now()
	fn(d.scheduler)
}

// tell gives the scheduler an event, and carries out what it decides.
func (d *Dispatcher) tell(event func(*scheduler)) {
	if j := d.step(event); j != nil {
		go d.work(j)
	}
}

// step is tell for a worker, which runs the first job that may start itself.
func (d *Dispatcher) step(event func(*scheduler)) *job {
	now := time.Now()
	d.mu.Lock()
	out := d.scheduler.step(now, event)
	if !out.alarm.IsZero() {
		d.alarm.Reset(out.alarm.Sub(now))
	}
	d.mu.Unlock()

	for _, j := range out.resumed {
		j.absence.resumed.send()
	}
	for _, b := range out.batches {
		go d.runBatch(b)
	}
	for _, j := range out.others {
		go d.work(j)
	}
	if out.claim {
		d.poller.wake.send()
	}
	if out.leaseLost {
		d.cfg.Observer.NodeLost(d.cfg.Name, out.held)
	}
	return out.first
}

// failed reports a database error, unless the node is being shut down or the next heartbeat deals with it.
func (d *Dispatcher) failed(ctx context.Context, operation string, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, move.ErrSuperseded) {
		d.cfg.Observer.DatabaseFailed(operation, err)
	}
}

// signal wakes a loop, without waiting for it.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// sleep waits for a signal or until the given time, which may be zero for never.
// It reports whether ctx is still alive.
func sleep(ctx context.Context, wake signal, until time.Time) bool {
	var alarm <-chan time.Time
	if !until.IsZero() {
		alarm = time.After(time.Until(until))
	}
	select {
	case <-wake:
	case <-alarm:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// earlier takes zero for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
