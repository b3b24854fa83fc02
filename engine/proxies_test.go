package engine_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/tables/sqldb"
)

func TestSplitterGetsNoReadToMove(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		r := &rig{T: t, DB: db, sql: db.Open(t)}
		require.NoError(t, r.nodeOn(r.sql, engine.Config{Prefix: testdb.ReplicaPrefix}).Migrate(t.Context()))
		splitter := db.Splitter(t)
		var in inbox
		gate := r.gate()
		n := r.nodeOn(splitter.Open(t), engine.Config{Lease: shortLease, Environment: "live"},
			on("points", in.then(func(ctx context.Context, m *handlers.Message) error {
				_ = gate.wait(ctx, m)
				return ctx.Err()
			})))
		require.NoError(t, n.Migrate(t.Context()))
		n.start()
		r.exec("INSERT INTO ack_message (table_name, msg) VALUES ('orderPaid', '{}')") // which only a poll can find
		r.awaitDeliveries(&in, 1)
		r.awaitBeats(shortLease)
		gate.open()
		require.Equal(t, 1, r.awaitRow("ack_history WHERE outcome = 'done'").Attempts)

		_, err := n.Publish(t.Context(), engine.Raw("typo", "{}"))
		require.NoError(t, err)
		require.Equal(t, engine.VerdictFailed, r.examine(splitter.DB, engine.Config{})["unrouted"].Verdict)
		n.stop()
		require.Equal(t, 1, in.len())
		require.Empty(t, splitter.Moved())

		var seen int
		require.NoError(t, n.db.Raw("SELECT COUNT(*) FROM ack_history").Scan(&seen).Error)
		require.Equal(t, []int{0, 1}, []int{seen, len(splitter.Moved())}, "a plain query goes to the replica")
	}, servers.Kinds...)
}

// behindPgBouncer returns the database as pgx reaches it by default, and with no prepared statements.
func behindPgBouncer(t *testing.T, db testdb.DB) (prepared, plain testdb.DB) {
	bouncer, err := servers.StartPgBouncer(t.Context(), db.URL)
	if errors.Is(err, servers.ErrNotInstalled) && !hostProfile().pooled {
		t.Skip(err)
	}
	require.NoError(t, err)
	t.Cleanup(bouncer.Stop)
	db.URL = bouncer.URL
	return db, db.With(t, "default_query_exec_mode=exec")
}

func TestHandlersBehindPgBouncerCostNoLease(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		_, pooled := behindPgBouncer(t, db)
		r := &rig{T: t, DB: db, sql: db.Open(t)}
		first, err := sqldb.DDL("postgres", sqldb.DefaultPrefix, 0)
		require.NoError(t, err)
		r.exec(first[0])

		var starts atomic.Int32
		gate := r.gate()
		slow := handlers.Tx("points", func(ctx context.Context, _ *gorm.DB, _ OrderPaid) error {
			starts.Add(1)
			return gate.wait(ctx, nil)
		})
		var nodes []*node
		for range 2 {
			n := r.nodeOn(pooled.Open(t), engine.Config{Lease: 2 * shortLease}, slow)
			require.NoError(t, n.Migrate(t.Context()))
			nodes = append(nodes, n.start())
			require.Contains(t, n.log.String(), "keep the pooler's pool_size above")
		}
		require.Zero(t, r.count("pg_locks l JOIN pg_database d ON d.oid = l.database "+
			"WHERE locktype = 'advisory' AND datname = current_database()"))
		_, err = nodes[0].PublishMany(t.Context(), orders(40))
		require.NoError(t, err)
		r.until("handlers", func() bool { return starts.Load() > 0 })
		r.awaitBeats(3 * shortLease)
		gate.open()
		r.awaitDone(40)
		require.EqualValues(t, 40, starts.Load())
		require.Empty(t, append(nodes[0].alertsOf(engine.AlertNodeLost), nodes[1].alertsOf(engine.AlertNodeLost)...))

		require.Equal(t, engine.VerdictWarning, r.examine(pooled, engine.Config{})["pooler"].Verdict)
		require.NotContains(t, r.examine(db, engine.Config{}), "pooler")
	}, servers.Postgres)
}

func TestPgBouncerThatLosesPreparedStatementsIsNamed(t *testing.T) {
	each(t, func(r *rig) {
		prepared, _ := behindPgBouncer(r.T, r.DB)
		n := r.nodeOn(prepared.Open(r.T), engine.Config{}, on("points", succeed))
		if err := n.Start(r.Context()); err != nil {
			require.ErrorContains(r, err, "default_query_exec_mode=exec")
			return
		}
		// Since 1.24 it keeps them by default.
		r.publishMany(orders(100))
		r.awaitDone(100)
		require.NotContains(r, n.log.String(), "prepared statement")
	}, servers.Postgres)
}
