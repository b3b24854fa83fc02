package engine_test

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/tables/sqldb"
)

// onOwnClock runs nodes on a clock that stands still while anything computes or waits for the database, so that what
// it shows does not depend on the machine's speed. The database keeps its own.
func (r *rig) onOwnClock(test func(r *rig)) {
	r.Helper()
	now := time.Now()
	synctest.Test(r.T, func(t *testing.T) {
		time.Sleep(time.Until(now))
		own := &rig{T: t, DB: r.DB, sql: r.Open(t)}
		own.pub = own.node(engine.Config{}).Engine
		test(own)
	})
}

// holdAs gives every message to a node whose lease has run out.
func (r *rig) holdAs(node int64) {
	r.Helper()
	var ids string
	require.NoError(r, r.sql.Raw("SELECT MIN(id) FROM ack_message").Scan(&ids).Error)
	r.exec("INSERT INTO ack_node (id, name, serves, expires_at) VALUES (?, 'other', '{}', 1)", node)
	r.exec("INSERT INTO ack_claim (node, ids, shares) VALUES (?, ?, '')", node, ids)
}

func TestNodeThatStartsAfterAnOutageLetsTheOthersReconnect(t *testing.T) {
	each(t, func(r *rig) {
		r.publish(OrderPaid{})
		r.holdAs(1)
		r.onOwnClock(func(r *rig) {
			var in inbox
			n := r.start(engine.Config{}, on("points", in.then(succeed)))
			time.Sleep(5 * time.Second) // one try of the other's that stalls, and the next
			renewed := time.Now().Add(time.Hour).UnixMicro()
			r.exec("UPDATE ack_node SET expires_at = ?, lease = 7200000000 WHERE id = 1", renewed)
			time.Sleep(10 * time.Second)
			require.Zero(r, in.len())
			require.Empty(r, n.alertsOf(engine.AlertNodeLost))
		})
	})
}

func TestClockThatLeapsAheadCostsNoNodeItsMessages(t *testing.T) {
	each(t, func(r *rig) {
		r.publish(OrderPaid{})
		r.holdAs(1)
		r.exec("UPDATE ack_node SET expires_at = ?, lease = 7200000000", time.Now().Add(time.Hour).UnixMicro())
		r.onOwnClock(func(r *rig) {
			var in inbox
			db := r.Open(r.T)
			clock := must(sqldb.UseTestClock(db))
			r.nodeOn(db, engine.Config{PollInterval: time.Second}, on("points", in.then(succeed))).start()
			time.Sleep(7 * time.Second) // from when it may take over
			clock.Advance(24 * time.Hour)
			time.Sleep(5 * time.Second)
			require.Equal(r, 1, r.count("ack_claim WHERE node = 1"))
			require.Zero(r, in.len())
			r.awaitDone(1) // since the other has not renewed in a whole lease
		})
	})
}

func TestRunDueRunsWhatADeadNodeHeld(t *testing.T) {
	each(t, func(r *rig) {
		r.publishMany(orders(2))
		r.holdAs(1)
		r.onOwnClock(func(r *rig) {
			n := r.node(engine.Config{}, on("points", succeed))
			require.Equal(r, 2, must(n.RunDue(r.Context())))
			start := time.Now()
			require.Zero(r, must(n.RunDue(r.Context())))
			require.Less(r, time.Since(start), time.Second, "with no dead node it waits for nothing")
		})
	})
}

func TestNodeWhoseRowsAreDeletedJoinsAgain(t *testing.T) {
	for _, table := range []string{"ack_claim", "ack_node"} {
		t.Run(table, func(t *testing.T) {
			each(t, func(r *rig) {
				var in inbox
				cfg := engine.Config{Lease: shortLease}
				n := r.start(cfg, on("points", in.then(func(ctx context.Context, _ *handlers.Message) error {
					if in.len() > 1 {
						return nil
					}
					<-ctx.Done()
					return ctx.Err()
				})))
				r.publish(OrderPaid{})
				r.awaitDeliveries(&in, 1)
				r.exec("DELETE FROM " + table)
				r.awaitDone(1)
				r.publishMany(orders(5))
				r.awaitCount(6, "ack_history WHERE outcome = 'done' AND attempts = 1")
				require.Contains(r, n.log.String(), "joins again")
				require.Equal(r, []int{1, 1}, []int{r.count("ack_node"), r.count("ack_claim")})
			})
		})
	}
}

func TestHungTransactionsStarveNoOtherQueue(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		var hung atomic.Int32
		g := r.gate()
		db, _ := r.limitedPool(10)
		r.nodeOn(db, engine.Config{}, handlers.Tx("points", credit),
			handlers.Tx("hangs", func(ctx context.Context, _ *gorm.DB, _ Receipt) error {
				hung.Add(1)
				return g.wait(ctx, nil)
			})).start()
		r.publishMany([]handlers.Payload{Receipt{}, Receipt{}, Receipt{}, Receipt{}, Receipt{}})
		r.until("three to hang", func() bool { return hung.Load() >= 3 })
		r.publishMany(orders(50))
		r.awaitDone(50)
		require.EqualValues(r, 3, hung.Load())
		g.open()
		r.awaitDone(55)
	}, withRowLocks...)
}

// publishingLog publishes each record, as a handler that ships logs through the queue would.
type publishingLog struct {
	slog.Handler
	publish func(text string)
}

func (l publishingLog) Enabled(context.Context, slog.Level) bool { return true }

func (l publishingLog) Handle(_ context.Context, record slog.Record) error {
	l.publish(record.Message)
	return nil
}

func TestLoggerAndAlertHookMayUseTheEngine(t *testing.T) {
	each(t, func(r *rig) {
		var eng *engine.Engine
		publish := func(text string) {
			uid, err := eng.Publish(context.Background(), engine.Raw("log", text))
			if assert.NoError(r, err) && text == "message given up" {
				r.finished(uid) // the node goes on while its logger waits
			}
		}
		eng = must(engine.New(r.hostPool(), engine.Config{
			Lease: shortLease, Logger: slog.New(publishingLog{slog.DiscardHandler, publish}),
			OnAlert: func(a engine.Alert) { publish("alert " + string(a.Kind)) },
			Queues:  map[string]engine.Queue{"hangs": {Timeout: time.Millisecond}},
		}))
		g := r.gate()
		require.NoError(r, eng.Register(on("hangs", g.wait), on("rejects", returning(handlers.Reject(errBoom))),
			handlers.Raw("logs", "log", succeed)))
		require.NoError(r, eng.Start(r.Context()))
		defer func() {
			g.open()
			require.NoError(r, eng.Stop(r.Context()))
		}()
		logged := func(text string) {
			r.until(text, func() bool { return r.count("ack_history WHERE msg LIKE ?", text) > 0 })
		}
		r.publish(OrderPaid{})
		for _, text := range []string{"%dead letters%", "alert dead_letter", "%its timeout%", "alert stuck"} {
			logged(text)
		}
		r.exec("DELETE FROM ack_node")
		logged("the lease of node%")
	}, testdb.SQLite)
}
