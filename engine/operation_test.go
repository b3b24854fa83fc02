package engine_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

func (r *rig) propose(action engine.Action, f engine.Filter, count int) engine.Operation {
	r.Helper()
	op, err := r.pub.Propose(r.Context(), engine.Request{Action: action, By: "ann", Filter: f})
	require.NoError(r, err)
	require.Equal(r, count, op.Count)
	return op
}

func (r *rig) confirm(op engine.Operation, changed int) {
	r.Helper()
	op, err := r.pub.Confirm(r.Context(), op.ID, nil)
	require.NoError(r, err)
	require.Equal(r, changed, op.Changed)
}

func (n *node) runOnce() {
	n.r.Helper()
	_, err := n.RunDue(n.r.Context())
	require.NoError(n.r, err)
}

func rejectWithBody(_ context.Context, m *handlers.Message) error {
	return handlers.Reject(errors.New(string(m.Body)))
}

var failForAnHour = returning(handlers.RetryAfter(time.Hour, errors.New("busy")))

func TestAConfirmedCancelFollowsCopiesAndSparesNewcomers(t *testing.T) {
	each(t, func(r *rig) {
		n := r.node(engine.Config{}, on("points", failForAnHour), on("sms", failForAnHour))
		n.runOnce()
		r.publishMany(orders(3), engine.WithKey("A1"))
		bySMS := r.propose(engine.CancelAction, engine.Filter{Queue: "sms", Limit: 1}, 1)
		byKey := r.propose(engine.CancelAction, engine.Filter{Key: "A1"}, 6)
		require.Len(r, byKey.Sample, 6)

		r.publishMany(orders(3), engine.WithKey("A1"))
		r.exec("UPDATE ack_message SET created_at = ? WHERE id > 3", byKey.Sample[0].PublishedAt.UnixMicro())
		r.node(engine.Config{}, on("audit", failForAnHour)).runOnce() // a queue that nobody was shown
		n.runOnce()
		require.Equal(r, 18, r.count("ack_message WHERE queue <> ''"))

		r.confirm(bySMS, 1)
		r.confirm(byKey, 5)
		for _, m := range byKey.Sample {
			require.Equal(r, 1, r.count("ack_history WHERE uid = ? AND queue = ?", m.UID, m.Queue))
		}
		require.Equal(r, 12, r.count("ack_message"))
	})
}

func TestAConfirmedCancelLeavesAnUnroutedRowToANewQueue(t *testing.T) {
	each(t, func(r *rig) {
		r.node(engine.Config{}, on("points", succeed)).runOnce()
		r.publish(OrderPaid{}, engine.WithDelay(time.Hour))
		r.exec("INSERT INTO ack_message (uid, table_name, msg) VALUES ('', 'unheard', ''), ('', 'unheard', '')")
		op := r.propose(engine.CancelAction, engine.Filter{All: true, Limit: 2}, 2)
		r.node(engine.Config{}, on("sms", succeed)).runOnce()
		r.confirm(op, 2)
		require.Len(r, r.search(engine.Search{State: engine.Waiting, Queue: "sms"}), 1)
		require.Equal(r, 1, r.count("ack_message WHERE table_name = 'unheard'"))
		r.exec("DELETE FROM ack_message") // whose empty uid repeats
	})
}

func TestAConfirmationSparesALowerIDThatCommitsLater(t *testing.T) {
	each(t, func(r *rig) {
		r.publish(OrderPaid{})
		tx := r.sql.Begin()
		defer tx.Rollback()
		late, err := r.pub.PublishTx(r.Context(), tx, OrderPaid{})
		require.NoError(r, err)
		r.publish(OrderPaid{})
		op := r.propose(engine.CancelAction, engine.Filter{All: true}, 2)
		require.NoError(r, tx.Commit().Error)
		r.confirm(op, 2)
		require.Equal(r, 1, r.count("ack_message WHERE uid = ?", late))
	}, servers.Kinds...)
}

func TestAConfirmationWorksOnceAmongProcesses(t *testing.T) {
	each(t, func(r *rig) {
		n := r.node(engine.Config{}, on("points", rejectWithBody))
		r.publishMany(orders(600))
		n.runOnce()
		op := r.propose(engine.ReplayAction, engine.Filter{Queue: "points"}, 600)
		other := r.propose(engine.DiscardAction, engine.Filter{Queue: "points"}, 600)

		var all sync.WaitGroup
		for range 4 {
			process := r.node(engine.Config{})
			all.Go(func() {
				done, err := process.Confirm(r.Context(), op.ID, nil)
				assert.NoError(r, err)
				assert.Equal(r, 600, done.Changed)
			})
		}
		all.Wait()
		n.runOnce()
		r.confirm(op, 600)
		r.confirm(other, 0)
		require.Equal(r, 600, r.count("ack_history WHERE outcome = 'dead'"), "those that died again were never shown")

		list, err := n.Operations(r.Context())
		require.NoError(r, err)
		require.Len(r, list, 2)
		require.Equal(r, op.Request, list[1].Request)
	})
}

func TestAConfirmedRetryOrPurgeTakesWhatItCounted(t *testing.T) {
	each(t, func(r *rig) {
		n := r.node(engine.Config{}, on("points", succeed), on("sms", failForAnHour))
		r.publishMany(orders(2))
		n.runOnce()
		r.publish(OrderPaid{})
		all := engine.Filter{All: true}
		retry, purge := r.propose(engine.RetryAction, all, 2), r.propose(engine.PurgeAction, all, 2)
		nothing := r.propose(engine.PurgeAction, engine.Filter{Queue: "sms"}, 0)
		r.exec("UPDATE ack_message SET created_at = (SELECT MIN(created_at) FROM ack_history)")
		n.runOnce()
		r.confirm(purge, 2)
		r.exec("UPDATE ack_history SET queue = 'sms'")
		r.confirm(nothing, 0)
		r.exec("UPDATE ack_history SET queue = 'points'")
		r.confirm(retry, 2)
	})
}

func TestExactErrorsAreCountedAndSelected(t *testing.T) {
	each(t, func(r *rig) {
		for _, status := range []int{503, 503, 503, 400, 400} {
			r.publish(engine.Raw("orderPaid", fmt.Sprint("status ", status)))
		}
		r.node(engine.Config{}, on("points", rejectWithBody)).runOnce()
		want := []engine.ErrorCount{{Error: "status 503", Count: 3}, {Error: "status 400", Count: 2}}
		groups, _, err := r.pub.ErrorGroups(r.Context())
		require.NoError(r, err)
		require.Equal(r, want, groups[0].Errors)
		require.Equal(r, want, r.propose(engine.DiscardAction, engine.Filter{Error: groups[0].Error}, 5).Errors)
		r.propose(engine.DiscardAction, engine.Filter{Error: groups[0].Error, Limit: 4}, 4)
		r.confirm(r.propose(engine.DiscardAction, engine.Filter{Error: "status 400"}, 2), 2)
		require.Equal(r, 3, r.count("ack_history WHERE outcome = 'dead' AND error = 'status 503'"))
	})
}

func TestEraseLeavesNoKeyInOperations(t *testing.T) {
	each(t, func(r *rig) {
		const key = `张<zhang@example.com>\_`
		r.publish(engine.Raw("orderPaid", "no account for "+key), engine.WithKey(key))
		r.node(engine.Config{}, on("points", rejectWithBody)).runOnce()
		r.confirm(r.propose(engine.CancelAction, engine.Filter{Key: key}, 0), 0)
		r.confirm(r.propose(engine.CancelAction, engine.Filter{Error: "no account for " + key}, 0), 0)
		shown := r.propose(engine.ReplayAction, engine.Filter{All: true}, 1)
		r.propose(engine.ReplayAction, engine.Filter{Key: key}, 1)
		r.propose(engine.ReplayAction, engine.Filter{Key: "another"}, 0)
		const readable = "ack_operation WHERE selection LIKE '%zhang%' OR preview LIKE '%zhang%'"
		require.Equal(r, 4, r.count(readable))

		_, err := r.pub.Erase(r.Context(), key)
		require.NoError(r, err)
		require.Equal(r, []int{0, 3}, []int{r.count(readable), r.count("ack_operation")})
		_, err = r.pub.Confirm(r.Context(), shown.ID, nil)
		require.ErrorIs(r, err, engine.ErrNoOperation)
	})
}

func TestOperationsAgeAndShowAProcessThatStopped(t *testing.T) {
	each(t, func(r *rig) {
		all := engine.Filter{All: true}
		age := func(op engine.Operation, column string, by time.Duration) {
			r.exec(fmt.Sprintf("UPDATE ack_operation SET %[1]s = %[1]s - ? WHERE id = ?", column),
				by.Microseconds(), op.ID)
		}
		forgotten, old, cut := r.propose("cancel", all, 0), r.propose("cancel", all, 0), r.propose("cancel", all, 0)
		r.propose("cancel", all, 0)
		r.confirm(old, 0)
		r.confirm(cut, 0)
		for _, op := range []engine.Operation{forgotten, old, cut} {
			age(op, "proposed_at", 61*time.Minute)
		}
		age(old, "started_at", 91*24*time.Hour)
		age(cut, "reported_at", time.Minute)
		r.exec("UPDATE ack_operation SET finished_at = 0 WHERE id = ?", cut.ID)

		_, err := r.pub.Confirm(r.Context(), forgotten.ID, nil)
		require.ErrorIs(r, err, engine.ErrNoOperation)
		cut, err = r.pub.Confirm(r.Context(), cut.ID, nil)
		require.ErrorContains(r, err, "has stopped")
		require.True(r, cut.Interrupted)
		r.start(engine.Config{}, on("points", succeed))
		r.awaitCount(2, "ack_operation")
	})
}

func TestBadRequestsAreNotStored(t *testing.T) {
	each(t, func(r *rig) {
		for cause, request := range map[string]engine.Request{
			"no action":  {Action: "drop"},
			"is empty":   {Action: engine.CancelAction},
			"by lane":    {Action: engine.CancelAction, Lane: "retry", Filter: engine.Filter{All: true}},
			"no queue":   {Action: engine.PauseAction, Filter: engine.Filter{Queue: "nobody"}},
			"exact text": {Action: engine.PurgeAction, Filter: engine.Filter{Error: "status <*>"}},
		} {
			_, err := r.pub.Propose(r.Context(), request)
			require.ErrorContains(r, err, cause)
		}
		require.Zero(r, r.count("ack_operation"))
	}, testdb.SQLite)
}
