package sqldb

import (
	"context"
	"database/sql"
)

var (
	deferredRisk = Finding{
		Check: "transactions",
		Text: "SQLite's transactions are deferred on this pool, so one of the application's that reads and then " +
			`writes fails with "database is locked" if the engine has written in between`,
		Fix: "add _txlock=immediate to the DSN's options",
	}
	poolerRisk = Finding{
		Check: "pooler",
		Text: "a pooler such as PgBouncer shares out the server's connections, and each transactional handler " +
			"holds one while it runs; if they take all, no process can renew its lease",
		Fix: "call SetMaxOpenConns, and keep the pooler's pool_size above half of its sum over all processes",
	}
)

// Risks lists what can go wrong because of the way that the pool connects. Only a process
// with transactional handlers has to mind a pooler.
func (db *DB) Risks(ctx context.Context, transactional bool) ([]Finding, error) {
	if db.dialect.oneWriter {
		if deferred, err := db.defersWriteLock(ctx); !deferred || err != nil {
			return nil, err
		}
		return []Finding{deferredRisk}, nil
	}
	if db.dialect.backend == "" {
		return nil, nil
	}
	pooled, err := db.behindPooler(ctx)
	if db.pooled.Store(pooled); !pooled || !transactional {
		return nil, err
	}
	return []Finding{poolerRisk}, nil
}

// defersWriteLock begins a transaction on a connection that may not write. Only a deferred one can.
func (db *DB) defersWriteLock(ctx context.Context) (bool, error) {
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer discard(conn)
	if _, err := conn.ExecContext(ctx, "PRAGMA query_only = 1"); err != nil {
		return false, err
	}
	tx, err := conn.BeginTx(ctx, nil)
	if err == nil {
		return true, tx.Rollback()
	}
	if kind := db.dialect.kindOf(err); kind == unwritable || kind == lostLock {
		return false, nil
	}
	return false, err
}

// behindPooler reports whether two connections fail to keep one server process each. It also
// brings out the error of a driver whose prepared statements the pooler loses.
func (db *DB) behindPooler(ctx context.Context) (bool, error) {
	var conns [2]*sql.Conn
	for i := range conns {
		if db.exhausted() {
			return false, nil
		}
		conn, err := db.pool.Conn(ctx)
		if err != nil {
			return false, err
		}
		defer func() { _ = conn.Close() }()
		conns[i] = conn
	}
	clients := map[int64]int{} // by server process
	// In this order, it shows whether the pooler gives out the latest server connection or each in turn.
	for _, i := range []int{0, 0, 1, 1, 0} {
		var backend int64
		err := db.transact(ctx, conns[i], "", func(x Session) error { return x.SQL(db.dialect.backend).Scan(&backend) })
		if err != nil {
			return false, err
		}
		if client, seen := clients[backend]; seen && client != i || !seen && len(clients) > i {
			return true, nil
		}
		clients[backend] = i
	}
	return false, nil
}
