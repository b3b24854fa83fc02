package engine_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

var noRetry = engine.Config{Retry: engine.Retry{Attempts: 1}}

func TestTxCommitsWritesPublishesAndAckTogether(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		n := r.node(noRetry)
		prepare := !hostProfile().pooled // an old PgBouncer would lose the statement
		require.NoError(r, n.Register(handlers.Tx("points", func(ctx context.Context, tx *gorm.DB, o OrderPaid) error {
			assert.NoError(r, credit(ctx, tx.Session(&gorm.Session{PrepareStmt: prepare}), o))
			_, err := n.PublishTx(ctx, tx, Receipt{o.OrderNo})
			assert.NoError(r, err)
			_, err = n.Publish(ctx, Receipt{o.OrderNo})
			assert.NoError(r, err)
			switch o.OrderNo {
			case "error":
				return errors.New("no")
			case "panic":
				panic("no")
			case "commit":
				tx.Commit()
			case "snooze":
				return handlers.Snooze(time.Hour)
			case "nested":
				_ = tx.Transaction(func(tx *gorm.DB) error {
					return errors.Join(credit(ctx, tx, o), errors.New("undo"))
				})
			case "ack":
				assert.Error(r, handlers.MessageFrom(ctx).Ack())
			}
			return nil
		})))
		n.start()
		for name, cause := range map[string]string{"error": "no", "panic": "panic: no", "commit": "must not commit"} {
			require.Contains(r, r.finished(r.publish(OrderPaid{OrderNo: name})).Error, cause)
		}
		r.awaitRow("ack_message WHERE uid = ? AND queue = 'points'", r.publish(OrderPaid{OrderNo: "snooze"}))
		require.Zero(r, r.count("ledger")+r.count("ack_message WHERE table_name = 'receipt'"))

		for _, name := range []string{"A1", "nested", "ack"} {
			got := r.finished(r.publish(OrderPaid{OrderNo: name}))
			require.Equal(r, row{Outcome: "done", Attempts: 1, Queue: "points"},
				row{Outcome: got.Outcome, Attempts: got.Attempts, Queue: got.Queue})
		}
		r.creditedOnce(3)
		require.Equal(r, 6, r.count("ack_message WHERE table_name = 'receipt'"))
	})
}

func TestPublishCannotEscapeATransaction(t *testing.T) {
	each(t, func(r *rig) {
		n := r.node(noRetry)
		require.NoError(r, n.Register(handlers.Tx("points", func(ctx context.Context, _ *gorm.DB, _ OrderPaid) error {
			_, dropped := n.Publish(context.Background(), Receipt{})
			assert.ErrorContains(r, dropped, "outside the handler's transaction")
			_, foreign := r.pub.Publish(ctx, Receipt{})
			assert.ErrorContains(r, foreign, "outside the handler's transaction")
			return nil
		})))
		n.start()
		require.Equal(r, "done", r.finished(r.publish(OrderPaid{OrderNo: "A1"})).Outcome)
		require.Zero(r, r.count("ack_message"))
	})
}

func TestSwallowedDeadlockCommitsNothing(t *testing.T) {
	ways := map[string]func(tx *gorm.DB, account int64){
		"exec": func(tx *gorm.DB, account int64) { _ = touch(tx, account) },
		// The wrapper around the transaction does not see a prepared statement's errors.
		"prepared": func(tx *gorm.DB, account int64) {
			_ = touch(tx.Session(&gorm.Session{PrepareStmt: true}), account)
		},
	}
	for name, lock := range ways {
		t.Run(name, func(t *testing.T) {
			each(t, func(r *rig) {
				r.openLedger()
				var (
					runs atomic.Int32
					met  sync.WaitGroup
				)
				met.Add(2)
				r.start(engine.Config{},
					handlers.Tx("points", func(ctx context.Context, tx *gorm.DB, o OrderPaid) error {
						lock(tx, 1+o.Cents)
						if runs.Add(1) <= 2 {
							met.Done()
							met.Wait()
						}
						lock(tx, 2-o.Cents)
						_ = credit(ctx, tx, o)
						return nil
					}))
				r.publishMany(orders(2))
				r.awaitDone(2)
				require.GreaterOrEqual(r, runs.Load(), int32(3))
				r.creditedOnce(2)
				require.Equal(r, 2, r.count("account WHERE cents = 2"))
				if name == "exec" {
					require.Equal(r, 2, r.count("ack_history WHERE attempts = 1"), "a deadlock costs no attempt")
				}
			}, withRowLocks...)
		})
	}
}

func TestSwallowedRollbackOnSQLiteCommitsNothing(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		r.start(noRetry, handlers.Tx("points", func(ctx context.Context, tx *gorm.DB, o OrderPaid) error {
			assert.Error(r, tx.Exec("INSERT OR ROLLBACK INTO account VALUES (1, 0)").Error)
			return credit(ctx, tx, o)
		}))
		require.Contains(r, r.finished(r.publish(OrderPaid{OrderNo: "A1"})).Error, "already ended its transaction")
		r.creditedOnce(0)
	}, testdb.SQLite)
}

func TestLongTransactionOnSQLiteKeepsTheLease(t *testing.T) {
	each(t, func(r *rig) {
		cfg := noRetry
		cfg.Lease = 2 * shortLease
		n := r.start(cfg, handlers.Tx("points", func(ctx context.Context, _ *gorm.DB, _ OrderPaid) error {
			<-ctx.Done()
			return nil
		}))
		require.Contains(r, r.finished(r.publish(OrderPaid{OrderNo: "A1"})).Error, "limited to 2s")
		require.Empty(r, n.alertsOf(engine.AlertNodeLost))
	}, testdb.SQLite)
}

func TestBlockedTransactionsHoldUpNothingElse(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		g, stuck := r.gate(), atomic.Int32{}
		r.start(engine.Config{},
			handlers.Tx("stuck", func(ctx context.Context, tx *gorm.DB, _ OrderPaid) error {
				stuck.Add(1)
				return errors.Join(touch(tx, 1), g.wait(ctx, nil))
			}),
			handlers.Tx("points", credit), on("sms", succeed))
		r.publishMany(orders(100))
		r.awaitDone(200)
		require.Positive(r, stuck.Load())
		r.creditedOnce(100)
		g.open()
		r.awaitDone(300)
	}, withRowLocks...)
}

func TestTransactionsLeaveRoomInASmallPool(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		db, _ := r.limitedPool(5)
		small, _ := r.limitedPool(4)
		h := handlers.Tx("points", func(ctx context.Context, tx *gorm.DB, o OrderPaid) error {
			var n int64
			return errors.Join(db.WithContext(ctx).Table("account").Count(&n).Error, credit(ctx, tx, o))
		})
		require.ErrorContains(r, r.nodeOn(small, engine.Config{}, h).Start(r.Context()), "at least 5")

		n := r.nodeOn(db, engine.Config{Workers: 64}, h).start()
		r.publishMany(orders(200))
		r.awaitDone(200)
		r.creditedOnce(200)
		n.stop()
		require.NoError(r, credit(r.Context(), db, OrderPaid{OrderNo: "host"}))
		r.creditedOnce(201) // so the host got no connection with autocommit off
	})
}

func TestWrappedHandlersKeepTheirTransactionsAndBatches(t *testing.T) {
	type wrapper struct{ handlers.Handler }
	each(t, func(r *rig) {
		r.openLedger()
		var sizes recorder[int]
		r.publishMany(orders(100))
		r.start(engine.Config{}, wrapper{handlers.BatchTx("points",
			50, time.Minute, func(ctx context.Context, tx *gorm.DB, all []OrderPaid) error {
				sizes.add(len(all))
				return creditAll(ctx, tx, all)
			})})
		r.awaitDone(100)
		r.creditedOnce(100)
		require.Equal(r, []int{50, 50}, sizes.all())
	})
}

func TestTransactionalHandlersTakeNoAckMode(t *testing.T) {
	each(t, func(r *rig) {
		n := r.node(engine.Config{Queues: map[string]engine.Queue{"auto": {AckMode: engine.AutoAck}}})
		require.ErrorContains(r, n.Register(handlers.Tx("auto", credit)), "acked by its commit")
		require.ErrorContains(r, n.Register(handlers.ManualAck(handlers.Tx("points", credit))), "acked by its commit")
	}, testdb.SQLite)
}

func TestLostCommitReplyCreditsOnce(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		proxy, commits := r.Proxy(r.T), 0
		proxy.Rule(func(packet []byte, earlier [][]byte) testdb.Fate {
			if !testdb.IsCommit(packet) ||
				!slices.ContainsFunc(earlier, func(p []byte) bool { return bytes.Contains(p, []byte("RELEASE")) }) {
				return testdb.Pass
			}
			commits++
			return []testdb.Fate{testdb.Pass, testdb.LoseReply, testdb.Cut}[commits%3]
		})
		r.nodeOn(proxy.Open(r.T), engine.Config{Retry: engine.Retry{Backoff: time.Millisecond}},
			handlers.Tx("points", credit)).start()
		r.publishMany(orders(30))
		r.awaitDone(30)
		r.creditedOnce(30)
		proxy.Rule(nil)
		require.Greater(r, commits, 30)
		require.Zero(r, r.count("ack_history WHERE attempts > 1"), "the handler is not to blame")
	}, withRowLocks...)
}

func TestFrozenTransactionCannotCommitAfterTakeover(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		c := r.spawn(childSpec{Lease: shortLease, Tx: true, Work: time.Second})
		c.await("ready")
		uid := r.publish(OrderPaid{OrderNo: "A1"})
		c.await("start " + uid)
		require.NoError(r, c.Signal(syscall.SIGSTOP))
		r.start(engine.Config{Lease: shortLease}, handlers.Tx("points", credit))
		r.finished(uid)
		require.NoError(r, c.Signal(syscall.SIGCONT))
		c.await("end " + uid)
		r.creditedOnce(1)
	}, withRowLocks...)
}

func TestSupersededTransactionRollsBack(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		var results recorder[error]
		cfg := engine.Config{Middleware: []handlers.Middleware{func(next handlers.HandleFunc) handlers.HandleFunc {
			return func(ctx context.Context, m *handlers.Message) error {
				err := next(ctx, m)
				results.add(err)
				return err
			}
		}}}
		r.start(cfg, handlers.Tx("points", func(ctx context.Context, tx *gorm.DB, o OrderPaid) error {
			if results.len() == 0 { // as a takeover does
				assert.NoError(r, errors.Join(r.sql.Exec("DELETE FROM ack_claim").Error,
					r.sql.Exec("DELETE FROM ack_node").Error))
			}
			return credit(ctx, tx, o)
		}))
		r.finished(r.publish(OrderPaid{OrderNo: "A1"}))
		require.Error(r, results.all()[0])
		r.creditedOnce(1)
	}, withRowLocks...)
}

func TestPipelineRunsItsStepsInOrder(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		var after recorder[string]
		n := r.start(noRetry, handlers.Pipeline("sync", "csv", handlers.Steps[OrderPaid, string]{
			Parse: func(body []byte) (OrderPaid, error) {
				if no, ok := bytes.CutPrefix(body, []byte("paid,")); ok {
					return OrderPaid{OrderNo: string(no)}, nil
				}
				return OrderPaid{}, errors.New("not a payment")
			},
			Validate: func(o OrderPaid) error {
				if o.OrderNo == "" {
					return errors.New("no order number")
				}
				return nil
			},
			Once: orderNo,
			Apply: func(ctx context.Context, tx *gorm.DB, o OrderPaid) ([]string, error) {
				return []string{o.OrderNo}, credit(ctx, tx, o)
			},
			After: func(_ context.Context, affected []string) error {
				assert.Equal(r, 1, r.count("ledger WHERE order_no = ?", affected[0]), "it has committed")
				after.add(affected[0])
				return errors.New("the cache is down")
			},
		}))
		for _, want := range [][3]string{
			{"paid,A1", "done", ""}, {"paid,A1", "duplicate", ""}, {"junk", "dead", "parse: not a payment"},
			{"paid,", "dead", "no order number"},
		} {
			got := r.finished(r.publish(engine.Raw("csv", want[0])))
			require.Equal(r, want, [3]string{got.Msg, got.Outcome, got.Error})
		}
		n.stop()
		r.creditedOnce(1)
		require.Equal(r, []string{"A1"}, after.all())
		require.Equal(r, 1, bytes.Count([]byte(n.log.String()), []byte("after its ack")))
	})
}
