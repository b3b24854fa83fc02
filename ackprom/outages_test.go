package ackprom_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/ackprom"
	"github.com/acktable/acktable/acktest"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

func TestMetricsShowWhatBreakersHold(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		kit := acktest.New(t, db.Open(t), engine.Config{Queues: map[string]engine.Queue{
			"sms":   {Breaker: engine.Breaker{Failures: 1}},
			"hooks": {Breaker: engine.Breaker{Failures: 1, PerGroup: true}},
		}})
		down := func(context.Context, *handlers.Message) error { return errors.New("down") }
		require.NoError(t, kit.Register(handlers.Raw("sms", "k", down), handlers.Raw("hooks", "k", down)))
		for _, group := range []string{"a", "b"} {
			_, err := kit.Publish(t.Context(), engine.Raw("k", "{}"), engine.WithGroup(group))
			require.NoError(t, err)
		}
		kit.Run()
		require.Subset(t, scrapeWhenUp(t, ackprom.NewCollector(kit.Engine)), map[string]float64{
			`acktable_queue_failing{queue="sms"}`:       1,
			`acktable_queue_held{queue="sms"}`:          1,
			`acktable_queue_held_groups{queue="sms"}`:   0,
			`acktable_queue_held{queue="hooks"}`:        0,
			`acktable_queue_held_groups{queue="hooks"}`: 2,
		})
	}, testdb.SQLite)
}
