package handlers

import (
	"errors"
	"slices"
	"time"
)

// Action is what an [Outcome] asks the engine to do.
type Action string

// The actions, each made by the function of the same name.
const (
	ActionRetryLater Action = "retry later"
	ActionRetryAfter Action = "retry after"
	ActionSnooze     Action = "snooze"
	ActionReject     Action = "reject"
	ActionDuplicate  Action = "duplicate"
)

// Outcome is an error that asks for something other than the usual retry. It may
// be wrapped; middleware and tests find it with [OutcomeOf].
type Outcome struct {
	Action Action
	Delay  time.Duration
	Reason error
}

// Error returns the reason's text, or the action if there is no reason.
func (o *Outcome) Error() string {
	if o.Reason == nil {
		return string(o.Action)
	}
	return o.Reason.Error()
}

// Unwrap returns the reason.
func (o *Outcome) Unwrap() error { return o.Reason }

// byWeight lists what an error may ask for, from the mildest. The empty action is a plain failure.
var byWeight = []Action{ActionDuplicate, ActionSnooze, "", ActionRetryLater, ActionRetryAfter, ActionReject}

// OutcomeOf returns what the engine takes a handler's error to ask for. Its Action is empty for nil and for a plain
// failure. Of joined errors the gravest counts, so errors.Join(err, Duplicate()) is a failure.
func OutcomeOf(err error) (asked Outcome) {
	defer func() { _ = recover() }() // the methods of a nil pointer may panic, which makes it a plain failure
	switch e := err.(type) {         //nolint:errorlint // it walks the tree
	case *Outcome:
		return *e
	case interface{ Unwrap() []error }:
		heaviest := -1
		for _, part := range e.Unwrap() {
			if o := OutcomeOf(part); part != nil && o.weight() > heaviest {
				asked, heaviest = o, o.weight()
			}
		}
	case interface{ As(any) bool }: // which may hide other errors, so it can only ask for a failure
		if o, ok := errors.AsType[*Outcome](err); ok && o.weight() > slices.Index(byWeight, "") {
			return *o
		}
	case interface{ Unwrap() error }:
		return OutcomeOf(e.Unwrap())
	}
	return asked
}

func (o *Outcome) weight() int {
	if at := slices.Index(byWeight, o.Action); at >= 0 {
		return at
	}
	return slices.Index(byWeight, "")
}

// RetryLater reports a business failure that a quick retry would not cure. It
// costs an attempt and goes straight to backoff.
func RetryLater(reason error) error {
	return &Outcome{Action: ActionRetryLater, Reason: reason}
}

// RetryAfter reports a failure, which costs an attempt, and names the delay
// before the next one.
func RetryAfter(delay time.Duration, reason error) error {
	return &Outcome{Action: ActionRetryAfter, Delay: delay, Reason: reason}
}

// Snooze puts the message back for later. It costs no attempt.
func Snooze(delay time.Duration) error {
	return &Outcome{Action: ActionSnooze, Delay: delay}
}

// Reject makes the message a dead letter at once.
func Reject(reason error) error {
	return &Outcome{Action: ActionReject, Reason: reason}
}

// Duplicate says that the work was already done for an earlier message. This one
// moves to history with the outcome "duplicate".
func Duplicate() error {
	return &Outcome{Action: ActionDuplicate}
}
