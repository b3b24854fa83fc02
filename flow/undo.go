package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gorm.io/gorm"

	"github.com/acktable/acktable/tables"
)

type undo struct {
	step *tables.Step
	action
}

// Undo is like defer, but fn is called only if the run fails, passes its deadline or is cancelled. Undos run last
// first, each as a [Step]. One that is registered before the step that it undoes also covers a try whose outcome is
// unknown.
//
// An undo that gives up makes the run's message a dead letter. A replay goes on from that undo.
func Undo(ctx context.Context, name string, fn func(ctx context.Context) error, opts ...StepOption) {
	arm(ctx, name, action{plain: func(ctx context.Context) (encoder, error) {
		return encoding(none, fn(ctx))
	}, opts: opts})
}

// UndoTx is [Undo] as a [Tx].
func UndoTx(ctx context.Context, name string, fn func(ctx context.Context, tx *gorm.DB) error, opts ...StepOption) {
	arm(ctx, name, action{
		inTx: func(ctx context.Context, tx *gorm.DB) (encoder, error) { return encoding(none, fn(ctx, tx)) },
		opts: opts,
	})
}

var none *struct{}

func arm(ctx context.Context, name string, a action) {
	r, _, err := call(ctx, name, tables.KindUndo, func(r *run, s *tables.Step) {
		if r.undos = append(r.undos, undo{s, a}); s.State == "" {
			r.store(s, tables.StepArmed)
		} else {
			r.unarmed--
		}
	})
	if r == nil {
		panic(err) // since it has no result in which to say that nothing would be undone
	}
}

// undo stores that the run goes forward no more, waits for its children, and then runs its undos.
func (r *run) undo(ctx context.Context, why error) {
	hasChildren := false
	for _, s := range r.steps {
		hasChildren = hasChildren || s.Kind == tables.KindChildren && s.State == tables.StepWaiting
	}
	switch {
	case !r.undoing():
		r.row.Ending, r.row.Step, r.row.Error, r.dirty = tables.RunFailed, r.stoppedAt, failureOf(why, ""), true
		if errors.Is(r.stop, ErrCancelled) {
			r.row.Ending = tables.RunCancelled
		}
		if hasChildren || len(r.undos) > 0 {
			r.commit()
		}
	case r.unarmed > 0 && r.stoppedAt != "" && r.stoppedAt != r.row.Step:
		r.halt = fmt.Errorf(
			"the run is being undone, and the new step %q keeps it from %d undos that it had registered; "+
				"deploy code without that step until the run has ended", r.stoppedAt, r.unarmed)
	}
	if r.halt == nil && hasChildren {
		r.cancelChildren(ctx)
	}
	for _, u := range slices.Backward(r.undos) {
		if r.halt == nil && u.step.State != tables.StepDone {
			r.act(context.WithValue(ctx, runKey{}, r), u.step, u.action)
		}
	}
}
