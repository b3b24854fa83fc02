package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/tables/sqldb"
)

var ledgerInOrder = engine.Config{Lease: shortLease, Queues: map[string]engine.Queue{"ledger": {Order: engine.ByKey}}}

func (r *rig) requireDamage(cause string) {
	r.Helper()
	findings := must(r.pub.Doctor(r.Context()))
	require.True(r, slices.ContainsFunc(findings, func(f engine.Finding) bool {
		return f.Verdict == engine.VerdictFailed && strings.Contains(f.Text, cause)
	}), findings)
}

func TestTruncateMakesNoLaterMessageDoneWithoutRunning(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		g, started, ran := r.gate(), &inbox{}, &inbox{}
		hold := started.then(g.wait)
		r.start(engine.Config{}, on("points", func(ctx context.Context, m *handlers.Message) error {
			switch string(m.Body) {
			case "succeeds":
				return hold(ctx, m)
			case "fails":
				return errors.Join(hold(ctx, m), handlers.RetryAfter(time.Hour, errBoom))
			}
			return ran.then(succeed)(ctx, m)
		}))
		for _, body := range []string{"succeeds", "succeeds", "succeeds", "fails", "succeeds"} {
			r.publish(engine.Raw("orderPaid", body))
		}
		r.awaitDeliveries(started, 5)
		require.NoError(r, r.sql.Transaction(func(tx *gorm.DB) error { // so that no node sees the table empty
			for _, statement := range map[servers.Kind][]string{
				servers.MySQL: {"TRUNCATE ack_message"}, servers.MariaDB: {"TRUNCATE ack_message"},
				servers.Postgres: {"TRUNCATE ack_message RESTART IDENTITY"},
				testdb.SQLite:    {"DELETE FROM ack_message", "DELETE FROM sqlite_sequence WHERE name = 'ack_message'"},
			}[r.Kind] {
				require.NoError(r, tx.Exec(statement).Error)
			}
			_, err := r.pub.PublishManyTx(r.Context(), tx, orders(8))
			return err
		}))
		g.open()
		r.awaitCount(0, "ack_message")
		require.Equal(r, []int{8, 8}, []int{ran.len(), r.count("ack_history")})
	})
}

func TestClaimsWithNoNodeAreFreed(t *testing.T) {
	each(t, func(r *rig) {
		uid := r.publish(OrderPaid{})
		r.exec("INSERT INTO ack_claim (node, ids, shares) VALUES (7, '1', '')")
		r.requireDamage("claims have lost")
		n := r.start(engine.Config{Lease: shortLease}, on("points", succeed))
		require.Equal(r, "done", r.finished(uid).Outcome)
		require.Contains(r, n.awaitAlert(engine.AlertRepaired).Text, "node table")
	})
}

func TestOrderIsRebuilt(t *testing.T) {
	for _, lost := range [][]string{{"ack_key"}, {"ack_turn"}, {"ack_key", "ack_turn"}, {"ack_queue"}} {
		t.Run(strings.Join(lost, " "), func(t *testing.T) {
			each(t, func(r *rig) {
				var (
					mended atomic.Bool
					ran    recorder[string]
				)
				h := on("ledger", func(_ context.Context, m *handlers.Message) error {
					switch body := string(m.Body); {
					case body == "retry 0" && !mended.Load():
						return handlers.RetryAfter(time.Hour, errBoom)
					case body == "dead 0" && !mended.Load():
						return handlers.Reject(errBoom)
					}
					ran.add(string(m.Body))
					return nil
				})
				for i := range 8 {
					key := []string{"retry", "dead"}[i%2]
					r.publish(engine.Raw("orderPaid", fmt.Sprint(key, " ", i/2)), engine.WithKey(key))
				}
				r.node(ledgerInOrder, h).runAllDue()
				require.Equal(r, 6, r.count("ack_message WHERE waits_for = 'order'"))
				for _, table := range lost {
					r.exec("DELETE FROM " + table)
				}
				r.requireDamage("ledger")

				n := r.start(ledgerInOrder, h)
				r.awaitCount(2, "ack_key")
				r.awaitCount(6, "ack_turn")
				r.awaitCount(0, "ack_recheck")
				require.Empty(r, ran.all())
				mended.Store(true)
				must(n.RetryNow(r.Context(), engine.Filter{All: true}))
				r.awaitDone(4)
				must(n.Replay(r.Context(), engine.Filter{All: true}))
				r.awaitDone(8)
				require.Equal(r,
					[]string{"retry 0", "retry 1", "retry 2", "retry 3", "dead 0", "dead 1", "dead 2", "dead 3"},
					ran.all())
			})
		})
	}
}

func TestNewMessageWaitsBehindWaitersThatLostTheirHolder(t *testing.T) {
	each(t, func(r *rig) {
		g, in := r.gate(), &inbox{}
		n := r.start(engine.Config{Lease: time.Hour, Queues: ledgerInOrder.Queues}, on("ledger", in.then(g.wait)))
		uids := r.publishMany(orders(3), engine.WithKey("A1"))
		r.awaitCount(2, "ack_turn")
		r.exec("DELETE FROM ack_key")
		uids = append(uids, r.publish(OrderPaid{}, engine.WithKey("A1")))
		r.awaitCount(3, "ack_turn")
		g.open()
		n.stop()
		r.start(ledgerInOrder, on("ledger", in.then(succeed)))
		r.awaitDone(4)
		require.Equal(r, uids, in.uids())
	})
}

func TestRunningMessageGetsItsKeyBack(t *testing.T) {
	each(t, func(r *rig) {
		g, in := r.gate(), &inbox{}
		h := on("ledger", in.then(r.orderCheck().then(g.wait)))
		for i := range 3 {
			r.publish(engine.Raw("orderPaid", fmt.Sprint(i)), engine.WithKey("A1"))
		}
		n := r.start(ledgerInOrder, h)
		r.awaitDeliveries(in, 1)
		r.awaitCount(2, "ack_turn")
		r.exec("DELETE FROM ack_key")
		n.awaitAlert(engine.AlertRepaired)
		require.Equal(r, 1, r.count("ack_key WHERE uid = ?", in.uids()[0]))
		g.open()
		r.awaitDone(3)
	})
}

func TestRunningNodeBindsItsQueuesAgain(t *testing.T) {
	each(t, func(r *rig) {
		n := r.start(engine.Config{Lease: shortLease}, on("points", succeed), on("sms", succeed), on("old", succeed))
		must(n.RetireQueue(r.Context(), engine.Retirement{Queue: "old"}))
		r.exec("DELETE FROM ack_binding WHERE queue = 'points'")
		r.publishMany(orders(5))
		require.Contains(r, n.awaitAlert(engine.AlertRepaired).Text, `of that time to the queues ["points"]`)
		r.publishMany(orders(5))
		must(n.Backfill(r.Context(), engine.Backfill{Queue: "points"}))
		r.awaitCount(0, "ack_message")
		require.Equal(r, []int{20, 10}, []int{r.count("ack_history"), r.count("ack_history WHERE queue = 'points'")})
	})
}

func TestRunningNodeRestoresTheLanes(t *testing.T) {
	each(t, func(r *rig) {
		cfg := engine.Config{Lease: shortLease, Lanes: []engine.Lane{{Name: "billing", Ack: 300}}}
		n := r.start(cfg, on("points", succeed))
		r.exec("DELETE FROM ack_lane")
		require.Contains(r, n.awaitAlert(engine.AlertRepaired).Text, "lane table")
		require.Equal(r, 3, r.count("ack_lane WHERE ack IN (0, 2, 300)"))
		require.NoError(r, n.PauseLane(r.Context(), "general"))
	})
}

func TestRunningNodeRestoresItsQueues(t *testing.T) {
	each(t, func(r *rig) {
		r.node(engine.Config{}, on("old", succeed)).runAllDue()
		n := r.start(engine.Config{Lease: shortLease, Queues: map[string]engine.Queue{
			"ledger": {Order: engine.ByKey, Concurrency: 3, RenamedFrom: "old"},
		}}, on("ledger", succeed))
		r.exec("DELETE FROM ack_queue")
		uid := r.publish(OrderPaid{}, engine.WithKey("A1"))
		require.Equal(r, "done", r.finished(uid).Outcome)
		require.Equal(r, 1,
			r.count("ack_queue WHERE name = 'ledger' AND ordering = 'by_key' AND concurrency = 3 AND keyspace = 'old'"))
		require.Equal(r, 1, r.count("ack_queue WHERE name = 'old' AND renamed_to = 'ledger'"))
		require.Contains(r, n.awaitAlert(engine.AlertRepaired).Text, "queue table")
	})
}

func TestWhatAClockThatWasAheadStoredIsPutRight(t *testing.T) {
	each(t, func(r *rig) {
		day := (24 * time.Hour).Microseconds()
		held, plain := r.publish(OrderPaid{}), r.publish(OrderPaid{}, engine.WithExpiry(time.Hour))
		delayed := r.publish(OrderPaid{}, engine.WithDelay(time.Hour))
		r.exec("UPDATE ack_message SET created_at = created_at + ?, due_at = due_at + ? WHERE uid <> ?", day, day, held)
		r.exec("UPDATE ack_message SET expires_at = expires_at + ? WHERE expires_at > 0", day)
		r.exec("INSERT INTO ack_node (id, name, serves, lease, expires_at) VALUES (7, 'dead', '{}', 1000000, ?)",
			time.Now().UnixMicro()+day)
		r.exec("INSERT INTO ack_claim (node, ids, shares) VALUES (7, '1', '')")
		r.requireDamage("clock was ahead")

		r.start(engine.Config{Lease: shortLease}, on("points", succeed))
		require.Equal(r, []string{"done", "done"}, []string{r.finished(plain).Outcome, r.finished(held).Outcome})
		require.WithinDuration(r, time.Now().Add(time.Hour),
			time.UnixMicro(r.awaitRow("ack_message WHERE uid = ?", delayed).DueAt), patience)
	})
}

func TestWaitsThatBeganUnderAClockThatWasAheadKeepTheirLength(t *testing.T) {
	each(t, func(r *rig) {
		publish := func(body, key string) string {
			return r.publish(engine.Raw("orderPaid", body), engine.WithKey(key))
		}
		retry, snooze := publish("retry", "A"), publish("snooze", "B")
		holder, waiter := publish("retry", "C"), publish("waiter", "C")
		h := on("ledger", func(_ context.Context, m *handlers.Message) error {
			return map[string]error{
				"retry": handlers.RetryAfter(time.Hour, errBoom), "snooze": handlers.Snooze(time.Hour),
			}[string(m.Body)]
		})
		db := r.Open(r.T)
		must(sqldb.UseTestClock(db)).Advance(24 * time.Hour)
		ahead := r.nodeOn(db, ledgerInOrder, h)
		ahead.runAllDue()
		must(ahead.Cancel(r.Context(), engine.Filter{UID: holder}))
		must(ahead.Publish(r.Context(), engine.Raw("other", ""), engine.WithUnique("A", time.Hour)))
		r.exec("DELETE FROM ack_message WHERE table_name = 'other'")

		r.start(ledgerInOrder, h).awaitAlert(engine.AlertRepaired)
		require.Equal(r, "done", r.finished(waiter).Outcome)
		inAnHour := time.Now().Add(time.Hour)
		between := []any{inAnHour.Add(-patience).UnixMicro(), inAnHour.UnixMicro()}
		require.Equal(r, 2, r.count("ack_message WHERE due_at BETWEEN ? AND ? AND uid IN (?, ?)",
			append(between, retry, snooze)...))
		require.Equal(r, 1, r.count("ack_unique WHERE window_ends_at BETWEEN ? AND ?", between...))
	})
}

func TestKeyIsFreedByItsFinishAmongManyThatAreHeld(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		r.node(ledgerInOrder, on("ledger", returning(handlers.Snooze(time.Hour)))).runAllDue()
		var payloads []handlers.Payload
		for i := range 5000 {
			payloads = append(payloads, engine.Envelope(OrderPaid{}, engine.WithKey(fmt.Sprint("A", i))))
		}
		r.publishMany(payloads)
		first := r.publish(OrderPaid{}, engine.WithKey("Z"))
		second := r.publish(OrderPaid{}, engine.WithKey("Z"))
		r.node(ledgerInOrder, on("ledger", returning(handlers.Snooze(time.Hour)))).runAllDue()

		// No node runs, as after a crash, and the commit alone must leave enough.
		require.NoError(r, r.sql.Transaction(func(tx *gorm.DB) error {
			_, err := r.pub.CancelTx(r.Context(), tx, engine.Filter{UID: first, Key: "Z"})
			return err
		}))
		r.node(ledgerInOrder, on("ledger", succeed)).runAllDue()
		require.Equal(r, 1, r.count("ack_history WHERE outcome = 'done' AND uid = ?", second))
	})
}

func TestFreeingAKeyReadsNoMoreRowsAmongTenTimesAsMany(t *testing.T) {
	each(t, func(r *rig) {
		read := func(held int) int {
			key := fmt.Sprint("Z", held)
			payloads := make([]handlers.Payload, held)
			for i := range payloads {
				payloads[i] = engine.Envelope(OrderPaid{}, engine.WithKey(fmt.Sprint(key, "-", i)))
			}
			r.publishMany(payloads)
			uids := r.publishMany(orders(2), engine.WithKey(key))
			r.node(ledgerInOrder, on("ledger", returning(handlers.Snooze(time.Hour)))).runAllDue()
			db, _ := r.limitedPool(1)
			eng := r.nodeOn(db, engine.Config{})
			require.NoError(r, eng.ResumeQueue(r.Context(), "ledger")) // a first call also checks the schema
			before := r.sessionCount(db, "Handler_read%")
			must(eng.Cancel(r.Context(), engine.Filter{Key: key, UID: uids[0]}))
			require.Equal(r, 1, r.count("ack_message WHERE uid = ? AND waits_for = ''", uids[1]), "with no node")
			return r.sessionCount(db, "Handler_read%") - before
		}
		few, many := read(200*scale()), read(2000*scale())
		r.Logf("%d rows read, and %d among ten times as many keys", few, many)
		require.Less(r, many, 2*few)
	}, mysqlFamily...)
}

// MySQL counts the rows that a session reads.
func TestCancellingAKeysWaitersReadsRowsInLineWithTheirNumber(t *testing.T) {
	each(t, func(r *rig) {
		read := func(n int) int {
			r.publishMany(orders(n), engine.WithKey("A1"))
			r.node(ledgerInOrder, on("ledger", returning(handlers.Snooze(time.Hour)))).runAllDue()
			require.Equal(r, n-1, r.count("ack_turn"))
			db, _ := r.limitedPool(1)
			require.Equal(r, n, must(r.nodeOn(db, engine.Config{}).Cancel(r.Context(), engine.Filter{Key: "A1"})).
				Cancelled)
			rows := r.sessionCount(db, "Handler_read%")
			require.Zero(r, r.count("ack_turn")+r.count("ack_key"))
			r.exec("DELETE FROM ack_history")
			return rows
		}
		size := map[bool]int{false: 1000, true: 4000}[*long]
		small, large := read(size), read(10*size)
		r.Logf("%d rows read for %d messages, and %d for ten times as many", small, size, large)
		require.Less(r, large, 15*small)
	}, mysqlFamily...)
}
