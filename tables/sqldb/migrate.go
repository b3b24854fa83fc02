package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"
)

const (
	// A statement that waits for a table's lock keeps everyone behind it waiting too.
	// So it gives up after a time between these two, and tries again after a rest.
	firstLockWait, longestLockWait = 100 * time.Millisecond, 300 * time.Millisecond
	// A migration that has waited this long says so in the log.
	reportWaitAfter = 5 * time.Second
	// How long to wait for a second connection, which a small pool may never give.
	secondConnWait = 2 * time.Second
)

// migrationSteps is how a dialect changes the schema under traffic.
type migrationSteps struct {
	first string // runs before anything else, on a current schema too
	// lock tries to keep other migrations out until this one's connections close.
	lock func(*migration) (bool, error)
	// apply runs a statement, and fails with a lostLock if it has kept others waiting for the given time.
	apply func(m *migration, statement string, wait time.Duration) error
	last  string
}

// migration is the connections of one call of Migrate. They are never handed back once it has the lock.
type migration struct {
	Session
	log  *slog.Logger
	conn *sql.Conn

	// second holds or watches locks while conn works. It is nil if the pool has no more.
	second   *sql.Conn
	secondTx *sql.Tx
	id       int64 // of conn, on MySQL
}

// Migrate applies the versions that the database lacks. Many processes may call it at once, and it goes on
// from wherever one was interrupted. On a current schema it needs no DDL rights. An error from check stops it first.
func (db *DB) Migrate(ctx context.Context, log *slog.Logger, check func(Session) error) error {
	folder, err := db.checkServer(ctx)
	if err != nil {
		return err
	}
	if first := db.dialect.migration.first; first != "" {
		if err := db.asWriter(ctx, db.In(ctx, db.pool).SQL(first).Exec); err != nil {
			return err
		}
	}
	err = db.Read(ctx, func(x Session) error {
		if err := x.checkSettings(0); err != nil {
			return err
		}
		return check(x)
	})
	if err != nil && !errors.Is(err, ErrNoSchema) {
		return err
	}
	return keepTrying(ctx, log, "another migration", func(time.Duration) (done bool, err error) {
		if applied, err := schemaVersion(ctx, db.Read); err != nil || applied >= version {
			return true, err
		}
		m := &migration{Session: db.In(ctx, nil), log: log}
		return m.run(folder)
	})
}

// keepTrying calls try until that is done or fails, with longer and longer rests.
func keepTrying(ctx context.Context, log *slog.Logger, awaited string, try func(time.Duration) (bool, error)) error {
	start, reported := time.Now(), false
	for wait := firstLockWait; ; wait = min(wait+firstLockWait/4, longestLockWait) {
		if done, err := try(wait); done || err != nil {
			if err != nil && ctx.Err() != nil {
				return fmt.Errorf("waiting for %s: %w", awaited, err)
			}
			return err
		}
		if !reported && time.Since(start) > reportWaitAfter {
			log.WarnContext(ctx, "acktable: the migration is waiting for "+awaited+", and keeps trying")
			reported = true
		}
		select {
		case <-time.After(wait + rand.N(4*wait)):
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w", awaited, ctx.Err())
		}
	}
}

// run does nothing if another migration has the lock.
func (m *migration) run(folder string) (locked bool, err error) {
	defer func() { m.close(locked || err != nil) }()
	if err := m.connect(); err != nil {
		return false, err
	}
	steps := m.dialect.migration
	if locked, err = steps.lock(m); !locked || err != nil {
		return false, err
	}
	applied, err := schemaVersion(m.ctx, m.query)
	if err != nil || applied >= version {
		return true, err
	}
	if err := m.refuseForeignTables(); err != nil {
		return true, err
	}
	scripts, err := DDL(folder, m.prefix, applied)
	if err != nil {
		return true, err
	}
	for i, script := range scripts {
		for _, statement := range statementsOf(script) {
			if err := m.apply(statement); err != nil {
				return true, fmt.Errorf("schema version %d: %w", applied+i+1, err)
			}
		}
	}
	if steps.last != "" {
		err = m.exec(steps.last)
	}
	return true, err
}

func (m *migration) connect() (err error) {
	if m.conn, err = m.pool.Conn(m.ctx); err != nil {
		return err
	}
	m.on = m.conn
	if m.dialect.oneWriter || m.PoolSize() == 1 {
		return nil
	}
	brief, cancel := context.WithTimeout(m.ctx, secondConnWait)
	defer cancel()
	if m.second, _ = m.pool.Conn(brief); m.second != nil {
		m.secondTx, err = m.second.BeginTx(m.ctx, m.txOptions())
	}
	return err
}

// close ends the connections for good if they may have locks or settings.
func (m *migration) close(used bool) {
	if m.secondTx != nil && within(m.ctx, m.secondTx.Rollback) != nil {
		used = true
	}
	for _, conn := range []*sql.Conn{m.second, m.conn} {
		if conn != nil && used {
			discard(conn)
		} else if conn != nil {
			_ = conn.Close()
		}
	}
}

// query is [DB.Read] on the migration's connection.
func (m *migration) query(ctx context.Context, fn func(Session) error) error {
	if m.dialect.oneWriter { // whose lock is a transaction
		return fn(m.Session)
	}
	return m.read(ctx, m.conn, fn)
}

// exec runs SQL that is no template.
func (m *migration) exec(statement string) error {
	_, err := m.conn.ExecContext(m.ctx, statement)
	return err
}

func (m *migration) refuseForeignTables() error {
	for table, column := range map[string]string{"message": "poller", "history": "outcome"} {
		err := m.query(m.ctx, func(x Session) error {
			return x.SQL("SELECT " + column + " FROM ack_" + table + " WHERE 1 = 0").Scan()
		})
		if kind := m.dialect.kindOf(err); kind == noColumn {
			return fmt.Errorf("%s%s exists and is not acktable's; choose another table prefix", m.prefix, table)
		} else if err != nil && kind != noTable {
			return err
		}
	}
	return nil
}

// apply accepts a statement that an interrupted migration has already run.
func (m *migration) apply(statement string) error {
	awaited := "the transactions that use " + cmp.Or(tableChangedBy(statement), "the tables") + " to end"
	return keepTrying(m.ctx, m.log, awaited, func(wait time.Duration) (bool, error) {
		err := m.dialect.migration.apply(m, statement, wait)
		switch m.dialect.kindOf(err) {
		case exists:
			return true, nil
		case lostLock, interrupted:
			return false, nil
		default:
			return true, err
		}
	})
}
