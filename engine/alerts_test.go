package engine_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// Promise 8.

func TestWhatWaitsInVainIsReported(t *testing.T) {
	each(t, func(r *rig) {
		held := r.gate()
		r.start(engine.Config{}, handlers.Raw("mail", "userJoined", succeed)).stop()
		n := r.start(engine.Config{Lease: shortLease, StuckAfter: time.Second}, on("points", succeed),
			handlers.Raw("slow", "report", held.wait))
		r.publish(engine.Raw("orderPayed", "{}"))
		r.publish(engine.Raw("userJoined", "{}"))
		r.publish(engine.Raw("report", "{}"))
		r.exec(`INSERT INTO ack_message (table_name, msg, ack) VALUES ('orderPaid', '{}', 305)`)
		r.finished(r.publish(OrderPaid{}))

		// On a busy machine the good message may be reported as stuck too.
		expected := func() []engine.Alert {
			return slices.DeleteFunc(n.alerts.all(), func(a engine.Alert) bool {
				return a.Kind == engine.AlertStuck && a.Queue == "points"
			})
		}
		r.until("four alerts", func() bool { return len(expected()) >= 4 })
		var alerted []engine.Alert
		for _, want := range []engine.Alert{
			{Kind: engine.AlertUnrouted, TableName: "orderPayed"},
			{Kind: engine.AlertNoConsumer, TableName: "userJoined", Queue: "mail"},
			{Kind: engine.AlertUnpolledLane, TableName: "orderPaid", Queue: "points", Lane: "300"},
			{Kind: engine.AlertStuck, TableName: "report", Queue: "slow", Lane: "general"},
		} {
			got := expected()[slices.IndexFunc(expected(), func(a engine.Alert) bool { return a.Kind == want.Kind })]
			require.Contains(r, got.Text, want.TableName)
			require.Contains(r, n.log.String(), "alert="+string(want.Kind))
			got.Text = ""
			require.Equal(r, want, got)
			alerted = append(alerted, want)
		}
		stats, err := n.Stats(r.Context())
		require.NoError(r, err)
		for i := range stats.Problems {
			stats.Problems[i].Text = ""
		}
		require.ElementsMatch(r, alerted, stats.Problems)
		require.Equal(r, []any{"orderPayed", 1, 0}, []any{
			stats.Routes[1].TableName, stats.Routes[1].Due, len(stats.Routes[1].Queues),
		})

		r.awaitBeats(shortLease)
		require.Len(r, expected(), len(alerted), "repeats are held back")
		require.Equal(r, 4, r.count("ack_message WHERE attempts = 0"))

		// Nothing was dropped: the missing consumers get it all.
		r.start(engine.Config{Lanes: []engine.Lane{{Name: "late", Ack: 300}}},
			on("points", succeed), handlers.Raw("points", "orderPayed", succeed), handlers.Raw("mail",
				"userJoined", succeed))
		held.open()
		r.awaitDone(5)
	})
}

func TestManyDeadLettersMakeFewAlerts(t *testing.T) {
	each(t, func(r *rig) {
		const messages = 500
		var alerts recorder[engine.Alert]
		n := r.start(engine.Config{OnAlert: func(a engine.Alert) {
			alerts.add(a)
			panic("a broken hook")
		}}, on("points", returning(handlers.Reject(errBoom))))
		r.publishMany(orders(messages))
		r.awaitCount(messages, "ack_history")
		n.stop()

		total := 0
		for _, a := range alerts.all() {
			total += a.Count
		}
		require.Equal(r, messages, total)
		require.LessOrEqual(r, alerts.len(), 5)
	})
}

func TestStatsCountEachState(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		held := r.gate()
		r.start(engine.Config{}, on("sms", succeed)).stop()
		r.publishMany(orders(5))
		r.publishMany(orders(3), engine.WithDelay(time.Hour))
		r.start(engine.Config{Workers: 2}, on("points", in.then(held.wait)))
		r.awaitDeliveries(&in, 2)

		stats := r.stats()
		require.Positive(r, stats.Queues[0].OldestDue)
		stats.Queues[0].OldestDue, stats.Queues[1].OldestDue, stats.Lanes[0].OldestDue = 0, 0, 0
		require.Equal(r, []engine.QueueStats{
			{
				Name: "points", TableNames: []string{"orderPaid"},
				Counts: engine.Counts{Due: 3, Running: 2, Scheduled: 3},
			},
			{Name: "sms", TableNames: []string{"orderPaid"}, Counts: engine.Counts{Due: 5, Scheduled: 3}},
		}, stats.Queues)
		require.Equal(r, []engine.LaneStats{
			{Name: "general", Nodes: 1, Counts: engine.Counts{Due: 5, Running: 2, Scheduled: 3}},
			{Name: "retry", Ack: 2, Nodes: 1},
		}, stats.Lanes)
		require.Len(r, stats.Nodes, 1)
	})
}

func TestEachQueueReportsAnOversizedMessage(t *testing.T) {
	each(t, func(r *rig) {
		n := r.start(engine.Config{MaxBodyBytes: 5}, on("points", succeed), on("sms", succeed))
		r.publish(OrderPaid{})
		r.until("two alerts", func() bool { return len(n.alertsOf(engine.AlertDeadLetter)) == 2 })
	})
}

var rejecting = on("points", returning(handlers.Reject(errBoom)))

// pager is the hook of several nodes.
type pager struct{ recorder[engine.Alert] }

func (p *pager) of(kind engine.AlertKind) []engine.Alert {
	return slices.DeleteFunc(p.all(), func(a engine.Alert) bool { return a.Kind != kind })
}

func (p *pager) deadLetters() (total int) {
	for _, a := range p.of(engine.AlertDeadLetter) {
		total += a.Count
	}
	return total
}

func TestSixNodesAlertAsOne(t *testing.T) {
	each(t, func(r *rig) {
		messages := 600
		if r.Kind == servers.MySQL {
			messages = 10_000
		}
		var (
			paged pager
			nodes []*node
		)
		for range 6 {
			nodes = append(nodes, r.start(engine.Config{OnAlert: paged.add, Workers: 4}, rejecting))
		}
		r.publish(engine.Raw("orderPayed", "{}"))
		r.publishMany(orders(messages))
		r.awaitCount(messages, "ack_history")
		failing := 0
		for _, n := range nodes {
			r.until("each node to log the problem", func() bool {
				return strings.Contains(n.log.String(), "alert=unrouted")
			})
			if strings.Contains(n.log.String(), "alert=dead_letter") {
				failing++
			}
		}
		for _, n := range nodes {
			n.stop()
		}

		r.Logf("%d nodes made %d alerts of dead letters", failing, len(paged.of(engine.AlertDeadLetter)))
		require.Equal(r, messages, paged.deadLetters())
		require.LessOrEqual(r, len(paged.of(engine.AlertDeadLetter)), 7)
		require.Len(r, paged.of(engine.AlertUnrouted), 1)
		require.Zero(r, r.count("ack_alert WHERE held <> 0"))
	})
}

func TestAlertOfANodeThatHangsIsSentByAnother(t *testing.T) {
	each(t, func(r *rig) {
		var hung, paged pager
		held := r.gate()
		db := r.DB
		if slices.Contains(mysqlFamily, r.Kind) {
			db = db.With(r.T, "autocommit=0")
		}
		r.nodeOn(db.Open(r.T), engine.Config{OnAlert: func(a engine.Alert) {
			hung.add(a)
			<-held.opened
		}}, rejecting).start()
		r.publish(OrderPaid{})
		r.until("the hook to hang", func() bool { return hung.len() == 1 })

		// It holds no lock: another node adds to its row.
		r.start(engine.Config{OnAlert: paged.add, Lease: shortLease},
			handlers.Raw("points", "other", returning(handlers.Reject(errBoom))))
		r.publish(engine.Raw("other", "{}"))
		r.awaitCount(1, "ack_alert WHERE held = 2")
		require.Zero(r, paged.deadLetters())
		r.exec("UPDATE ack_alert SET taken_until = 1")
		r.until("both to be sent", func() bool { return paged.deadLetters() == 2 })

		held.open()
		r.awaitCount(1, "ack_alert WHERE held = 0")
	})
}

func TestAlertsOfAProcessWithNoHookReachOneThatHasAndAreThenForgotten(t *testing.T) {
	each(t, func(r *rig) {
		worker, err := engine.New(r.sql, engine.Config{Logger: slog.New(slog.DiscardHandler)})
		require.NoError(r, err)
		require.NoError(r, worker.Register(handlers.Raw("积分'", "orderPaid", returning(handlers.Reject(errBoom)))))
		r.publishMany(orders(3))
		_, err = worker.RunDue(r.Context())
		require.NoError(r, err)

		got := r.start(engine.Config{Lease: time.Second}).awaitAlert(engine.AlertDeadLetter)
		require.Equal(r, []any{"积分'", 3}, []any{got.Queue, got.Count})
		r.awaitCount(1, "ack_alert WHERE held = 0")
		r.exec("UPDATE ack_alert SET raised_at = raised_at - ?", 2*time.Hour.Microseconds())
		r.awaitCount(0, "ack_alert")
	})
}

func TestRunDueHasAlertedWhenItReturns(t *testing.T) {
	each(t, func(r *rig) {
		var paged pager
		n := r.node(engine.Config{OnAlert: paged.add}, rejecting)
		for i := range 5 {
			r.publishMany(orders(2))
			_, err := n.RunDue(r.Context())
			require.NoError(r, err)
			require.Equal(r, 2*(i+1), paged.deadLetters())
		}
	})
}

func TestNoAlertIsLostWhenItsTableFails(t *testing.T) {
	each(t, func(r *rig) {
		var paged pager
		r.exec("DROP TABLE ack_alert")
		n := r.start(engine.Config{OnAlert: paged.add, Lease: shortLease}, rejecting)
		r.publish(engine.Raw("orderPayed", "{}"))
		for range 20 {
			r.finished(r.publish(OrderPaid{}))
		}
		r.until("an alert", func() bool { return len(paged.of(engine.AlertUnrouted)) == 1 })
		n.stop()
		require.Equal(r, 20, paged.deadLetters())
		require.LessOrEqual(r, len(paged.of(engine.AlertDeadLetter)), 5)
		require.Equal(r, 1, strings.Count(n.log.String(), "could not group alerts"))
	})
}

func TestOutageMakesOneAlertForAllOperations(t *testing.T) {
	each(t, func(r *rig) {
		proxy := r.Proxy(r.T)
		n := r.nodeOn(proxy.Open(r.T), engine.Config{Lease: shortLease}, on("points", succeed)).start()
		proxy.Rule(func([]byte, [][]byte) testdb.Fate { return testdb.Cut })
		proxy.CutAll()
		r.until("three operations to fail", func() bool { return strings.Count(n.log.String(), "alert=database") >= 3 })
		n.awaitAlert(engine.AlertDatabase)
		proxy.Rule(nil)
		r.finished(r.publish(OrderPaid{}))
		n.stop()
		require.Len(r, n.alertsOf(engine.AlertDatabase), 1)
	}, servers.Kinds...)
}

func TestStopAlertsByItselfIfTheTableStalls(t *testing.T) {
	each(t, func(r *rig) {
		proxy := r.Proxy(r.T)
		n := r.nodeOn(proxy.Open(r.T), engine.Config{}, rejecting).start()
		proxy.Rule(func(packet []byte, _ [][]byte) testdb.Fate {
			if bytes.Contains(packet, []byte("ack_alert")) {
				return testdb.Swallow
			}
			return testdb.Pass
		})
		r.finished(r.publish(OrderPaid{}))
		n.stop()
		require.Equal(r, 1, n.awaitAlert(engine.AlertDeadLetter).Count)
	}, servers.Kinds...)
}

func TestLibraryLinksNoMonitoring(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".", "../handlers").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "gorm.io/gorm")
	require.NotRegexp(t, `prometheus|opentelemetry|redis`, string(out))
}

func TestManyProblemsOfOneKindHideNoOther(t *testing.T) {
	each(t, func(r *rig) {
		r.start(engine.Config{}, handlers.Raw("mail", "userJoined", succeed)).stop()
		payloads := []handlers.Payload{engine.Raw("userJoined", "{}")}
		for i := range 120 {
			payloads = append(payloads, engine.Raw(fmt.Sprint("madeUp", i), "{}"))
		}
		r.publishMany(payloads)
		r.exec("UPDATE ack_message SET due_at = due_at - ?", time.Minute.Microseconds())

		problems := r.stats().Problems
		require.Len(r, problems, 1+100+1)
		require.Equal(r, []any{engine.AlertNoConsumer, 20}, []any{problems[0].Kind, problems[101].Count})

		findings, err := r.pub.Doctor(r.Context())
		require.NoError(r, err)
		findings = findings[len(findings)-7:]
		require.Equal(r, []string{"no_consumer", `and 115 more of the kind "unrouted"`},
			[]string{findings[0].Check, findings[6].Text})

		n := r.start(engine.Config{Lease: shortLease}, on("points", succeed))
		n.awaitAlert(engine.AlertNoConsumer)
		r.until("six alerts", func() bool { return len(n.alertsOf(engine.AlertUnrouted)) >= 6 })
		n.stop()
		require.Len(r, n.alertsOf(engine.AlertUnrouted), 6)
		require.Equal(r, 6, strings.Count(n.log.String(), "alert=unrouted"))
		require.Contains(r, n.log.String(), "and 115 more")
	})
}
