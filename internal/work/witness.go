package work

import (
	"cmp"
	"errors"
	"sync/atomic"
)

// ErrNacked stands in for the reason of a Nack that gave none.
var ErrNacked = errors.New("the handler called Nack")

// ErrNotAcked is the failure of a handler that had to settle its message, and did not.
var ErrNotAcked = errors.New("the handler returned without calling Ack or Nack")

// Witness stands before a message's acknowledger, and notes how the handler settles it.
type Witness struct {
	Inner interface {
		Ack() error
		Nack(reason error) error
	}
	// Manual says that a handler which returns without settling has failed.
	Manual bool

	acked  atomic.Bool
	nacked atomic.Pointer[error]
}

// Ack counts even if the database fails to record it, since the work is done.
func (w *Witness) Ack() error {
	w.acked.Store(true)
	return w.Inner.Ack()
}

// Nack counts only if it is the first to decide.
func (w *Witness) Nack(reason error) error {
	err := w.Inner.Nack(reason)
	if err == nil {
		w.nacked.Store(new(cmp.Or(reason, ErrNacked)))
	}
	return err
}

// Result is the reason of the handler's Nack, or [ErrNotAcked], or else what it returned.
func (w *Witness) Result(returned error) error {
	if reason := w.nacked.Load(); reason != nil {
		return *reason
	}
	if returned == nil && !w.acked.Load() && w.manual() {
		return ErrNotAcked
	}
	return returned
}

// manual also holds for a wrapper that is inside the ack mode, unless that has had its Ack.
func (w *Witness) manual() bool {
	outer, nested := w.Inner.(*Witness)
	return w.Manual || nested && !outer.acked.Load() && outer.manual()
}
