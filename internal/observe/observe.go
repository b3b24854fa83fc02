// Package observe tells metrics and traces how each run of a handler ended.
package observe

import (
	"context"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/work"
)

// Result is how one run of a handler ended.
type Result string

// The results. A run that failed is retried, unless it was the last attempt.
const (
	Done      Result = "done"
	Duplicate Result = "duplicate"
	Snoozed   Result = "snoozed"
	Failed    Result = "failed"
	Rejected  Result = "rejected"
	Panicked  Result = "panicked"
)

// Results lists them.
var Results = []Result{Done, Duplicate, Snoozed, Failed, Rejected, Panicked}

// Runs makes a middleware that calls begin before each run, and
// the function that begin returns after it. Unlike the handler's error, the result takes
// account of Ack, Nack and panics.
func Runs(begin func(context.Context, *handlers.Message) (context.Context, func(Result))) handlers.Middleware {
	return func(next handlers.HandleFunc) handlers.HandleFunc {
		return func(ctx context.Context, m *handlers.Message) error {
			ctx, end := begin(ctx, m)
			result := Panicked
			defer func() { end(result) }()
			witness := &work.Witness{Inner: m.Acknowledger}
			m.Acknowledger = witness
			err := next(ctx, m)
			result = ResultOf(witness.Result(err))
			return err
		}
	}
}

// ResultOf is the result of returning err.
func ResultOf(err error) Result {
	if err == nil {
		return Done
	}
	switch handlers.OutcomeOf(err).Action {
	case handlers.ActionDuplicate:
		return Duplicate
	case handlers.ActionSnooze:
		return Snoozed
	case handlers.ActionReject:
		return Rejected
	default:
		return Failed
	}
}
