package sqldb

import (
	"fmt"
	"regexp"
	"time"
)

// This file has each database's way to change its schema while others write.

// lockMySQL takes a lock of the working connection's, which so lasts as long as any statement that it began.
func lockMySQL(m *migration) (locked bool, err error) {
	err = m.query(m.ctx, func(x Session) error {
		return x.SQL("SELECT COALESCE(GET_LOCK(LEFT(CONCAT('acktable.', DATABASE()), 64), 0), 0), CONNECTION_ID()").
			Scan(&locked, &m.id)
	})
	if err != nil || !locked {
		return false, err
	}
	return true, m.exec("SET SESSION autocommit = 1, lock_wait_timeout = 1")
}

// applyMySQL has the second connection end a wait, since lock_wait_timeout cannot go below a second.
// An account needs no privilege to see and interrupt its own statements.
func applyMySQL(m *migration, statement string, wait time.Duration) error {
	if m.secondTx == nil || tableChangedBy(statement) == "" {
		return m.exec(statement)
	}
	done := make(chan error, 1)
	go func() { done <- m.exec(statement) }()
	const lookEvery = 25 * time.Millisecond
	watcher := m.In(m.ctx, m.secondTx)
	for free := time.Now(); ; {
		select {
		case err := <-done:
			return err
		case <-time.After(lookEvery):
		}
		var waits bool
		_ = watcher.SQL(`SELECT COUNT(*) FROM information_schema.PROCESSLIST
			WHERE ID = ? AND DB = DATABASE() AND STATE LIKE 'Waiting for%lock'`, m.id).Scan(&waits)
		if !waits {
			free = time.Now()
		} else if time.Since(free) > wait {
			// As an expression, since a proxy may take a bare number for one of its own sessions.
			_ = watcher.SQL("KILL QUERY (? + 0)", m.id).Exec() // if this fails, the timeout still holds
		}
	}
}

// lockPostgres holds the lock in a transaction where it can, since PgBouncer keeps nothing else on one server
// connection. That transaction must have no snapshot, or a concurrent index build would wait for it.
func lockPostgres(m *migration) (locked bool, err error) {
	if m.secondTx == nil {
		err = m.query(m.ctx, func(x Session) error {
			return x.SQL("SELECT pg_try_advisory_lock(hashtext('acktable'))").Scan(&locked)
		})
		return locked, err
	}
	x := m.In(m.ctx, m.secondTx)
	if err := x.SQL("SELECT pg_try_advisory_xact_lock(hashtext('acktable'))").Scan(&locked); err != nil {
		return false, err
	}
	return locked, x.SQL("SET LOCAL idle_in_transaction_session_timeout = 0").Exec() // which also drops the snapshot
}

var concurrentIndex = regexp.MustCompile(`INDEX CONCURRENTLY (\w+)`)

func applyPostgres(m *migration, statement string, wait time.Duration) error {
	table, index := tableChangedBy(statement), concurrentIndex.FindStringSubmatch(statement)
	if index == nil {
		return m.briefly(table, statement, wait)
	}
	var valid []bool
	err := m.query(m.ctx, func(x Session) (err error) {
		st := x.SQL("SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(?)", index[1])
		valid, err = Collect(st, func(valid *bool) []any { return []any{valid} })
		return err
	})
	switch {
	case err != nil:
		return err
	case len(valid) == 0:
	case valid[0]:
		return nil
	default: // an interrupted build has left it
		if err := m.briefly(table, "DROP INDEX IF EXISTS "+index[1], wait); err != nil {
			return err
		}
	}
	return m.exec(statement) // which keeps no writer waiting
}

// briefly runs a statement on PostgreSQL in a transaction of its own, with a limit on its wait for a lock.
func (m *migration) briefly(table, statement string, wait time.Duration) error {
	statement = fmt.Sprintf("SET LOCAL lock_timeout = %d; %s", wait.Milliseconds(), statement)
	if table != "" {
		// Autovacuum gives way only to one who has waited for deadlock_timeout. This wait holds up no writer.
		statement = "SET LOCAL lock_timeout = '5s'; LOCK " + table + " IN SHARE UPDATE EXCLUSIVE MODE; " + statement
	}
	return m.transact(m.ctx, m.conn, "", func(x Session) error {
		_, err := x.on.ExecContext(x.ctx, statement)
		return err
	})
}

// lockSQLite begins the one transaction that the whole migration is.
func lockSQLite(m *migration) (bool, error) {
	err := m.exec("BEGIN IMMEDIATE")
	if m.dialect.kindOf(err) == lostLock {
		return false, nil
	}
	return err == nil, err
}

func applySQLite(m *migration, statement string, _ time.Duration) error { return m.exec(statement) }
