// Package testdb runs a test once on each real database.
package testdb

import (
	"crypto/rand"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/internal/connect"
	"github.com/acktable/acktable/internal/servers"
)

// SQLite is the kind that needs no server.
const SQLite servers.Kind = "sqlite"

// Tests break connections on purpose, and the driver would log each one.
func init() { _ = mysql.SetLogger(&mysql.NopLogger{}) }

// DB is a database that one test has to itself.
type DB struct {
	Kind servers.Kind
	URL  string
}

// Each runs fn as parallel subtests, on the given kinds or else on all four. A
// server whose URL is not in the environment is skipped; `make test` provides them.
func Each(t *testing.T, fn func(*testing.T, DB), kinds ...servers.Kind) {
	t.Helper()
	EachFrom(t, Create, fn, kinds...)
}

// EachFrom is Each on the databases that a source gives.
func EachFrom(t *testing.T, source func(*testing.T, servers.Kind) DB, fn func(*testing.T, DB), kinds ...servers.Kind) {
	t.Helper()
	t.Parallel()
	if len(kinds) == 0 {
		kinds = append(slices.Clone(servers.Kinds), SQLite)
	}
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			fn(t, source(t, kind))
		})
	}
}

// Create returns an empty database, which is dropped when the test ends.
func Create(t *testing.T, kind servers.Kind) DB {
	t.Helper()
	db, drop := CreateLasting(t, kind)
	t.Cleanup(func() { require.NoError(t, drop()) })
	return db
}

// CreateLasting leaves it to the caller to drop the database.
func CreateLasting(t *testing.T, kind servers.Kind) (db DB, drop func() error) {
	t.Helper()
	if kind == SQLite {
		return DB{kind, filepath.Join(t.TempDir(), "test.db")}, func() error { return nil }
	}
	admin := os.Getenv(kind.EnvVar())
	if admin == "" {
		t.Skip(kind.EnvVar(), "is not set")
	}
	url, drop, err := servers.CreateDatabase(admin, "test_"+strings.ToLower(rand.Text()))
	require.NoError(t, err)
	return DB{kind, url}, drop
}

// With returns the same database under more connection options, given as a query string.
func (db DB) With(t *testing.T, options string) DB {
	t.Helper()
	added, err := url.ParseQuery(options)
	require.NoError(t, err)
	base, query, _ := strings.Cut(db.URL, "?")
	values, err := url.ParseQuery(query)
	require.NoError(t, err)
	maps.Copy(values, added)
	return DB{db.Kind, base + "?" + strings.NewReplacer("+", "%20", "%2F", "/").Replace(values.Encode())}
}

// Open returns a new pool, which is closed when the test ends.
func (db DB) Open(t *testing.T) *gorm.DB {
	t.Helper()
	pool, err := connect.Open(db.URL)
	require.NoError(t, err)
	t.Cleanup(func() { connect.Close(pool) })
	return pool
}
