package flow_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/internal/testdb/migrated"
	"github.com/acktable/acktable/tables"
)

func TestMain(m *testing.M) {
	if url := os.Getenv(childEnv); url != "" {
		runChild(url)
	}
	goleak.VerifyTestMain(m)
}

const (
	// patience is how long a condition may take on a loaded machine. No test waits it out.
	patience   = 60 * time.Second
	shortLease = 3 * time.Second
	day        = 24 * time.Hour
)

var (
	errBoom = errors.New("boom")
	long    = flag.Bool("long", false, "run at full size")
)

// rig is a migrated database with a table of effects, and an engine that is never started.
type rig struct {
	*testing.T
	testdb.DB
	ctx context.Context
	sql *gorm.DB
	eng *engine.Engine
}

func each(t *testing.T, test func(r *rig), kinds ...servers.Kind) {
	t.Helper()
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
		defer cancel()
		r := &rig{T: t, DB: db, ctx: ctx, sql: db.Open(t)}
		r.eng = r.engine(engine.Config{})
		require.NoError(t, r.eng.Migrate(ctx))
		r.exec("CREATE TABLE effect (name VARCHAR(100))")
		test(r)
	}, kinds...)
}

func (r *rig) engine(cfg engine.Config) *engine.Engine { return r.engineOn(r.DB, cfg) }

func (r *rig) engineOn(db testdb.DB, cfg engine.Config) *engine.Engine {
	cfg.Logger = slog.New(slog.DiscardHandler)
	if cfg.Retry == (engine.Retry{}) {
		cfg.Retry = engine.Retry{Backoff: 10 * time.Millisecond, MaxBackoff: 50 * time.Millisecond}
	}
	eng := must(engine.New(db.Open(r.T), cfg))
	r.Cleanup(func() { _ = eng.Stop(context.Background()) })
	return eng
}

// workflow is what most tests run.
type workflow = flow.Workflow[string, string]

type function = func(ctx context.Context, input string) (string, error)

// serve starts a process that runs the workflow "w".
func (r *rig) serve(cfg engine.Config, fn function, opts ...flow.Option) (*workflow, *engine.Engine) {
	eng := r.engine(cfg)
	w := flow.New(eng, "w", fn, opts...)
	r.start(eng, w)
	return w, eng
}

func (r *rig) start(eng *engine.Engine, all ...handlers.Handler) {
	r.Helper()
	require.NoError(r, eng.Register(all...))
	require.NoError(r, eng.Start(r.ctx))
}

// client is "w" in a process that does not run it.
func (r *rig) client() *workflow { return flow.New[string, string](r.eng, "w", nil) }

func (r *rig) begin(w *workflow, id string) {
	r.Helper()
	require.NoError(r, w.Start(r.ctx, id, id))
}

func (r *rig) exec(statement string) {
	r.Helper()
	require.NoError(r, r.sql.Exec(statement).Error)
}

func (r *rig) count(from string, args ...any) (n int) {
	r.Helper()
	require.NoError(r, r.sql.Raw("SELECT COUNT(*) FROM "+from, args...).Scan(&n).Error)
	return n
}

func (r *rig) effects() (names []string) {
	require.NoError(r, r.sql.Table("effect").Order("name").Pluck("name", &names).Error)
	return names
}

func (r *rig) until(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		require.True(r, time.Now().Before(deadline), "timed out waiting for "+what)
	}
}

func (r *rig) awaitCount(n int, from string, args ...any) {
	r.Helper()
	r.until(fmt.Sprint(n, " rows of ", from), func() bool { return r.count(from, args...) == n })
}

func (r *rig) awaitWaiting(n int, reason string) {
	r.Helper()
	r.awaitCount(n, "ack_message WHERE waits_for = ?", reason)
}

// age lets time pass for the rows.
func (r *rig) age(d time.Duration) {
	require.NoError(r, r.sql.Transaction(func(tx *gorm.DB) (err error) {
		for _, times := range [][]string{
			{"ack_message", "created_at", "due_at", "not_before"},
			{"ack_history", "created_at", "finished_at"},
			{"ack_run", "created_at", "changed_at", "finished_at"},
			{"ack_step", "started_at", "until_at", "finished_at"},
			{"ack_signal", "created_at"},
		} {
			for _, column := range times[1:] {
				update := fmt.Sprintf("UPDATE %s SET %[2]s = %[2]s - ? WHERE %[2]s BETWEEN 1 AND ?", times[0], column)
				err = errors.Join(err, tx.Exec(update, d.Microseconds(), int64(tables.Never)-1).Error)
			}
		}
		return err
	}))
}

// write is a Tx step that leaves an effect.
func write(ctx context.Context, name string) error {
	_, err := flow.Tx(ctx, name, func(_ context.Context, tx *gorm.DB) (bool, error) { return true, insert(tx, name) })
	return err
}

func undoWrite(ctx context.Context, name string) {
	flow.UndoTx(ctx, name, func(_ context.Context, tx *gorm.DB) error { return insert(tx, name) })
}

func insert(tx *gorm.DB, name string) error {
	return tx.Exec("INSERT INTO effect VALUES (?)", name).Error
}

// log is what plain steps have done.
type log struct {
	mu    sync.Mutex
	lines []string
}

func (l *log) add(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, line)
}

func (l *log) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}

func (l *log) step(ctx context.Context, name string) error {
	_, err := flow.Step(ctx, name, func(context.Context) (bool, error) {
		l.add(name)
		return true, nil
	})
	return err
}

func (l *log) undo(ctx context.Context, name string) {
	flow.Undo(ctx, name, func(context.Context) error {
		l.add(name)
		return nil
	})
}

func wait(ctx context.Context, name string) error {
	_, err := flow.Wait[string](ctx, name, 30*day)
	return err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }
