package sqldb

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

var long = flag.Bool("long", false, "migrate ten million rows, and go on from every statement")

// schema is a database whose DDL a test applies by hand.
type schema struct {
	*testing.T
	*DB
	kind   servers.Kind
	warned atomic.Bool // of a long wait
}

func newSchema(t *testing.T, db testdb.DB, prefix string) *schema {
	s, err := Open(db.Open(t), prefix)
	require.NoError(t, err)
	return &schema{T: t, DB: s, kind: db.Kind}
}

// statements returns those of one version.
func (s *schema) statements(version int) []string {
	scripts, err := DDL(string(s.kind), s.prefix, version-1)
	require.NoError(s, err)
	return statementsOf(scripts[0])
}

func (s *schema) exec(statements ...string) {
	s.Helper()
	for _, statement := range statements {
		_, err := s.pool.ExecContext(s.Context(), statement)
		require.NoError(s, err, statement)
	}
}

func (s *schema) number(query string) (n int) {
	s.Helper()
	require.NoError(s, s.pool.QueryRowContext(s.Context(), query).Scan(&n), query)
	return n
}

func (s *schema) migrate(ctx context.Context) error {
	log := slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if strings.Contains(a.Value.String(), "transactions that use ack_message") {
				s.warned.Store(true)
			}
			return a
		},
	}))
	return s.Migrate(ctx, log, func(Session) error { return nil })
}

// shape lists the columns and the usable indexes, without the prefix.
func (s *schema) shape() []string {
	query := `SELECT CONCAT(table_name, '.', column_name) FROM information_schema.columns
	WHERE table_schema = DATABASE()
		UNION SELECT CONCAT(table_name, '.', index_name) FROM information_schema.statistics
		WHERE table_schema = DATABASE()`
	switch s.kind {
	case servers.Postgres:
		query = `SELECT table_name || '.' || column_name FROM information_schema.columns WHERE table_schema = 'public'
			UNION SELECT indexrelid::regclass::text FROM pg_index WHERE indisvalid`
	case testdb.SQLite:
		query = `SELECT m.name || '.' || c.name FROM sqlite_master m, pragma_table_info(m.name) c
			UNION SELECT name FROM sqlite_master`
	}
	all, err := s.In(s.Context(), s.pool).SQL(query).Texts()
	require.NoError(s, err)
	var own []string
	for _, name := range all {
		if strings.HasPrefix(name, s.prefix) {
			own = append(own, strings.ReplaceAll(name, s.prefix, ""))
		}
	}
	require.NotEmpty(s, own)
	return slices.Sorted(slices.Values(own))
}

func TestMigrationGoesOnFromAnyStatement(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		whole := newSchema(t, db, DefaultPrefix)
		require.NoError(t, whole.migrate(t.Context()))
		first, want := len(whole.statements(1)), whole.shape()
		for ran := 1; ran <= first+len(whole.statements(2)); ran++ {
			if ran < first && ran%8 != 1 || !*long && ran%4 != 1 { // those of version 1 are much alike
				continue
			}
			s := newSchema(t, db, fmt.Sprintf("p%d_", ran))
			s.pool.SetMaxOpenConns(ran % 3) // a migration makes do with one connection
			s.exec(slices.Concat(s.statements(1), s.statements(2))[:ran]...)
			require.NoError(t, s.migrate(t.Context()), ran)
			require.NoError(t, s.Check(t.Context(), 1), ran)
			require.Equal(t, want, s.shape(), ran)
			require.NoError(t, s.pool.Close())
		}
	})
}

func TestMigrationRebuildsAHalfBuiltIndex(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		s := newSchema(t, db, DefaultPrefix)
		s.exec(s.statements(1)...)
		open, err := s.pool.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		_, err = open.ExecContext(t.Context(), "DELETE FROM ack_turn")
		require.NoError(t, err)

		ctx, interrupt := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- s.migrate(ctx) }()
		const invalid = "SELECT COUNT(*) FROM pg_index WHERE NOT indisvalid AND indrelid = 'ack_turn'::regclass"
		const building = ` FROM pg_stat_activity WHERE datname = current_database() AND state = 'active'
			AND query LIKE 'CREATE INDEX CONCURRENTLY%'`
		until(t, func() bool { return s.number(invalid) == 1 })
		s.exec("INSERT INTO ack_turn (queue, biz_key, uid, message_id) VALUES ('q', 'k', 'u', 1)")
		interrupt()
		require.Error(t, <-ended)
		until(t, func() bool { return s.number("SELECT COUNT(pg_cancel_backend(pid))"+building) == 0 })
		require.NoError(t, open.Commit())
		require.Equal(t, 1, s.number(invalid))

		require.NoError(t, s.migrate(t.Context()))
		require.Zero(t, s.number(invalid))
		require.Contains(t, s.shape(), "turn_message")
	}, servers.Postgres)
}

func TestManyMigrateFromVersion1AtOnce(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		s := newSchema(t, db, DefaultPrefix)
		s.exec(s.statements(1)...)
		s.pool.SetMaxOpenConns(4)
		errs := make(chan error)
		for range 8 {
			go func() { errs <- s.migrate(t.Context()) }()
		}
		for range 8 {
			assert.NoError(t, <-errs)
		}
		require.NoError(t, s.Check(t.Context(), 1))
	})
}

func until(t *testing.T, done func() bool) {
	t.Helper()
	require.Eventually(t, done, time.Minute, 20*time.Millisecond)
}

// fill adds waiting messages, as many ordered and idempotency keys, and ten times as much history.
func (s *schema) fill(waiting int) {
	const step = 10_000
	s.exec("CREATE TABLE numbers (i INT PRIMARY KEY)", `INSERT INTO numbers
		WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99)
		SELECT a.i * 100 + b.i FROM n a, n b`)
	for first := 0; first < 10*waiting; first += step {
		from := fmt.Sprintf(" FROM (SELECT i + %d AS n, CONCAT(i + %[1]d) AS k FROM numbers) given", 10_000_000+first)
		s.exec(`INSERT INTO ack_history (uid, table_name, msg, remark, ack, queue, outcome, attempts, error, biz_key,
			headers, priority, created_at, expires_at, finished_at)
			SELECT k, 'a', '{}', '', 1, 'q', 'done', 1, '', '', '', 0, n, 0, n` + from)
		if first < waiting {
			s.exec("INSERT INTO ack_message (uid, table_name, msg) SELECT k, 'a', '{}'"+from,
				"INSERT INTO ack_turn (queue, biz_key, uid, message_id) SELECT 'q', k, k, n"+from,
				"INSERT INTO ack_idempotency (queue, idem_key, uid, token, created_at) SELECT 'q', k, k, 0, n"+from)
		}
	}
}

// storage is a number that changes when a table is rewritten.
func (s *schema) storage(table string) int {
	return s.number(fmt.Sprintf(map[servers.Kind]string{
		servers.MySQL: "SELECT table_id FROM information_schema.innodb_tables WHERE name = " +
			"CONCAT(DATABASE(), '/%s')",
		servers.MariaDB: "SELECT table_id FROM information_schema.innodb_sys_tables WHERE name = " +
			"CONCAT(DATABASE(), '/%s')",
		servers.Postgres: "SELECT pg_relation_filenode('%s')",
	}[s.kind], table))
}

// write repeats a prepared statement, as a process that knows only version 1 would. Calling stop returns the waits.
func (s *schema) write(statement string) (stop func() []time.Duration) {
	prepared, err := s.pool.PrepareContext(s.Context(), statement)
	require.NoError(s, err)
	ctx, cancel := context.WithCancel(s.Context())
	result := make(chan []time.Duration, 1)
	go func() {
		defer func() { _ = prepared.Close() }()
		var waits []time.Duration
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			start := time.Now()
			if _, err := prepared.ExecContext(s.Context()); s.Context().Err() == nil {
				assert.NoError(s, err)
			}
			waits = append(waits, time.Since(start))
		}
		result <- slices.Sorted(slices.Values(waits))
	}()
	return func() []time.Duration {
		cancel()
		return <-result
	}
}

func TestMigrationUnderTrafficKeepsNobodyWaiting(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		s := newSchema(t, db, DefaultPrefix)
		s.exec(s.statements(1)...)
		s.fill(map[bool]int{false: 2000, true: 1_000_000}[*long])
		messages, history := s.storage("ack_message"), s.storage("ack_history")

		const publish = "INSERT INTO ack_message (table_name, msg) VALUES ('a', '{}')"
		open, err := s.pool.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		_, err = open.ExecContext(t.Context(), publish)
		require.NoError(t, err)
		publishes := s.write(publish)
		routes := s.write("INSERT INTO ack_turn (queue, biz_key, uid, message_id) VALUES ('q', 'k', 'u', 1)")

		ended := make(chan error, 1)
		go func() { ended <- s.migrate(t.Context()) }()
		until(t, s.warned.Load)
		require.Empty(t, ended)
		require.NoError(t, open.Commit())
		start := time.Now()
		require.NoError(t, <-ended)
		took := time.Since(start)

		for what, waits := range map[string][]time.Duration{"publish": publishes(), "write to ack_turn": routes()} {
			t.Logf("the migration took %v; the slowest %s of %d took %v", took, what, len(waits), waits[len(waits)-1])
			if !*long { // on a busy machine any one may be slow, but each try of the migration holds one up
				waits = waits[:len(waits)-2]
			}
			require.Less(t, waits[len(waits)-1], 900*time.Millisecond, what)
		}
		require.Equal(t, []int{messages, history}, []int{s.storage("ack_message"), s.storage("ack_history")})
		require.NoError(t, s.Check(t.Context(), 1))
	}, servers.Kinds...)
}
