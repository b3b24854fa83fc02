package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"time"
)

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
	lockWait    int  // see dialect.hint
	locksToRead bool // see Latest
}

// Now reads the database's clock.
func (x Session) Now() (now Time, err error) {
	err = x.SQL("SELECT {now}").Scan(&now)
	return now, err
}

// In returns a session in a caller's transaction, which may have any isolation level.
func (db *DB) In(ctx context.Context, tx Executor) Session { return Session{DB: db, ctx: ctx, on: tx} }

// A write on the pool waits this many seconds for a table's lock, and is then tried again. So
// during a backup, say, it does not stay on the server for long after its caller has given up.
const writeLockWait = 1

// readLockWait is the same for a read, which is not tried again.
func readLockWait(ctx context.Context) int {
	left := Timeout
	if deadline, ok := ctx.Deadline(); ok {
		left = min(left, time.Until(deadline))
	}
	return max(seconds(left), 1)
}

// waiting limits the waits of fn's statements. A reserved connection has its own limit.
func waiting(lockWait int, fn func(Session) error) func(Session) error {
	return func(x Session) error {
		x.lockWait = lockWait
		return fn(x)
	}
}

// Read runs fn, which must not write, on the primary. It uses a transaction that is not declared
// read-only, since proxies send such transactions, and queries outside any, to replicas that lag.
func (db *DB) Read(ctx context.Context, fn func(Session) error) error {
	if !db.dialect.oneWriter {
		return db.read(ctx, db.pool, waiting(readLockWait(ctx), fn))
	}
	// With _txlock=immediate, BeginTx on mattn's driver takes the write lock whatever it is asked for.
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if _, err := conn.ExecContext(context.WithoutCancel(ctx), "ROLLBACK"); err != nil {
			discard(conn)
		}
		_ = conn.Close()
	}()
	x := db.In(ctx, conn)
	if err := x.SQL("BEGIN").Exec(); err != nil {
		return err
	}
	return fn(x)
}

// Poll is Read for one statement that ends with {on primary}. Where that is enough to keep it there,
// it sends nothing else.
func (db *DB) Poll(ctx context.Context, fn func(Session) error) error {
	if !db.autocommits.Load() || db.dialect.beginRead != "" {
		return db.Read(ctx, fn)
	}
	return waiting(readLockWait(ctx), fn)(db.In(ctx, db.pool))
}

// Write runs fn in a READ COMMITTED transaction, which takes no gap locks, and
// runs it again if the database gave up on a lock.
func (db *DB) Write(ctx context.Context, fn func(Session) error) error {
	return db.write(ctx, db.pool, waiting(writeLockWait, fn))
}

// WriteOne is Write for a single statement. It commits by itself, so a process that freezes holds no lock.
func (db *DB) WriteOne(ctx context.Context, fn func(Session) error) error {
	if !db.autocommits.Load() {
		return db.Write(ctx, fn)
	}
	return db.asWriter(ctx, func() error { return waiting(writeLockWait, fn)(db.In(ctx, db.pool)) })
}

func (db *DB) read(ctx context.Context, on beginner, fn func(Session) error) error {
	return db.transact(ctx, on, db.dialect.beginRead, fn)
}

func (db *DB) write(ctx context.Context, on beginner, fn func(Session) error) error {
	return db.asWriter(ctx, func() error {
		return db.transact(ctx, on, db.dialect.beginWrite, fn)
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

func (db *DB) txOptions() *sql.TxOptions { return &sql.TxOptions{Isolation: db.dialect.isolation} }

// transact runs the statement first, if there is one, and then fn.
func (db *DB) transact(ctx context.Context, on beginner, first string, fn func(Session) error) error {
	tx, err := on.BeginTx(ctx, db.txOptions())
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
		if err := db.writers.enter(ctx); err != nil {
			return fmt.Errorf("waiting for the database's write lock: %w", err)
		}
		defer db.writers.leave()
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

// Alone is WriteOne that never opens a transaction. If the pool does not autocommit, it dials a connection that does.
func (db *DB) Alone(ctx context.Context, fn func(Session) error) error {
	if db.autocommits.Load() {
		return db.WriteOne(ctx, fn)
	}
	c := db.Reserve(Timeout)
	defer c.Close()
	return c.WriteOne(ctx, fn)
}
