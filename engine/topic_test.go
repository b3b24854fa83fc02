package engine_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

func (r *rig) send(tableNames ...string) {
	r.Helper()
	for _, tableName := range tableNames {
		r.publish(engine.Raw(tableName, "{}"))
	}
}

// got lists the routing keys that a queue has finished, in order.
func (r *rig) got(queue string) (tableNames []string) {
	require.NoError(r, r.sql.Table("ack_history").Where("queue = ? AND outcome = 'done'", queue).
		Pluck("table_name", &tableNames).Error)
	slices.Sort(tableNames)
	return tableNames
}

func (n *node) runDue() {
	n.r.Helper()
	_, err := n.RunDue(n.r.Context())
	require.NoError(n.r, err)
}

func TestPatternsFanOutOnceToEachQueue(t *testing.T) {
	each(t, func(r *rig) {
		var ran recorder[string]
		note := func(name string) handlers.HandleFunc {
			return func(_ context.Context, m *handlers.Message) error {
				ran.add(name + " " + m.TableName)
				return nil
			}
		}
		audit := r.node(engine.Config{}, handlers.Topic("audit", "order.#", note("#")),
			handlers.Topic("audit", "order.*", note("*")), handlers.Raw("audit", "order.new", note("exact")))
		audit.runDue()
		// A process that knows nothing of the patterns routes for them.
		r.start(engine.Config{}, handlers.Raw("points", "order.paid", succeed))
		r.send("order.paid", "order.new", "order", "order.eu.paid", "orders.paid")
		r.awaitDone(1)
		audit.start()
		r.awaitDone(5)
		require.ElementsMatch(r, []string{"* order.paid", "exact order.new", "# order", "# order.eu.paid"}, ran.all())

		stats := r.stats()
		require.Equal(r, []string{"order.#", "order.*", "order.new"}, stats.Queues[0].TableNames)
		require.Equal(r, engine.RouteStats{
			TableName: "order.#", Pattern: true, Lanes: []string{"general"}, Queues: []string{"audit"},
		}, stats.Routes[0])
		require.Len(r, stats.Problems, 1)
		require.Equal(r, "orders.paid", stats.Problems[0].TableName)
	})
}

func TestPatternKeepsAKeysOrderAcrossRoutingKeys(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		cfg := engine.Config{Queues: map[string]engine.Queue{"ledger": {Order: engine.ByKey}}}
		for range 2 {
			r.start(cfg, handlers.Topic("ledger", "order.*", in.then(succeed)))
		}
		var uids []string
		for i := range 60 { // and new routing keys keep coming
			uids = append(uids, r.publish(engine.Raw(fmt.Sprint("order.", 30-i/2), "{}"), engine.WithKey("A1")))
		}
		r.awaitDone(len(uids))
		require.Equal(r, uids, in.uids())
	})
}

func TestPatternsAreBackfilledSearchedAndRetired(t *testing.T) {
	each(t, func(r *rig) {
		ctx := r.Context()
		first := r.node(engine.Config{}, handlers.Topic("first", "*.*", succeed))
		r.send("order.paid", "order.new", "user.new")
		first.runDue()

		late := r.node(engine.Config{},
			handlers.Topic("late", "order.*", succeed), handlers.Topic("late", "*.paid", succeed))
		late.runDue()
		for _, want := range []int{2, 0} {
			added, err := r.pub.Backfill(ctx, engine.Backfill{Queue: "late"})
			require.NoError(r, err)
			require.Equal(r, want, added)
		}
		late.runDue()
		require.Equal(r, []string{"order.new", "order.paid"}, r.got("late"))

		r.send("order.paid", "order.sent", "user.gone")
		page, err := r.pub.Search(ctx, engine.Search{Queue: "late", State: engine.Waiting})
		require.NoError(r, err)
		require.Len(r, page.Messages, 2)
		cancelled, err := r.pub.RetireQueue(ctx, engine.Retirement{Queue: "late", TableName: "order.*", Cancel: true})
		require.NoError(r, err)
		require.Equal(r, 1, cancelled, "the other pattern still takes order.paid")
		r.send("order.later")
		late.runDue()
		first.runDue()
		require.Equal(r, []string{"order.new", "order.paid", "order.paid"}, r.got("late"))
		require.Len(r, r.got("first"), 7)
		require.Contains(r, late.log.String(), "the binding is retired")

		page, err = r.pub.Search(ctx, engine.Search{TableName: "order.new", State: engine.Done})
		require.NoError(r, err)
		require.Len(r, page.Messages, 2, "one for each queue, although a pattern is retired")
	})
}

func TestCatchAllHidesNoUnconsumedKey(t *testing.T) {
	each(t, func(r *rig) {
		audit := r.node(engine.Config{}, handlers.Topic("audit", "#", succeed))
		r.send("order.payed")
		audit.runDue()
		require.Empty(r, r.stats().Problems, "where nothing else consumes, that is what was meant")

		n := r.start(engine.Config{Lease: 2 * time.Second}, handlers.Raw("points", "order.paid", succeed))
		audit.start()
		r.send("order.paid")
		require.Equal(r, "order.payed", n.awaitAlert(engine.AlertCatchAll).TableName)

		r.start(engine.Config{}, handlers.Topic("orders", "order.*", succeed))
		require.Empty(r, r.stats().Problems)
	})
}

func TestKeyThatLooksLikeAPatternIsExact(t *testing.T) {
	each(t, func(r *rig) {
		exact := r.node(engine.Config{}, handlers.Raw("log", "kern.*", succeed))
		r.send("kern.info", "kern.*")
		exact.runDue()
		require.Equal(r, []string{"kern.*"}, r.got("log"))
		require.Contains(r, exact.log.String(), "handlers.Topic")

		r.node(engine.Config{}, handlers.ManualAck(handlers.Topic("log", "kern.*",
			func(_ context.Context, m *handlers.Message) error { return m.Ack() }))).runDue()
		require.Equal(r, []string{"kern.*", "kern.info"}, r.got("log"))
	})
}

func TestBadPatternsAndBroadcastsAreRefused(t *testing.T) {
	each(t, func(r *rig) {
		inTx := handlers.Tx("q", func(context.Context, *gorm.DB, OrderPaid) error { return nil })
		for want, all := range map[string][]handlers.Handler{
			"inside the word":     {handlers.Topic("q", "order*", succeed)},
			"is empty":            {handlers.Topic("q", "", succeed)},
			"already has":         {handlers.Topic("q", "a.*", succeed), handlers.Raw("q", "a.*", succeed)},
			"cannot be broadcast": {handlers.Broadcast(inTx)},
			"only some handlers":  {handlers.Broadcast(on("q", succeed)), handlers.Raw("q", "other", succeed)},
			"is nil":              {handlers.Broadcast(nil)},
		} {
			require.ErrorContains(r, r.pub.Register(all...), want)
		}
	}, testdb.SQLite)
}
