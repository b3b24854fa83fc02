// Package dispatcher takes messages from the table to their handlers and back.
//
// A message's way is poll.go, claim.go, workers.go, run.go and settle.go, in that
// order; held.go and lease.go keep the node's right to it. plan.go and batch.go serve the handlers
// that ask for a transaction or a batch, order.go ordered queues, limits.go limited ones,
// and control.go operators.
//
// It is internal to acktable: applications import engine and handlers, and
// nothing here is kept compatible between releases.
package dispatcher

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/acktable/acktable/tables/sqldb"

	"github.com/acktable/acktable/tables"
)

// Config is what a dispatcher runs. Every field but Manual is required.
type Config struct {
	Store    *sqldb.DB
	Name     string // of this node, for people
	Queues   []Queue
	Pollers  []Poller
	Lease    time.Duration
	MaxBody  int
	Log      *slog.Logger
	Observer Observer
	Manual   bool // poll only in RunDue
}

// Poller serves the fresh rows or the retries of one lane.
type Poller struct {
	Ack      int // the lowest that it takes
	Workers  int
	Interval time.Duration
	// TableNames, if any, are the routing keys that are expected in its lane.
	TableNames []string
}

// Observer hears of what must not go unnoticed. Its methods must not block.
type Observer interface {
	// DeadLetters reports messages that ended for one reason; uid is one of them.
	DeadLetters(queue string, count int, uid, reason string)
	// Hung reports a handler that has not returned long after its timeout.
	Hung(queue, uid string, running time.Duration)
	// NodeLost reports a lease that ran out, this node's or another's.
	NodeLost(name string, messages int)
	// DatabaseFailed reports an operation that will be tried again.
	DatabaseFailed(operation string, err error)
}

// Dispatcher is one node. It starts once and stops once.
type Dispatcher struct {
	cfg        Config
	serves     tables.Serves
	tableNames []string
	queues     []*queue
	pollers    []*poller

	txs       *sqldb.TxPool
	txSlots   int  // how many transactions may run at once
	txElastic bool // unless a seat has none

	leaseConn, claimConn, settleConn *sqldb.Conn
	pollWake, settleWake, assistWake signal
	stopLoops                        context.CancelFunc
	loops                            sync.WaitGroup

	// Only the poll loop touches these.
	others         tables.Claims
	peeks, glances pace
	draining       time.Duration // the longest interval of the pollers whose claims have left rows behind since the last glance
	rounds         int

	mu          sync.Mutex // guards all below, and the state of every poller, seat, stream and job
	lease       lease
	streams     map[tables.Stream]*stream
	held        map[int64]*job // claimed and not yet released, by message id
	inOrder     []*job         // the same by claim, which is nearly by id, and some that are released
	waiting     load           // held and not started
	running     int            // workers in use
	transacting int            // of those, by transactional queues
	inBatch     int            // jobs in batches
	ripe        []*batch       // waiting for a worker
	progress    int            // counts messages claimed, routed or given their turn
	stored      tables.Queues  // as of the last Sync
	unique      int            // held jobs with a unique key
	recheck     bool           // keys wait to be freed
	ran         map[int64]bool // under Config.Manual, those that have had their turn
	suspects    []*job         // held messages that have been through several crashes
	turn        int            // the poller that starts the next job
	settler     settler
	stale       bool // the stored claim names messages that are no longer held
	flush       bool // and it should be rewritten now
	stopping    bool
}

// load is a number of messages and the size of their bodies.
type load struct{ rows, bytes int }

func (l *load) add(m *tables.Message, sign int) {
	l.rows += sign
	l.bytes += sign * m.Size
}

// signal wakes a loop, without waiting for it.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Start joins as a node and begins to poll. The context bounds only the start.
func Start(ctx context.Context, cfg Config) (*Dispatcher, error) {
	d := &Dispatcher{
		cfg:        cfg,
		serves:     tables.Serves{Bindings: bindingsOf(cfg.Queues)},
		leaseConn:  cfg.Store.Reserve(cfg.Lease),
		claimConn:  cfg.Store.Reserve(cfg.Lease),
		settleConn: cfg.Store.Reserve(cfg.Lease),
		pollWake:   make(signal, 1),
		settleWake: make(signal, 1),
		assistWake: make(signal, 1),
		streams:    map[tables.Stream]*stream{},
		held:       map[int64]*job{},
	}
	d.tableNames = d.serves.Bindings.AllTableNames()
	d.openTxPool()
	for _, q := range cfg.Queues {
		d.queues = append(d.queues, &queue{Queue: q})
	}
	for _, p := range cfg.Pollers {
		d.pollers = append(d.pollers, newPoller(p, d.queues))
		d.serves.Pollers = append(d.serves.Pollers, p.Ack)
	}

	err := d.keepAlive(ctx)
	if err == nil {
		err = d.sync(ctx)
	}
	if err == nil {
		err = d.join(ctx)
	}
	if err != nil {
		d.closeConns()
		return nil, err
	}
	ctx, d.stopLoops = context.WithCancel(context.Background())
	if cfg.Manual {
		d.ran = map[int64]bool{}
	} else {
		d.loops.Go(func() { d.poll(ctx) })
	}
	d.loops.Go(func() { d.settle(ctx) })
	if assisted(cfg.Store) {
		d.loops.Go(func() { d.assist(ctx) })
	}
	return d, nil
}

func (d *Dispatcher) closeConns() {
	d.leaseConn.Close()
	d.claimConn.Close()
	d.settleConn.Close()
	d.txs.Close()
}

// failed reports a database error, unless the node is being shut down.
func (d *Dispatcher) failed(ctx context.Context, operation string, err error) {
	if ctx.Err() == nil {
		d.cfg.Observer.DatabaseFailed(operation, err)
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
