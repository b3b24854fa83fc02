// Package sqltx lends a handler's transaction to code that needs a *sql.Tx.
//
// The real one cannot be handed out: its Commit would store the handler's writes without the ack, and the engine
// would not see the errors that the handler swallows. So the handler gets one from a driver that passes each call on.
package sqltx

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync/atomic"

	"gorm.io/gorm"
)

// transaction is the engine's, which refuses to be ended.
type transaction interface {
	gorm.ConnPool
	gorm.TxCommitter
}

// With calls fn with a *sql.Tx that stands for db's transaction until fn returns.
func With(ctx context.Context, db *gorm.DB, fn func(*sql.Tx) error) error {
	inner, ok := db.Statement.ConnPool.(transaction)
	if !ok {
		return errors.New("there is no transaction")
	}
	c := &conn{inner: inner, ctx: ctx}
	pool := sql.OpenDB(c)
	defer func() { _ = pool.Close() }()
	tx, err := pool.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	defer func() {
		c.returned.Store(true)
		_ = tx.Rollback() // which closes any rows that are left open
	}()
	return fn(tx)
}

// conn is the connector, the connection and the transaction of that driver.
type conn struct {
	inner    transaction
	ctx      context.Context // the handler's, for the calls that take none
	returned atomic.Bool
}

func (c *conn) Connect(context.Context) (driver.Conn, error) { return c, nil }
func (c *conn) Open(string) (driver.Conn, error)             { return c, nil }
func (c *conn) Driver() driver.Driver                        { return c }
func (c *conn) Begin() (driver.Tx, error)                    { return c, nil }
func (c *conn) Close() error                                 { return nil }
func (c *conn) Commit() error                                { return c.inner.Commit() }
func (c *conn) Prepare(query string) (driver.Stmt, error)    { return statement{c, query}, nil }

// CheckNamedValue leaves each argument for the real driver to convert.
func (c *conn) CheckNamedValue(*driver.NamedValue) error { return nil }

func (c *conn) Rollback() error {
	if c.returned.Load() {
		return nil
	}
	return c.inner.Rollback()
}

// statement is sent whole each time that it runs.
type statement struct {
	*conn
	query string
}

var errNoContext = errors.New("database/sql calls the methods that take a context")

func (statement) NumInput() int                              { return -1 }
func (statement) Exec([]driver.Value) (driver.Result, error) { return nil, errNoContext }
func (statement) Query([]driver.Value) (driver.Rows, error)  { return nil, errNoContext }

func (s statement) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.inner.ExecContext(s.bound(ctx), s.query, valuesOf(args)...)
}

func (s statement) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	inner, err := s.inner.QueryContext(s.bound(ctx), s.query, valuesOf(args)...) //nolint:rowserrcheck // Next does
	if err != nil {
		return nil, err
	}
	r := &rows{inner: inner}
	if r.types, err = inner.ColumnTypes(); err != nil {
		return nil, errors.Join(err, inner.Close()) //nolint:sqlclosecheck // otherwise the caller closes them
	}
	return r, nil
}

func (c *conn) bound(ctx context.Context) context.Context {
	if ctx.Done() == nil {
		return c.ctx
	}
	return ctx
}

func valuesOf(args []driver.NamedValue) []any {
	values := make([]any, len(args))
	for i, arg := range args {
		if values[i] = arg.Value; arg.Name != "" {
			values[i] = sql.Named(arg.Name, arg.Value)
		}
	}
	return values
}
