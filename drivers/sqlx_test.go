package drivers

import (
	"context"
	"database/sql"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

func TestSqlxPublishesAndConsumesAsTheManualShows(t *testing.T) {
	each(t, func(t *testing.T, db testdb.DB) {
		ctx := t.Context()
		eng, gormDB := open(t, db, "_txlock=immediate", engine.Config{})
		require.NoError(t, eng.Migrate(ctx))
		pool, err := gormDB.DB()
		require.NoError(t, err)
		dbx := sqlx.NewDb(pool, gormDB.Name())
		dbx.MustExec("CREATE TABLE members (name TEXT, points BIGINT)")

		tx := dbx.MustBeginTx(ctx, nil)
		tx.MustExec("INSERT INTO members VALUES ('甲', 9)")
		_, err = eng.PublishTx(ctx, eng.WrapTx(tx.Tx), Note{"甲"})
		require.NoError(t, err)
		require.NoError(t, tx.Commit())

		var member struct {
			Name   string
			Points int64
		}
		require.NoError(t, eng.Register(handlers.SQLTx("q", func(ctx context.Context, plain *sql.Tx, n Note) error {
			tx := &sqlx.Tx{Tx: plain, Mapper: dbx.Mapper}
			return tx.GetContext(ctx, &member, dbx.Rebind("SELECT * FROM members WHERE name = ?"), n.Text)
		})))
		_, err = eng.RunDue(ctx)
		require.NoError(t, err)
		require.EqualValues(t, 9, member.Points)
	})
}
