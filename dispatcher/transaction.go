package dispatcher

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// A message whose transaction loses this many deadlocks in a row is charged an attempt.
	deadlockTries = 5
	// One whose transaction the database failed waits this long, and is not charged.
	databasePause = time.Second
)

type plan = work.Plan[*handlers.Message]

// member is a job whose handler has asked for a transaction or a batch.
type member struct {
	*job
	message       *handlers.Message
	key, keyspace string
	toAck         bool       // by its transaction, since no wrapper has settled it
	done          chan error // gets its result, in a batch

	// Of the last attempt.
	duplicate bool
	failure   error // that the handler named it for
}

// Run implements [work.Delivery].
func (v *delivery) Run(ctx context.Context, p *plan, message *handlers.Message, key string) error {
	if err := tables.CheckText("the idempotency key", key, tables.MaxKey); err != nil {
		return err
	}
	d, m := v.d, &member{job: v.job, message: message, key: key}
	if p.Size > 0 {
		m.done = make(chan error, 1)
	}
	var err error
	d.tell(func(s *scheduler) { err = d.enlist(s, m, p) })
	switch {
	case err != nil:
		return err
	case p.Size > 0:
		return <-m.done
	}
	err = pastDeadlocks(func() error { return d.transact(ctx, p, []*member{m}) })
	if d.excused(m.lease, err) {
		err = handlers.Snooze(databasePause)
	}
	return m.conclude(err)
}

func (d *Dispatcher) enlist(s *scheduler, m *member, p *plan) error {
	switch {
	case m.state != running:
		return errDecided
	case m.lease.Err() != nil:
		return context.Cause(m.lease)
	case p.Tx && s.txs.size == 0:
		return CheckPool(d.cfg.Store.PoolSize(), true)
	}
	if p.Tx {
		switch m.delivery.decide(decision{kind: inTransaction}, undecided).kind {
		case undecided:
			m.toAck = true
		case acked, nacked:
		case cancelled:
			return errCancelled
		default:
			return errDecided
		}
		s.transacts(m.consumer.queue)
	}
	if m.keyspace = m.consumer.queue.stored.Keyspace; p.Size > 0 {
		s.gather(m, p)
	}
	return nil
}

// conclude ends a member's part in an attempt, and returns what its handler is to return.
func (m *member) conclude(err error) error {
	switch {
	case m.toAck && err == nil:
		m.delivery.decide(decision{kind: acked}, inTransaction, rowMissed, cancelled)
	case m.toAck:
		m.delivery.decide(decision{}, inTransaction, rowMissed)
	}
	if err == nil && m.duplicate {
		return handlers.Duplicate()
	}
	return err
}

func pastDeadlocks(attempt func() error) error {
	err := attempt()
	for try := 1; try < deadlockTries && errors.Is(err, sqldb.ErrLostLock); try++ {
		time.Sleep(rand.N(time.Duration(try) * 10 * time.Millisecond))
		err = attempt()
	}
	return err
}

// excused reports whether a failure is the database's and not the handler's, and if so raises an alert.
func (d *Dispatcher) excused(lease context.Context, err error) bool {
	if !errors.Is(err, sqldb.ErrNotBegun) && !errors.Is(err, sqldb.ErrServer) {
		return false
	}
	d.failed(lease, "run a handler's transaction", err)
	return true
}

// transact runs a plan once, in a transaction. Nil means that the members are acked.
func (d *Dispatcher) transact(ctx context.Context, p *plan, members []*member) error {
	return d.conns.txs.Run(ctx, func(ctx context.Context, tx *sqldb.Tx) error {
		if err := d.markDuplicates(ctx, tx, members); err != nil {
			return err
		}
		fresh := slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.duplicate })
		run := func() error { return call(ctx, p, d.cfg.Store.Wrap(ctx, tx), fresh) }
		if len(fresh) > 0 {
			if err := work.InTransaction(run); err != nil {
				return err
			}
		}
		var endings []move.Ending
		for _, m := range members {
			result := m.result(nil)
			if m.duplicate {
				result.Outcome = tables.Duplicate
			}
			if m.toAck {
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
		if m.duplicate = m.key != ""; m.duplicate {
			uids[m.key], firsts[m.key] = m.UID, m
		}
	}
	fresh, err := move.Once(d.cfg.Store.In(ctx, tx), members[0].keyspace, uids)
	for _, key := range fresh {
		firsts[key].duplicate = false
	}
	return tx.Own(err)
}

// call runs the handler's function, and passes the failures that it names to their members.
func call(ctx context.Context, p *plan, tx *gorm.DB, members []*member) error {
	messages := make([]*handlers.Message, len(members))
	for i, m := range members {
		messages[i] = m.message
	}
	return guarded(func() error {
		named, err := p.Run(ctx, tx, messages)
		_ = errors.Is(err, errSomeFailed) // so that an error whose methods panic does so here
		for i, failure := range named {
			members[i].failure, err = failure, cmp.Or(err, errSomeFailed)
		}
		return err
	})
}
