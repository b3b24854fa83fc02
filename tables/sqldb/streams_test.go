package sqldb

import (
	"cmp"
	"database/sql"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// SQLite falls back to walking an index without a word, which makes every poll
// cost as much as the backlog.
func migrated(t *testing.T, db testdb.DB) *DB {
	t.Helper()
	s, err := Open(db.Open(t), DefaultPrefix)
	require.NoError(t, err)
	require.NoError(t, s.Migrate(t.Context(), slog.Default(), func(Session) error { return nil }))
	return s
}

func TestSQLiteHopsBetweenStreams(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		s := migrated(t, db)
		x := s.In(t.Context(), s.pool)
		for _, tableNames := range [][]string{nil, {"a", "b"}} {
			st := x.SQL("EXPLAIN QUERY PLAN ")
			st.Raw(x.HeadsQuery(tableNames, "0").String())
			steps, err := Collect(st, func(step *string) []any { return []any{new(int), new(int), new(int), step} })
			require.NoError(t, err)
			plan := strings.Join(steps, "\n")
			require.Contains(t, plan, "(table_name=? AND (queue,poller,priority,crashes)>(?,?,?,?))")
			require.NotRegexp(t, `SCAN (m|ack_message)\b|TEMP B-TREE`, plan)
		}
	}, testdb.SQLite)
}

func TestMySQLKeepsItsLooseScanWhenABacklogGrows(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		s := migrated(t, db)
		x, conn := s.In(t.Context(), s.pool), s.Reserve(10*time.Minute)
		defer conn.Close()
		const entriesRead = `SELECT variable_value FROM performance_schema.session_status
			WHERE variable_name = 'Handler_read_next'`
		poll := func() int {
			var before, after int
			require.NoError(t, conn.Poll(t.Context(), func(x Session) error {
				require.NoError(t, x.SQL(entriesRead).Scan(&before))
				start := time.Now()
				err := x.HeadsQuery([]string{"a", "b"}, "0").Add(" {on primary}").
					Each(func(*sql.Rows) error { return nil })
				x.AnalyzeIfSlow(time.Since(start))
				return cmp.Or(err, x.SQL(entriesRead).Scan(&after))
			}))
			return after - before
		}
		poll()
		require.NoError(t, x.SQL(`INSERT INTO ack_message (uid, table_name, msg)
			WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 350) SELECT 'u', 'a', ''
			FROM n, n AS m`).Exec())
		for deadline := time.Now().Add(time.Minute); poll() > 1000; {
			require.True(t, time.Now().Before(deadline))
		}
	}, servers.MySQL)
}

func TestPostgresHopsBetweenStreamsWhenABacklogGrows(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		s := migrated(t, db)
		x, conn := s.In(t.Context(), s.pool), s.Reserve(10*time.Minute)
		defer conn.Close()
		const fill = "INSERT INTO ack_message (table_name, msg) SELECT 'a', '' FROM generate_series(1, ?)"
		const entriesRead = "SELECT SUM(pg_stat_get_xact_tuples_returned(indexrelid)) FROM pg_index WHERE indrelid " +
			"= 'ack_message'::regclass"
		poll := func() int {
			var before, after int
			require.NoError(t, conn.Poll(t.Context(), func(x Session) error {
				require.NoError(t, x.SQL(entriesRead).Scan(&before))
				err := x.HeadsQuery([]string{"a"}, "0").Each(func(*sql.Rows) error { return nil })
				return cmp.Or(err, x.SQL(entriesRead).Scan(&after))
			}))
			return after - before
		}
		require.NoError(t, x.SQL("ALTER TABLE ack_message SET (autovacuum_enabled = false)").Exec())
		require.NoError(t, x.SQL(fill, 2).Exec())
		require.NoError(t, x.SQL("VACUUM ANALYZE ack_message").Exec())
		for range 10 { // after which the server may keep a plan
			poll()
		}
		require.NoError(t, x.SQL(fill, 10_000).Exec())
		for deadline := time.Now().Add(20 * time.Second); poll()+poll() > 1000; time.Sleep(100 * time.Millisecond) {
			require.True(t, time.Now().Before(deadline))
		}
	}, servers.Postgres)
}
