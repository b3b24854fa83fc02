package engine

import (
	"context"
	"fmt"
	"slices"

	"gorm.io/gorm"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Publish stores a message and returns its uid once it has committed. Concurrent
// calls share an INSERT. With the context of a transactional handler, it joins that
// handler's transaction instead.
//
// If ctx ends or the connection breaks while the INSERT is under way, the message
// may have been stored despite the error.
func (e *Engine) Publish(ctx context.Context, payload handlers.Payload, opts ...Option) (string, error) {
	return only(e.PublishMany(ctx, []handlers.Payload{payload}, opts...))
}

// PublishMany stores all of the messages or none, and returns their uids. The
// options apply to each; [Envelope] gives a message options of its own.
func (e *Engine) PublishMany(ctx context.Context, payloads []handlers.Payload, opts ...Option) ([]string, error) {
	if tx, err := e.handlerTx(ctx); err != nil {
		return uids(nil, err)
	} else if tx != nil {
		return e.PublishManyTx(ctx, tx, payloads, opts...)
	}
	drafts, err := e.draft(ctx, nil, payloads, opts)
	if err != nil || len(drafts) == 0 {
		return uids(drafts, err)
	}
	return e.hooked(ctx, drafts, func() error {
		if len(drafts) == 1 && !drafts[0].hasRepeats() { // which may wait for another transaction
			return e.inserter.send(ctx, &drafts[0].Draft)
		}
		return e.insert(ctx, rowsOf(drafts))
	})
}

// handlerTx returns the transaction of the handler that ctx is from, or nil outside one.
func (e *Engine) handlerTx(ctx context.Context) (*gorm.DB, error) {
	switch tx, ours := e.store.TxFrom(ctx); {
	case ours:
		return e.store.Wrap(ctx, tx), nil
	case tx != nil || work.WithinTransaction():
		return nil, fault.NotInTransaction.Errorf("this would commit outside the handler's transaction; " +
			"call PublishTx, or pass the handler's context to its own engine")
	}
	return nil, nil
}

// PublishTx adds a message to the caller's transaction, so that it exists if and
// only if tx commits. It refuses a *gorm.DB that is not a transaction. For a
// *sql.Tx, see [Engine.WrapTx].
func (e *Engine) PublishTx(ctx context.Context, tx *gorm.DB, payload handlers.Payload, opts ...Option) (string, error) {
	return only(e.PublishManyTx(ctx, tx, []handlers.Payload{payload}, opts...))
}

// PublishManyTx is PublishTx for many messages. Bad input stores none of them; after
// an error from the database, roll tx back.
func (e *Engine) PublishManyTx(
	ctx context.Context, tx *gorm.DB, payloads []handlers.Payload, opts ...Option,
) ([]string, error) {
	conn, err := e.enter(ctx, tx)
	if err != nil {
		return uids(nil, err)
	}
	drafts, err := e.draft(ctx, conn, payloads, opts)
	if err != nil || tx.DryRun {
		return uids(drafts, err)
	}
	return e.hooked(ctx, drafts, func() error {
		messages := rowsOf(drafts)
		err := move.PublishIn(e.store.In(ctx, conn), messages)
		if err == nil && e.node.Load() != nil {
			e.commits.watch(conn, dueStreams(messages))
		}
		return err
	})
}

// draft checks and encodes payloads. tx is the caller's transaction, or nil.
func (e *Engine) draft(
	ctx context.Context, tx sqldb.Executor, payloads []handlers.Payload, opts []Option,
) ([]*draft, error) {
	if tx == nil {
		if err := e.prepare(ctx); err != nil {
			return nil, err
		}
	}
	if len(payloads) > 1 && newDraft(opts).hasRepeats() {
		return nil, fault.Invalid.Errorf("WithUnique or WithDebounce would give all the messages one key, " +
			"so only one would run; give each its own with Envelope")
	}
	drafts := make([]*draft, len(payloads))
	for i, payload := range payloads {
		d, err := encode(payload, opts, e.cfg.MaxBodyBytes, e.keys)
		if err == nil {
			err = e.models.check(d.payload, d.TableName)
		}
		if err = fault.Invalid.Mark(err); err == nil {
			d.Ack, err = e.laneBase(ctx, tx, d)
		}
		if err != nil {
			return nil, &MessageError{Index: i, Err: err, alone: len(payloads) == 1}
		}
		drafts[i] = d
	}
	return drafts, nil
}

func rowsOf(drafts []*draft) []*move.Draft {
	messages := make([]*move.Draft, len(drafts))
	for i, d := range drafts {
		messages[i] = &d.Draft
	}
	return messages
}

// MessageError says which message of a publish was refused, and why.
type MessageError struct {
	Index int
	Err   error
	alone bool
}

func (e *MessageError) Error() string {
	if e.alone {
		return e.Err.Error()
	}
	return fmt.Sprintf("message at index %d: %v", e.Index, e.Err)
}

// Unwrap returns the cause.
func (e *MessageError) Unwrap() error { return e.Err }

func (e *Engine) insert(ctx context.Context, messages []*move.Draft) error {
	err := move.Publish(ctx, e.store, messages)
	if err == nil {
		e.announce(dueStreams(messages))
	}
	return err
}

// announce wakes this process's pollers.
func (e *Engine) announce(streams []tables.Stream) {
	if node := e.node.Load(); node != nil {
		node.Announce(streams)
	}
}

func dueStreams(messages []*move.Draft) (streams []tables.Stream) {
	for _, m := range messages {
		if m.DueAt == 0 && m.Delay == 0 {
			streams = append(streams, m.Stream())
		}
	}
	return slices.Compact(streams)
}

// uids gives the caller the result of a publish.
func uids(drafts []*draft, err error) ([]string, error) {
	if err != nil {
		return nil, failure("publish", err)
	}
	uids := make([]string, len(drafts))
	for i, d := range drafts {
		if uids[i] = d.UID; d.repeat != nil {
			*d.repeat = false
		}
	}
	for i, d := range drafts {
		if d.RepeatOf == "" {
			continue
		}
		if uids[i] = d.RepeatOf; d.repeat != nil {
			*d.repeat = true
		}
	}
	return uids, nil
}

func only(uids []string, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return uids[0], nil
}
