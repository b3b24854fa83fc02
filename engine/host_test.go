package engine_test

import (
	"context"
	"database/sql"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// Promises 6 and 7.

const awkward = `订单 😀 'q' "d" \ \n ? $1 {now} ack_message %s é`

func TestHostSettingsChangeNoResult(t *testing.T) {
	each(t, func(r *rig) {
		for name, p := range profiles {
			var gormLog logBuffer
			roundTrip(r, r.openAs(p, &gormLog), name+awkward)
			require.Empty(r, gormLog.String(),
				"statements that went through GORM, and so could reach a replica or a log")
		}
	})
}

// roundTrip takes awkward text through every statement that reads or writes text.
func roundTrip(r *rig, db *gorm.DB, name string) {
	var in inbox
	body := strings.Repeat(awkward, 300)
	n := r.nodeOn(db, engine.Config{Lanes: []engine.Lane{{Name: name, TableNames: []string{name}}}},
		handlers.Raw(name+"a", name, in.then(succeed)),
		handlers.Raw(name+"b", name, in.then(returning(handlers.Reject(fmt.Errorf("%s", awkward)))))).start()
	opts := []engine.Option{
		engine.WithKey(awkward), engine.WithRemark(awkward), engine.WithHeaders(map[string]string{awkward: awkward}),
	}
	_, err := n.Publish(r.Context(), engine.Raw(name, body), opts...)
	require.NoError(r, err, name)
	require.NoError(r, db.Transaction(func(tx *gorm.DB) error {
		_, err := n.PublishTx(r.Context(), tx, engine.Raw(name, body),
			append(opts, engine.WithDelay(time.Millisecond))...)
		return err
	}))

	r.awaitCount(4, "ack_history WHERE table_name = ? AND msg = ? AND remark = ? AND biz_key = ?",
		name, body, awkward, awkward)
	filter := engine.Filter{Queue: name + "b", Key: awkward}
	page, err := n.Search(r.Context(), engine.Search{
		State: engine.Dead, Queue: filter.Queue, TableName: filter.TableName, UID: filter.UID, Key: filter.Key,
	})
	letters := page.Messages
	require.NoError(r, err)
	require.Len(r, letters, 2)
	require.Equal(r, []string{body, awkward}, []string{letters[0].Body, letters[0].Error})
	replayed, err := n.Replay(r.Context(), filter)
	require.NoError(r, err)
	require.Equal(r, 2, replayed)
	r.awaitDeliveries(&in, 6)
	for _, m := range in.all() {
		require.Equal(r, []string{body, name, awkward, awkward, awkward},
			[]string{string(m.Body), m.TableName, m.Key, m.Remark, m.Headers[awkward]})
		require.WithinDuration(r, time.Now(), m.PublishedAt, 5*time.Minute)
	}
	stats, err := n.Stats(r.Context())
	require.NoError(r, err)
	require.Equal(r, name, stats.Lanes[len(stats.Lanes)-1].Name)
	n.stop()
	require.Empty(r, n.alertsOf(engine.AlertDatabase))
}

func TestDelayHoldsAcrossTimeZones(t *testing.T) {
	each(t, func(r *rig) {
		const delay = 2 * time.Second
		r.spawn(childSpec{}, "TZ=America/Los_Angeles").await("ready")
		start := time.Now()
		delayed := r.publish(OrderPaid{}, engine.WithDelay(delay))
		dated := r.publish(OrderPaid{}, engine.WithDueAt(start.Add(delay).In(time.FixedZone("Shanghai", 8*3600))))
		for _, uid := range []string{delayed, dated} {
			require.GreaterOrEqual(r, r.finished(uid).FinishedAt, start.Add(delay-time.Millisecond).UnixMicro())
		}
	})
}

func TestTimesComeFromTheDatabase(t *testing.T) {
	each(t, func(r *rig) {
		const then = 1_500_000_000 // where this pool's server clock stands still
		n := r.nodeOn(r.With(r.T, fmt.Sprint("timestamp=", then)).Open(r.T), engine.Config{}, on("points", succeed)).
			start()
		delayed, err := n.Publish(r.Context(), OrderPaid{}, engine.WithDelay(time.Microsecond))
		require.NoError(r, err)
		due, err := n.Publish(r.Context(), OrderPaid{}, engine.WithExpiry(time.Hour))
		require.NoError(r, err)

		got := r.finished(due)
		require.Equal(r, []any{"done", int64(then * 1e6)}, []any{got.Outcome, got.FinishedAt})
		require.Equal(r, int64(then*1_000_000+1), r.awaitRow("ack_message WHERE uid = ?", delayed).DueAt)
	}, mysqlFamily...)
}

func (r *rig) limitedPool(size int) (*gorm.DB, *sql.DB) {
	db := r.Open(r.T)
	pool, err := db.DB()
	require.NoError(r, err)
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	return db, pool
}

func TestExhaustedPoolCostsNoLease(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		held := r.gate()
		db, pool := r.limitedPool(4)
		n := r.nodeOn(db, engine.Config{Workers: 64, Lease: shortLease}, on("points",
			in.then(func(ctx context.Context, m *handlers.Message) error {
				conn, err := pool.Conn(ctx)
				if err != nil {
					return err
				}
				_ = held.wait(ctx, m)
				return conn.Close()
			}))).start()
		r.publishMany(orders(100))

		r.awaitDeliveries(&in, 64)
		r.awaitBeats(2 * shortLease)
		held.open()
		r.awaitDone(100)
		require.Equal(r, 100, in.len())
		require.Empty(r, n.alertsOf(engine.AlertNodeLost))
	})
}

func TestSmallPoolIsRefused(t *testing.T) {
	each(t, func(r *rig) {
		db, _ := r.limitedPool(3)
		require.ErrorContains(r, r.nodeOn(db, engine.Config{}, on("points", succeed)).Start(r.Context()), "at least 4")

		db, _ = r.limitedPool(1) // enough to migrate and publish
		n := r.nodeOn(db, engine.Config{})
		require.NoError(r, n.Migrate(r.Context()))
		_, err := n.start().Publish(r.Context(), OrderPaid{})
		require.NoError(r, err)
	})
}

func TestPoolIsLeftAsItWasFound(t *testing.T) {
	settings := map[servers.Kind]string{
		servers.MySQL: "SELECT CONCAT_WS(' ', @@wait_timeout, @@net_write_timeout, @@transaction_isolation, " +
			"@@autocommit)",
		servers.MariaDB:  "SELECT CONCAT_WS(' ', @@wait_timeout, @@net_write_timeout, @@tx_isolation, @@autocommit)",
		servers.Postgres: "SELECT string_agg(name || setting, ' ' ORDER BY name) FROM pg_settings",
		testdb.SQLite:    "SELECT timeout || synchronous FROM pragma_busy_timeout, pragma_synchronous",
	}
	each(t, func(r *rig) {
		const size = 8
		db, pool := r.limitedPool(size)
		everyConnection := func() (all []string) {
			for range size {
				conn, err := pool.Conn(r.Context())
				require.NoError(r, err)
				defer func() { require.NoError(r, conn.Close()) }()
				var text string
				require.NoError(r, conn.QueryRowContext(r.Context(), settings[r.Kind]).Scan(&text))
				all = append(all, text)
			}
			return all
		}
		before := everyConnection()

		n := r.nodeOn(db, engine.Config{}, on("points", failOnce), on("sms", returning(handlers.Reject(errBoom))))
		require.NoError(r, n.Migrate(r.Context()))
		uid, err := n.start().Publish(r.Context(), OrderPaid{OrderNo: "secret"}, engine.WithKey("secret"),
			engine.WithRemark("secret"))
		require.NoError(r, err)
		r.awaitCount(2, "ack_history")
		n.stop()

		require.Zero(r, pool.Stats().InUse)
		require.Equal(r, size, pool.Stats().MaxOpenConnections)
		require.Equal(r, before, everyConnection())
		require.Contains(r, n.log.String(), uid)
		require.NotContains(r, n.log.String(), "secret")
	})
}

func TestLibraryLinksNoDriver(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".", "../handlers").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "gorm.io/gorm")
	require.NotRegexp(t, `sqlite|pgx|gorm.io/driver|go-sql-driver|cobra|testify|redis|prometheus|opentelemetry`,
		string(out))
}
