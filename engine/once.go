package engine

import (
	"cmp"
	"context"

	"gorm.io/gorm"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Once is the guard of [handlers.Once] for the host's own code. It stores an idempotency
// key in tx and reports whether it is the first, in which case do the work in tx too. If
// another transaction has just stored the key, Once waits to see whether that commits.
// On MySQL, if it rolls back while several wait, they may get a deadlock error to retry.
//
// Keys are kept per scope. A queue's name as the scope shares that queue's keys.
func (e *Engine) Once(ctx context.Context, tx *gorm.DB, scope, key string) (first bool, err error) {
	conn, err := e.enter(ctx, tx)
	if key == "" {
		err = fault.Invalid.Errorf("the idempotency key is empty")
	}
	err = cmp.Or(err, tables.CheckName("the scope", scope), tables.CheckText("the idempotency key", key, tables.MaxKey))
	if err != nil || tx.DryRun {
		return err == nil, failure("once", err)
	}
	keyspace, err := e.keyspace(ctx, conn, scope)
	if err != nil {
		return false, failure("once", err)
	}
	fresh, err := move.Once(e.store.In(ctx, conn), keyspace, map[string]string{key: ""})
	return len(fresh) > 0, failure("once", err)
}

// keyspace follows a scope back through any rename. It asks once, since the answer never changes.
func (e *Engine) keyspace(ctx context.Context, tx sqldb.Executor, scope string) (keyspace string, err error) {
	known := func() bool {
		stored, ok := e.keyspaces.Load(scope)
		keyspace, _ = stored.(string)
		return ok
	}
	read := func(x sqldb.Session) (err error) {
		if keyspace, err = tables.Keyspace(x, cmp.Or(e.cfg.Queues[scope].RenamedFrom, scope)); err == nil {
			e.keyspaces.Store(scope, keyspace)
		}
		return err
	}
	if tx == nil { // in one caller, so that a burst of first calls does not open a connection each
		err = e.unless(ctx, known, func(ctx context.Context) error { return e.store.Write(ctx, read) })
	} else if !known() {
		err = read(e.store.In(ctx, tx))
	}
	return keyspace, err
}
