// Package engine gives a Go application the queues of a message broker, using only
// its SQL database: MySQL, MariaDB, PostgreSQL or SQLite.
//
// A message is a row in one shared table, and its table_name is the routing key.
// Every registered handler is a queue, and a consumed row moves to a history table.
// A message published in a transaction exists if and only if that transaction
// commits, and then reaches every queue bound to its routing key at least once.
package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"gorm.io/gorm"

	"github.com/acktable/acktable/dispatcher"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/internal/seal"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/admin"
	"github.com/acktable/acktable/tables/sqldb"
)

// Engine publishes messages and, once started, consumes them. It is safe for
// concurrent use.
type Engine struct {
	cfg      Config
	store    *sqldb.DB
	keys     seal.Keys
	ownLanes tables.LaneOf // by this process's config

	preparing chan struct{}
	prepared  atomic.Bool
	pinned    atomic.Bool // the environment has been checked in a caller's transaction
	lanes     atomic.Pointer[laneMap]
	assigned  atomic.Bool // ownLanes have been stored

	keyspaces sync.Map // by scope of Once

	models   models
	inserter inserter
	commits  commitWatcher

	due      sync.Mutex // serialises RunDue
	mu       sync.Mutex // serialises Register, Start and Stop
	registry dispatcher.Registry
	handlers atomic.Pointer[[]handlers.Handler] // those of the registry, for readers that cannot wait for mu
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
		keys:      cfg.Encryption.keys(),
		ownLanes:  tables.LaneOf{},
		preparing: make(chan struct{}, 1),
		registry:  dispatcher.Registry{},
	}
	for _, lane := range cfg.Lanes {
		for _, tableName := range lane.TableNames {
			e.ownLanes[tableName] = lane.Name
		}
	}
	e.cfg.Lanes = slices.DeleteFunc(cfg.Lanes, func(l Lane) bool { return l.Name == tables.GeneralLane })
	e.lanes.Store(&laneMap{})
	e.models.log = cfg.Logger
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
	if err := e.store.Migrate(ctx, e.cfg.Logger, belongs); err != nil {
		return failure("migrate", err)
	}
	return e.admin(ctx, "migrate", func() error { return e.storeLanes(ctx) })
}

// DDL returns the SQL that Migrate would run on a schema at version after, or on an empty database if that is 0.
// There is one script for each version. The database is "mysql", "mariadb", "postgres" or "sqlite", and an empty
// prefix is the default.
func DDL(database, prefix string, after int) ([]string, error) {
	scripts, err := sqldb.DDL(database, cmp.Or(prefix, sqldb.DefaultPrefix), after)
	return scripts, failure("ddl", err)
}

// Environment returns the name that the database is pinned to, if it has one.
func (e *Engine) Environment(ctx context.Context) (string, error) {
	name, err := e.store.Environment(ctx)
	return name, failure("read the environment", err)
}

// ChangeEnvironment pins the database to another name, as after it was copied, or to none if that is empty.
// Config.Environment must be the name that it has now. Processes that are running go on.
func (e *Engine) ChangeEnvironment(ctx context.Context, name string) error {
	return e.admin(ctx, "change the environment", func() error {
		if err := tables.CheckText("the environment", name, tables.MaxName); err != nil {
			return err
		}
		return admin.Repin(ctx, e.store, e.cfg.Environment, name)
	})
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
		if h == nil {
			continue
		}
		if err := e.models.checkHandler(h); err != nil {
			return failure("register", err)
		}
		moded[i] = e.cfg.Queues[h.Queue()].AckMode.apply(h)
	}
	if err := e.registry.Add(moded...); err != nil {
		return failure("register", fault.Invalid.Mark(err))
	}
	e.handlers.Store(new(append(e.Internal().Handlers(), all...)))
	return nil
}

// prepare checks the database and allocates the lanes, until that has worked once.
func (e *Engine) prepare(ctx context.Context) error { return e.unless(ctx, e.prepared.Load, e.check) }

// unless runs a step if it is not done, in one caller at a time.
func (e *Engine) unless(ctx context.Context, done func() bool, step func(context.Context) error) error {
	if done() {
		return nil
	}
	select {
	case e.preparing <- struct{}{}:
		defer func() { <-e.preparing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if done() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, sqldb.Timeout)
	defer cancel()
	return step(ctx)
}

func (e *Engine) check(ctx context.Context) error {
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
