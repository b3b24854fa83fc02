package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"

	"gorm.io/gorm"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/tables"
)

// A message whose transaction loses this many deadlocks in a row is charged an attempt.
const deadlockTries = 5

// errSomeFailed rolls back a shared transaction whose handler named the messages that failed.
var errSomeFailed = errors.New("some messages of the batch failed")

type plan = work.Plan[*handlers.Message]

// member is a job whose handler has asked for a transaction or a batch.
type member struct {
	*job
	message  *handlers.Message
	key      string
	keyspace string
	done     chan error // gets its result
	resolved bool

	// Of the last attempt.
	duplicate bool
	failure   error
}

// Run implements [work.Runner].
func (j *job) Run(ctx context.Context, p *plan, message *handlers.Message, key string) error {
	if err := tables.CheckText("the idempotency key", key, tables.MaxKey); err != nil {
		return err
	}
	m := &member{job: j, message: message, key: key, done: make(chan error, 1)}
	if err := j.d.enlist(p, m); err != nil {
		return err
	}
	if p.Size == 0 {
		j.d.deliver(p, []*member{m}, func(members []*member) error { return j.d.attempt(ctx, p, members) })
	}
	return <-m.done
}

func (d *Dispatcher) enlist(p *plan, m *member) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case m.returned || m.transacting || m.inBatch:
		return errDecided
	case m.ctx.Err() != nil:
		return context.Cause(m.ctx)
	case p.Tx && d.txSlots == 0:
		return CheckPool(d.cfg.Store.PoolSize(), true)
	}
	if q := m.seat.queue; p.Tx && !q.Transactional { // a wrapper hid it
		q.Transactional = true
		d.transacting += q.running
	}
	m.transacting, m.keyspace = p.Tx && !m.decided(), m.seat.queue.state.Keyspace
	if p.Size > 0 {
		d.gather(p, m)
	}
	return nil
}

// deliver gives each member its result, narrowing a failure down to the messages that cause it.
func (d *Dispatcher) deliver(p *plan, members []*member, attempt func([]*member) error) {
	cancelled, members := partition(members, func(m *member) bool { return m.cancelled.Load() })
	if len(cancelled) > 0 {
		d.resolve(cancelled, errCancelled, false)
	}
	if len(members) == 0 {
		return
	}
	err := attempt(members)
	for try := 1; try < deadlockTries && len(members) == 1 && errors.Is(err, sqldb.ErrLostLock); try++ {
		time.Sleep(rand.N(time.Duration(try) * 10 * time.Millisecond))
		err = attempt(members)
	}
	switch first := members[0]; {
	case err == nil:
		d.resolve(members, nil, p.Tx)
	case errors.Is(err, errSomeFailed):
		failed, rest := partition(members, func(m *member) bool { return m.failure != nil })
		d.resolve(failed, nil, false)
		d.deliver(p, rest, attempt)
	case errors.Is(err, sqldb.ErrNotBegun): // which is no fault of theirs
		d.failed(first.ctx, "begin a handler's transaction", err)
		d.resolve(members, handlers.Snooze(time.Second), false)
	case len(members) == 1 || first.ctx.Err() != nil || errors.Is(err, move.ErrSuperseded):
		d.resolve(members, err, false)
	default:
		if errors.Is(err, sqldb.ErrLostLock) {
			d.contend(first.seat.queue)
		}
		d.deliver(p, members[:len(members)/2], attempt)
		d.deliver(p, members[len(members)/2:], attempt)
	}
}

func partition(members []*member, test func(*member) bool) (yes, no []*member) {
	for _, m := range members {
		if test(m) {
			yes = append(yes, m)
		} else {
			no = append(no, m)
		}
	}
	return yes, no
}

// resolve gives members the shared error or, if that is nil, their own results.
func (d *Dispatcher) resolve(members []*member, shared error, committed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range members {
		if m.transacting && committed {
			m.acked, m.gone = true, true
		}
		m.transacting, m.resolved = false, true
		switch {
		case shared != nil:
			m.done <- shared
		case committed && m.duplicate:
			m.done <- handlers.Duplicate()
		default:
			m.done <- m.failure
		}
	}
}

// attempt runs a plan once. If it has a transaction, nil means that the members are acked.
func (d *Dispatcher) attempt(ctx context.Context, p *plan, members []*member) error {
	for _, m := range members {
		m.duplicate, m.failure = false, nil
	}
	if !p.Tx {
		if err := call(ctx, p, nil, members); !errors.Is(err, errSomeFailed) {
			return err
		}
		return nil
	}
	return d.txs.Run(ctx, func(ctx context.Context, tx *sqldb.Tx) error {
		if err := d.markDuplicates(ctx, tx, members); err != nil {
			return err
		}
		fresh := slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.duplicate })
		if len(fresh) > 0 {
			if err := work.InTransaction(func() error { return call(ctx, p, d.cfg.Store.Wrap(ctx, tx), fresh) }); err != nil {
				return err
			}
		}
		var endings []move.Ending
		for _, m := range members {
			result := m.result(nil)
			if m.duplicate {
				result.Outcome = tables.Duplicate
			}
			if m.transacting { // and not settled by a wrapper
				endings = append(endings, move.Ending{Message: m.Message, Result: result})
			}
		}
		_, err := move.Ack(tx, members[0].node, endings)
		return err
	})
}

// markDuplicates stores the members' idempotency keys. Of several with one new key, the first runs.
func (d *Dispatcher) markDuplicates(ctx context.Context, tx *sqldb.Tx, members []*member) error {
	uids, firsts := map[string]string{}, map[string]*member{}
	for _, m := range slices.Backward(members) {
		if m.key != "" {
			m.duplicate, uids[m.key], firsts[m.key] = true, m.UID, m
		}
	}
	fresh, err := move.Once(d.cfg.Store.In(ctx, tx), members[0].keyspace, uids)
	for _, key := range fresh {
		firsts[key].duplicate = false
	}
	return err
}

// call runs the handler's function, and passes the failures that it names to their members.
func call(ctx context.Context, p *plan, tx *gorm.DB, members []*member) (err error) {
	defer recoverAs(&err)
	messages := make([]*handlers.Message, len(members))
	for i, m := range members {
		messages[i] = m.message
	}
	err = p.Run(ctx, tx, messages)
	failures, named := errors.AsType[handlers.Failures](err)
	if !named {
		return err
	}
	for i := range failures {
		if i < 0 || i >= len(members) {
			return fmt.Errorf("the handler's Failures name index %d of a batch of %d", i, len(members))
		}
	}
	err = nil
	for i, failure := range failures {
		if failure != nil {
			members[i].failure, err = failure, errSomeFailed
		}
	}
	return err
}
