package flow

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/observe"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// This file tells metrics, traces and package acktest what a run does. A run that nobody watches pays nothing.

func (r *run) watch(ctx context.Context) {
	r.watchers = observe.Watchers(ctx)
	for _, w := range r.watchers {
		if w.Crash != nil {
			r.delivery = crashing{r.delivery, w.Crash}
		}
	}
}

func (r *run) tellStep(ctx context.Context, step observe.Step) (context.Context, func(observe.Result)) {
	var ends []func(observe.Result)
	for _, w := range r.watchers {
		if w.Step != nil {
			var end func(observe.Result)
			ctx, end = w.Step(ctx, step)
			ends = append(ends, end)
		}
	}
	return ctx, func(result observe.Result) {
		for _, end := range slices.Backward(ends) {
			end(result)
		}
	}
}

type tryFunc = func(context.Context, *tables.Step, action) (failure error)

func (r *run) watched(try tryFunc) tryFunc {
	return func(ctx context.Context, s *tables.Step, a action) error {
		ctx, end := r.tellStep(ctx,
			observe.Step{Name: s.Name, Kind: string(s.Kind), Attempt: s.Attempts + 1, Began: time.Now()})
		result := observe.Panicked
		defer func() { end(result) }()
		failure := try(ctx, s, a)
		result = observe.ResultOf(cmp.Or(failure, r.halt))
		return failure
	}
}

// tellWait reports a sleep, a wait or a call of children, if that has just come to its end.
func (r *run) tellWait(ctx context.Context, s *tables.Step) {
	result := observe.Done
	switch {
	case r.watchers == nil || acts(s.Kind) || s.Kind == tables.KindUndo:
		return
	case s.State == tables.StepFailed:
		result = observe.Failed
	case s.State != tables.StepDone:
		return
	}
	began := time.Now().Add(s.StartedAt.Sub(s.FinishedAt))
	_, end := r.tellStep(ctx, observe.Step{Name: s.Name, Kind: string(s.Kind), Began: began})
	end(result)
}

func (r *run) tellReach(name string) {
	for _, w := range r.watchers {
		if w.Reach != nil {
			w.Reach(name)
		}
	}
}

func (r *run) tellEnd() {
	for _, w := range r.watchers {
		if w.End != nil {
			w.End(string(r.row.State), r.row.FinishedAt.Sub(r.row.CreatedAt))
		}
	}
}

// crashing is a delivery that a test may cut short on either side of a commit of steps.
type crashing struct {
	delivery
	crash func(stored bool) error
}

func (c crashing) at(change *move.RunChange, stored bool, err error) error {
	if err != nil || change == nil || len(change.Steps) == 0 {
		return err
	}
	return c.crash(stored)
}

func (c crashing) Commit(change *move.RunChange) error {
	if err := c.at(change, false, nil); err != nil {
		return err
	}
	return c.at(change, true, c.delivery.Commit(change))
}

func (c crashing) Transact(ctx context.Context, fn func(context.Context, *sqldb.Tx) (*move.RunChange, error)) error {
	var change *move.RunChange
	err := c.delivery.Transact(ctx, func(ctx context.Context, tx *sqldb.Tx) (_ *move.RunChange, err error) {
		change, err = fn(ctx, tx)
		return change, c.at(change, false, err)
	})
	return c.at(change, true, err)
}
