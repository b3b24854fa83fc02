package handlers

import (
	"context"
	"errors"
	"fmt"

	"gorm.io/gorm"

	"github.com/acktable/acktable/internal/work"
)

// Steps are the parts of a [Pipeline] that turns events of type E into rows of type R.
// They run in this order, and an error stops them. Only Apply is required.
type Steps[E, R any] struct {
	// Parse reads the body. By default it decodes JSON, as [Func] does.
	Parse func(body []byte) (E, error)
	// Validate runs after the event's own Validate method, if it has one.
	Validate func(event E) error
	// Once names the idempotency key, as the option [Once] does. A duplicate goes no further.
	Once func(event E) string
	// Apply runs in a transaction, as in [Tx], and returns the rows that it affected.
	Apply func(ctx context.Context, tx *gorm.DB, event E) ([]R, error)
	// After runs once that has committed, at most once. Its error is only logged, so
	// publish a message from Apply for anything that must happen.
	After func(ctx context.Context, affected []R) error
}

// Pipeline makes a transactional handler from fixed steps, for keeping tables in sync
// with another system's events.
func Pipeline[E, R any](queue, tableName string, steps Steps[E, R]) Handler {
	h := funcHandler{queue: queue, tableName: tableName, fn: steps.handle, tx: true}
	if steps.Apply == nil {
		h.fault = errors.New("the pipeline has no Apply step")
	}
	return h
}

func (s Steps[E, R]) handle(ctx context.Context, m *Message) error {
	event, err := s.read(m.Body)
	if err != nil {
		return err
	}
	ctx = withMessage(ctx, m)
	var (
		affected []R
		ran      bool
	)
	apply := func(ctx context.Context, tx *gorm.DB, _ []*Message) (_ map[int]error, err error) {
		if ran { // the run that deadlocked may have changed the event
			if event, err = s.read(m.Body); err != nil {
				return nil, err
			}
		}
		ran = true
		affected, err = s.Apply(ctx, tx, event)
		return nil, err
	}
	plan := &work.Plan[*Message]{Tx: true, Run: apply}
	if err := delegate(ctx, plan, m, event, s.Once); err != nil || s.After == nil {
		return err
	}
	return s.After(ctx, affected)
}

func (s Steps[E, R]) read(body []byte) (event E, err error) {
	if s.Parse == nil {
		event, err = payloadOf[E](body)
	} else if event, err = s.Parse(body); err != nil {
		err = fmt.Errorf("parse: %w", err)
	} else {
		err = selfCheck(&event)
	}
	if err == nil && s.Validate != nil {
		err = s.Validate(event)
	}
	return event, err
}
