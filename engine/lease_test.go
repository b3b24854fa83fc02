package engine_test

import (
	"bytes"
	"context"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// Promises 3 and 4.

func TestHandlerThatOutlastsTheLeaseStartsOnce(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		held := r.gate()
		cfg := engine.Config{Lease: shortLease, Workers: 1}
		r.start(cfg, on("points", in.then(held.wait)))
		r.start(cfg, on("points", in.then(held.wait)))
		uids := r.publishMany(orders(4)) // two of them wait that long for a worker

		r.awaitDeliveries(&in, 2)
		r.awaitBeats(2 * shortLease)
		require.Equal(r, 2, in.len())
		held.open()
		r.awaitDone(4)
		require.ElementsMatch(r, uids, in.uids())
	})
}

func TestTimeoutCancelsAndTheRetryWaitsForTheReturn(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		held := r.gate()
		n := r.start(engine.Config{
			Lease: shortLease, Queues: map[string]engine.Queue{"points": {Timeout: 50 * time.Millisecond}},
		},
			on("points", in.then(func(ctx context.Context, m *handlers.Message) error {
				if m.Attempt > 1 {
					return nil
				}
				<-ctx.Done()
				<-held.opened
				return ctx.Err()
			})))
		uid := r.publish(OrderPaid{})

		require.Equal(r, uid, n.awaitAlert(engine.AlertStuck).UID)
		require.Equal(r, 1, in.len())
		held.open()
		got := r.finished(uid)
		require.Equal(r, 2, got.Attempts)
		require.Contains(r, got.Error, "timed out after 50ms")
	})
}

func TestKilledNodesMessagesRunElsewhereWithin15Seconds(t *testing.T) {
	each(t, func(r *rig) {
		uids := r.publishMany(orders(5))
		victim := r.spawn(childSpec{Hold: true})
		for _, uid := range uids {
			victim.await("start " + uid)
		}
		victim.kill()
		var dead struct{ ID, ExpiresAt int64 }
		require.NoError(r, r.sql.Raw("SELECT id, expires_at FROM ack_node").Scan(&dead).Error)
		left := time.Until(time.UnixMicro(dead.ExpiresAt))

		// The database's clock does not follow this one, so the lease is ended by hand when its time is up.
		r.onOwnClock(func(r *rig) {
			var in inbox
			r.exec("UPDATE ack_node SET expires_at = expires_at + 3600000000, lease = 7200000000")
			n := r.start(engine.Config{}, on("points", in.then(succeed)))
			killed := time.Now()
			time.Sleep(left)
			require.Zero(r, in.len())
			r.exec("UPDATE ack_node SET expires_at = 1 WHERE id = ?", dead.ID)
			r.awaitDeliveries(&in, len(uids))
			require.Less(r, time.Since(killed), 15*time.Second)
			r.awaitCount(len(uids), "ack_history WHERE outcome = 'done' AND attempts = 1 AND ack = 0")
			require.Equal(r, len(uids), n.awaitAlert(engine.AlertNodeLost).Count)
		})
	})
}

func TestNothingIsLostToRepeatedKills(t *testing.T) {
	each(t, func(r *rig) {
		const kills, messages = 3, 1500
		for range kills {
			r.publishMany(orders(messages / kills)) // so that each has work, however late the last was killed
			victim := r.spawn(childSpec{Lease: shortLease, Work: 20 * time.Millisecond})
			r.until("the child to be at work", func() bool { return victim.lines.len() > 100 })
			victim.kill()
		}
		require.Positive(r, r.count("ack_message"))
		r.start(engine.Config{Lease: shortLease}, on("points", succeed))
		r.awaitDone(messages)
		require.Zero(r, r.count("ack_message"))
	})
}

func TestFrozenNodeCannotSettleAndCancelsItsHandlers(t *testing.T) {
	each(t, func(r *rig) {
		uid := r.publish(OrderPaid{})
		frozen := r.spawn(childSpec{Lease: shortLease, Hold: true})
		frozen.await("start " + uid)
		// Holding SQLite's write lock meanwhile keeps the child from freezing with it.
		tx := r.sql.Begin()
		require.NoError(r, tx.Exec("DELETE FROM ack_lane").Error)
		require.NoError(r, frozen.Signal(syscall.SIGSTOP))
		require.NoError(r, tx.Rollback().Error)

		var in inbox
		held := r.gate()
		r.start(engine.Config{Lease: shortLease},
			on("points", in.then(func(ctx context.Context, m *handlers.Message) error {
				_ = held.wait(ctx, m)
				return handlers.Reject(errBoom)
			})))
		r.awaitDeliveries(&in, 1)

		require.NoError(r, frozen.Signal(syscall.SIGCONT))
		frozen.await("cancelled " + uid) // and it returns nil
		r.awaitCount(2, "ack_node")
		r.awaitBeats(shortLease / 2)
		require.Zero(r, r.count("ack_history"))
		held.open()
		require.Equal(r, "dead", r.finished(uid).Outcome)
	})
}

func TestNodeCutOffInsideATransactionLeavesNoLocks(t *testing.T) {
	each(t, func(r *rig) {
		var (
			in     inbox
			cutOff atomic.Bool
		)
		proxy := r.Proxy(r.T)
		proxy.Rule(func(packet []byte, earlier [][]byte) testdb.Fate {
			if cutOff.Load() || in.len() > 0 && testdb.IsCommit(packet) &&
				mentions(earlier, "INSERT INTO ack_history") {
				cutOff.Store(true)
				return testdb.Swallow
			}
			return testdb.Pass
		})
		cfg := engine.Config{Lease: shortLease, StopGrace: time.Millisecond}
		r.nodeOn(proxy.Open(r.T), cfg, on("points", in.then(succeed))).start()
		uid := r.publish(OrderPaid{})
		r.until("the settle to be cut off", cutOff.Load)

		r.start(cfg, on("points", succeed))
		require.Equal(r, "done", r.finished(uid).Outcome)
		proxy.Rule(nil)
		proxy.CutAll()
	}, servers.Kinds...)
}

func TestOutageIsReportedAndWorkResumes(t *testing.T) {
	each(t, func(r *rig) {
		var (
			in        inbox
			cancelled atomic.Bool
		)
		held := r.gate()
		proxy := r.Proxy(r.T)
		n := r.nodeOn(proxy.Open(r.T), engine.Config{Lease: shortLease}, on("points",
			in.then(func(ctx context.Context, m *handlers.Message) error {
				if m.UID == "finishes" || cancelled.Load() {
					return held.wait(ctx, m)
				}
				<-ctx.Done()
				cancelled.Store(true)
				return ctx.Err()
			}))).start()
		r.publish(OrderPaid{}, engine.WithUID("finishes"))
		r.publish(OrderPaid{}, engine.WithUID("is cancelled"))
		r.awaitDeliveries(&in, 2)

		proxy.Rule(func([]byte, [][]byte) testdb.Fate { return testdb.Cut })
		proxy.CutAll()
		held.open()
		n.awaitAlert(engine.AlertDatabase)
		n.awaitAlert(engine.AlertNodeLost)
		r.until("the handler to be cancelled", cancelled.Load)
		proxy.Rule(nil)

		r.awaitCount(2, "ack_history WHERE outcome = 'done' AND attempts = 1")
		require.ElementsMatch(r, []string{"finishes", "is cancelled", "is cancelled"}, in.uids())
	}, servers.Kinds...)
}

func TestMessageThatKillsItsProcessAloneIsDeadLettered(t *testing.T) {
	each(t, func(r *rig) {
		r.publishMany(orders(10))
		poison := r.publish(OrderPaid{}, engine.WithRemark("poison"))
		r.publishMany(orders(10))

		crashes := 0
		for r.count("ack_message") > 0 {
			c := r.spawn(childSpec{Lease: 2 * time.Second, Work: 50 * time.Millisecond})
			r.until("a crash or the end", func() bool { return !c.alive() || r.count("ack_message") == 0 })
			if !c.alive() {
				crashes++
				require.LessOrEqual(r, crashes, 5)
			}
		}
		got := r.finished(poison)
		require.Equal(r, "dead", got.Outcome)
		require.Contains(r, got.Error, "5 processes died")
		r.awaitDone(20)
	})
}

func TestSuspectThatHangsHoldsUpNoOther(t *testing.T) {
	each(t, func(r *rig) {
		r.publish(OrderPaid{})
		r.publishMany([]handlers.Payload{Receipt{}, Receipt{}})
		r.exec("UPDATE ack_message SET crashes = CASE WHEN table_name = 'receipt' THEN 2 ELSE 3 END")
		var hung, in inbox
		r.start(engine.Config{}, on("points", hung.then(r.gate().wait)),
			handlers.Raw("mail", "receipt", in.then(r.gate().wait)))
		r.awaitDeliveries(&hung, 1)
		r.awaitDeliveries(&in, 2)
	})
}

func TestLeaseSurvivesLosingItsConnectionToAnExhaustedPool(t *testing.T) {
	each(t, func(r *rig) {
		proxy := r.Proxy(r.T)
		db := proxy.Open(r.T)
		pool, err := db.DB()
		require.NoError(r, err)
		pool.SetMaxOpenConns(5)
		var in inbox
		n := r.nodeOn(db, engine.Config{Lease: shortLease}, on("points",
			in.then(func(ctx context.Context, m *handlers.Message) error {
				return db.Connection(func(*gorm.DB) error { return r.gate().wait(ctx, m) })
			}))).start()
		r.publishMany(orders(10))
		r.awaitDeliveries(&in, 10)

		var cut atomic.Bool
		proxy.Rule(func(packet []byte, _ [][]byte) testdb.Fate {
			if bytes.Contains(packet, []byte("ack_node SET")) && !cut.Swap(true) {
				return testdb.Cut
			}
			return testdb.Pass
		})
		r.until("the cut", cut.Load)
		r.awaitBeats(2 * shortLease)
		require.Empty(r, n.alertsOf(engine.AlertNodeLost))
	}, mysqlFamily...)
}

// The second node runs on a simulated clock, which starts ten minutes ahead and then races.
func TestNodeWithAFastClockStealsNoLease(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		r.start(engine.Config{Lease: 5 * time.Minute}, on("points", in.then(r.gate().wait)))
		r.publish(OrderPaid{})
		r.publish(OrderPaid{}, engine.WithDelay(5*time.Minute))
		r.awaitDeliveries(&in, 1)
		r.exec("INSERT INTO ack_node (id, name, serves, expires_at) VALUES (1, 'dead', '{}', 1)")
		r.exec("INSERT INTO ack_claim (node, ids, shares) VALUES (1, '', '')")

		ahead := time.Now().Add(10 * time.Minute)
		synctest.Test(r.T, func(t *testing.T) {
			time.Sleep(time.Until(ahead))
			fast := &rig{T: t, DB: r.DB, sql: r.Open(t)}
			n := fast.start(engine.Config{Lease: time.Minute, PollInterval: time.Second},
				on("points", in.then(succeed)))
			time.Sleep(time.Minute)
			n.stop()
			require.Len(t, n.alertsOf(engine.AlertNodeLost), 1)
			require.Contains(t, n.alertsOf(engine.AlertNodeLost)[0].Text, `"dead"`,
				"it does take over a lease that has run out")
		})
		require.Equal(r, []int{1, 2}, []int{in.len(), r.count("ack_message WHERE crashes = 0")})
	}, servers.Kinds...) // SQLite's clock is the host's
}
