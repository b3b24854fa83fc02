package engine_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/internal/testdb/migrated"
)

func TestMain(m *testing.M) {
	if spec := os.Getenv(childEnv); spec != "" {
		runChild(spec)
	}
	// GORM never ends the goroutine of a PrepareStmt cache.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("gorm.io/gorm/internal/lru.NewLRU[...].func1"))
}

const (
	// patience is how long a condition may take on a loaded machine. No test waits it out.
	patience = 60 * time.Second
	// shortLease is for tests that wait for a lease to run out.
	shortLease = 3 * time.Second
)

var mysqlFamily = []servers.Kind{servers.MySQL, servers.MariaDB}

type OrderPaid struct {
	OrderNo string
	Cents   int64
}

func (OrderPaid) TableName() string { return "orderPaid" }

func orders(n int) []handlers.Payload {
	payloads := make([]handlers.Payload, n)
	for i := range payloads {
		payloads[i] = OrderPaid{fmt.Sprint("A", i), int64(i)}
	}
	return payloads
}

// rig is a migrated database, and an engine that only publishes.
type rig struct {
	*testing.T
	testdb.DB
	sql *gorm.DB
	pub *engine.Engine

	accounts atomic.Int32
}

// each runs a test on every database, or on the given kinds, and then checks that
// no queue has a message twice.
func each(t *testing.T, test func(r *rig), kinds ...servers.Kind) {
	t.Helper()
	run := migrated.Each
	if os.Getenv(hostEnv) != "" { // which the migration must get through too
		run = testdb.Each
	}
	run(t, func(t *testing.T, db testdb.DB) { test(newRig(t, db)) }, kinds...)
}

func newRig(t *testing.T, db testdb.DB) *rig {
	r := &rig{T: t, DB: db, sql: db.Open(t)}
	if defaults := profiles[os.Getenv(hostEnv)].database; defaults != "" && slices.Contains(mysqlFamily, r.Kind) {
		r.exec("ALTER DATABASE " + defaults)
	}
	r.pub = r.nodeOn(r.sql, engine.Config{}).Engine
	require.NoError(t, r.pub.Migrate(t.Context()))
	if os.Getenv(hostEnv) != "" {
		r.pub = r.node(engine.Config{}).Engine
	}
	t.Cleanup(func() {
		require.Zero(t, r.count(
			`(SELECT uid FROM (SELECT uid, queue FROM ack_message UNION ALL SELECT uid, queue FROM ack_history) u
			GROUP BY uid, queue HAVING COUNT(*) > 1) twice`), "messages that a queue has twice")
	})
	return r
}

// node is an engine on a pool of its own, with its alerts and its log.
type node struct {
	*engine.Engine
	r      *rig
	db     *gorm.DB
	alerts recorder[engine.Alert]
	log    logBuffer
}

func (r *rig) nodeOn(db *gorm.DB, cfg engine.Config, all ...handlers.Handler) *node {
	r.Helper()
	n := &node{r: r, db: db}
	cfg.Logger = slog.New(slog.NewTextHandler(&n.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	cfg.StopGrace = cmp.Or(cfg.StopGrace, 5*time.Second)
	if cfg.OnAlert == nil {
		cfg.OnAlert = n.alerts.add
	}
	var err error
	n.Engine, err = engine.New(db, cfg)
	require.NoError(r, err)
	require.NoError(r, n.Register(all...))
	r.Cleanup(func() {
		_ = n.Stop(context.Background())
		if r.Failed() && n.log.len() > 0 {
			r.Logf("engine log:\n%.4000s", n.log.String())
		}
	})
	return n
}

func (r *rig) node(cfg engine.Config, all ...handlers.Handler) *node {
	r.Helper()
	return r.nodeOn(r.hostPool(), cfg, all...)
}

func (r *rig) start(cfg engine.Config, all ...handlers.Handler) *node {
	r.Helper()
	return r.node(cfg, all...).start()
}

func (n *node) start() *node {
	n.r.Helper()
	require.NoError(n.r, n.Start(n.r.Context()))
	return n
}

func (n *node) stop() {
	n.r.Helper()
	require.NoError(n.r, n.Stop(n.r.Context()))
}

// awaitAlert returns the first alert of a kind.
func (n *node) awaitAlert(kind engine.AlertKind) engine.Alert {
	n.r.Helper()
	n.r.until("an alert of kind "+string(kind), func() bool { return len(n.alertsOf(kind)) > 0 })
	return n.alertsOf(kind)[0]
}

func (n *node) alertsOf(kind engine.AlertKind) []engine.Alert {
	return slices.DeleteFunc(n.alerts.all(), func(a engine.Alert) bool { return a.Kind != kind })
}

func (r *rig) publish(payload handlers.Payload, opts ...engine.Option) string {
	r.Helper()
	uid, err := r.pub.Publish(r.Context(), payload, opts...)
	require.NoError(r, err)
	return uid
}

func (r *rig) publishMany(payloads []handlers.Payload, opts ...engine.Option) []string {
	r.Helper()
	uids, err := r.pub.PublishMany(r.Context(), payloads, opts...)
	require.NoError(r, err)
	return uids
}

func (r *rig) exec(statement string, args ...any) {
	r.Helper()
	require.NoError(r, r.sql.Exec(statement, args...).Error)
}

func (r *rig) count(from string, args ...any) (n int) {
	r.Helper()
	require.NoError(r, r.sql.Raw("SELECT COUNT(*) FROM "+from, args...).Scan(&n).Error)
	return n
}

// row is a row of either table.
type row struct {
	UID, Msg, Remark, Queue, Outcome, Error, BizKey string
	Table                                           string `gorm:"column:table_name"`
	Ack, Attempts, Crashes                          int
	CreatedAt, DueAt, FinishedAt                    int64
}

func (r *rig) rows(from string, args ...any) (rows []row) {
	r.Helper()
	require.NoError(r, r.sql.Raw("SELECT * FROM "+from, args...).Scan(&rows).Error)
	return rows
}

// awaitRow returns the one row that comes to match.
func (r *rig) awaitRow(from string, args ...any) row {
	r.Helper()
	var rows []row
	r.until("a row of "+from, func() bool {
		rows = r.rows(from, args...)
		return len(rows) > 0
	})
	require.Len(r, rows, 1)
	return rows[0]
}

// finished returns the one history row that a message comes to have.
func (r *rig) finished(uid string) row {
	r.Helper()
	return r.awaitRow("ack_history WHERE uid = ?", uid)
}

func (r *rig) awaitCount(n int, from string, args ...any) {
	r.Helper()
	r.until(fmt.Sprint(n, " rows of ", from), func() bool { return r.count(from, args...) == n })
}

func (r *rig) awaitDone(n int) {
	r.Helper()
	r.awaitCount(n, "ack_history WHERE outcome = 'done'")
}

func (r *rig) until(what string, done func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			require.FailNow(r, "timed out waiting for "+what)
		}
	}
}

// awaitBeats returns once a node has renewed its lease for the given time, by the
// database's clock.
func (r *rig) awaitBeats(span time.Duration) {
	r.Helper()
	var now int64
	require.NoError(r, r.sql.Raw("SELECT MAX(expires_at) FROM ack_node").Scan(&now).Error)
	r.until("heartbeats", func() bool { return r.count("ack_node WHERE expires_at > ?", now+span.Microseconds()) > 0 })
}

func (r *rig) stats() engine.Stats {
	r.Helper()
	stats, err := r.pub.Stats(r.Context())
	require.NoError(r, err)
	return stats
}

// on is a handler of orderPaid.
func on(queue string, fn handlers.HandleFunc) handlers.Handler {
	return handlers.Raw(queue, "orderPaid", fn)
}

func succeed(context.Context, *handlers.Message) error { return nil }

func returning(err error) handlers.HandleFunc {
	return func(context.Context, *handlers.Message) error { return err }
}

// recorder is a list that many goroutines add to.
type recorder[T any] struct {
	mu    sync.Mutex
	items []T
}

func (rec *recorder[T]) add(item T) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.items = append(rec.items, item)
}

func (rec *recorder[T]) all() []T {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return slices.Clone(rec.items)
}

func (rec *recorder[T]) len() int { return len(rec.all()) }

// inbox records deliveries.
type inbox struct{ recorder[handlers.Message] }

// then records each delivery, and passes it on.
func (in *inbox) then(next handlers.HandleFunc) handlers.HandleFunc {
	return func(ctx context.Context, m *handlers.Message) error {
		in.add(*m)
		return next(ctx, m)
	}
}

func (in *inbox) uids() (uids []string) {
	for _, m := range in.all() {
		uids = append(uids, m.UID)
	}
	return uids
}

func (r *rig) awaitDeliveries(in *inbox, n int) {
	r.Helper()
	r.until(fmt.Sprint(n, " deliveries"), func() bool { return in.len() >= n })
}

// gate holds handlers, whatever their contexts say, until it opens or the test ends.
type gate struct {
	opened <-chan struct{}
	open   func()
}

func (r *rig) gate() gate {
	ctx, open := context.WithCancel(r.Context())
	return gate{ctx.Done(), open}
}

func (g gate) wait(context.Context, *handlers.Message) error {
	<-g.opened
	return nil
}

type logBuffer struct{ recorder[[]byte] }

func (b *logBuffer) Write(p []byte) (int, error) {
	b.add(bytes.Clone(p))
	return len(p), nil
}

func (b *logBuffer) String() string { return string(bytes.Join(b.all(), nil)) }
