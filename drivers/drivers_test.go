// Package drivers tests the engine on the drivers that the main module does not link: lib/pq and mattn's SQLite.
package drivers

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/lib/pq"
	"github.com/stretchr/testify/require"
	"gorm.io/driver/postgres"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/connect"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/tables/sqldb"
)

type Note struct{ Text string }

func (Note) TableName() string { return "note" }

// open returns an engine and its pool. The options are SQLite's.
func open(t *testing.T, db testdb.DB, options string, cfg engine.Config) (*engine.Engine, *gorm.DB) {
	dialector := sqlite.Open(db.URL + "?" + options)
	if db.Kind == servers.Postgres {
		dialector = postgres.New(postgres.Config{DriverName: "postgres", DSN: db.URL})
	}
	pool, err := gorm.Open(dialector, &gorm.Config{Logger: logger.Discard})
	require.NoError(t, err)
	t.Cleanup(func() { connect.Close(pool) })
	cfg.Logger = slog.New(slog.DiscardHandler)
	eng, err := engine.New(pool, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, eng.Stop(context.Background())) })
	return eng, pool
}

func each(t *testing.T, test func(*testing.T, testdb.DB)) {
	testdb.Each(t, test, servers.Postgres, testdb.SQLite)
}

func awaitDone(t *testing.T, pool *gorm.DB, want int) {
	require.Eventually(t, func() bool {
		var done int64
		return pool.Table("ack_history").Where("outcome = 'done'").Count(&done).Error == nil && done == int64(want)
	}, time.Minute, 20*time.Millisecond)
}

func TestMessagesArriveWholeAndInOrder(t *testing.T) {
	each(t, func(t *testing.T, db testdb.DB) {
		eng, pool := open(t, db, "_txlock=immediate",
			engine.Config{Queues: map[string]engine.Queue{"ordered": {Order: engine.ByKey}}})
		var (
			mu     sync.Mutex
			got    []string
			failed atomic.Bool
		)
		require.NoError(t, eng.Register(
			handlers.Raw("ordered", "note", func(_ context.Context, m *handlers.Message) error {
				mu.Lock()
				defer mu.Unlock()
				got = append(got, string(m.Body))
				return nil
			}),
			handlers.Raw("retried", "note", func(context.Context, *handlers.Message) error {
				if failed.CompareAndSwap(false, true) {
					return handlers.RetryAfter(time.Millisecond, errors.New(`a "quoted", {braced} \ error`))
				}
				return nil
			})))
		require.ErrorIs(t, eng.Start(t.Context()), engine.ErrNoSchema)
		require.NoError(t, eng.Migrate(t.Context()))
		require.NoError(t, eng.Start(t.Context()))

		bodies := []string{`{"a":"b\\c"}`, "NULL", "", " a, b ", "{订单}", "line\nbreak", `\`, `'"`}
		var payloads []handlers.Payload
		for _, body := range bodies {
			payloads = append(payloads, engine.Raw("note", body))
		}
		_, err := eng.PublishMany(t.Context(), payloads, engine.WithKey(`a "key", {1}`))
		require.NoError(t, err)
		awaitDone(t, pool, 2*len(bodies))
		require.NoError(t, eng.Stop(t.Context()))
		require.Equal(t, bodies, got)

		findings, err := eng.Doctor(t.Context())
		require.NoError(t, err)
		for _, f := range findings {
			require.NotEqual(t, engine.VerdictFailed, f.Verdict, f)
		}
	})
}

func TestHalfAppliedMigrationIsFinished(t *testing.T) {
	each(t, func(t *testing.T, db testdb.DB) {
		eng, pool := open(t, db, "", engine.Config{})
		scripts, err := sqldb.DDL(string(db.Kind), sqldb.DefaultPrefix, 0)
		require.NoError(t, err)
		for _, script := range append(scripts, "DELETE FROM ack_migration WHERE version > 1") {
			require.NoError(t, pool.Exec(script).Error)
		}
		require.NoError(t, eng.Migrate(t.Context()))
		require.NoError(t, eng.Start(t.Context()))
	})
}

func TestHandlerThatLosesALockIsRunAgainUncharged(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		eng, pool := open(t, db, "", engine.Config{})
		var lost atomic.Bool
		require.NoError(t, eng.Register(handlers.Tx("points", func(_ context.Context, tx *gorm.DB, _ Note) error {
			if lost.CompareAndSwap(false, true) {
				return tx.Exec("DO $$ BEGIN RAISE deadlock_detected; END $$").Error
			}
			return nil
		})))
		require.NoError(t, eng.Migrate(t.Context()))
		require.NoError(t, eng.Start(t.Context()))
		_, err := eng.Publish(t.Context(), Note{})
		require.NoError(t, err)
		awaitDone(t, pool, 1)
		var attempts int
		require.NoError(t, pool.Raw("SELECT attempts FROM ack_history").Scan(&attempts).Error)
		require.Equal(t, 1, attempts)
	}, servers.Postgres)
}

func TestBesideAnotherWriterReadsPassAndWritesWait(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		eng, pool := open(t, db, "_txlock=immediate&_busy_timeout=10", engine.Config{})
		require.NoError(t, eng.Migrate(t.Context()))
		writer := pool.Begin()
		require.NoError(t, writer.Error)
		_, err := eng.Stats(t.Context())
		require.NoError(t, err)
		time.AfterFunc(300*time.Millisecond, func() { writer.Rollback() })
		_, err = eng.Publish(t.Context(), Note{})
		require.NoError(t, err)
	}, testdb.SQLite)
}

func TestDoctorsAdviceWorksOnEitherSQLiteDriver(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		advised := func(eng *engine.Engine) (options string) {
			findings, err := eng.Doctor(t.Context())
			require.NoError(t, err)
			for _, f := range findings {
				if f.Fix != "" {
					options += regexp.MustCompile(`_\w+=\S+`).FindString(f.Fix) + "&"
				}
			}
			return options
		}
		eng, _ := open(t, db, "", engine.Config{})
		require.NoError(t, eng.Migrate(t.Context()))
		options := advised(eng)
		require.Regexp(t, "FULL.*immediate", options)

		mattn, _ := open(t, db, options, engine.Config{})
		require.Empty(t, advised(mattn))
		modernc, err := engine.New(db.With(t, options).Open(t), engine.Config{})
		require.NoError(t, err)
		require.Empty(t, advised(modernc))
	}, testdb.SQLite)
}
