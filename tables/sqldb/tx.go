package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"gorm.io/gorm"
)

var (
	// ErrLostLock says that the database gave up on a lock in a handler's transaction.
	ErrLostLock = errors.New("the transaction lost a deadlock, or waited too long for a lock")
	// ErrServer says that a handler's transaction failed for a reason that is not the handler's.
	ErrServer = errors.New("the database failed the transaction")

	errEnded = errors.New("the handler must not commit or roll back its transaction; return nil or an error instead")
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
// committed, and whether it is on this pool.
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
	if doom := d.doom(err); doom != nil {
		_ = t.fail(doom)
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
	return cmp.Or(t.x.dialect.doom(err), err) // met among a query's rows, where observe cannot see
}

// doom marks an error that ends a transaction whoever meets it, and is nil for any other.
func (d *dialect) doom(err error) error {
	switch kind := d.kindOf(err); {
	case kind == lostLock:
		return fmt.Errorf("%w: %w", ErrLostLock, err)
	case kind == unwritable && !errors.Is(err, ErrServer):
		return fmt.Errorf("%w: %w", ErrServer, err)
	}
	return nil
}

// Own marks the error of one of the engine's statements as the server's, unless it lost a lock or ran out of time.
func (t *Tx) Own(err error) error {
	if err == nil || t.x.ctx.Err() != nil || t.x.dialect.kindOf(err) == lostLock {
		return err
	}
	return fmt.Errorf("%w: %w", ErrServer, err)
}

// commit leaves a failure to the handler only if it comes from a deferred constraint or trigger. MySQL has none,
// SQLite's have the code 19, and PostgreSQL's any SQLSTATE outside the classes of the connection and the server.
func (t *Tx) commit() error {
	err := within(t.x.ctx, t.Tx.Commit)
	if err == nil {
		return nil
	}
	code := t.x.dialect.errorCode(err)
	if code == "19" || len(code) == 5 && !slices.Contains([]string{"08", "25", "53", "57", "58", "XX"}, code[:2]) {
		return err
	}
	return t.Own(err)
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
