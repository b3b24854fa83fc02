package acktable_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

type smsWanted struct{ OrderNo, Content string }

func (smsWanted) TableName() string { return "smsWanted" }

// sms has a text that survives only if it is quoted and encoded properly.
func sms(orderNo string) smsWanted {
	return smsWanted{orderNo, "已支付 🎉 \"it's\" \\\n" + orderNo}
}

// recipe is a database with the table of docs/from-polling-tables.md, and that page's SQL.
type recipe struct {
	*testing.T
	testdb.DB
	pool          *gorm.DB
	move          []string
	check, insert string

	mu         sync.Mutex
	want, sent []smsWanted
}

func newRecipe(t *testing.T, db testdb.DB) *recipe {
	p := readPage(t, "docs/from-polling-tables.md")
	table, move := p.code(t, "sql", "CREATE TABLE"), p.code(t, "sql", "BEGIN")
	switch db.Kind {
	case servers.Postgres:
		move = strings.ReplaceAll(move, "JSON_OBJECT", "json_build_object")
	case testdb.SQLite:
		table = strings.ReplaceAll(table, "SERIAL", "INTEGER")
	default:
		table = strings.Replace(table, ");", ") CHARACTER SET utf8mb4", 1)
	}
	r := &recipe{
		T: t, DB: db, pool: db.Open(t),
		move:   strings.Split(strings.TrimSuffix(move, ";\n"), ";\n"),
		check:  p.code(t, "sql", "COUNT"),
		insert: regexp.MustCompile(`INSERT[^"]+`).FindString(p.code(t, "go", "handlers.Tx")),
	}
	require.NoError(t, r.pool.Exec(table).Error)
	return r
}

func (r *recipe) engine(all ...handlers.Handler) *engine.Engine {
	eng, err := engine.New(r.pool, engine.Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(r, err)
	require.NoError(r, eng.Migrate(r.Context()))
	require.NoError(r, eng.Register(all...))
	r.Cleanup(func() { assert.NoError(r, eng.Stop(r.Context())) })
	return eng
}

// next returns an SMS that must be sent exactly once.
func (r *recipe) next(kind string) smsWanted {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := sms(fmt.Sprint(kind, len(r.want)))
	r.want = append(r.want, s)
	return s
}

func (r *recipe) send(_ context.Context, s smsWanted) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sent = append(r.sent, s)
	return nil
}

// write is the old writer.
func (r *recipe) write() {
	s := r.next("old")
	assert.NoError(r, r.pool.Exec(r.insert, s.OrderNo, s.Content).Error)
}

// tick is one run of the old timer.
func (r *recipe) tick() {
	var pending []smsWanted
	require.NoError(r, r.pool.Raw("SELECT order_no, content FROM sms_task WHERE status = 'pending'").Scan(&pending).
		Error)
	for _, s := range pending {
		require.NoError(r, r.send(r.Context(), s))
		require.NoError(r, r.pool.Exec("UPDATE sms_task SET status = 'done' WHERE order_no = ?", s.OrderNo).Error)
	}
}

// run is a SQL client: it stops at the first error, and what it has not committed is rolled back.
func (r *recipe) run(statements []string, afterEach func()) error {
	pool, err := r.pool.DB()
	if err != nil {
		return err
	}
	conn, err := pool.Conn(r.Context())
	if err != nil {
		return err
	}
	defer func() {
		_, _ = conn.ExecContext(r.Context(), "ROLLBACK") // SQLite objects if there is no transaction
		_ = conn.Close()
	}()
	for _, statement := range statements {
		if _, err := conn.ExecContext(r.Context(), statement); err != nil {
			return err
		}
		afterEach()
	}
	return nil
}

func (r *recipe) count(query string) (n int) {
	assert.NoError(r, r.pool.Raw(query).Scan(&n).Error)
	return n
}

func (r *recipe) await(query string, want int) {
	r.Helper()
	require.Eventually(r, func() bool { return r.count(query) == want }, time.Minute, 10*time.Millisecond, query)
}

const waiting = "SELECT COUNT(*) FROM ack_message"

func TestPollingTableMovesOver(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRecipe(t, db)
		r.write()
		r.tick() // a finished row, which must stay
		eng := r.engine(handlers.Func("sms", r.send))
		require.NoError(t, eng.Start(t.Context()))

		r.write()
		for cut := range r.move {
			require.NoError(t, r.run(r.move[:cut], func() {}))
			require.Equal(t, 1, r.count(r.check), "a run that was cut short must change nothing")
		}

		// A row commits after each statement. MySQL's default level and SQLite would make its writer wait.
		if db.Kind != testdb.SQLite {
			level := "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"
			require.NoError(t, r.run(append([]string{level}, r.move...), r.write))
		}

		// Old and new writers run side by side, while two people move rows.
		var wg sync.WaitGroup
		for _, work := range []func(){
			r.write,
			func() {
				_, err := eng.Publish(t.Context(), r.next("new"))
				assert.NoError(t, err)
			},
			func() { _ = r.run(r.move, func() {}) }, // a deadlock leaves its rows for the next run
			func() { _ = r.run(r.move, func() {}) },
		} {
			wg.Go(func() {
				for range 20 {
					work()
				}
			})
		}
		wg.Wait()

		require.NoError(t, r.run(r.move, func() {}))
		require.Zero(t, r.count(r.check))
		r.await(waiting, 0)
		require.NoError(t, eng.Stop(t.Context()))
		require.ElementsMatch(t, r.want, r.sent)
	})
}

func TestPollingTableMovesBack(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		r, ctx := newRecipe(t, db), t.Context()
		eng := r.engine(handlers.Func("sms", func(ctx context.Context, s smsWanted) error {
			switch {
			case strings.HasPrefix(s.OrderNo, "failing"):
				return handlers.RetryAfter(time.Hour, errors.New("busy"))
			case strings.HasPrefix(s.OrderNo, "dead"):
				return handlers.Reject(errors.New("no credit"))
			}
			return r.send(ctx, s)
		}))
		publish := func(kind string) {
			_, err := eng.Publish(ctx, r.next(kind))
			require.NoError(t, err)
		}
		require.NoError(t, eng.Start(ctx))
		r.write()
		require.NoError(t, r.run(r.move, func() {}))
		publish("failing")
		publish("dead")
		r.await("SELECT COUNT(*) FROM ack_history", 2)
		r.await(waiting+" WHERE attempts = 1", 1)

		back := r.engine(handlers.Tx("sms", func(_ context.Context, tx *gorm.DB, s smsWanted) error {
			return tx.Exec(r.insert, s.OrderNo, s.Content).Error
		}))
		require.NoError(t, back.Start(ctx))
		for range 10 { // the deploy is half done
			publish("new")
			r.write()
			r.tick()
		}
		require.NoError(t, eng.Stop(ctx))
		publish("last")

		_, err := back.RetryNow(ctx, engine.Filter{Queue: "sms"})
		require.NoError(t, err)
		_, err = back.Replay(ctx, engine.Filter{Queue: "sms"})
		require.NoError(t, err)
		r.await(waiting, 0)
		r.tick()
		require.ElementsMatch(t, r.want, r.sent)
	})
}
