package dispatcher

import (
	"time"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/seal"
	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
)

const (
	quickRetry = 200 * time.Millisecond
	// A breaker's trial that fails makes way for others. It comes forward when the breaker closes or has no other.
	trialPause = 10 * time.Minute
	// A message that stopped its queue waits until all nodes have heard of that.
	stopPause = time.Second
	// A message that lacks a key runs at most this long after the deploy that brings it.
	longestKeyWait = time.Minute
)

// ending is how a run ended that did not simply succeed. It is a copy of what matters in the handler's error,
// so that none of the handler's code runs later.
type ending struct {
	action handlers.Action // empty for a plain failure
	delay  time.Duration
	text   string
	stop   bool           // its queue
	locked bool           // by a key that this process lacks, which is no fault of the message's
	unrun  tables.Outcome // set if the message ends without a run
}

func endingOf(err error) *ending {
	if err == nil {
		return nil
	}
	asked := handlers.OutcomeOf(err)
	return &ending{
		action: asked.Action, delay: max(asked.Delay, 0), text: tables.ErrorText(err),
		stop:   isStop(asked.Reason),
		locked: asked.Action == "" && seal.IsError(err),
	}
}

func isStop(reason error) bool {
	_, ok := reason.(*work.StopError) //nolint:errorlint // it runs none of the handler's code
	return ok
}

// free reports whether the run is an extra one, whose failure costs no attempt.
func (j *job) free() bool { return j.Trial || j.WaitsFor == tables.ForRecovery }

// attempts is the stored count, within a range that adding one cannot overflow.
func (j *job) attempts() int { return min(max(j.Attempts, 0), 1<<30) }

// lastAttempt is false for a run, whose steps have attempts of their own.
func (j *job) lastAttempt() bool {
	q := j.consumer.queue
	return !q.Workflow && !j.free() && j.attempts()+1 >= q.Policy.Attempts
}

// result decides what becomes of a message's row.
func (j *job) result(end *ending) move.Result { return j.resultBy(j.consumer.queue.Policy, end) }

func (j *job) resultBy(policy Policy, end *ending) move.Result {
	r := move.Result{Queue: j.consumer.queue.Name, Ack: j.Ack, Attempts: j.attempts() + 1}
	switch {
	case end == nil:
		r.Outcome = tables.Done
		return r
	case end.unrun != "":
		r.Outcome, r.Error, r.Attempts = end.unrun, end.text, j.attempts()
		return r
	case end.action == handlers.ActionSnooze:
		r.Delay, r.Attempts = end.delay, j.attempts()
		return r
	case end.action == handlers.ActionDuplicate:
		r.Outcome = tables.Duplicate
		return r
	}

	r.Error, r.Fixed = end.text, end.action == handlers.ActionRetryAfter
	if (j.free() || end.stop) && !end.locked && end.action != handlers.ActionReject {
		return j.uncharged(r, policy, end)
	}
	if r.Ack%tables.LaneWidth < tables.LaneWidth-1 {
		r.Ack++
	}
	switch {
	case end.locked:
		r.Attempts, r.Delay = j.attempts(), min(policy.backoff(r.Ack%tables.LaneWidth), longestKeyWait)
	case end.action == handlers.ActionReject || r.Attempts >= policy.Attempts:
		r.Outcome = tables.Dead
	case end.action == handlers.ActionRetryAfter:
		r.Delay = end.delay
	case end.action != handlers.ActionRetryLater && r.Ack%tables.LaneWidth < tables.RetryOffset:
		r.Delay = min(quickRetry, policy.Backoff)
	default:
		backoff := policy.backoff(r.Attempts)
		r.Jitter = backoff / 4
		r.Delay = backoff - r.Jitter
	}
	return r
}

// uncharged completes the result of a failure that costs no attempt. A message that came forward does so only once
// for each attempt, or bad ones could go round for ever.
func (j *job) uncharged(r move.Result, policy Policy, end *ending) move.Result {
	switch r.Attempts = j.attempts(); {
	case r.Fixed:
		r.Delay = end.delay
	case end.stop:
		r.Delay = stopPause
	case j.Trial:
		r.Delay = trialPause
	default:
		r.Delay, r.Fixed = policy.backoff(r.Attempts), true
	}
	return r
}

// backoff is the longest wait after a number of failures. It doubles from the second.
func (p Policy) backoff(failures int) time.Duration {
	doublings := max(failures-2, 0)
	if p.Backoff > p.MaxBackoff>>doublings {
		return p.MaxBackoff
	}
	return p.Backoff << doublings
}
