package engine_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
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

// refuse fails every statement of a kind, such as INSERT, until the returned function is called.
func (r *rig) refuse(statements, table, cause string) (allow func()) {
	r.Helper()
	trigger, drop := "CREATE TRIGGER refusal BEFORE "+statements+" ON "+table+" FOR EACH ROW ", "DROP TRIGGER refusal"
	switch r.Kind {
	case servers.Postgres:
		r.exec("CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''" + cause + "''; END'")
		r.exec(trigger + "EXECUTE FUNCTION refuse()")
		drop += " ON " + table
	case testdb.SQLite:
		r.exec(trigger + "BEGIN SELECT RAISE(ABORT, '" + cause + "'); END")
	default:
		r.exec(trigger + "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = '" + cause + "'")
	}
	return func() { r.exec(drop) }
}

func TestFullTableOfTheEngineChargesNoAttempt(t *testing.T) {
	for _, table := range []string{"ack_history", "ack_idempotency"} {
		t.Run(table, func(t *testing.T) {
			each(t, func(r *rig) {
				r.openLedger()
				allow := r.refuse("INSERT", table, "no room")
				r.publishMany(orders(4))
				n := r.start(noRetry, handlers.Tx("points", credit, handlers.Once(orderNo)),
					handlers.BatchTx("ledger", 4, time.Millisecond, creditAll, handlers.Once(orderNo)))
				require.Contains(r, n.awaitAlert(engine.AlertDatabase).Text, "no room")
				r.awaitCount(8, "ack_message WHERE due_at > created_at + 900000")
				allow()
				r.awaitCount(8, "ack_history")
				require.Equal(r, 8, r.count("ack_history WHERE outcome = 'done' AND attempts = 1"))
				require.Equal(r, 8, r.count("ledger"))
				require.NotContains(r, n.log.String(), "handler failed")
			})
		})
	}
}

// The connection stays read-only, like one to a demoted primary.
func TestReadOnlyConnectionChargesNoAttemptAndIsReplaced(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		var runs atomic.Int32
		n := r.start(noRetry, handlers.Tx("points", func(ctx context.Context, tx *gorm.DB, o OrderPaid) error {
			switch first := runs.Add(1) == 1; {
			case first && r.Kind == servers.Postgres:
				assert.NoError(r, tx.Exec("SET TRANSACTION READ ONLY").Error)
			case first && r.Kind == testdb.SQLite:
				assert.NoError(r, tx.Exec("PRAGMA query_only = 1").Error)
			case first: // from the next transaction on
				assert.NoError(r, tx.Exec("SET SESSION TRANSACTION READ ONLY").Error)
				return handlers.Snooze(0)
			}
			return credit(ctx, tx, o)
		}))
		got := r.finished(r.publish(OrderPaid{OrderNo: "A1"}))
		require.Equal(r, []any{"done", 1}, []any{got.Outcome, got.Attempts})
		require.Regexp(r, "(?i)read.?only", n.awaitAlert(engine.AlertDatabase).Text)
		r.creditedOnce(1)
	})
}

func TestDeferredConstraintIsTheHandlersFailure(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		r.exec("CREATE TABLE card (account INT REFERENCES account (id) DEFERRABLE INITIALLY DEFERRED)")
		db := r.DB
		if r.Kind == testdb.SQLite {
			db = r.With(r.T, "_pragma=foreign_keys(1)")
		}
		n := r.nodeOn(db.Open(r.T), noRetry,
			handlers.Tx("cards", func(_ context.Context, tx *gorm.DB, _ OrderPaid) error {
				assert.NoError(r, tx.Exec("INSERT INTO card VALUES (7)").Error)
				return nil
			})).start()
		require.Regexp(r, "(?i)foreign key", r.finished(r.publish(OrderPaid{})).Error)
		require.Empty(r, n.alertsOf(engine.AlertDatabase))
	}, servers.Postgres, testdb.SQLite)
}

func TestNodeThatCannotRenewBlamesTheDatabaseAndNotItsQueues(t *testing.T) {
	each(t, func(r *rig) {
		n := r.start(engine.Config{Lease: shortLease}, on("points", succeed))
		allow := r.refuse("UPDATE", "ack_node", "read only")
		require.Contains(r, n.awaitAlert(engine.AlertDatabase).Text, "read only")
		n.awaitAlert(engine.AlertNodeLost)
		r.publish(OrderPaid{})
		r.until("the node to look dead", func() bool { return len(r.stats().Problems) > 0 })
		time.Sleep(shortLease) // two rounds of its monitor
		require.Empty(r, n.alertsOf(engine.AlertNoConsumer))
		allow()
		r.awaitDone(1)
	})
}

func TestDoctorAdvisesNoRetiringOnAReadOnlyServer(t *testing.T) {
	each(t, func(r *rig) {
		r.start(engine.Config{}, on("points", succeed)).stop()
		r.publish(OrderPaid{})
		advice := func(eng *engine.Engine) string { return fmt.Sprint(must(eng.Doctor(r.Context()))) }
		r.until("the advice", func() bool { return strings.Contains(advice(r.pub), "retire") })
		db := r.With(r.T, "default_transaction_read_only=on").Open(r.T)
		readOnly := advice(r.nodeOn(db, engine.Config{}).Engine)
		require.Contains(r, readOnly, "make it writable")
		require.NotContains(r, readOnly, "retire")
	}, servers.Postgres)
}
