package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// ErrNotBegun says that a handler was not called, since its transaction could not begin.
var ErrNotBegun = errors.New("the transaction could not begin")

// TxPool runs handlers' transactions. It keeps its connections while they are in use,
// since a host's pool keeps only two by default. Like a [Conn], they never go back.
type TxPool struct {
	store *DB
	size  int
	limit time.Duration

	mu     sync.Mutex
	busy   int
	idle   []idleConn // most recently used last
	closed bool
}

type idleConn struct {
	*sql.Conn
	since time.Time
}

// TxPool returns a pool that keeps up to size connections. The server ends a transaction that is silent
// for a lease longer than any handler may take. With one writer, none may last over a third of the lease,
// since renewing that needs the lock too.
func (db *DB) TxPool(size int, longestHandler, lease time.Duration) *TxPool {
	const longest = 24 * 24 * time.Hour // that the servers accept
	limit := min(min(longestHandler, longest)+lease, longest)
	if db.dialect.oneWriter {
		limit = lease / 3
	}
	return &TxPool{store: db, size: size, limit: limit}
}

// Run commits if fn returns nil. The context that fn gets carries the transaction.
func (p *TxPool) Run(ctx context.Context, fn func(context.Context, *Tx) error) (err error) {
	ctx, cancel := context.WithCancelCause(ctx) // which rolls the transaction back
	defer cancel(nil)
	db := p.store
	if db.dialect.oneWriter {
		if err := db.writers.enter(ctx); err != nil {
			return fmt.Errorf("%w: %w", ErrNotBegun, err)
		}
		context.AfterFunc(ctx, db.writers.leave)
	}
	conn, tx, err := p.begin(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotBegun, err)
	}
	defer func() { // after ErrServer the connection may lead to a server that is no longer the primary
		p.put(conn, tx.committed.Load() || within(ctx, tx.Tx.Rollback) == nil && !errors.Is(err, ErrServer))
	}()
	if db.dialect.oneWriter {
		defer time.AfterFunc(p.limit, func() {
			cancel(fmt.Errorf("a transaction blocks every other writer on SQLite, "+
				"so it is limited to %v, a third of the lease", p.limit))
		}).Stop()
	}

	if err = tx.verdict(fn(context.WithValue(ctx, txKey{}, tx), tx)); err == nil {
		err = tx.verdict(tx.commit())
	}
	tx.committed.Store(err == nil)
	if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(err, cause) {
		err = fmt.Errorf("%w: %w", cause, err)
	}
	return err
}

func (p *TxPool) begin(ctx context.Context) (*sql.Conn, *Tx, error) {
	for {
		conn, reused, err := p.take(ctx)
		if err != nil {
			p.put(conn, false)
			return nil, nil, err
		}
		tx, err := p.beginOn(ctx, conn)
		if err == nil {
			return conn, tx, nil
		}
		p.put(conn, false)
		if ctx.Err() != nil || !reused && p.store.dialect.kindOf(err) != lostLock {
			return nil, nil, err
		}
	}
}

func (p *TxPool) beginOn(ctx context.Context, conn *sql.Conn) (*Tx, error) {
	tx, err := reserved{conn, p.store.dialect}.BeginTx(ctx, p.store.txOptions())
	if err != nil {
		return nil, err
	}
	x := p.store.In(ctx, tx)
	if err := x.SQL(timed(x.dialect.handler.begin, p.limit)).Exec(); err != nil {
		_ = within(ctx, tx.Rollback)
		return nil, err
	}
	return &Tx{Tx: tx, x: x}, nil
}

func (p *TxPool) take(ctx context.Context) (conn *sql.Conn, reused bool, err error) {
	p.mu.Lock()
	p.busy++
	if last := len(p.idle) - 1; last >= 0 {
		conn, p.idle = p.idle[last].Conn, p.idle[:last]
	}
	p.mu.Unlock()
	if conn != nil {
		return conn, true, nil
	}
	if conn, err = p.store.pool.Conn(ctx); err == nil {
		err = p.store.setUp(ctx, conn, timed(p.store.dialect.handler.reserve, p.limit))
	}
	return conn, false, err
}

func (p *TxPool) put(conn *sql.Conn, sound bool) {
	p.mu.Lock()
	p.busy--
	keep := sound && !p.closed && p.busy+len(p.idle) < p.size
	if keep {
		p.idle = append(p.idle, idleConn{conn, time.Now()})
	}
	p.mu.Unlock()
	if !keep && conn != nil {
		discard(conn)
	}
}

// Trim closes the connections that have been idle for the given time.
func (p *TxPool) Trim(idleFor time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(c idleConn) bool {
		old := time.Since(c.since) >= idleFor
		if old {
			discard(c.Conn)
		}
		return old
	})
}

// Close closes every connection, now or when its transaction ends.
func (p *TxPool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.Trim(0)
}
