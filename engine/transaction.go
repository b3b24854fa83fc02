package engine

import (
	"context"
	"database/sql"
	"fmt"

	"gorm.io/gorm"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables/admin"
	"github.com/acktable/acktable/tables/sqldb"
)

// WrapTx presents a database/sql transaction as the *gorm.DB that PublishTx takes.
// The caller still commits or rolls back tx.
func (e *Engine) WrapTx(tx *sql.Tx) *gorm.DB { return e.store.Wrap(context.Background(), tx) }

func transactionOf(tx *gorm.DB) (sqldb.Executor, error) {
	if tx == nil || tx.Statement == nil {
		return nil, fault.NotInTransaction.Errorf("the transaction is nil")
	}
	if tx.Error != nil {
		return nil, fmt.Errorf("the transaction has failed: %w", tx.Error)
	}
	conn := tx.Statement.ConnPool
	// A cache would keep every INSERT for good. GORM adds one for its config, and one for each session that asks.
	for {
		prepared, ok := conn.(*gorm.PreparedStmtTX)
		if !ok {
			break
		}
		conn = prepared.Tx
	}
	if _, ok := conn.(gorm.TxCommitter); !ok || conn == (*sql.Tx)(nil) {
		return nil, fault.NotInTransaction.Errorf(
			"the *gorm.DB is not a transaction; pass the tx of db.Transaction or db.Begin")
	}
	return conn, nil
}

// enter returns a caller's transaction, once this process is known to belong to the database.
// It asks through tx, since the pool may have nothing left.
func (e *Engine) enter(ctx context.Context, tx *gorm.DB) (sqldb.Executor, error) {
	conn, err := transactionOf(tx)
	if err != nil || e.prepared.Load() || e.pinned.Load() {
		return conn, err
	}
	if err := e.store.In(ctx, conn).CheckServer(); err != nil {
		return nil, err
	}
	if err := admin.CheckEnvironmentIn(ctx, e.store, conn, e.cfg.Environment); err != nil {
		return nil, err
	}
	e.pinned.Store(true)
	return conn, nil
}
