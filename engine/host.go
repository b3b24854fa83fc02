package engine

import (
	"context"

	"gorm.io/gorm"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/seal"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Internal is how package flow reaches the engine. It is not for applications, and may change in any release.
func (e *Engine) Internal() host { return host{e} } //nolint:revive // so that its methods are not documented

type host struct{ e *Engine }

func (h host) Store() *sqldb.DB { return h.e.store }

func (h host) MaxBody() int { return h.e.cfg.MaxBodyBytes }

func (h host) Keys() seal.Keys { return h.e.keys }

// Handlers lists those that are registered.
func (h host) Handlers() []handlers.Handler {
	if all := h.e.handlers.Load(); all != nil {
		return *all
	}
	return nil
}

// Join returns the transaction that a write belongs in: tx, or else that of the handler that ctx is from, or nil.
func (h host) Join(ctx context.Context, tx *gorm.DB) (sqldb.Executor, error) {
	if tx == nil {
		var err error
		if tx, err = h.e.handlerTx(ctx); tx == nil {
			if err == nil {
				err = h.e.prepare(ctx)
			}
			return nil, err
		}
	}
	return h.e.enter(ctx, tx)
}

// Keyspace returns a queue's first name. tx may be nil.
func (h host) Keyspace(ctx context.Context, tx sqldb.Executor, queue string) (string, error) {
	return h.e.keyspace(ctx, tx, queue)
}

// Draft is a publish that leaves the storing to its caller. tx may be nil.
func (h host) Draft(
	ctx context.Context, tx sqldb.Executor, p handlers.Payload, opts []Option, store func(*move.Draft) error,
) error {
	drafts, err := h.e.draft(ctx, tx, []handlers.Payload{p}, opts)
	if err == nil {
		var stored error
		_, _ = h.e.hooked(ctx, drafts, func() error {
			stored = store(&drafts[0].Draft)
			return stored
		})
		err = stored
	}
	return err
}

// Announce wakes this process's pollers, once tx has ended if there is one.
func (h host) Announce(tx sqldb.Executor, streams []tables.Stream) {
	if tx == nil {
		h.e.announce(streams)
	} else if h.e.node.Load() != nil {
		h.e.commits.watch(tx, streams)
	}
}
