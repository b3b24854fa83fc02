package dispatcher

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
)

var (
	errDecided = errors.New("acktable: the message is already acked or nacked, is acked by its transaction, " +
		"or its handler has returned")
	errCancelled = error(fault.Cancelled)
)

// delivery is a job as its handler sees it: the handler's context, and what has been decided about the message.
type delivery struct {
	d   *Dispatcher
	job *job

	// A timer would be a tenth of a quick delivery's cost in this process, so the context is made only once someone
	// looks at it.
	deadline time.Time
	once     sync.Once
	ctx      context.Context
	stop     func(cause error)

	batchCall atomic.Pointer[func()] // told of a cancel

	// Of a workflow.
	extra atomic.Int64 // the time that it may take beyond the queue's timeout
	exit  *move.RunExit

	mu       sync.Mutex // taken only by decide
	decision decision
}

// decision is what the handler, its transaction or an operator has made of a message while it runs.
type decision struct {
	kind     decisionKind
	reason   *ending      // if nacked
	recorded func() error // if acked by Ack; it waits for the commit
}

type decisionKind uint8

const (
	undecided     decisionKind = iota
	inTransaction              // which will ack it
	rowMissed                  // in that transaction, whose own commit may be what took the row
	acked
	nacked
	cancelled
	closed // its handler has returned
)

// decide replaces a decision of one of the given kinds. Either way it returns the one before.
func (v *delivery) decide(next decision, over ...decisionKind) decision {
	v.mu.Lock()
	defer v.mu.Unlock()
	was := v.decision
	if slices.Contains(over, was.kind) {
		v.decision = next
	}
	return was
}

func (v *delivery) current() decisionKind { return v.decide(decision{}).kind }

func (v *delivery) close() decision {
	return v.decide(decision{kind: closed}, undecided, inTransaction, rowMissed, acked, nacked, cancelled)
}

// cancel ends a delivery whose row has gone. One in a transaction gets until the next time.
func (v *delivery) cancel() {
	if v.decide(decision{kind: rowMissed}, inTransaction).kind == inTransaction {
		return
	}
	if v.decide(decision{kind: cancelled}, undecided, rowMissed, nacked); v.current() != cancelled {
		return
	}
	v.context()
	v.stop(errCancelled)
	if notify := v.batchCall.Load(); notify != nil {
		(*notify)()
	}
}

// acknowledger lets a handler settle its message before it returns.
type acknowledger struct{ v *delivery }

func (a acknowledger) Ack() error {
	v, done := a.v, make(chan error, 1)
	ack := decision{kind: acked, recorded: sync.OnceValue(func() error { return <-done })}
	switch was := v.decide(ack, undecided); {
	case was.kind == undecided:
		v.d.settler.add(entry{job: v.job, result: v.job.result(nil), done: done})
		return ack.recorded()
	case was.kind == cancelled:
		return errCancelled
	case was.recorded != nil:
		return was.recorded()
	}
	return errDecided
}

func (a acknowledger) Nack(reason error) error {
	nack := decision{kind: nacked, reason: endingOf(cmp.Or(reason, work.ErrNacked))}
	if a.v.decide(nack, undecided).kind != undecided {
		return errDecided
	}
	return nil
}

// QueueNames implements [work.Delivery].
func (v *delivery) QueueNames() []string {
	var stored tables.Queues
	v.d.ask(func(s *scheduler) { stored = s.stored })
	name := v.job.consumer.queue.Name
	first := stored.Get(name).Keyspace
	if stored[stored.Current(name)].Keyspace == "" { // it has never been renamed
		return []string{first}
	}
	return append([]string{first}, slices.DeleteFunc(stored.Names(name), func(n string) bool { return n == first })...)
}

var ended, stopEnded = context.WithCancelCause(context.Background())

func (v *delivery) context() context.Context {
	v.once.Do(func() {
		timed, release := context.WithDeadline(v.job.lease, v.deadline)
		ctx, cancel := context.WithCancelCause(timed)
		v.ctx, v.stop = ctx, func(cause error) { cancel(cause); release() }
	})
	return v.ctx
}

// endContext cancels the context, whether or not it has been looked at.
func (v *delivery) endContext() {
	v.once.Do(func() { v.ctx, v.stop = ended, stopEnded })
	v.stop(nil)
}

func (v *delivery) Deadline() (time.Time, bool) { return v.deadline, true }
func (v *delivery) Done() <-chan struct{}       { return v.context().Done() }
func (v *delivery) Err() error                  { return v.context().Err() }

func (v *delivery) Value(key any) any {
	if key == (work.DeliveryKey{}) {
		return v
	}
	return v.context().Value(key)
}

// String keeps a log of the context from reading its fields, or showing the message.
func (v *delivery) String() string { return "the context of an acktable handler" }
