package ackprom_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/ackprom"
	"github.com/acktable/acktable/acktest"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

func TestSeriesExistBeforeTheirFirstEvent(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		expecting, unaware := ackprom.NewDeliveries(), ackprom.NewDeliveries()
		kit := acktest.New(t, db.Open(t), engine.Config{
			Middleware: []handlers.Middleware{expecting.Middleware, unaware.Middleware},
		})
		expecting.Expect(kit.Engine)
		reject := func(context.Context, *handlers.Message) error { return handlers.Reject(errors.New("no")) }
		w := flow.New(kit.Engine, "ship", func(ctx context.Context, _ int) (int, error) {
			return flow.Step(ctx, "pack", func(context.Context) (int, error) { return 0, nil })
		})
		require.NoError(t, kit.Register(handlers.Raw("sms", "paid", reject),
			handlers.Topic("log", "kern.*", reject), w))
		before := scrape(t, expecting)

		_, err := kit.PublishMany(t.Context(),
			[]handlers.Payload{engine.Raw("paid", "1"), engine.Raw("kern.a", "1"), engine.Raw("kern.b", "1")})
		require.NoError(t, errors.Join(err, w.Start(t.Context(), "R1", 0)))
		kit.Run()
		after := scrape(t, expecting)
		for series, want := range map[string]float64{
			`acktable_deliveries_total{queue="sms",result="rejected",table_name="paid"}`:   1,
			`acktable_deliveries_total{queue="sms",result="panicked",table_name="paid"}`:   0,
			`acktable_deliveries_total{queue="log",result="rejected",table_name="kern.*"}`: 2,
			`acktable_delivery_duration_seconds{queue="sms"}`:                              1,
			`acktable_runs_total{state="done",workflow="ship"}`:                            1,
			`acktable_runs_total{state="failed",workflow="ship"}`:                          0,
		} {
			require.Subset(t, before, map[string]float64{series: 0})
			require.Subset(t, after, map[string]float64{series: want})
		}
		require.Contains(t, after, `acktable_steps_total{kind="step",result="failed",step="pack",workflow="ship"}`)
		require.Equal(t, after, scrape(t, unaware), "without Expect, they come with a handler's first run")
	}, testdb.SQLite)
}
