package main

import (
	"context"
	"log"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/acktest"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/testdb"
)

func TestShuffledTwiceEqualsOneOrderedPass(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute+time.Duration(*eventCount)*20*time.Millisecond)
		defer cancel()
		require.NoError(t, run(ctx, db.URL, log.New(t.Output(), "", 0)))
	})
}

func TestReversalOvertakesItsLine(t *testing.T) {
	testdb.Each(t, func(t *testing.T, server testdb.DB) {
		db := server.Open(t)
		require.NoError(t, db.AutoMigrate(&Line{}))
		kit := acktest.New(t, db, engine.Config{})
		var notified []event
		require.NoError(t, kit.Register(financeHandlers(func(e event) { notified = append(notified, e) })...))
		deliver := func(e event) (visible []Line) {
			_, err := kit.Publish(t.Context(), e)
			require.NoError(t, err)
			require.Len(t, kit.RunTwice(), 2)
			require.NoError(t, db.Find(&visible).Error)
			return visible
		}

		posted := linePosted{BillNo: "B1", AssetCode: "A7", Version: 1, Cents: 995}
		reversed := lineReversed{
			BillNo: "B1", AssetCode: "A7", Version: 2, At: time.Date(2025, 1, 31, 0, 0, 0, 0, time.UTC),
		}
		corrected := linePosted{BillNo: "B1", AssetCode: "A7", Version: 3, Cents: 959}
		require.Empty(t, deliver(reversed))
		require.Empty(t, deliver(posted))
		require.Equal(t, []Line{{BillNo: "B1", AssetCode: "A7", Version: 3, Cents: 959}}, deliver(corrected))
		require.Equal(t, []event{reversed, corrected}, notified)
	})
}
