package dispatcher

import (
	"errors"
	"time"

	"github.com/acktable/acktable/tables/move"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/tables"
)

const quickRetry = 200 * time.Millisecond

// unfit is the error of a message that ends without being run.
type unfit struct {
	outcome tables.Outcome
	error
}

// flatten copies what matters out of a handler's error, so that none of the
// handler's code runs later under the dispatcher's lock.
func flatten(err error) error {
	if errors.Is(err, handlers.ErrNotAcked) {
		return handlers.ErrNotAcked
	}
	flat := handlers.Outcome{Reason: errors.New(tables.ErrorText(err))}
	if asked, ok := errors.AsType[*handlers.Outcome](err); ok {
		flat.Action, flat.Delay = asked.Action, max(asked.Delay, 0)
	}
	return &flat
}

// attempts is the stored count, within a range that adding one cannot overflow.
func (j *job) attempts() int { return min(max(j.Attempts, 0), 1<<30) }

// result decides what becomes of a message whose run ended with err.
func (j *job) result(err error) move.Result {
	policy := j.seat.queue.Policy
	r := move.Result{Queue: j.seat.queue.Name, Ack: j.Ack, Attempts: j.attempts()}
	if err == nil {
		r.Outcome = tables.Done
		r.Attempts++
		return r
	}
	if unrun, ok := errors.AsType[unfit](err); ok {
		r.Outcome, r.Error = unrun.outcome, unrun.Error()
		return r
	}
	asked, ok := errors.AsType[*handlers.Outcome](err)
	if !ok {
		asked = &handlers.Outcome{}
	}
	if asked.Action == handlers.ActionSnooze {
		r.Delay = asked.Delay
		return r
	}

	r.Attempts++
	if asked.Action == handlers.ActionDuplicate {
		r.Outcome = tables.Duplicate
		return r
	}
	r.Error = tables.ErrorText(err)
	if r.Ack%tables.LaneWidth < tables.LaneWidth-1 {
		r.Ack++
	}
	switch {
	case asked.Action == handlers.ActionReject || r.Attempts >= policy.Attempts:
		r.Outcome = tables.Dead
	case asked.Action == handlers.ActionRetryAfter:
		r.Delay = asked.Delay
	case asked.Action != handlers.ActionRetryLater && r.Ack%tables.LaneWidth < tables.RetryOffset:
		r.Delay = min(quickRetry, policy.Backoff)
	default:
		backoff := policy.backoff(r.Attempts)
		r.Jitter = backoff / 4
		r.Delay = backoff - r.Jitter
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
