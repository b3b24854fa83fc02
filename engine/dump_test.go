package engine_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/tables"
)

// Each time in a dump is either past or a century away, so its age changes no result.
const (
	dumpsDir        = "testdata/dumps"
	dumpEnvironment = "生产"
	dumpYear        = 366 * 24 * time.Hour
	dumpCentury     = 100 * dumpYear
)

var (
	dumpSchedule = engine.Schedule{
		Name: "yearEnd", TableName: "job", Body: "tick", Cron: "30 2 1 1 *", Zone: "Asia/Shanghai",
	}
	// dumpDetailed is the message that has every option.
	dumpDetailed = engine.Message{
		UID: "detailed", TableName: "job", Queue: "jobs", State: engine.Scheduled, Body: `{"名":"it's \"好\" 🎉"}`,
		Key: "订单二", Remark: "备注", Headers: map[string]string{"租户": "北"}, Priority: 7,
		DueAt: time.Date(2150, 1, 1, 0, 0, 0, 0, time.UTC),
	}
)

// TestDumpsStillOpen loads what each released schema version wrote, as it is and as it
// will be in twenty years.
func TestDumpsStillOpen(t *testing.T) {
	t.Parallel()
	versions, err := fs.Glob(os.DirFS(dumpsDir), "v*")
	require.NoError(t, err)
	require.Contains(t, versions, "v1")
	for _, version := range versions {
		for _, years := range []time.Duration{0, 20} {
			t.Run(fmt.Sprintf("%s after %d years", version, years), func(t *testing.T) {
				testdb.Each(t, func(t *testing.T, db testdb.DB) {
					r := &rig{T: t, DB: db, sql: db.Open(t)}
					r.loadDump(filepath.Join(dumpsDir, version, string(db.Kind)+".sql"))
					r.migrateDump()
					if years == 0 {
						r.checkMigratedColumns()
					}
					r.age(years * dumpYear)
					r.checkDumpedMessages()
					r.checkDumpedSettings()
					r.checkDumpedKeys()
					r.runDump()
				})
			})
		}
	}
}

// migrateDump shows that Migrate keeps to the environment pin, and loses no row.
func (r *rig) migrateDump() {
	before := map[string]int{}
	for _, table := range r.tableNames("ack_") {
		before[table] = r.count(table)
		require.NotZero(r, before[table], table)
	}
	require.ErrorContains(r, r.nodeOn(r.sql, engine.Config{}).Migrate(r.Context()), dumpEnvironment)
	r.pub = r.nodeOn(r.sql, engine.Config{Environment: dumpEnvironment}).Engine
	require.NoError(r, r.pub.Migrate(r.Context()))
	for table, rows := range before {
		require.GreaterOrEqual(r, r.count(table), rows, table)
	}
}

// checkMigratedColumns compares the tables with those of a new database.
func (r *rig) checkMigratedColumns() {
	require.NoError(r, r.nodeOn(r.sql, engine.Config{Prefix: "new_"}).Migrate(r.Context()))
	for _, table := range r.tableNames("new_") {
		require.ElementsMatch(r, r.columnNames(table), r.columnNames(strings.Replace(table, "new_", "ack_", 1)), table)
	}
}

func (r *rig) checkDumpedMessages() {
	require.ElementsMatch(r, []string{
		" due: unrouted",
		"billing due: due in a lane",
		"billing retrying: retrying in a lane (2 × 网关超时)",
		"jobs due: plain SQL",
		"jobs scheduled: snoozed",
		"jobs scheduled: " + dumpDetailed.Body,
		"ledger blocked: 甲 2",
		"ledger blocked: 甲 3",
		"ledger due: 甲 4",
		"ledger retrying: 乙 1 retrying (1 × 网关超时)",
		"ledger blocked: 乙 2",
		"mail due: paused",
		"reports due: held",
		"rewards due: due",
		"rewards due: not for sms",
		"rewards retrying: retrying (1 × 网关超时)",
		"sms due: due",
		"sms due: fanned out",
		"sms retrying: retrying (1 × 网关超时)",
	}, r.listMessages(engine.Waiting))
	require.ElementsMatch(r, []string{
		"billing dead: dead in a lane (1 × 余额不足)",
		"fax done: 订单一",
		"fax done: 订单一",
		"jobs cancelled: cancelled",
		"jobs discarded: discarded (1 × 余额不足)",
		"jobs done: done",
		"jobs done: tick",
		"jobs expired: expired (0 × it expired before it could run)",
		"ledger dead: 甲 1 dead (1 × 余额不足)",
		"rewards dead: dead (1 × 余额不足)",
		"rewards done: fanned out",
		"rewards done: 订单一",
		"rewards duplicate: 订单一",
		"sms cancelled: not for sms",
		"sms dead: dead (1 × 余额不足)",
		"sms done: 订单一",
		"sms done: 订单一",
	}, r.listMessages(engine.Finished))

	got := must(r.pub.Search(r.Context(), engine.Search{Key: dumpDetailed.Key})).Messages[0]
	require.WithinDuration(r, got.PublishedAt.Add(2*dumpCentury), got.ExpiresAt, time.Minute)
	require.WithinRange(r, got.DueAt, dumpDetailed.DueAt.Add(-20*dumpYear), dumpDetailed.DueAt)
	want := dumpDetailed
	want.ID, want.Size, want.PublishedAt, want.ExpiresAt, want.DueAt = got.ID, len(
		want.Body), got.PublishedAt, got.ExpiresAt, got.DueAt
	require.Equal(r, want, got)
}

func (r *rig) checkDumpedSettings() {
	stats := r.stats()
	var queues []engine.QueueStats
	for _, q := range stats.Queues {
		q.Counts = engine.Counts{}
		queues = append(queues, q)
	}
	require.Equal(r, []engine.QueueStats{
		{Name: "billing", TableNames: []string{"invoiceDue"}, Dead: 1},
		{Name: "jobs", TableNames: []string{"job"}},
		{Name: "ledger", TableNames: []string{"entry"}, Dead: 1, Order: engine.ByKey},
		{
			Name: "mail", TableNames: []string{"letter"}, Paused: true, Concurrency: 5,
			Rate: engine.Rate{Count: 600, Per: time.Minute},
		},
		{Name: "reports", TableNames: []string{"reportWanted"}, Concurrency: 1},
		{Name: "rewards", TableNames: []string{"orderPaid"}, Dead: 1},
		{Name: "sms", TableNames: []string{"orderPaid"}, Dead: 1},
	}, queues)
	require.Equal(r, 1, r.count("ack_lane_assignment WHERE table_name = 'invoiceDue' AND lane = 'billing'"))
	require.Len(r, stats.Schedules, 1)
	require.Equal(r, dumpSchedule, stats.Schedules[0].Schedule)
	require.NotZero(r, stats.Schedules[0].Last)
	require.Empty(r, stats.Nodes, "the dump's node is dead")
}

func (r *rig) checkDumpedKeys() {
	require.Equal(r, "in-window", r.publish(engine.Raw("job", "repeat"), engine.WithUnique("in window", 0)))
	require.False(r, r.isFirst("回调一"))
	require.True(r, r.isFirst("回调二"))
}

// runDump leaves the order, the lane's number and the rename out of its config, since the dump has them.
func (r *rig) runDump() {
	ctx := r.Context()
	var in inbox
	n := r.nodeOn(r.sql, engine.Config{
		Environment: dumpEnvironment,
		Retention:   engine.Forever,
		Lanes:       []engine.Lane{{Name: "billing", TableNames: []string{"invoiceDue"}}},
		Schedules:   []engine.Schedule{dumpSchedule},
	}, dumpHandlers("rewards", in.then(succeed))...)
	var seen int
	run := func() (deliveries []string) {
		n.runAllDue()
		for _, m := range in.all()[seen:] {
			deliveries = append(deliveries, fmt.Sprintf("%s: %s, ack %d", m.Queue, m.Body, m.AckValue))
		}
		seen = in.len()
		return deliveries
	}

	require.ElementsMatch(r, []string{
		"billing: due in a lane, ack 300",
		"jobs: plain SQL, ack 0",
		"jobs: tick, ack 0",
		"reports: held, ack 0",
		"rewards: due, ack 0",
		"rewards: not for sms, ack 0",
		"sms: due, ack 0",
		"sms: fanned out, ack 0",
	}, run())

	require.NoError(r, n.ResumeQueue(ctx, "mail"))
	require.Equal(r, []string{"mail: paused, ack 0"}, run())

	must(n.Replay(ctx, engine.Filter{Queue: "ledger"}))
	require.Equal(r, []string{
		"ledger: 甲 1 dead, ack 0", "ledger: 甲 2, ack 0", "ledger: 甲 3, ack 0", "ledger: 甲 4, ack 0",
	}, run())
	must(n.RetryNow(ctx, engine.Filter{Queue: "ledger"}))
	require.Equal(r, []string{"ledger: 乙 1 retrying, ack 1", "ledger: 乙 2, ack 0"}, run())

	must(n.Replay(ctx, engine.Filter{All: true}))
	require.ElementsMatch(r, []string{"billing: dead in a lane, ack 300", "rewards: dead, ack 0", "sms: dead, ack 0"},
		run())
	must(n.RetryNow(ctx, engine.Filter{All: true}))
	require.ElementsMatch(r, []string{
		"billing: retrying in a lane, ack 302", "rewards: retrying, ack 1", "sms: retrying, ack 1",
	}, run())

	// The renamed queue has seen this idempotency key, and an old process cannot bring the retired one back.
	r.nodeOn(r.sql, engine.Config{Environment: dumpEnvironment, PublishOnly: true}, on("fax", succeed)).runAllDue()
	r.publish(engine.Raw("orderPaid", "订单一"))
	must(n.Publish(ctx, engine.Raw("invoiceDue", "new")))
	require.ElementsMatch(r, []string{"sms: 订单一, ack 0", "billing: new, ack 300"}, run())

	require.ElementsMatch(r, []string{
		"jobs scheduled: " + dumpDetailed.Body, "jobs scheduled: snoozed", " due: unrouted",
	}, r.listMessages(engine.Waiting))
	require.Empty(r, r.listMessages(engine.Dead))
}

// dumpHandlers are those of the dumped shop. The points queue takes each body as an idempotency key.
func dumpHandlers(points string, fn handlers.HandleFunc) []handlers.Handler {
	return []handlers.Handler{
		handlers.Pipeline(points, "orderPaid", handlers.Steps[string, struct{}]{
			Parse: func(body []byte) (string, error) { return string(body), nil },
			Once:  func(body string) string { return body },
			Apply: func(ctx context.Context, _ *gorm.DB, _ string) ([]struct{}, error) {
				return nil, fn(ctx, handlers.MessageFrom(ctx))
			},
		}),
		handlers.Raw("sms", "orderPaid", fn),
		handlers.Raw("billing", "invoiceDue", fn),
		handlers.Raw("jobs", "job", fn),
		handlers.Raw("ledger", "entry", fn),
		handlers.Raw("mail", "letter", fn),
		handlers.Raw("reports", "reportWanted", fn),
	}
}

func (n *node) runAllDue() {
	n.r.Helper()
	_, err := n.RunDue(n.r.Context())
	require.NoError(n.r, err)
}

// age makes every message, key and schedule older.
func (r *rig) age(d time.Duration) {
	for table, columns := range map[string]string{
		"ack_message": "created_at due_at expires_at not_before due_set_at",
		"ack_history": "created_at expires_at finished_at",
		"ack_repeat":  "sweep_at", "ack_idempotency": "created_at", "ack_unique": "opened_at window_ends_at sweep_at",
		"ack_binding": "created_at", "ack_schedule": "last_at next_at", "ack_queue": "rate_next_at",
	} {
		for column := range strings.FieldsSeq(columns) {
			r.exec(fmt.Sprintf("UPDATE %[1]s SET %[2]s = %[2]s - %[3]d WHERE %[2]s > %[3]d AND %[2]s <> %[4]d",
				table, column, d.Microseconds(), tables.Never))
		}
	}
}

func (r *rig) isFirst(key string) (first bool) {
	require.NoError(r, r.sql.Transaction(func(tx *gorm.DB) (err error) {
		first, err = r.pub.Once(r.Context(), tx, "callbacks", key)
		return err
	}))
	return first
}

func (r *rig) listMessages(state engine.State) (lines []string) {
	page := must(r.pub.Search(r.Context(), engine.Search{State: state}))
	require.Empty(r, page.Next)
	for _, m := range page.Messages {
		line := fmt.Sprintf("%s %s: %s", m.Queue, m.State, m.Body)
		if m.Error != "" {
			line += fmt.Sprintf(" (%d × %s)", m.Attempts, m.Error)
		}
		lines = append(lines, line)
	}
	return lines
}
