package engine_test

import (
	"context"
	"fmt"
	"sync"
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

var reminder = engine.Filter{TableName: "orderPaid", Key: "A1"}

func TestRescheduleMovesAMessageLaterAndEarlier(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		ctx := r.Context()
		s := r.stepped(r.hostPool(), engine.Config{}, on("points", in.then(succeed)), on("sms", in.then(succeed)))
		uid := must(s.Publish(ctx, OrderPaid{}, engine.WithKey("A1"), engine.WithDelay(time.Hour)))
		must(s.Publish(ctx, OrderPaid{}, engine.WithKey("A2"), engine.WithDelay(24*time.Hour)))
		require.Equal(r, engine.Rescheduling{Moved: 2}, must(s.Reschedule(ctx, reminder, s.now().Add(3*time.Hour))))

		tx := s.db.Begin()
		require.Equal(r, engine.Rescheduling{Moved: 2}, must(s.RescheduleTx(ctx, tx, reminder, s.now())))
		require.NoError(r, tx.Rollback().Error)
		s.after(2 * time.Hour)
		require.Zero(r, in.len())

		inOne := engine.Filter{Key: "A1", Queue: "sms"}
		require.Equal(r, engine.Rescheduling{Moved: 1}, must(s.Reschedule(ctx, inOne, time.Unix(1, 0))))
		s.after(0)
		require.Equal(r, "sms", r.finished(uid).Queue, "the other queue keeps its time")
		require.Equal(r, engine.Rescheduling{Done: 1}, must(s.Reschedule(ctx, inOne, s.now())))
		result := must(s.Reschedule(ctx, reminder, s.now().Add(5*time.Hour)))
		require.Equal(r, engine.Rescheduling{Moved: 1, Done: 1}, result)
		require.True(r, result.TooLate())
		s.after(4 * time.Hour)
		require.Equal(r, 1, in.len())
		s.after(2 * time.Hour)
		require.Equal(r, []string{uid, uid}, in.uids())
		require.Equal(r, in.all()[0].Body, in.all()[1].Body)
	})
}

func TestRescheduleLeavesWhatRunsAndSaysSo(t *testing.T) {
	each(t, func(r *rig) {
		g, in := r.gate(), &inbox{}
		r.start(engine.Config{}, on("points", in.then(g.wait)))
		r.publish(OrderPaid{}, engine.WithKey("A1"))
		r.awaitDeliveries(in, 1)
		later := time.Now().Add(time.Hour)
		require.Equal(r, engine.Rescheduling{Running: 1}, must(r.pub.Reschedule(r.Context(), reminder, later)))
		g.open()
		r.awaitDone(1)
		require.Equal(r, engine.Rescheduling{Done: 1}, must(r.pub.Reschedule(r.Context(), reminder, later)))
		require.Zero(r, must(r.pub.Reschedule(r.Context(), engine.Filter{Key: "A2"}, later)))
	})
}

func TestRescheduleRacesWithClaimsAndIsTruthful(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		r.start(engine.Config{}, on("points", in.then(succeed)))
		r.start(engine.Config{}, on("points", in.then(succeed)))
		var tooLate []string
		for i := range 40 {
			f, later := engine.Filter{Key: fmt.Sprint("A", i)}, time.Now().Add(time.Hour)
			uid := r.publish(OrderPaid{}, engine.WithKey(f.Key))
			time.Sleep(time.Duration(i) * time.Millisecond) // which spreads them over a poll
			var result engine.Rescheduling
			if i%2 == 0 {
				result = must(r.pub.Reschedule(r.Context(), f, later))
			} else {
				require.NoError(r, r.sql.Transaction(func(tx *gorm.DB) (err error) {
					result, err = r.pub.RescheduleTx(r.Context(), tx, f, later)
					return err
				}))
			}
			require.NotEqual(r, result.TooLate(), result.Moved == 1, "%+v", result)
			if result.TooLate() {
				tooLate = append(tooLate, uid)
			}
		}
		tooLate = append(tooLate, r.publish(OrderPaid{}))
		r.awaitDone(len(tooLate))
		require.ElementsMatch(r, tooLate, in.uids())
	})
}

func TestRescheduleTxSeesPastItsSnapshot(t *testing.T) {
	each(t, func(r *rig) {
		r.publish(OrderPaid{}, engine.WithKey("A1"))
		tx, g, in := r.snapshot(r.sql), r.gate(), &inbox{}
		others := r.node(engine.Config{}, on("sms", in.then(g.wait)), on("mail", returning(handlers.Snooze(time.Hour))))
		r.exec("INSERT INTO ack_queue (name) VALUES ('sms'), ('mail')")
		r.exec("INSERT INTO ack_binding (table_name, queue) VALUES ('orderPaid', 'sms'), ('orderPaid', 'mail')")
		r.start(engine.Config{}, on("points", succeed)) // which so gets the row that the snapshot has
		r.awaitDone(1)
		others.start()
		r.awaitDeliveries(in, 1)
		r.awaitRow("ack_message WHERE waits_for = 'snooze'")
		later := time.Now().Add(24 * time.Hour)
		result, err := r.pub.RescheduleTx(r.Context(), tx, reminder, later)
		if r.Kind == servers.Postgres {
			require.ErrorContains(r, err, "40001", "it cannot change what its snapshot lacks")
			return
		}
		require.NoError(r, err)
		require.Equal(r, engine.Rescheduling{Moved: 1, Running: 1, Done: 1}, result)
		require.NoError(r, tx.Commit().Error)
		require.Equal(r, "mail", r.awaitRow("ack_message WHERE due_at = ?", later.UnixMicro()).Queue)
	}, withRowLocks...)
}

func TestEightTransactionsThatMoveOneReminderLeaveOne(t *testing.T) {
	each(t, func(r *rig) {
		var (
			callers sync.WaitGroup
			last    time.Time
			turn    sync.Mutex
		)
		for i := range 8 {
			at := time.Now().Add(time.Duration(i+1) * time.Hour)
			callers.Go(func() {
				assert.NoError(r, r.sql.Transaction(func(tx *gorm.DB) error {
					if r.Kind != testdb.SQLite {
						tx.Table("ack_lane").Count(new(int64)) // which takes its snapshot
					}
					result, err := r.pub.RescheduleTx(r.Context(), tx, reminder, at)
					if assert.False(r, result.TooLate()); err == nil && result.Moved == 0 { // it is the first
						_, err = r.pub.PublishTx(r.Context(), tx, OrderPaid{}, engine.WithKey("A1"),
							engine.WithDueAt(at))
					}
					turn.Lock()
					defer turn.Unlock()
					last = at
					return err
				}))
			})
		}
		callers.Wait()
		require.Equal(r, last.UnixMicro(), r.awaitRow("ack_message").DueAt)
		require.Zero(r, r.count("ack_history"))
	})
}

func TestRescheduleKeepsOrderRetriesAndExpiry(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		ctx, cfg := r.Context(), engine.Config{Queues: map[string]engine.Queue{"points": {Order: engine.ByKey}}}
		s := r.stepped(r.hostPool(), cfg, on("points", in.then(func(_ context.Context, _ *handlers.Message) error {
			if in.len() == 1 {
				return handlers.RetryAfter(24*time.Hour, errBoom)
			}
			return nil
		})))
		uids := must(s.PublishMany(ctx, orders(2), engine.WithKey("A1"), engine.WithExpiry(48*time.Hour)))
		s.after(0)
		r.awaitRow("ack_message WHERE waits_for = 'order'")
		move := func(uid string, by time.Duration) {
			require.Equal(r, 1, must(s.Reschedule(ctx, engine.Filter{UID: uid}, s.now().Add(by))).Moved)
		}
		move(uids[1], -time.Hour)
		s.after(0)
		require.Equal(r, uids[:1], in.uids(), "it stays behind the holder of its key")
		move(uids[1], 3*time.Hour)
		move(uids[0], time.Hour)
		require.Equal(r, engine.Counts{Retrying: 1, Blocked: 1}, must(s.Stats(ctx)).Queues[0].Counts)

		_, err := s.Reschedule(ctx, reminder, s.now().Add(49*time.Hour))
		require.ErrorIs(r, err, engine.ErrInvalid)
		require.ErrorContains(r, err, "before it would be due")
		_, err = s.Reschedule(ctx, reminder, time.Time{})
		require.ErrorIs(r, err, engine.ErrInvalid)
		_, err = s.Reschedule(ctx, engine.Filter{}, s.now())
		require.ErrorIs(r, err, engine.ErrEmptyFilter)

		s.after(2 * time.Hour)
		require.Equal(r, []string{uids[0], uids[0]}, in.uids())
		s.after(2 * time.Hour)
		require.Equal(r, []string{uids[0], uids[0], uids[1]}, in.uids())
	})
}

func TestRescheduleEndsADebounce(t *testing.T) {
	each(t, func(r *rig) {
		e := &edits{r: r}
		s := r.stepped(r.hostPool(), engine.Config{}, e.on("search", succeed))
		for version := range 3 {
			r.publish(edit(version), engine.WithKey("A1"), engine.WithDebounce("P1", time.Hour, 2*time.Hour))
		}
		must(s.Reschedule(r.Context(), reminder, time.Unix(1, 0)))
		s.after(0)
		require.Equal(r, []string{"search:2"}, e.seen.all())
	})
}
