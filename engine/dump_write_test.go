package engine_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/tables/sqldb"
)

var writeDumps = flag.Bool("write-dumps", false, "write the current schema version's dumps to testdata/dumps")

// TestWriteDumps makes the fixtures of TestDumpsStillOpen, once for each schema version:
//
//	go run ./internal/servers/run -all go test ./engine -run TestWriteDumps -write-dumps
func TestWriteDumps(t *testing.T) {
	if !*writeDumps {
		t.Skip("needs -write-dumps")
	}
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		scripts, err := sqldb.DDL(string(db.Kind), sqldb.DefaultPrefix, 0)
		require.NoError(t, err)
		path := filepath.Join(dumpsDir, fmt.Sprint("v", len(scripts)), string(db.Kind)+".sql")
		require.NoFileExists(t, path, "a dump is frozen; delete it only if its version has never been released")

		r := &rig{T: t, DB: db, sql: db.Open(t)}
		r.fillHistory()
		r.fillBacklog()
		holder := r.holdReport()
		text := r.dump(strings.Join(scripts, "\n"))
		holder.open()
		time.Sleep(shortLease) // so that the dump's node is dead to whoever loads it

		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	})
}

// dumpedConfig is that of the shop whose database is dumped.
func dumpedConfig() engine.Config {
	return engine.Config{
		Environment: dumpEnvironment,
		Retention:   engine.Forever,
		Lanes:       []engine.Lane{{Name: "billing", Ack: 300, TableNames: []string{"invoiceDue"}}},
		Queues: map[string]engine.Queue{
			"ledger":  {Order: engine.ByKey},
			"reports": {Concurrency: 1},
			"mail":    {Concurrency: 5, Rate: engine.Rate{Count: 600, Per: time.Minute}},
		},
	}
}

// actOnBody ends each message as its body says.
func actOnBody(_ context.Context, m *handlers.Message) error {
	switch body := string(m.Body); {
	case strings.Contains(body, "retrying"):
		return handlers.RetryAfter(dumpCentury, errors.New("网关超时"))
	case body == "snoozed":
		return handlers.Snooze(dumpCentury)
	case strings.Contains(body, "dead"), body == "discarded":
		return handlers.Reject(errors.New("余额不足"))
	default:
		return nil
	}
}

// fillHistory leaves the rows that handlers have run.
func (r *rig) fillHistory() {
	ctx, cfg := r.Context(), dumpedConfig()
	cfg.Schedules = []engine.Schedule{dumpSchedule}
	n := r.nodeOn(r.sql, cfg, append(dumpHandlers("points", actOnBody), on("fax", succeed))...)
	r.pub = n.Engine
	require.NoError(r, n.Migrate(ctx))
	n.runAllDue()

	r.publish(engine.Raw("job", "expired"), engine.WithExpiry(time.Hour))
	r.age(dumpYear) // which also brings the schedule's first tick
	r.publish(engine.Raw("job", "done"), engine.WithUID("in-window"), engine.WithUnique("in window", dumpCentury))
	r.publish(engine.Raw("job", "snoozed"))
	discarded := r.publish(engine.Raw("job", "discarded"))
	r.publish(engine.Raw("orderPaid", "订单一"))
	r.publish(engine.Raw("orderPaid", "订单一"))
	r.publish(engine.Raw("invoiceDue", "retrying in a lane"))
	r.publish(engine.Raw("invoiceDue", "dead in a lane"))
	for _, body := range []string{"1 dead", "2", "3"} {
		r.publish(engine.Raw("entry", "甲 "+body), engine.WithKey("甲"))
	}
	for _, body := range []string{"1 retrying", "2"} {
		r.publish(engine.Raw("entry", "乙 "+body), engine.WithKey("乙"))
	}
	n.runAllDue()
	must(n.Discard(ctx, engine.Filter{UID: discarded}))
	must(n.RetryNow(ctx, engine.Filter{TableName: "invoiceDue"})) // its second failure is in the lane's retry range

	must(n.RetireQueue(ctx, engine.Retirement{Queue: "fax"}))
	n = r.nodeOn(r.sql, cfg, dumpHandlers("points", actOnBody)...) // the release without its handler
	r.publish(engine.Raw("orderPaid", "retrying"))
	r.publish(engine.Raw("orderPaid", "dead"))
	n.runAllDue()

	require.NoError(r, n.PauseQueue(ctx, "sms"))
	r.publish(engine.Raw("orderPaid", "fanned out"))
	n.runAllDue()
	require.NoError(r, n.ResumeQueue(ctx, "sms"))
	r.age(dumpYear) // so that the schedule has missed a tick, whenever the dump is loaded
}

// fillBacklog leaves the rows that no node has seen, and an operator's changes.
func (r *rig) fillBacklog() {
	ctx := r.Context()
	require.NoError(r, r.pub.RenameQueue(ctx, "points", "rewards"))
	require.NoError(r, r.pub.PauseQueue(ctx, "mail"))
	require.True(r, r.isFirst("回调一"))

	r.publish(engine.Raw("job", dumpDetailed.Body), engine.WithUID(dumpDetailed.UID), engine.WithKey(dumpDetailed.Key),
		engine.WithRemark(dumpDetailed.Remark), engine.WithHeaders(dumpDetailed.Headers),
		engine.WithPriority(dumpDetailed.Priority),
		engine.WithDueAt(dumpDetailed.DueAt), engine.WithExpiry(2*dumpCentury), engine.WithUnique("pending", 0))
	r.exec("INSERT INTO ack_message (table_name, msg) VALUES ('job', 'plain SQL')")
	r.publish(engine.Raw("orderPaid", "due"))
	r.publish(engine.Raw("invoiceDue", "due in a lane"))
	r.publish(engine.Raw("letter", "paused"))
	r.publish(engine.Raw("nobodyListens", "unrouted"))
	r.publish(engine.Raw("entry", "甲 4"), engine.WithKey("甲"))
	must(r.pub.Cancel(ctx, engine.Filter{UID: r.publish(engine.Raw("job", "cancelled"))}))
	must(r.pub.Cancel(ctx, engine.Filter{UID: r.publish(engine.Raw("orderPaid", "not for sms")), Queue: "sms"}))
}

// holdReport has a node run a message until the gate opens. The message has the highest
// id yet, so a loaded dump reuses none.
func (r *rig) holdReport() gate {
	cfg, g := dumpedConfig(), r.gate()
	cfg.Lease = shortLease
	var in inbox
	r.publish(engine.Raw("reportWanted", "held"))
	r.nodeOn(r.sql, cfg, handlers.Raw("reports", "reportWanted", in.then(g.wait))).start()
	r.awaitDeliveries(&in, 1)
	r.exec("UPDATE ack_node SET name = 'shop-1:4242'") // in place of this machine's
	return g
}
