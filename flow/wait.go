package flow

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/acktable/acktable/tables"
)

// Sleep returns once d has passed since the run first came to it. Meanwhile the run holds no worker or connection.
// An error means that the function must return.
func Sleep(ctx context.Context, name string, d time.Duration) error {
	_, _, err := call(ctx, name, tables.KindSleep, func(r *run, s *tables.Step) {
		if r.begin(s, max(d, 0)); s.Until <= r.now() {
			r.store(s, tables.StepDone)
		} else {
			r.park(s, tables.ForSleep)
		}
	})
	return err
}

// Wait returns the value of the run's signal with this name, or an error that is [ErrTimeout] if none was sent within
// the timeout. Whichever it is, it is so for good. A timeout of 0 is none. Any other error means that the function
// must return.
func Wait[T any](ctx context.Context, name string, timeout time.Duration) (T, error) {
	return result[T](name)(call(ctx, name, tables.KindWait, func(r *run, s *tables.Step) {
		if first := r.begin(s, timeout); first && timeout == 0 {
			s.Until = 0
		}
		switch body, err := received[T](r.signals, s); {
		case err != nil:
			r.halt = fmt.Errorf("signal %q does not decode as %v; send it again in a form that does: %w",
				name, reflect.TypeFor[T](), err)
		case body != "": // which every rerun would see too, so it needs no commit of its own
			s.Result = body
			r.store(s, tables.StepDone)
		case s.Until != 0 && s.Until <= r.loadedAt:
			s.Error = failureOf(fmt.Errorf("waiting for %q: %w", name, ErrTimeout), name)
			r.store(s, tables.StepFailed)
			r.commit()
		default:
			r.park(s, tables.ForSignal)
		}
	}))
}

// received returns the first of a wait's signals that decodes. One that came in time and does not has still beaten
// the timeout, so a later one may take its place.
func received[T any](signals []tables.Signal, s *tables.Step) (body string, err error) {
	for _, signal := range signals {
		if signal.Name == s.Name && (err != nil || s.Until == 0 || signal.CreatedAt <= max(s.Until, s.StartedAt)) {
			if _, err = decode[T](signal.Body); err == nil {
				return signal.Body, nil
			}
		}
	}
	return "", err
}

// begin fixes the end of a wait, if this is the first time that the run comes to it.
func (r *run) begin(s *tables.Step, d time.Duration) (first bool) {
	if first = s.State == ""; first {
		r.store(s, tables.StepWaiting)
		s.Until = s.StartedAt.Add(d)
	}
	return first
}
