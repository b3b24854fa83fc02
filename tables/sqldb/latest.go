package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/acktable/acktable/internal/fault"
)

// How long Latest waits for the pool, all of which may be in transactions that wait for the caller's.
const spareWait = 250 * time.Millisecond

// Latest reads what is committed now, for a caller's transaction that may read from an old snapshot.
// It uses a second connection if it must, since a locking read would also lock gaps that publishers need.
type Latest struct {
	tx   Session
	conn *sql.Conn // nil if tx itself will do
}

// Latest returns one for a transaction that has written. The caller closes it.
func (x Session) Latest() (Latest, error) {
	var sees bool
	if query := x.dialect.seesCommits; query != "" {
		if err := x.SQL(query).Scan(&sees); sees || err != nil {
			return Latest{tx: x}, err
		}
	}
	brief, cancel := context.WithTimeout(x.ctx, spareWait)
	defer cancel()
	conn, err := x.pool.Conn(brief)
	if err != nil && x.dialect.shareLock == "" {
		return Latest{}, x.FailStale(errors.New("the pool has no connection with which to see past the snapshot"))
	}
	x.locksToRead = conn == nil
	return Latest{x, conn}, nil
}

// Read runs fn, whose queries must end with [Statement.Latest]. It may not see the transaction's own writes.
func (l Latest) Read(fn func(Session) error) error {
	if l.conn == nil {
		return fn(l.tx)
	}
	return l.tx.read(l.tx.ctx, l.conn, fn)
}

// Close gives the connection back.
func (l Latest) Close() {
	if l.conn != nil {
		_ = l.conn.Close()
	}
}

// Latest ends a query that may run under [Latest.Read].
func (st *Statement) Latest() *Statement {
	if st.locksToRead {
		st.Raw(st.dialect.shareLock)
	}
	return st
}

// FailStale ends a caller's transaction with the database's own error for a snapshot that is too old,
// so that the caller's usual retry applies.
func (x Session) FailStale(cause error) error {
	return fault.StaleSnapshot.Errorf("%w; run the transaction again: %w", cause, x.SQL(x.dialect.failStale).Exec())
}
