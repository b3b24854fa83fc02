package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"

	"gorm.io/gorm"
)

var (
	// ErrLostLock says that the database gave up on a lock in a handler's transaction.
	ErrLostLock = errors.New("the transaction lost a deadlock, or waited too long for a lock")

	errEnded    = errors.New("the handler must not commit or roll back its transaction; return nil or an error instead")
	ErrVanished = errors.New("the message was removed while its handler ran, so the transaction is rolled back")
)

// Tx is a handler's transaction. It is the connection pool of the handler's *gorm.DB,
// and so sees the errors that the handler swallows.
type Tx struct {
	*sql.Tx
	x Session // for the engine's own statements

	doom      atomic.Pointer[error] // why it must not commit
	committed atomic.Bool
}

type txKey struct{}

// TxFrom returns the transaction of the handler that ctx belongs to, unless that has
// committed, and whether it is on this store's pool.
func (db *DB) TxFrom(ctx context.Context) (tx *Tx, ours bool) {
	if tx, _ = ctx.Value(txKey{}).(*Tx); tx == nil || tx.committed.Load() {
		return nil, false
	}
	return tx, tx.x.pool == db.pool
}

// Wrap presents a transaction as a *gorm.DB with the host's settings.
func (db *DB) Wrap(ctx context.Context, tx gorm.ConnPool) *gorm.DB {
	// Without a Context, the session would share its Statement with the host's handle.
	wrapped := db.host.Session(&gorm.Session{NewDB: true, Context: ctx})
	wrapped.Statement.ConnPool = tx
	return wrapped
}

// ExecContext implements [gorm.ConnPool].
func (t *Tx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	result, err := t.Tx.ExecContext(ctx, query, args...)
	return result, t.observe(err)
}

// QueryContext implements [gorm.ConnPool].
func (t *Tx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	rows, err := t.Tx.QueryContext(ctx, query, args...)
	return rows, t.observe(err)
}

// QueryRowContext implements [gorm.ConnPool].
func (t *Tx) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	row := t.Tx.QueryRowContext(ctx, query, args...)
	_ = t.observe(row.Err())
	return row
}

// Commit refuses, since only the ack may end the transaction.
func (t *Tx) Commit() error { return t.fail(errEnded) }

// Rollback refuses too.
func (t *Tx) Rollback() error { return t.fail(errEnded) }

func (t *Tx) fail(err error) error {
	t.doom.CompareAndSwap(nil, &err)
	return err
}

func (t *Tx) observe(err error) error {
	d := t.x.dialect
	if d.kindOf(err) == lostLock {
		_ = t.fail(fmt.Errorf("%w: %w", ErrLostLock, err))
	}
	if err != nil && d.handler.rescue != "" {
		_, _ = t.Tx.ExecContext(t.x.ctx, d.handler.rescue) // which fails if there is no need
	}
	return err
}

// verdict is the transaction's fate, given what its handler returned.
func (t *Tx) verdict(err error) error {
	if doom := t.doom.Load(); doom != nil {
		return *doom
	}
	if t.x.dialect.kindOf(err) == lostLock { // met among a query's rows, where observe cannot see
		return fmt.Errorf("%w: %w", ErrLostLock, err)
	}
	return err
}

// Seal ends the handler's part of the transaction, and returns the session for the engine's last statements.
// It fails if the transaction must not commit.
func (t *Tx) Seal() (Session, error) {
	if err := t.verdict(nil); err != nil {
		return t.x, err
	}
	if err := t.x.SQL(t.x.dialect.handler.end).Exec(); err != nil {
		return t.x, fmt.Errorf("the handler returned nil, but the database had already ended its transaction, "+
			"as after an error that it ignored: %w", err)
	}
	return t.x, nil
}
