package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/acktable/acktable/dispatcher"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables/admin"
	"github.com/acktable/acktable/tables/sqldb"
)

// After its grace period, Stop takes at most this long to record and leave.
const stopOverrun = 2 * time.Second

// run is what exists between Start and Stop.
type run struct {
	node      *dispatcher.Dispatcher // nil if this process consumes nothing
	pollers   []dispatcher.Poller
	audit     admin.Audit // with what was stored at the start
	alerts    *alerter
	scheduler gocron.Scheduler

	// Only under RunDue.
	interrupt func()
	ended     chan struct{}
}

// Start binds the registered queues and returns once polling has begun. The context
// bounds only the start. An engine that has stopped can be started again.
func (e *Engine) Start(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	r, err := e.start(ctx, false)
	if err != nil {
		return failure("start", err)
	}
	e.run = r
	e.node.Store(r.node)
	return nil
}

// Run is Start, a wait for the end of ctx, and Stop. It returns nil after a clean stop, also if ctx ends during the
// start.
func (e *Engine) Run(ctx context.Context) error {
	if err := e.Start(ctx); err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
		return err
	}
	<-ctx.Done()
	return e.Stop(context.WithoutCancel(ctx))
}

// RunDue is Start and Stop in one call, for tests and for processes that do not stay up.
// It runs each due message once, also those that handlers publish meanwhile, and returns
// how many it ran. A call of Stop interrupts it.
func (e *Engine) RunDue(ctx context.Context) (ran int, err error) {
	e.due.Lock()
	defer e.due.Unlock()
	running, interrupt := context.WithCancel(ctx)
	defer interrupt()
	e.mu.Lock()
	r, err := e.start(ctx, true)
	if err == nil {
		e.run, r.interrupt, r.ended = r, interrupt, make(chan struct{})
	}
	e.mu.Unlock() // since a handler may call Stop
	if err != nil {
		return 0, failure("run due messages", err)
	}
	defer close(r.ended)
	if r.node != nil {
		ran, err = r.node.RunDue(running)
	}
	err = errors.Join(err, e.stop(ctx, r))
	e.mu.Lock()
	defer e.mu.Unlock()
	e.run = nil
	return ran, failure("run due messages", err)
}

// start does the jobs that are due at once before it returns, if the run is manual.
func (e *Engine) start(ctx context.Context, manual bool) (*run, error) {
	if e.run != nil {
		return nil, ErrRunning
	}
	queues := e.queues()
	consumes := len(queues) > 0 && !e.cfg.PublishOnly
	transactional := slices.ContainsFunc(queues, func(q dispatcher.Queue) bool { return q.Transactional || q.Workflow })
	if err := dispatcher.CheckPool(e.store.PoolSize(), transactional); consumes && err != nil {
		return nil, err
	}
	if err := e.prepare(ctx); err != nil {
		return nil, err
	}
	if err := e.warnOfRisks(ctx, consumes && transactional); err != nil {
		return nil, err
	}
	audit, err := e.declare(ctx, queues) // whose steps have time limits of their own
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, sqldb.Timeout)
	defer cancel()
	var lanes *laneMap
	if err = e.storeLanes(ctx); err == nil {
		lanes, err = e.readLanes(ctx, nil)
	}
	if err == nil {
		err = e.declareSchedules(ctx)
	}
	if err != nil {
		return nil, err
	}

	audit.Lanes = lanes.bases
	r := &run{pollers: e.cfg.pollers(queues, lanes), audit: audit}
	r.alerts = newAlerter(e.store, e.cfg.Logger, e.cfg.OnAlert)
	if consumes {
		host, _ := os.Hostname()
		r.node, err = dispatcher.Start(ctx, dispatcher.Config{
			Store:    e.store,
			Name:     fmt.Sprintf("%s:%d", host, os.Getpid()),
			Queues:   queues,
			Pollers:  r.pollers,
			Lease:    e.cfg.Lease,
			Keys:     e.keys,
			MaxBody:  e.cfg.MaxBodyBytes,
			Log:      e.cfg.Logger,
			Observer: r.alerts,
			Manual:   manual,

			FailingAfter: e.cfg.FailingAfter,
		})
		if err != nil {
			return nil, err
		}
	}
	jobs := e.jobs(r)
	for i, j := range jobs {
		if manual && j.atOnce {
			j.run(ctx)
			jobs[i].atOnce = false
		}
	}
	if r.scheduler, err = startJobs(jobs); err != nil {
		return nil, errors.Join(err, r.stop(ctx))
	}
	return r, nil
}

// Stop hands back the messages that have not started, lets running handlers finish
// for Config.StopGrace, cancels the rest and records what finished. It returns at
// most 2 s after the grace period, with an error if anything was left unfinished.
//
// A context that is already cancelled is ignored. One that ends during Stop cuts
// the grace period short. Publishing still works afterwards.
func (e *Engine) Stop(ctx context.Context) error {
	e.mu.Lock()
	r := e.run
	if r != nil && r.ended != nil {
		e.mu.Unlock()
		r.interrupt()
		<-r.ended
		return nil
	}
	defer e.mu.Unlock()
	if r == nil {
		return nil
	}
	e.run = nil
	e.node.Store(nil)
	return failure("stop", e.stop(ctx, r))
}

func (e *Engine) stop(ctx context.Context, r *run) error {
	if ctx.Err() != nil {
		ctx = context.WithoutCancel(ctx)
	}
	grace, cancel := context.WithTimeout(ctx, e.cfg.StopGrace)
	defer cancel()
	return fault.Unfinished.Mark(r.stop(grace))
}

func (r *run) stop(grace context.Context) error {
	overrun, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(grace, func() { time.AfterFunc(stopOverrun, cancel) })()

	// On a goroutine, since a driver may not return as soon as it is cancelled.
	done := make(chan error, 1)
	go func() {
		if r.node != nil {
			r.node.Drain(grace)
		}
		var err error
		if r.scheduler != nil {
			_ = r.scheduler.Shutdown() // it fails only for a job that is slow to return
		}
		if r.node != nil {
			err = r.node.Close(overrun)
		}
		done <- err
	}()
	defer r.alerts.close(overrun)
	select {
	case err := <-done:
		return err
	case <-overrun.Done():
		return errors.New("the database did not answer in time; unrecorded messages run again once the lease ends")
	}
}
