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
)

func lanes(all ...engine.Lane) engine.Config { return engine.Config{Lanes: all} }

func (r *rig) allocations() map[string]int {
	all := map[string]int{}
	for _, lane := range r.stats().Lanes[2:] {
		all[lane.Name] = lane.Ack
	}
	return all
}

func TestLanesAreAllocatedOnceForAll(t *testing.T) {
	each(t, func(r *rig) {
		r.start(lanes(engine.Lane{Name: "billing"}, engine.Lane{Name: "risk", Ack: 300}))
		r.start(lanes(engine.Lane{Name: "mail"}, engine.Lane{Name: "risk"}, engine.Lane{Name: "billing"}))
		require.Equal(r, map[string]int{"risk": 300, "billing": 400, "mail": 500}, r.allocations())

		require.ErrorContains(r, r.node(lanes(engine.Lane{Name: "audit", Ack: 300})).Start(r.Context()),
			`lane "audit" wants ack 300, which lane "risk" holds`)
		require.ErrorContains(r, r.node(lanes(engine.Lane{Name: "risk", Ack: 100})).Start(r.Context()),
			`lane "risk" wants ack 100, but the database has given it 300`)

		var group sync.WaitGroup
		for i := range 6 {
			n := r.node(lanes(engine.Lane{Name: "shared"}, engine.Lane{Name: fmt.Sprint("own", i)}))
			group.Go(func() { assert.NoError(r, n.Start(r.Context())) })
		}
		group.Wait()
		require.Len(r, r.allocations(), 10)
		require.Equal(r, 7, r.count("ack_lane WHERE ack BETWEEN 600 AND 1200"))
	})
}

func TestRowsAckChoosesItsLane(t *testing.T) {
	each(t, func(r *rig) {
		cfg := lanes(engine.Lane{Name: "billing", TableNames: []string{"orderPaid"}})
		publisher := r.node(cfg)
		err := publisher.db.Transaction(func(tx *gorm.DB) error {
			_, err := publisher.PublishTx(r.Context(), tx, OrderPaid{})
			return err
		})
		require.ErrorContains(r, err, "call Migrate or Start")

		_, err = publisher.Publish(r.Context(), OrderPaid{})
		require.NoError(r, err)
		require.NoError(r, r.sql.Transaction(func(tx *gorm.DB) error { // by an engine that has not seen the lane
			_, err := r.pub.PublishTx(r.Context(), tx, OrderPaid{}, engine.WithLane("billing"))
			return err
		}))
		r.exec(`INSERT INTO ack_message (table_name, msg, ack) VALUES ('orderPaid', '{}', 100)`)
		general, err := publisher.Publish(r.Context(), OrderPaid{}, engine.WithLane("general"))
		require.NoError(r, err)
		_, err = publisher.Publish(r.Context(), OrderPaid{}, engine.WithLane("biling"))
		require.ErrorContains(r, err, `no special lane "biling"`)

		cfg.PublishOnly = true
		r.start(cfg, on("points", succeed))
		require.Empty(r, r.stats().Nodes)

		cfg.PublishOnly, cfg.OnlyLanes = false, []string{"billing"}
		r.start(cfg, on("points", succeed))
		r.awaitCount(3, "ack_history WHERE ack = 100")
		require.Equal(r, general, r.awaitRow("ack_message").UID)

		cfg.OnlyLanes = []string{"general"}
		r.start(cfg, on("points", succeed))
		require.Zero(r, r.finished(general).Ack)
	})
}

func TestFailingRowsTakeNoFreshWorkers(t *testing.T) {
	each(t, func(r *rig) {
		var failing inbox
		held := r.gate()
		cfg := engine.Config{
			Workers: 2, Lanes: []engine.Lane{{Name: "billing"}}, Retry: engine.Retry{Backoff: time.Millisecond},
		}
		r.start(cfg, on("points", func(ctx context.Context, m *handlers.Message) error {
			switch {
			case m.Remark == "good":
				return nil
			case m.Attempt < 3:
				return errBoom
			default:
				return failing.then(held.wait)(ctx, m)
			}
		}))
		for i, lane := range []string{"general", "billing"} {
			r.publishMany(orders(20), engine.WithLane(lane))
			r.awaitCount(20, "ack_message WHERE ack = ?", 100*i+2)
			r.awaitDeliveries(&failing, i+1)
			r.publishMany(orders(20), engine.WithLane(lane), engine.WithRemark("good"))
			r.awaitCount(20, "ack_history WHERE ack = ?", 100*i)
		}
		require.Equal(r, 2, failing.len(), "one retry worker in each lane")
	})
}

func TestAckStopsAtTheTopOfItsHundred(t *testing.T) {
	each(t, func(r *rig) {
		r.start(engine.Config{
			Lanes: []engine.Lane{{Name: "billing"}}, Retry: engine.Retry{Attempts: 4, Backoff: time.Millisecond},
		},
			on("points", returning(errBoom)))
		for _, ack := range []int{98, 198} {
			r.exec(`INSERT INTO ack_message (table_name, msg, ack) VALUES ('orderPaid', '{}', ?)`, ack)
			require.Equal(r, 4, r.awaitRow("ack_history WHERE outcome = 'dead' AND ack = ?", ack+1).Attempts)
		}
	})
}

func TestLoneQueueOfALaneUsesAllItsWorkers(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		n := r.start(lanes(engine.Lane{Name: "billing", TableNames: []string{"orderPaid"}, Workers: 4}),
			on("points", in.then(r.gate().wait)), handlers.Raw("mail", "receipt", succeed))
		_, err := n.PublishMany(r.Context(), orders(4))
		require.NoError(r, err)
		r.awaitDeliveries(&in, 4)
	})
}

func TestDatabaseKeepsTheLaneOfARoutingKey(t *testing.T) {
	each(t, func(r *rig) {
		lane := func(name string, tableNames ...string) engine.Config {
			return lanes(engine.Lane{Name: name, TableNames: tableNames})
		}
		deploy := func(cfg engine.Config, tableName string) []string {
			r.start(cfg, handlers.Raw("invoices", tableName, succeed)).stop()
			return r.stats().Routes[0].Lanes
		}
		require.Equal(r, []string{"账单"}, deploy(lane("账单", "orderPaid"), "orderPaid"))
		require.Equal(r, []string{"账单"}, deploy(lane("账单", "refund"), "refund"), "another service shares the lane")
		require.Equal(r, []string{"账单"}, deploy(engine.Config{}, "signUp"), "another knows nothing of it")
		require.Equal(r, []string{"账单"}, deploy(engine.Config{}, "orderPaid"), "and nor does this one")

		require.Equal(r, []string{"risk"}, deploy(lane("risk", "orderPaid"), "orderPaid"), "moved")
		require.Equal(r, []string{"general"}, deploy(lane("general", "orderPaid"), "orderPaid"), "removed")

		var group sync.WaitGroup
		for range 4 {
			n := r.node(lane("risk", "orderPaid", "unbound"))
			group.Go(func() { assert.NoError(r, n.Migrate(r.Context())) })
		}
		group.Wait()
		require.Equal(r, []string{"risk"}, r.stats().Routes[0].Lanes)
	})
}
