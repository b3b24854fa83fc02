// Package sqldb is the plumbing below package tables: connections, transactions, statements and migrations.
// Only it knows which database it is on.
//
// It is internal to acktable, and nothing here is kept compatible between releases.
package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/internal/fault"
)

// DefaultPrefix starts the name of every table, unless another is configured.
const DefaultPrefix = "ack_"

// DB runs statements on the host's pool. It goes around GORM, so that the
// host's logger, callbacks, replicas and statement cache never see them.
type DB struct {
	host      *gorm.DB // only to hand out, around a transaction
	pool      *sql.DB
	dialect   *dialect
	prefix    string
	templates sync.Map // statement text, to its expanded parts
	writer    turnstile
	analyzed  atomic.Pointer[time.Time]

	// autocommits is set once Check has seen that a lone statement commits itself.
	autocommits atomic.Bool
}

// Open returns a DB on db's primary. It does not touch the database.
func Open(db *gorm.DB, prefix string) (*DB, error) {
	d, ok := dialects[db.Name()]
	if !ok {
		return nil, fmt.Errorf("database %q is not supported; use MySQL, MariaDB, PostgreSQL or SQLite", db.Name())
	}
	if err := checkPrefix(prefix); err != nil {
		return nil, err
	}
	pool, err := db.DB()
	if err != nil {
		return nil, fmt.Errorf("the *gorm.DB has no connection pool: %w", err)
	}
	return &DB{host: db, pool: pool, dialect: d, prefix: prefix, writer: turnstile{turn: make(chan struct{}, 1)}}, nil
}

var validPrefix = regexp.MustCompile(`^[a-z][a-z0-9_]{0,31}$`)

func checkPrefix(prefix string) error {
	if !validPrefix.MatchString(prefix) {
		return fault.Invalid.Errorf("table prefix %q must be 1 to 32 characters of a-z, 0-9 and _, starting with a letter", prefix)
	}
	return nil
}

// PoolSize is the most connections that the host's pool opens, or 0 for no limit.
func (db *DB) PoolSize() int { return db.pool.Stats().MaxOpenConnections }

// OneWriter reports whether the database runs one write at a time.
func (db *DB) OneWriter() bool { return db.dialect.oneWriter }

// Executor is a pool, a connection or a transaction.
type Executor interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// beginner is a pool or a connection.
type beginner interface {
	BeginTx(ctx context.Context, opts *sql.TxOptions) (*sql.Tx, error)
}

// Session is where, and until when, the statements of one operation run.
type Session struct {
	*DB
	ctx         context.Context
	on          Executor
	locksToRead bool // see Latest
}

// Now reads the database's clock.
func (x Session) Now() (now Time, err error) {
	err = x.SQL("SELECT {now}").Scan(&now)
	return now, err
}

// In returns a session in a caller's transaction, which may have any isolation level.
func (db *DB) In(ctx context.Context, tx Executor) Session { return Session{DB: db, ctx: ctx, on: tx} }

// Read runs fn in a transaction that does not write.
func (db *DB) Read(ctx context.Context, fn func(Session) error) error {
	return db.read(ctx, db.pool, fn)
}

// Write runs fn in a READ COMMITTED transaction, which takes no gap locks, and
// runs it again if the database gave up on a lock.
func (db *DB) Write(ctx context.Context, fn func(Session) error) error {
	return db.write(ctx, db.pool, fn)
}

// WriteOne is Write for a single statement. It commits by itself, so a process that freezes holds no lock.
func (db *DB) WriteOne(ctx context.Context, fn func(Session) error) error {
	if !db.autocommits.Load() {
		return db.Write(ctx, fn)
	}
	return db.asWriter(ctx, func() error { return fn(db.In(ctx, db.pool)) })
}

func (db *DB) read(ctx context.Context, on beginner, fn func(Session) error) error {
	return db.transact(ctx, on, db.txOptions(true), db.dialect.beginRead, fn)
}

func (db *DB) write(ctx context.Context, on beginner, fn func(Session) error) error {
	return db.asWriter(ctx, func() error {
		return db.transact(ctx, on, db.txOptions(false), db.dialect.beginWrite, fn)
	})
}

// BeginByWriting takes SQLite's write lock in a caller's transaction, before a read that
// leads to a write.
func (x Session) BeginByWriting() error {
	if !x.dialect.oneWriter {
		return nil
	}
	return x.SQL(x.dialect.beginWrite).Exec()
}

func (db *DB) txOptions(readOnly bool) *sql.TxOptions {
	return &sql.TxOptions{Isolation: db.dialect.isolation, ReadOnly: readOnly}
}

// transact runs the statement first, if there is one, and then fn.
func (db *DB) transact(ctx context.Context, on beginner, opts *sql.TxOptions, first string, fn func(Session) error) error {
	tx, err := on.BeginTx(ctx, opts)
	if err != nil {
		return err
	}
	committing := false
	defer func() {
		if !committing {
			_ = within(ctx, tx.Rollback)
		}
	}()
	x := db.In(ctx, tx)
	if first != "" {
		if err := x.SQL(first).Exec(); err != nil {
			return err
		}
	}
	if err := fn(x); err != nil {
		return err
	}
	committing = true
	return within(ctx, tx.Commit)
}

// within stops waiting for a call when ctx ends. MySQL's driver would wait for ever for the
// reply to a COMMIT or ROLLBACK.
func within(ctx context.Context, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done: // which is worth a moment, since it tells what happened
		return err
	case <-time.After(500 * time.Millisecond):
		return fmt.Errorf("the database did not answer: %w", ctx.Err())
	}
}

// asWriter repeats fn for as long as it loses on locks.
func (db *DB) asWriter(ctx context.Context, fn func() error) error {
	if db.dialect.oneWriter {
		if err := db.writer.enter(ctx); err != nil {
			return fmt.Errorf("waiting for the database's write lock: %w", err)
		}
		defer db.writer.leave()
	}
	for {
		err := fn()
		if db.dialect.kindOf(err) != lostLock {
			return err
		}
		select {
		case <-time.After(rand.N(20 * time.Millisecond)):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

// Alone is WriteOne that never opens a transaction: on a pool that does not autocommit, it dials a connection that does.
func (db *DB) Alone(ctx context.Context, fn func(Session) error) error {
	if db.autocommits.Load() {
		return db.WriteOne(ctx, fn)
	}
	c := db.Reserve(Timeout)
	defer c.Close()
	return c.WriteOne(ctx, fn)
}
