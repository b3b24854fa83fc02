// Package sqldb is the plumbing below package tables: connections, transactions, statements and migrations.
// Only it knows which database it is on.
//
// It is internal to acktable, and nothing here is kept compatible between releases.
package sqldb

import (
	"database/sql"
	"fmt"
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
	clock     *TestClock // nil outside tests
	templates sync.Map   // statement text, to its expanded parts
	writers   writerQueue
	analyzed  atomic.Pointer[time.Time]

	takesSlices bool        // the driver sends them as arrays
	pooled      atomic.Bool // [DB.Risks] has seen a pooler share out the server's connections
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
	return &DB{
		host: db, pool: pool, dialect: d, prefix: prefix, clock: testClockOf(db),
		writers: newWriterQueue(), takesSlices: takesSlices(pool.Driver()),
	}, nil
}

var validPrefix = regexp.MustCompile(`^[a-z][a-z0-9_]{0,31}$`)

func checkPrefix(prefix string) error {
	if !validPrefix.MatchString(prefix) {
		return fault.Invalid.Errorf(
			"table prefix %q must be 1 to 32 characters of a-z, 0-9 and _, starting with a letter", prefix)
	}
	return nil
}

// PoolSize is the most connections that the host's pool opens, or 0 for no limit.
func (db *DB) PoolSize() int { return db.pool.Stats().MaxOpenConnections }

// Capacity is how much can be under way at once.
type Capacity struct {
	Conns   int // that the host's pool opens; 0 for no limit
	Writers int // transactions that can write; 0 for no limit
	LongTxs int // that one process should keep open, if its pool has no limit to go by
}

// Capacity knows of a pooler once [DB.Risks] has looked for one.
func (db *DB) Capacity() Capacity {
	c := Capacity{Conns: db.PoolSize(), LongTxs: 16}
	if db.pooled.Load() {
		c.LongTxs = 6 // so that three processes leave some of PgBouncer's default 20 to renew their leases
	}
	if db.dialect.oneWriter {
		c.Writers = 1
	}
	return c
}

// exhausted reports whether the pool has no connection to give.
func (db *DB) exhausted() bool {
	stats := db.pool.Stats()
	return stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections
}
