package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Timeout bounds one operation, so that a stalled database ends in an error.
const Timeout = 30 * time.Second

const replanEvery = time.Second

// Conn is a connection that a node keeps to itself, so that handlers which exhaust
// the pool cannot stop it. It redials after an error. It is closed rather than
// handed back, so the host never meets its settings.
type Conn struct {
	store *DB
	Lease time.Duration

	mu              sync.Mutex
	conn            *sql.Conn
	open            atomic.Bool // conn is not nil
	used, replanned time.Time
}

// Reserve returns a connection for a node with the given lease. It dials on first use.
func (db *DB) Reserve(lease time.Duration) *Conn {
	return &Conn{store: db, Lease: lease}
}

// KeepAlive dials, or pings an idle connection before the server takes its
// silence for a frozen node.
func (c *Conn) KeepAlive(ctx context.Context) error {
	if !c.mu.TryLock() {
		return nil
	}
	idle := c.conn == nil || time.Since(c.used) > c.Lease/4
	c.mu.Unlock()
	if !idle {
		return nil
	}
	return c.use(ctx, func(ctx context.Context) error { return c.conn.PingContext(ctx) })
}

// Ready reports whether the connection is open, or the pool has one to give.
func (c *Conn) Ready() bool { return c.open.Load() || !c.store.exhausted() }

// Close closes the connection.
func (c *Conn) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop()
}

func (c *Conn) drop() {
	if c.conn != nil {
		discard(c.conn)
		c.conn = nil
		c.open.Store(false)
	}
}

// discard closes conn for good, where Close alone would return it to the pool. One that
// still waits for a reply is left to close when that comes, or when the socket dies.
func discard(conn *sql.Conn) {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	_ = within(now, func() error {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
		return conn.Close()
	})
}

func (c *Conn) use(ctx context.Context, fn func(context.Context) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	// The server ends one that has been idle for a lease, as it may have been behind another's long statement.
	if c.conn != nil && time.Since(c.used) > c.Lease/2 && c.conn.PingContext(ctx) != nil {
		c.drop()
	}
	err := c.dial(ctx)
	if replan := c.store.dialect.replan; err == nil && replan != "" && time.Since(c.replanned) > replanEvery {
		c.replanned = time.Now()
		_, err = c.conn.ExecContext(ctx, replan)
	}
	if err == nil {
		err = fn(ctx)
	}
	// It may be broken, or lead to a server that is no longer the primary. But an
	// exhausted pool would give its place to a handler.
	suspect := err != nil && !errors.Is(err, ErrMissed) && c.open.Load()
	if suspect && (ctx.Err() != nil || !c.store.exhausted() || c.conn.PingContext(ctx) != nil) {
		c.drop()
	}
	c.used = time.Now()
	return err
}

func (c *Conn) dial(ctx context.Context) (err error) {
	if c.conn != nil {
		return nil
	}
	if c.conn, err = c.store.pool.Conn(ctx); err != nil {
		return fmt.Errorf("taking a connection from the pool: %w", err)
	}
	c.open.Store(true)
	if err = c.store.setUp(ctx, c.conn, timed(c.store.dialect.reserve, c.Lease)); err != nil {
		c.drop()
	}
	return err
}

// setUp prepares a connection that will never go back to the pool.
func (db *DB) setUp(ctx context.Context, conn *sql.Conn, settings string) error {
	if settings == "" {
		return nil
	}
	x := db.In(ctx, conn)
	return cmp.Or(x.SQL(settings).Exec(), x.SQL(db.dialect.isolate).Exec())
}

// timed fills a limit into one of the dialect's statements, which take no parameters.
func timed(statement string, limit time.Duration) string {
	return strings.ReplaceAll(statement, "$seconds", strconv.Itoa(seconds(limit)))
}

// reserved is a connection that has been set up.
type reserved struct {
	*sql.Conn
	dialect *dialect
}

func (c *Conn) reserved() reserved { return reserved{c.conn, c.store.dialect} }

func (r reserved) BeginTx(ctx context.Context, opts *sql.TxOptions) (*sql.Tx, error) {
	if r.dialect.isolate != "" {
		opts = nil
	}
	return r.Conn.BeginTx(ctx, opts)
}

// Read runs queries on the primary, as [DB.Read] does. They need not see one moment.
func (c *Conn) Read(ctx context.Context, fn func(Session) error) error {
	return c.read(ctx, c.store.dialect.oneWriter, fn)
}

// Poll is Read with no transaction where that saves round trips. Its queries must
// select from a subquery that groups or has a LIMIT, and end with {on primary}.
func (c *Conn) Poll(ctx context.Context, fn func(Session) error) error {
	return c.read(ctx, c.store.dialect.beginRead == "", fn)
}

func (c *Conn) read(ctx context.Context, alone bool, fn func(Session) error) error {
	return c.use(ctx, func(ctx context.Context) error {
		if alone {
			return fn(c.store.In(ctx, c.conn))
		}
		return c.store.read(ctx, c.reserved(), fn)
	})
}

// WriteOne is [DB.WriteOne] on this connection.
func (c *Conn) WriteOne(ctx context.Context, fn func(Session) error) error {
	return c.use(ctx, func(ctx context.Context) error {
		return c.store.asWriter(ctx, func() error { return fn(c.store.In(ctx, c.conn)) })
	})
}

// Write is [DB.Write] on this connection.
func (c *Conn) Write(ctx context.Context, fn func(Session) error) error {
	return c.use(ctx, func(ctx context.Context) error { return c.store.write(ctx, c.reserved(), fn) })
}
