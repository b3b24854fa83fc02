package dispatcher

import (
	"context"
	"math"
	"time"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// The methods in this file are what package flow asks of the node that holds a run's message.
// Only the handler's goroutine, or one that it waits for, calls them.

// endless stands in for the timeout of a workflow's delivery, whose steps have their own.
const endless = 100 * 365 * 24 * time.Hour

// RunsWorkflow lets middleware tell, through [work.IsWorkflow].
func (v *delivery) RunsWorkflow() bool { return v.job.consumer.queue.Workflow }

// Row returns the message.
func (v *delivery) Row() *tables.Message { return v.job.Message }

// Limits returns the queue's, which are those of each step.
func (v *delivery) Limits() (timeout time.Duration, attempts int) {
	policy := v.job.consumer.queue.Policy
	return policy.Timeout, policy.Attempts
}

// Free reports whether a failure of this delivery costs no attempt.
func (v *delivery) Free() bool { return v.job.free() }

// Allow says that a step with a timeout begins.
func (v *delivery) Allow(timeout time.Duration) {
	v.extra.Store(int64(time.Since(v.job.started) + min(timeout, endless) - v.job.consumer.queue.Policy.Timeout))
}

// ShouldYield reports whether the run should begin no further step on this node.
func (v *delivery) ShouldYield() (yield bool) {
	v.d.ask(func(s *scheduler) { yield = s.stopping || v.job.consumer.paused() || v.job.absence.yields })
	return yield
}

// ReadFew reads on the node's connection for claims, which waits meanwhile. A pool keeps few idle connections by
// default, so steady reads there would keep it dialling.
func (v *delivery) ReadFew(fn func(sqldb.Session) error) error {
	return v.d.conns.claim.Read(v.d.looping, fn)
}

// Commit stores a run's change with the next results that the node records.
func (v *delivery) Commit(change *move.RunChange) error {
	done := make(chan error, 1)
	v.d.settler.add(entry{job: v.job, run: change, done: done})
	if err := <-done; err != nil {
		return handlers.Snooze(0) // the lease has ended
	}
	if !change.Stored {
		return errCancelled
	}
	if len(change.Steps) > 0 { // and not just a report from within a step, which may yet panic
		v.job.startAfresh()
	}
	return nil
}

// Transact stores the change that fn returns in fn's own transaction.
func (v *delivery) Transact(ctx context.Context, fn func(context.Context, *sqldb.Tx) (*move.RunChange, error)) error {
	d, j := v.d, v.job
	if cap(d.stepSlots) == 0 {
		return CheckPool(d.cfg.Store.PoolSize(), true)
	}
	select {
	case d.stepSlots <- struct{}{}:
		defer func() { <-d.stepSlots }()
	case <-ctx.Done():
		return handlers.Snooze(databasePause)
	}
	err := pastDeadlocks(func() error {
		return d.conns.txs.Run(ctx, func(ctx context.Context, tx *sqldb.Tx) error {
			var change *move.RunChange
			err := work.InTransaction(func() (err error) {
				change, err = fn(ctx, tx)
				return err
			})
			if err != nil {
				return err
			}
			return move.Checkpoint(tx, j.node, j.Message, change)
		})
	})
	if d.excused(j.lease, err) {
		return handlers.Snooze(databasePause)
	}
	if err == nil {
		j.startAfresh()
	}
	return err
}

// Leave has a change stored with the result of the delivery.
func (v *delivery) Leave(exit move.RunExit) { v.exit = &exit }

// startAfresh forgets the failures from before a run's progress.
func (j *job) startAfresh() { j.Attempts, j.Ack = 0, j.Ack-j.Ack%tables.LaneWidth }

// resultOfRun is [job.result] for a delivery that left a change. A step that has failed counts its own attempts.
func (j *job) resultOfRun(end *ending, exit *move.RunExit) move.Result {
	policy := j.consumer.queue.Policy
	if j.startAfresh(); exit.Attempts >= 0 {
		j.Attempts, j.Ack = exit.Attempts, j.Ack+min(exit.Attempts, tables.LaneWidth-1)
		policy.Attempts = math.MaxInt
	}
	r := j.resultBy(policy, end)
	if end != nil && end.action == handlers.ActionSnooze {
		r.WaitsFor = exit.WaitsFor
	}
	if exit.Within > 0 && r.Delay > exit.Within-r.Jitter {
		r.Delay, r.Jitter = exit.Within, 0
	}
	return r
}

// wakeRuns looks at new signals, if a tick or a commit has asked for that.
func (p *poller) wakeRuns(ctx context.Context) error {
	if !p.signalled {
		return nil
	}
	p.signalled = false
	woken, err := move.Wake(ctx, p.d.conns.claim)
	p.routed(move.Routed{Woken: woken})
	p.readInbox()
	return err
}
