package main

import (
	"context"
	"log"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/acktest"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/internal/testdb"
)

func TestProgram(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.NoError(t, run(ctx, db.URL, log.New(t.Output(), "", 0)))
	})
}

func TestEveryPaymentIsShippedOrRefundedOnceThroughCrashes(t *testing.T) {
	testdb.Each(t, func(t *testing.T, server testdb.DB) {
		ctx, db, others, tea := t.Context(), server.Open(t), &partners{}, Stock{"tea", 10}
		require.NoError(t, db.AutoMigrate(&Order{}, &Stock{}))
		require.NoError(t, db.Create(&tea).Error)
		kit := acktest.New(t, db, engine.Config{})
		s := &shop{db: db, provider: others, carrier: others, timeToPay: timeToPay}
		require.NoError(t, s.register(kit.Engine))
		kit.CrashAfterEachStep()

		place := func(orderNo, item, address string) {
			require.NoError(t, s.place(ctx, Order{OrderNo: orderNo, Item: item, Address: address}))
		}
		pay := func(orderNos ...string) {
			for _, orderNo := range orderNos {
				require.NoError(t, s.paid(ctx, orderNo, orderNo))
			}
		}
		for _, orderNo := range []string{"shipped", "cancelled", "just late", "late", "unpaid"} {
			place(orderNo, "tea", "Hangzhou")
		}
		place("undeliverable", "tea", nowhere)
		place("sold out", "silk", "Hangzhou")
		pay("sold out")
		kit.Run()

		kit.Advance(29 * time.Minute)
		pay("shipped", "undeliverable", "cancelled")
		require.NoError(t, s.paid(ctx, "shipped", "second"))
		require.NoError(t, s.checkout.Cancel(ctx, "cancelled"))
		kit.Run()
		kit.Advance(2 * time.Minute)
		pay("just late") // after the timeout, and before the run has seen that
		kit.Run()
		pay("late", "late", "just late")
		kit.Run()

		require.Equal(t, []string{
			"refunded cancelled", "refunded just late", "refunded late", "refunded second", "refunded sold out",
			"refunded undeliverable", "shipped to Hangzhou",
		}, others.deeds())
		require.NoError(t, db.Take(&tea).Error)
		require.Equal(t, 9, tea.Available)
		for orderNo, want := range map[string]error{
			"shipped": nil, "cancelled": flow.ErrCancelled, "just late": flow.ErrTimeout, "sold out": errSoldOut,
		} {
			_, err := s.checkout.Result(ctx, orderNo)
			require.ErrorIs(t, err, want, orderNo)
		}
	})
}
