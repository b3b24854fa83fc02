// Package engine gives a Go application the queues of a message broker, using only
// its SQL database: MySQL, MariaDB, PostgreSQL or SQLite.
//
// A message is a row in one shared table, and its table_name is the routing key.
// Every registered handler is a queue, and a consumed row moves to a history table.
// A message published in a transaction exists if and only if that transaction
// commits, and then reaches every queue bound to its routing key at least once.
package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"gorm.io/gorm"

	"github.com/acktable/acktable/dispatcher"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/admin"
	"github.com/acktable/acktable/tables/sqldb"
)

// Engine publishes messages and, once started, consumes them. It is safe for
// concurrent use.
type Engine struct {
	cfg    Config
	store  *sqldb.DB
	laneOf tables.LaneOf // by this process's config

	preparing chan struct{}
	prepared  atomic.Bool
	pinned    atomic.Bool // the environment has been checked in a caller's transaction
	lanes     atomic.Pointer[tables.Lanes]

	keyspaces sync.Map // by scope of Once

	inserter inserter
	commits  commitWatcher

	mu       sync.Mutex // serialises Register, Start and Stop
	registry dispatcher.Registry
	run      *run
	node     atomic.Pointer[dispatcher.Dispatcher] // nil unless this process consumes
}

// New returns an engine on the host's database. It checks cfg, but neither touches
// the database nor starts anything.
func New(db *gorm.DB, cfg Config) (*Engine, error) {
	if db == nil || db.Config == nil || db.Dialector == nil {
		return nil, fault.Invalid.Errorf("acktable: New needs an open *gorm.DB")
	}
	if err := cfg.validate(); err != nil {
		return nil, failure("config", err)
	}
	cfg = cfg.withDefaults()
	store, err := sqldb.Open(db, cfg.Prefix)
	if err != nil {
		return nil, failure("new", err)
	}
	e := &Engine{
		cfg:       cfg,
		store:     store,
		laneOf:    tables.LaneOf{},
		preparing: make(chan struct{}, 1),
		registry:  dispatcher.Registry{},
	}
	for _, lane := range cfg.Lanes {
		for _, tableName := range lane.TableNames {
			e.laneOf[tableName] = lane.Name
		}
	}
	e.lanes.Store(&tables.Lanes{})
	e.inserter.insert = e.insert
	e.commits.announce = e.announce
	return e, nil
}

// Migrate creates the tables or brings them up to date. Any number of processes may
// call it at once. On a current schema it needs no DDL rights.
func (e *Engine) Migrate(ctx context.Context) error {
	belongs := func(x sqldb.Session) error {
		_, err := admin.CheckEnvironment(x, e.cfg.Environment)
		return err
	}
	if err := e.store.Migrate(ctx, belongs); err != nil {
		return failure("migrate", err)
	}
	return e.admin(ctx, "migrate", func() error { return admin.Assign(ctx, e.store, e.laneOf) })
}

// Register adds handlers, before Start. On an error it adds none of them.
func (e *Engine) Register(all ...handlers.Handler) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.run != nil {
		return fault.Running.Errorf("acktable: register: the engine is running; register handlers before Start")
	}
	moded := slices.Clone(all)
	for i, h := range moded {
		if h != nil {
			moded[i] = e.cfg.Queues[h.Queue()].AckMode.apply(h)
		}
	}
	return failure("register", fault.Invalid.Mark(e.registry.Add(moded...)))
}

// prepare checks the database and allocates the lanes, until that has worked once.
func (e *Engine) prepare(ctx context.Context) error {
	if e.prepared.Load() {
		return nil
	}
	select {
	case e.preparing <- struct{}{}:
		defer func() { <-e.preparing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if e.prepared.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, sqldb.Timeout)
	defer cancel()
	if err := e.store.Check(ctx, e.cfg.MaxBodyBytes); err != nil {
		return err
	}
	if err := admin.Pin(ctx, e.store, e.cfg.Environment); err != nil {
		return err
	}
	err := e.allocateLanes(ctx)
	e.prepared.Store(err == nil)
	return err
}
