package ackprom_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/ackprom"
	"github.com/acktable/acktable/acktest"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

// checkOut starts a run that is paid and done, and one that times out a second later and is undone.
func checkOut(t *testing.T, kit *acktest.Kit) {
	w := flow.New(kit.Engine, "checkout", func(ctx context.Context, items int) (int, error) {
		flow.Undo(ctx, "release", func(context.Context) error { return nil })
		for i := range items {
			_, _ = flow.Step(ctx, fmt.Sprint("pack ", i), func(context.Context) (int, error) {
				return 0, map[bool]error{true: handlers.Reject(errors.New("torn"))}[i == 11]
			})
		}
		return flow.Wait[int](ctx, "paid", time.Second)
	})
	require.NoError(t, errors.Join(kit.Register(w), w.Start(t.Context(), "A1", 12), w.Start(t.Context(), "A2", 1),
		w.Signal(t.Context(), "A1", "paid", 1)))
	kit.FastForward(time.Minute)
}

func TestMetricsCountRunsAndEachStepOnce(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		require.Subset(t, scrapeWhenUp(t, busy(t, db)...), map[string]float64{
			`acktable_runs_total{state="done",workflow="checkout"}`:                                 1,
			`acktable_runs_total{state="failed",workflow="checkout"}`:                               1,
			`acktable_run_duration_seconds{workflow="checkout"}`:                                    2,
			`acktable_steps_total{kind="step",result="done",step="pack *",workflow="checkout"}`:     12,
			`acktable_steps_total{kind="step",result="rejected",step="pack *",workflow="checkout"}`: 1,
			`acktable_steps_total{kind="wait",result="done",step="paid",workflow="checkout"}`:       1,
			`acktable_steps_total{kind="wait",result="failed",step="paid",workflow="checkout"}`:     1,
			`acktable_steps_total{kind="undo",result="done",step="release",workflow="checkout"}`:    1,
			`acktable_step_duration_seconds{step="pack *",workflow="checkout"}`:                     13,
		})
	})
}

func TestMadeUpStepNamesMakeFewSeries(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		deliveries := ackprom.NewDeliveries()
		kit := acktest.New(t, db.Open(t), engine.Config{Middleware: []handlers.Middleware{deliveries.Middleware}})
		w := flow.New(kit.Engine, "w", func(ctx context.Context, n int) (_ int, err error) {
			for i := range n {
				err = flow.Sleep(ctx, string('一'+rune(i)), 0)
			}
			return n, err
		})
		require.NoError(t, errors.Join(kit.Register(w), w.Start(t.Context(), "A1", 210)))
		kit.Run()
		got := scrape(t, deliveries)
		require.Equal(t, 2*201, strings.Count(fmt.Sprint(got), "acktable_steps_total"))
		const other = `acktable_steps_total{kind="sleep",result="done",step="(other)",workflow="w"}`
		require.InDelta(t, 10, got[other], 0)
	}, testdb.SQLite)
}
