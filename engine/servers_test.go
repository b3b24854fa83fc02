package engine_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

func TestUnsupportedServerIsRefusedByName(t *testing.T) {
	each(t, func(r *rig) {
		r.exec("CREATE FUNCTION public.version() RETURNS text LANGUAGE sql AS $$ SELECT 'CockroachDB CCL v24.1.0' $$")
		db := r.With(r.T, "search_path=public,pg_catalog")
		n := r.nodeOn(db.Open(r.T), engine.Config{}, on("points", succeed))
		const want = "the server is CockroachDB 24.1.0, which is not supported"
		require.ErrorContains(r, n.Migrate(r.Context()), want)
		require.ErrorContains(r, n.Start(r.Context()), want)
		_, err := n.Publish(r.Context(), OrderPaid{})
		require.ErrorContains(r, err, want)
		require.ErrorContains(r, n.db.Transaction(func(tx *gorm.DB) error {
			_, err := n.PublishTx(r.Context(), tx, OrderPaid{})
			return err
		}), want)
		found := r.examine(db, engine.Config{})["server"]
		require.Equal(r, []any{engine.VerdictFailed, want}, []any{found.Verdict, found.Text})
		require.Equal(r, engine.VerdictOK, r.examine(r.DB, engine.Config{})["server"].Verdict)
	}, servers.Postgres)
}

func TestPublishTxPassesEveryStatementCache(t *testing.T) {
	each(t, func(r *rig) {
		n := r.nodeOn(r.openAs(profile{prepare: true}, new(logBuffer)), engine.Config{})
		for range 3 {
			require.NoError(r, n.db.Transaction(func(tx *gorm.DB) error {
				tx = tx.Session(&gorm.Session{PrepareStmt: true}).Session(&gorm.Session{PrepareStmt: true})
				_, err := n.PublishTx(r.Context(), tx, OrderPaid{})
				return err
			}))
		}
		require.Equal(r, 3, r.count("ack_message"))
		require.Empty(r, n.db.ConnPool.(*gorm.PreparedStmtDB).Stmts.Keys())
	})
}

func TestDeferredTransactionsOnSQLiteAreNamed(t *testing.T) {
	each(t, func(r *rig) {
		const fix = "_txlock=immediate"
		deferred := r.With(r.T, "_txlock=deferred")
		require.Contains(r, r.nodeOn(deferred.Open(r.T), engine.Config{}).start().log.String(), fix)
		require.Contains(r, r.examine(deferred, engine.Config{})["transactions"].Fix, fix)

		safe := r.With(r.T, fix)
		require.NotContains(r, r.nodeOn(safe.Open(r.T), engine.Config{}).start().log.String(), fix)
		require.NotContains(r, r.examine(safe, engine.Config{}), "transactions")
	}, testdb.SQLite)
}

func TestBackupLockLeavesNoAbandonedStatements(t *testing.T) {
	testdb.Each(t, func(t *testing.T, shared testdb.DB) {
		server, err := servers.Start(t.Context(), shared.Kind, false) // since the lock is the whole server's
		require.NoError(t, err)
		t.Cleanup(server.Stop)
		url, _, err := servers.CreateDatabase(server.URL, "backed_up_while_the_engine_runs")
		require.NoError(t, err)
		r := newRig(t, testdb.DB{Kind: shared.Kind, URL: url})
		const size = 4
		n := r.nodeOn(r.leastPrivileged().Open(t), engine.Config{Lease: shortLease}, on("points", succeed))
		pool, err := n.db.DB()
		require.NoError(t, err)
		pool.SetMaxOpenConns(size)
		n.start()

		most := 0
		require.NoError(t, r.sql.Connection(func(backup *gorm.DB) error {
			require.NoError(t, backup.Exec("FLUSH TABLES WITH READ LOCK").Error)
			var publisher sync.WaitGroup
			hold, cancel := context.WithTimeout(t.Context(),
				map[bool]time.Duration{false: 15, true: 120}[*long]*time.Second)
			defer cancel()
			publisher.Go(func() {
				for hold.Err() == nil {
					brief, cancel := context.WithTimeout(hold, time.Second)
					_, _ = n.Publish(brief, OrderPaid{})
					_, _ = n.Stats(brief)
					cancel()
				}
			})
			for ; hold.Err() == nil; time.Sleep(100 * time.Millisecond) {
				most = max(most, r.count("information_schema.PROCESSLIST WHERE DB = DATABASE() AND USER <> 'root'"))
			}
			publisher.Wait()
			return backup.Exec("UNLOCK TABLES").Error
		}))
		t.Log("the most connections:", most)
		require.LessOrEqual(t, most, 2*size, "each may have a predecessor that is about to give up")
		require.Equal(t, "done", r.finished(r.publish(OrderPaid{})).Outcome)
	}, mysqlFamily...)
}

func TestDoctorNamesTheNodesOfTheFirstRelease(t *testing.T) {
	each(t, func(r *rig) {
		r.start(engine.Config{}, on("points", succeed))
		require.NotContains(r, r.examine(r.DB, engine.Config{}), "release")
		r.exec(`INSERT INTO ack_node (id, name, serves, expires_at)
			SELECT 1, 'old:7', serves, expires_at + 600000000 FROM ack_node`) // the columns that it knows
		require.Equal(r, `node "old:7" runs the first release`, r.examine(r.DB, engine.Config{})["release"].Text)
	})
}
