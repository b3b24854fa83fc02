package flow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
)

var (
	// ErrTimeout is what [Wait] returns if no signal came in time.
	ErrTimeout = errors.New("no signal came in time")
	// ErrCancelled is what the calls of a cancelled run return, and then its Result.
	ErrCancelled = errors.New("the run was cancelled")
	// ErrDeadline is the same for a run that is past its [Deadline].
	ErrDeadline = errors.New("the run is past its deadline")
	// ErrNoRun says that a workflow has no run with an id, or keeps it no longer.
	ErrNoRun error = fault.NoRun

	errParked  = errors.New("the run goes on later; return this error")
	errUndoing = errors.New("the run is being undone")
	errOutside = errors.New("acktable: flow: this needs the context that the workflow's function was given")
)

// Error is the stored failure of a step or a run. A call returns it in place of the original on the first run too,
// so that every run takes the same branch.
//
// [errors.Is] matches any error with the type and text of one that the original wrapped. [errors.As] finds none of
// those.
type Error struct {
	Step string // that failed, if one did
	Text string

	causes []string
}

func (e *Error) Error() string { return e.Text }

// Is reports whether the original wrapped an error like target.
func (e *Error) Is(target error) bool { return slices.Contains(e.causes, likeness(target)) }

// likeness is a digest, so that a long text is not stored again for each error that wraps it.
func likeness(err error) string { return move.Digest(fmt.Sprintf("%T", err), tables.ErrorText(err)) }

// failureOf is an error as it is stored.
func failureOf(err error, step string) string {
	const most = 50
	f := tables.Failure{Text: tables.ErrorText(err), Step: step}
	for chain := []error{err}; len(chain) > 0 && len(f.Causes) < most; chain = chain[1:] {
		if chain[0] != nil {
			f.Causes = append(f.Causes, likeness(chain[0]))
		}
		switch e := chain[0].(type) { //nolint:errorlint // it walks the chain itself
		case *Error:
			f.Causes, f.Step = append(f.Causes, e.causes...), cmp.Or(f.Step, e.Step)
		case interface{ Unwrap() error }:
			chain = append(chain, e.Unwrap())
		case interface{ Unwrap() []error }:
			chain = append(chain, e.Unwrap()...)
		}
	}
	return f.String()
}

func errorOf(stored string) *Error {
	f := tables.ParseFailure(stored)
	return &Error{Step: f.Step, Text: f.Text, causes: f.Causes}
}

// errorOfRun is nil for a run that is done.
func errorOfRun(r *tables.Run) error {
	if r.State == tables.RunDone {
		return nil
	}
	e := errorOf(r.Error)
	if r.State == tables.RunCancelled {
		e.causes = append(e.causes, likeness(ErrCancelled))
	}
	return e
}
