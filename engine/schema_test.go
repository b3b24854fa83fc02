package engine_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

func TestMissingSchemaIsNamed(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		r := &rig{T: t, DB: db}
		n := r.node(engine.Config{}, on("points", succeed))
		require.ErrorIs(t, n.Start(t.Context()), engine.ErrNoSchema)
		_, err := n.Publish(t.Context(), OrderPaid{})
		require.ErrorIs(t, err, engine.ErrNoSchema)
		_, err = n.Stats(t.Context())
		require.ErrorIs(t, err, engine.ErrNoSchema)
		tx := n.db.Begin()
		_, err = n.PublishTx(t.Context(), tx, OrderPaid{})
		require.ErrorIs(t, err, engine.ErrNoSchema)
		require.NoError(t, tx.Rollback().Error)

		require.NoError(t, n.Migrate(t.Context()))
		n.start()
	})
}

func TestManyMigrateAtOnce(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		r := &rig{T: t, DB: db, sql: db.Open(t)}
		var group sync.WaitGroup
		for range 10 {
			n := r.node(lanes(engine.Lane{Name: "billing"}), on("points", succeed))
			group.Go(func() {
				if assert.NoError(t, n.Migrate(t.Context())) {
					assert.NoError(t, n.Start(t.Context()))
				}
			})
		}
		group.Wait()
		require.Equal(t, []int{2, 1, 10}, []int{
			r.count("ack_migration"), r.count("ack_lane WHERE ack >= 100"), r.count("ack_node"),
		})
	})
}

func TestForeignTableIsNotTakenOver(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		r := &rig{T: t, DB: db, sql: db.Open(t)}
		r.exec("CREATE TABLE ack_message (id INT PRIMARY KEY, table_name VARCHAR(50), msg TEXT)")
		require.ErrorContains(t, r.node(engine.Config{}).Migrate(t.Context()), "choose another table prefix")
		require.False(t, r.sql.Migrator().HasTable("ack_history"))
	})
}

func TestNewerSchemaRunsIfItOnlyAddedThings(t *testing.T) {
	each(t, func(r *rig) {
		for _, table := range []string{"ack_message", "ack_history", "ack_node", "ack_binding"} {
			r.exec("ALTER TABLE " + table + " ADD COLUMN added INT NOT NULL DEFAULT 0")
		}
		r.exec("INSERT INTO ack_migration (version, min_version) VALUES (3, 1)")
		n := r.node(engine.Config{}, on("points", failOnce), on("sms", succeed))
		require.NoError(r, n.Migrate(r.Context()))
		n.start()
		r.publish(OrderPaid{})
		r.awaitDone(2)

		r.exec("INSERT INTO ack_migration (version, min_version) VALUES (4, 4)")
		require.ErrorContains(r, r.node(engine.Config{}).Start(r.Context()), "upgrade acktable")
	})
}

func TestPrefixSeparatesEngines(t *testing.T) {
	each(t, func(r *rig) {
		r.publish(OrderPaid{})
		n := r.node(engine.Config{Prefix: "mq_ack_"}, on("points", failOnce), on("sms", succeed))
		require.NoError(r, n.Migrate(r.Context()))
		_, err := n.start().Publish(r.Context(), OrderPaid{OrderNo: "ack_message"})
		require.NoError(r, err)
		r.awaitCount(2, "mq_ack_history WHERE msg LIKE '%\"ack_message\"%'")
		require.Equal(r, 1, r.count("ack_message"))
	})
}

func TestRunningNeedsNoDDLRights(t *testing.T) {
	each(t, func(r *rig) {
		n := r.nodeOn(r.leastPrivileged().Open(r.T), lanes(engine.Lane{Name: "billing"}), on("points", failOnce),
			on("sms", succeed))
		require.NoError(r, n.Migrate(r.Context()))
		_, err := n.start().Publish(r.Context(), OrderPaid{})
		require.NoError(r, err)
		r.awaitDone(2)
		n.stop()
		require.Empty(r, n.alerts.all())
	}, servers.Kinds...)
}

func TestUnfitSettingIsNamed(t *testing.T) {
	each(t, func(r *rig) {
		start := func(db testdb.DB, cfg engine.Config) error { return r.nodeOn(db.Open(r.T), cfg).Start(r.Context()) }
		switch r.Kind {
		case servers.MySQL:
			require.ErrorContains(r, start(r.With(r.T, "binlog_format=STATEMENT"), engine.Config{}), "binlog_format")
		case servers.MariaDB:
			require.ErrorContains(r, start(r.DB, engine.Config{MaxBodyBytes: 16 << 20}), "max_allowed_packet")
		default:
			require.ErrorContains(r, start(r.With(r.T, "_pragma=busy_timeout(0)"), engine.Config{}), "busy_timeout")
			require.ErrorContains(r, r.nodeOn(testdb.DB{URL: ":memory:"}.Open(r.T), engine.Config{}).
				Migrate(r.Context()), "use a file")
		}
	}, servers.MySQL, servers.MariaDB, testdb.SQLite)
}
