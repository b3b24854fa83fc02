// Package migrated gives tests databases that already have the engine's tables. On a server, creating those takes
// longer than most tests, so a database is emptied and used again unless its test has failed or changed them.
package migrated

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/internal/connect"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/tables/sqldb"
)

// database is one that can be used again.
type database struct {
	testdb.DB
	drop   func() error
	tables []string
	schema string
}

var (
	mu    sync.Mutex
	spare = map[servers.Kind][]*database{}
	tests int // that have begun and not ended
)

// Each is [testdb.Each] on migrated databases.
func Each(t *testing.T, fn func(*testing.T, testdb.DB), kinds ...servers.Kind) {
	t.Helper()
	mu.Lock()
	tests++
	mu.Unlock()
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if tests--; tests == 0 {
			for kind, all := range spare {
				for _, d := range all {
					require.NoError(t, d.drop())
				}
				delete(spare, kind)
			}
		}
	})
	testdb.EachFrom(t, borrow, fn, kinds...)
}

func borrow(t *testing.T, kind servers.Kind) testdb.DB {
	var d *database
	mu.Lock()
	if all := spare[kind]; len(all) > 0 {
		d, spare[kind] = all[0], all[1:]
	}
	mu.Unlock()
	if d == nil {
		d = create(t, kind)
	}
	t.Cleanup(func() {
		if kind == testdb.SQLite || t.Failed() || d.with(d.empty) != nil {
			require.NoError(t, d.drop())
			return
		}
		mu.Lock()
		defer mu.Unlock()
		spare[kind] = append(spare[kind], d)
	})
	return d.DB
}

func create(t *testing.T, kind servers.Kind) *database {
	d := &database{}
	d.DB, d.drop = testdb.CreateLasting(t, kind)
	require.NoError(t, d.with(func(db *gorm.DB) error {
		store, err := sqldb.Open(db, sqldb.DefaultPrefix)
		if err == nil {
			err = store.Migrate(t.Context(), slog.Default(), func(sqldb.Session) error { return nil })
		}
		if kind == testdb.SQLite || err != nil {
			return err
		}
		if kind != servers.Postgres {
			err = db.Exec("ALTER DATABASE CHARACTER SET utf8mb4").Error
		}
		if err == nil {
			d.tables, err = tablesOf(db)
		}
		if err == nil {
			d.schema, err = d.describe(db)
		}
		return err
	}))
	return d
}

func (d *database) with(fn func(*gorm.DB) error) error {
	db, err := connect.Open(d.URL)
	if err != nil {
		return err
	}
	defer connect.Close(db)
	return fn(db)
}

func tablesOf(db *gorm.DB) (tables []string, err error) {
	query := "SHOW TABLES"
	if db.Name() == "postgres" {
		query = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
	}
	return tables, db.Raw(query).Scan(&tables).Error
}

// empty fails if the database can no longer pass for a new one.
func (d *database) empty(db *gorm.DB) error {
	// This also resets their ids and statistics.
	statements := []string{"TRUNCATE ack_message", "TRUNCATE ack_history"}
	if d.Kind == servers.Postgres {
		statements = []string{
			`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'`,
			"TRUNCATE ack_message, ack_history RESTART IDENTITY",
			"SELECT pg_stat_reset()",
		}
	}
	tables, err := tablesOf(db)
	for _, table := range tables {
		if !slices.Contains(d.tables, table) {
			statements = append(statements, "DROP TABLE "+db.Statement.Quote(table))
		} else if table != "ack_migration" {
			statements = append(statements, "DELETE FROM "+table)
		}
	}
	statements = append(statements, "INSERT INTO ack_lane (ack, name) VALUES (0, 'general'), (2, 'retry')")
	for _, statement := range statements {
		if err == nil {
			err = db.Exec(statement).Error
		}
	}
	if err != nil {
		return err
	}
	if schema, err := d.describe(db); schema != d.schema || err != nil {
		return errors.Join(errors.New("the schema has changed"), err)
	}
	return nil
}

// describe returns a text that differs once a test has changed the schema or the database's settings.
func (d *database) describe(db *gorm.DB) (string, error) {
	queries := []string{
		"SELECT CONCAT(@@character_set_database, @@collation_database)",
		"SELECT trigger_name FROM information_schema.triggers WHERE trigger_schema = DATABASE()",
		"SELECT routine_name FROM information_schema.routines WHERE routine_schema = DATABASE()",
		`SELECT CONCAT_WS(' ', table_name, column_name, column_type, collation_name) FROM information_schema.columns
		WHERE table_schema = DATABASE()`,
		`SELECT CONCAT_WS(' ', table_name, constraint_name) FROM information_schema.table_constraints
		WHERE constraint_schema = DATABASE() AND table_schema = DATABASE()`,
		"SELECT CONCAT(table_name, index_name) FROM information_schema.statistics WHERE table_schema = DATABASE()",
		"SELECT CONCAT(table_name, engine) FROM information_schema.tables WHERE table_schema = DATABASE()",
	}
	if d.Kind == servers.Postgres {
		const ours = " WHERE oid >= 16384"
		queries = []string{
			"SELECT concat(relname, relnatts, relchecks, relhastriggers, reloptions, relacl) FROM pg_class" + ours,
			"SELECT proname FROM pg_proc" + ours, "SELECT nspname FROM pg_namespace" + ours,
			`SELECT setconfig::text FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase
			WHERE datname = current_database()`,
		}
	}
	var all []string
	for _, query := range append(queries, "SELECT CONCAT(version, min_version) FROM ack_migration") {
		var lines []string
		if err := db.Raw(query).Scan(&lines).Error; err != nil {
			return "", fmt.Errorf("%s: %w", query, err)
		}
		all = append(all, lines...)
	}
	slices.Sort(all)
	return strings.Join(all, "\n"), nil
}
