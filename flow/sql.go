package flow

import (
	"context"
	"database/sql"

	"gorm.io/gorm"

	"github.com/acktable/acktable/internal/sqltx"
)

// SQLTx is [Tx] for database/sql. If fn calls Commit or Rollback, nothing is committed and the step fails.
func SQLTx[T any](
	ctx context.Context, name string, fn func(ctx context.Context, tx *sql.Tx) (T, error), opts ...StepOption,
) (T, error) {
	return Tx(ctx, name, func(ctx context.Context, tx *gorm.DB) (value T, err error) {
		err = sqltx.With(ctx, tx, func(tx *sql.Tx) (err error) {
			value, err = fn(ctx, tx)
			return err
		})
		return value, err
	}, opts...)
}

// UndoSQLTx is [UndoTx] for database/sql.
func UndoSQLTx(ctx context.Context, name string, fn func(ctx context.Context, tx *sql.Tx) error, opts ...StepOption) {
	UndoTx(ctx, name, func(ctx context.Context, tx *gorm.DB) error {
		return sqltx.With(ctx, tx, func(tx *sql.Tx) error { return fn(ctx, tx) })
	}, opts...)
}
