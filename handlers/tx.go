package handlers

import (
	"context"
	"database/sql"
	"errors"

	"gorm.io/gorm"

	"github.com/acktable/acktable/internal/sqltx"
	"github.com/acktable/acktable/internal/work"
)

// Tx makes a transactional handler. What fn writes through tx, the messages that it
// publishes and the move to history commit together or not at all, so those effects
// happen once. Any error rolls them back.
//
// The transaction is READ COMMITTED. After a deadlock fn is run again in a new one.
func Tx[T Payload](queue string, fn func(ctx context.Context, tx *gorm.DB, payload T) error,
	opts ...TxOption[T]) Handler {
	if fn == nil || !concrete[T]() {
		return nil // Register reports it
	}
	return typed[T](Pipeline(queue, tableNameOf[T](), Steps[T, struct{}]{
		Once: keyOption(opts),
		Apply: func(ctx context.Context, tx *gorm.DB, payload T) ([]struct{}, error) {
			return nil, fn(ctx, tx, payload)
		},
	}))
}

// SQLTx is [Tx] for database/sql, and so for sqlx, sqlc, ent and bun. The engine ends the transaction: if fn calls
// Commit or Rollback, nothing is committed and the message fails.
func SQLTx[T Payload](queue string, fn func(ctx context.Context, tx *sql.Tx, payload T) error,
	opts ...TxOption[T]) Handler {
	if fn == nil {
		return nil // Register reports it
	}
	return Tx(queue, func(ctx context.Context, tx *gorm.DB, payload T) error {
		return sqltx.With(ctx, tx, func(tx *sql.Tx) error { return fn(ctx, tx, payload) })
	}, opts...)
}

// TxOption is an option of [Tx], [SQLTx] or [BatchTx].
type TxOption[T any] struct{ key func(T) string }

// Once names each message's idempotency key, such as its order number and status, in
// 1 to 191 characters. The queue stores the key in the handler's transaction. A later
// message with the same key is not run, and shows in history as a duplicate.
func Once[T any](key func(payload T) string) TxOption[T] {
	if key == nil {
		key = func(T) string { return "" } // which fails each message, instead of guarding none
	}
	return TxOption[T]{key}
}

func keyOption[T any](opts []TxOption[T]) (key func(T) string) {
	for _, opt := range opts {
		if opt.key != nil {
			key = opt.key
		}
	}
	return key
}

// delegate has the engine run a message by a plan. key may be nil.
func delegate[T any](ctx context.Context, plan *work.Plan[*Message], m *Message, payload T, key func(T) string) error {
	delivery := work.From[*Message](ctx)
	if delivery == nil {
		return errors.New("a transactional or batch handler needs the context that the engine gave; " +
			"in tests, use package acktest")
	}
	var name string
	if key != nil {
		if name = key(payload); name == "" {
			return errors.New("the idempotency key is empty")
		}
	}
	return delivery.Run(ctx, plan, m, name)
}
