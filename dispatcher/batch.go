package dispatcher

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// After a deadlock between batches, their queue runs one at a time for this long.
const serialFor = time.Minute

// errSomeFailed rolls back a shared transaction whose handler named the messages that failed.
var errSomeFailed = errors.New("some messages of the batch failed")

func (d *Dispatcher) runBatch(b *batch) {
	if b.paused {
		resolve(b.members, handlers.Snooze(0))
	} else {
		d.deliver(b, b.members)
	}
	d.tell(func(s *scheduler) { s.batchEnded(b) })
}

func resolve(members []*member, err error) {
	for _, m := range members {
		m.done <- m.conclude(err)
	}
}

// deliver gives each member its result, narrowing a failure down to the messages that cause it.
func (d *Dispatcher) deliver(b *batch, members []*member) {
	members = slices.DeleteFunc(slices.Clone(members), func(m *member) bool {
		if m.failure = nil; !m.abandoned() {
			return false
		}
		resolve([]*member{m}, errCancelled)
		return true
	})
	if len(members) == 0 {
		return
	}
	lease, count := members[0].lease, len(members)
	attempt := func() error { return d.attempt(b, members) }
	var err error
	if count == 1 {
		err = pastDeadlocks(attempt)
	} else {
		err = attempt()
	}

	deadlock := errors.Is(err, sqldb.ErrLostLock)
	if d.excused(lease, err) {
		err = handlers.Snooze(databasePause)
	} else if !deadlock { // or else the failures that the handler named are not those messages' own
		members = slices.DeleteFunc(members, func(m *member) bool {
			if m.failure != nil {
				resolve([]*member{m}, m.failure)
			}
			return m.failure != nil
		})
	}
	switch action := handlers.OutcomeOf(err).Action; {
	case errors.Is(err, errSomeFailed) && !b.plan.Tx:
		resolve(members, nil)
	case err == nil, action == handlers.ActionSnooze, action == handlers.ActionRetryAfter,
		count == 1, lease.Err() != nil, errors.Is(err, move.ErrSuperseded):
		resolve(members, err)
	case len(members) < count:
		d.deliver(b, members)
	default:
		if deadlock {
			d.ask(func(s *scheduler) { b.consumer.queue.serialUntil = s.now.Add(serialFor) })
		}
		d.deliver(b, members[:count/2])
		d.deliver(b, members[count/2:])
	}
}

// abandoned reports whether nobody wants the member's result any more.
func (m *member) abandoned() bool {
	kind := m.delivery.current()
	return kind == cancelled || kind == closed
}

// attempt calls a batch's handler once, with the queue's whole timeout. The call has a goroutine of its own, which
// is all that a Goexit ends.
func (d *Dispatcher) attempt(b *batch, members []*member) error {
	d.tell(func(s *scheduler) { s.calling(b) })
	timeout := b.consumer.queue.Policy.Timeout
	timed, release := context.WithTimeout(members[0].lease, timeout)
	defer release()
	ctx, cancel := context.WithCancelCause(timed)
	defer cancel(nil)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	called := slices.Clone(members)
	cancelWithTheLast := func() {
		if !slices.ContainsFunc(called, func(m *member) bool { return !m.abandoned() }) {
			cancel(errCancelled)
		}
	}
	for _, m := range members {
		m.failure = nil
		m.delivery.batchCall.Store(&cancelWithTheLast)
	}
	done := make(chan error)
	go func() {
		err := errGoexit
		defer func() { done <- err }()
		if b.plan.Tx {
			err = d.transact(ctx, b.plan, members)
		} else {
			err = call(ctx, b.plan, nil, members)
		}
	}()
	return noteTimeout(ctx, timeout, <-done)
}
