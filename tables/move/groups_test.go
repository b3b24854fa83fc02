package move

import (
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

func TestPollsStepOverNoGroupsRows(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		store, err := sqldb.Open(db.Open(t), sqldb.DefaultPrefix)
		require.NoError(t, err)
		require.NoError(t, store.Migrate(t.Context(), slog.Default(), func(sqldb.Session) error { return nil }))
		fill := func(tableName, group string, n int, delay time.Duration) {
			drafts := make([]*Draft, n)
			for i := range drafts {
				drafts[i] = &Draft{Message: tables.Message{UID: "u", TableName: tableName, Group: group}, Delay: delay}
			}
			require.NoError(t, Publish(t.Context(), store, drafts))
		}
		conn := store.Reserve(time.Minute)
		defer conn.Close()
		analyze, counter := "ANALYZE TABLE ack_message", `SELECT SUM(variable_value) DIV 1
			FROM performance_schema.session_status WHERE variable_name LIKE 'Handler_read%'`
		switch db.Kind {
		case servers.MariaDB:
			counter = strings.Replace(counter, "performance_", "information_", 1)
		case servers.Postgres:
			analyze, counter = "ANALYZE ack_message", `SELECT SUM(pg_stat_get_xact_tuples_returned(indexrelid))
				FROM pg_index WHERE indrelid = 'ack_message'::regclass`
		}
		fill("a", "large", 8000, 0)
		fill("b", "", 2000, 0)
		require.NoError(t, db.Open(t).Exec(analyze).Error) // which has not heard of the other groups
		fill("a", "delayed", 2000, time.Hour)
		fill("a", "small", 1, 0)
		fill("a", "", 1, 0)

		stream, first := tables.Stream{TableName: "a"}, tables.Before(math.MinInt64)
		for range 10 { // after which a server may keep a plan
			require.NoError(t, conn.Read(t.Context(), func(x sqldb.Session) error {
				var before, after int
				require.NoError(t, x.SQL(counter).Scan(&before))
				heads, err := tables.DueHeads(x, []string{"a", "b"})
				require.NoError(t, err)
				for _, head := range heads {
					require.Equal(t, head.TableName == "a", head.Grouped)
				}
				groups, err := tables.GroupHeads(x, stream, "", 10)
				require.NoError(t, err)
				require.Len(t, groups, 3)
				rows, err := scanGroups(x, stream, []Span{
					{After: first, Limit: 5}, {Group: "delayed", After: first, Limit: 5},
					{Group: "large", After: first, Limit: 5}, {Group: "small", After: first, Limit: 5},
				})
				require.NoError(t, err)
				require.Len(t, rows, 7)
				rows, err = scanGroups(x, stream, []Span{{Group: "delayed", Last: "small", Limit: 5}})
				require.NoError(t, err)
				require.Len(t, rows, 5)
				require.NoError(t, x.SQL(counter).Scan(&after))
				require.Greater(t, after, before)
				require.Less(t, after-before, 1000)
				return nil
			}))
		}
	}, servers.MySQL, servers.MariaDB, servers.Postgres)
}
