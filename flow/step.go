package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// StepOption sets something on a step or an undo.
type StepOption func(*limits)

type limits struct {
	timeout  time.Duration
	attempts int
}

// Attempts is how often the step may fail before its failure is stored. By default it is the queue's.
func Attempts(n int) StepOption { return func(l *limits) { l.attempts = n } }

// Timeout is when the context of each try is cancelled. By default it is the queue's.
func Timeout(d time.Duration) StepOption { return func(l *limits) { l.timeout = d } }

// Step calls fn at least once, and never again once its result is stored, which is before Step returns. The result has
// been through JSON, on the first run too.
//
// An error is retried by the queue's policy, with the step's own attempts, and may be a [handlers.Outcome]. After the
// last attempt, or at [handlers.Reject], the failure is stored and Step returns it as an [*Error]. Any other error from
// Step means that the function must return. If it does not, its further calls do nothing.
func Step[T any](
	ctx context.Context, name string, fn func(ctx context.Context) (T, error), opts ...StepOption,
) (T, error) {
	a := action{plain: func(ctx context.Context) (encoder, error) { return encoding(fn(ctx)) }, opts: opts}
	return result[T](name)(call(ctx, name, tables.KindStep, func(r *run, s *tables.Step) { r.act(ctx, s, a) }))
}

// Tx is [Step] in a READ COMMITTED transaction. What fn writes and publishes through tx commits with its result, once.
func Tx[T any](
	ctx context.Context, name string, fn func(ctx context.Context, tx *gorm.DB) (T, error), opts ...StepOption,
) (T, error) {
	a := action{
		inTx: func(ctx context.Context, tx *gorm.DB) (encoder, error) { return encoding(fn(ctx, tx)) }, opts: opts,
	}
	return result[T](name)(call(ctx, name, tables.KindTx, func(r *run, s *tables.Step) { r.act(ctx, s, a) }))
}

// result decodes what a call returns. If it cannot, the run is retried as it stands.
func result[T any](name string) func(*run, string, error) (T, error) {
	return func(r *run, text string, err error) (value T, _ error) {
		if err != nil {
			return value, err
		}
		if value, err = decode[T](text); err != nil {
			err = fmt.Errorf("what is stored for step %q does not decode as %v: %w", name, reflect.TypeFor[T](), err)
			r.clash.CompareAndSwap(nil, &err)
		}
		return value, err
	}
}

// action is the function of a step or an undo.
type action struct {
	plain func(context.Context) (encoder, error)
	inTx  func(context.Context, *gorm.DB) (encoder, error)
	opts  []StepOption
}

// stepKey is where a step's context has its idempotency key.
type stepKey struct{}

// Key returns a key for another system's idempotency, in a step or an undo. It is the same on every try, and differs
// between steps and between runs. It has 32 hexadecimal digits. Outside a step it is empty.
func Key(ctx context.Context) string {
	s, ok := ctx.Value(stepKey{}).(*tables.Step)
	if !ok {
		return ""
	}
	return strings.TrimPrefix(move.Digest(s.RunID, s.Name), "#")
}

// act tries a step once.
func (r *run) act(ctx context.Context, s *tables.Step, a action) {
	var l limits
	l.timeout, l.attempts = r.delivery.Limits()
	for _, opt := range a.opts {
		opt(&l)
	}
	if l.attempts < 1 || l.timeout < time.Millisecond {
		r.halt = fmt.Errorf("step %q has %d attempts of %v; it needs at least 1 of 1ms", s.Name, l.attempts, l.timeout)
	}
	if r.halt != nil || !r.mayAct(ctx, s) {
		return
	}
	if s.StartedAt == 0 {
		s.StartedAt = r.now()
	}
	r.delivery.Allow(l.timeout)
	timed, cancel := context.WithTimeout(context.WithValue(ctx, stepKey{}, s), l.timeout)
	defer cancel()
	try := r.tryPlain
	if a.inTx != nil {
		try = r.tryInTx
	}
	if r.watchers != nil {
		try = r.watched(try)
	}
	r.halt = errors.New("a step panicked, and the workflow's function recovered") // unless it returns
	failure := try(timed, s, a)
	switch {
	case failure == nil:
	case ctx.Err() != nil || r.clash.Load() != nil: // which is no fault of the step's
		r.halt = cmp.Or(context.Cause(ctx), failure)
	case timed.Err() != nil:
		r.fail(s, fmt.Errorf("timed out after %v: %w", l.timeout, failure), l.attempts)
	default:
		r.fail(s, failure, l.attempts)
	}
}

// tryPlain returns the step's own failure. Anything else that goes wrong halts the run.
func (r *run) tryPlain(ctx context.Context, s *tables.Step, a action) (failure error) {
	r.progress.begin(r.delivery, r.row, s.Name)
	defer r.progress.end()
	value, failure := a.plain(ctx)
	if r.halt = nil; failure == nil {
		if r.halt = r.succeed(s, value); r.halt == nil {
			r.commit()
		}
	}
	return failure
}

func (r *run) tryInTx(ctx context.Context, s *tables.Step, a action) (failure error) {
	var change *move.RunChange
	before, pending := *s, r.pending
	err := r.delivery.Transact(ctx, func(ctx context.Context, tx *sqldb.Tx) (*move.RunChange, error) {
		*s, r.pending = before, pending // as a try that lost a deadlock may have left them
		var value encoder
		if value, failure = a.inTx(ctx, r.w.host.Store().Wrap(ctx, tx)); failure != nil {
			return nil, failure
		}
		err := r.succeed(s, value)
		change = r.change()
		return change, err
	})
	if r.halt = nil; failure != nil && handlers.OutcomeOf(err).Action != handlers.ActionSnooze {
		return failure
	}
	r.committed(change, err)
	if failure != nil && handlers.OutcomeOf(failure).Action == handlers.ActionSnooze {
		return failure
	}
	return nil
}

func (r *run) succeed(s *tables.Step, value encoder) error {
	if clash := r.clash.Load(); clash != nil {
		return *clash
	}
	text, err := value(fmt.Sprintf("the result of step %q", s.Name), r.w.host.MaxBody())
	if err == nil {
		s.Result, s.Attempts = text, s.Attempts+1
		r.store(s, tables.StepDone)
	}
	return err
}

// fail has a step tried again, or stores its failure. An undo has no way round, so it becomes a dead letter.
func (r *run) fail(s *tables.Step, failure error, attempts int) {
	asked := handlers.OutcomeOf(failure)
	if asked.Action == handlers.ActionSnooze {
		s.Until = r.now().Add(asked.Delay)
		r.store(s, tables.StepWaiting)
		r.park(s, tables.ForSnooze)
		return
	}
	named, before := fmt.Errorf("step %q: %w", s.Name, failure), s.Attempts
	last := asked.Action == handlers.ActionReject
	if s.Error = failureOf(named, s.Name); last || !r.delivery.Free() {
		s.Attempts++
		last = last || s.Attempts >= attempts
	}
	if last && s.Kind != tables.KindUndo {
		r.store(s, tables.StepFailed)
		r.commit()
		return
	}
	switch {
	case last:
		s.Attempts, named = 0, handlers.Reject(errors.New(named.Error())) // so that a replay has all its attempts
	case asked.Action == handlers.ActionDuplicate:
		named = errors.New(named.Error())
	}
	r.store(s, tables.StepRetrying)
	r.setState(tables.RunWaiting, tables.ForRetry, s.Name)
	r.leave(named)
	r.exit.Attempts = before
}
