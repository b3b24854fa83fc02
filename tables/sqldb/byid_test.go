package sqldb

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// A queue's table is often empty when its statistics are taken, and the server then likes to scan it.
func TestWritesByIDPassAnOpenPublisherWhateverTheStatistics(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		s, err := Open(db.Open(t), DefaultPrefix)
		require.NoError(t, err)
		require.NoError(t, s.Migrate(t.Context(), slog.Default(), func(Session) error { return nil }))
		x := s.In(t.Context(), s.pool)
		for _, statement := range []string{
			"ALTER TABLE ack_message STATS_AUTO_RECALC = 0",
			"INSERT INTO ack_message (table_name, msg) WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 " +
				"FROM n WHERE i < 100) SELECT 'a', '' FROM n",
			"UPDATE mysql.innodb_table_stats SET n_rows = 0 WHERE database_name = DATABASE() AND table_name = " +
				"'ack_message'",
			"FLUSH TABLE ack_message",
		} {
			require.NoError(t, x.SQL(statement).Exec())
		}
		ids, err := x.SQL("SELECT id FROM ack_message").IDs()
		require.NoError(t, err)
		publisher, err := s.pool.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		require.NoError(t, s.In(t.Context(), publisher).
			SQL("INSERT INTO ack_message (table_name, msg) VALUES ('a', '')").Exec())

		require.NoError(t, s.transact(t.Context(), s.pool, "SET innodb_lock_wait_timeout = 1", func(x Session) error {
			require.NoError(t, x.Update(Table{Name: "ack_message", ID: "id"}, ids, "ack = 1"))
			found, err := x.Remove(Table{Name: "ack_message", ID: "id"}, ids)
			require.Len(t, ids, found, err)
			return err
		}))
		require.NoError(t, publisher.Commit())
	}, servers.MySQL, servers.MariaDB)
}
