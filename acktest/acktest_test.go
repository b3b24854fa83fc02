package acktest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/acktest"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/internal/testdb/migrated"
)

const day = 24 * time.Hour

type OrderPaid struct{ OrderNo string }

func (OrderPaid) TableName() string { return "orderPaid" }

type Receipt struct{ OrderNo string }

func (*Receipt) TableName() string { return "receipt" }

type shop struct {
	testing.TB
	*acktest.Kit
	db *gorm.DB
}

func each(t *testing.T, cfg engine.Config, test func(s shop)) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		pool := db.Open(t)
		test(shop{t, acktest.New(t, pool, cfg), pool})
	})
}

func (s shop) publish(orderNo string, opts ...engine.Option) {
	_, err := s.Publish(s.Context(), OrderPaid{orderNo}, opts...)
	require.NoError(s, err)
}

func (s shop) count(table string) (n int64) {
	require.NoError(s, s.db.Table(table).Count(&n).Error)
	return n
}

func summary(deliveries []acktest.Delivery) (lines []string) {
	for _, d := range deliveries {
		lines = append(lines, fmt.Sprint(d.Queue, " ", d.Attempt, " ", d.Err))
	}
	return lines
}

func TestRunFollowsPublishesAndRespectsRollbacks(t *testing.T) {
	each(t, engine.Config{Prefix: "mq_", Retry: engine.Retry{Attempts: 1}}, func(s shop) {
		require.NoError(s, s.Register(
			handlers.Tx("points", func(ctx context.Context, tx *gorm.DB, o OrderPaid) error {
				_, err := s.PublishTx(ctx, tx, &Receipt{o.OrderNo}, engine.WithKey(o.OrderNo))
				if err != nil || o.OrderNo == "bad" {
					return errors.New("no")
				}
				return nil
			}),
			handlers.Func("sms", func(context.Context, OrderPaid) error { return nil }),
			handlers.Func("mail", func(context.Context, *Receipt) error { return nil })))
		require.Empty(s, s.Run())
		s.publish("A1")
		s.publish("bad")
		require.Equal(s, []OrderPaid{{"A1"}, {"bad"}}, acktest.Published[OrderPaid](s.Kit))

		require.ElementsMatch(s,
			[]string{"points 1 <nil>", "points 1 no", "sms 1 <nil>", "sms 1 <nil>", "mail 1 <nil>"}, summary(s.Run()))
		require.Zero(s, s.count("mq_message"))
		require.Equal(s, []OrderPaid{{"A1"}, {"bad"}}, acktest.Published[OrderPaid](s.Kit))
		require.Equal(s, []*Receipt{{"A1"}}, acktest.Published[*Receipt](s.Kit))
		require.Equal(s, "A1", s.Messages("receipt")[0].Key)
	})
}

func TestAdvanceBringsDelaysRetriesAndExpiries(t *testing.T) {
	each(t, engine.Config{}, func(s shop) {
		require.NoError(s, s.Register(handlers.Func("close", func(ctx context.Context, _ OrderPaid) error {
			if handlers.MessageFrom(ctx).Attempt == 1 {
				return handlers.RetryAfter(time.Hour, errors.New("later"))
			}
			return handlers.Snooze(0)
		})))
		s.publish("A1", engine.WithDelay(30*time.Minute))
		s.publish("A2", engine.WithDelay(30*time.Minute), engine.WithExpiry(31*time.Minute))
		s.Advance(20 * time.Minute)
		require.Empty(s, s.Run())
		s.Advance(20 * time.Minute)
		require.Equal(s, []string{"close 1 later"}, summary(s.Run()))
		require.Empty(s, s.Run())
		s.Advance(time.Hour)
		require.Equal(s, []string{"close 2 snooze"}, summary(s.Run()), "once, though it is due again at once")
	})
}

func TestRunTwiceShowsWhichHandlersRepeat(t *testing.T) {
	each(t, engine.Config{}, func(s shop) {
		pass := func(context.Context, *gorm.DB, OrderPaid) error { return nil }
		require.NoError(s, s.Register(handlers.Tx("naive", pass),
			handlers.Tx("guarded", pass, handlers.Once(func(o OrderPaid) string { return o.OrderNo }))))
		s.publish("A1")
		require.ElementsMatch(s, []string{"naive 1 <nil>", "naive 1 <nil>", "guarded 1 <nil>", "guarded 1 duplicate"},
			summary(s.RunTwice()))
		require.Len(s, acktest.Published[OrderPaid](s.Kit), 1)
	})
}

func TestRunDoesNotWaitForBatches(t *testing.T) {
	each(t, engine.Config{}, func(s shop) {
		var sizes []int
		require.NoError(s, s.Register(handlers.Batch("index",
			4, time.Minute, func(_ context.Context, all []OrderPaid) error {
				sizes = append(sizes, len(all))
				return nil
			})))
		for range 6 {
			s.publish("A1")
		}
		require.Len(s, s.Run(), 6)
		require.Equal(s, []int{4, 2}, sizes)
	})
}

func TestKeysOutliveHistoryUnlessTheyHaveARetention(t *testing.T) {
	each(t, engine.Config{Queues: map[string]engine.Queue{"brief": {IdempotencyRetention: 90 * day}}}, func(s shop) {
		for _, queue := range []string{"brief", "lasting"} {
			require.NoError(s, s.Register(handlers.Tx(queue, func(context.Context, *gorm.DB, OrderPaid) error {
				return nil
			},
				handlers.Once(func(o OrderPaid) string { return o.OrderNo }))))
		}
		for _, want := range [][]string{
			{"brief 1 <nil>", "lasting 1 <nil>"}, {"brief 1 duplicate", "lasting 1 duplicate"},
			{"brief 1 <nil>", "lasting 1 duplicate"},
		} {
			s.publish("A1")
			require.ElementsMatch(s, want, summary(s.Run()))
			require.EqualValues(s, 2, s.count("ack_history"), "the rest is purged")
			s.Advance(60 * day)
		}
	})
}

func TestUniqueKeysArePurgedOnceTheyNoLongerHold(t *testing.T) {
	each(t, engine.Config{}, func(s shop) {
		require.NoError(s, s.Register(handlers.Func("points", func(context.Context, OrderPaid) error { return nil })))
		s.publish("A1", engine.WithUnique("done", 0))
		s.publish("A2", engine.WithUnique("in its window", 2*day))
		s.publish("A3", engine.WithUnique("pending", 0), engine.WithDelay(9*day))
		for _, want := range [][2]int64{{1, 3}, {1, 1}, {0, 1}} {
			s.Run()
			require.Equal(s, want, [2]int64{s.count("ack_unique"), s.count("ack_repeat")})
			s.Advance(day + time.Hour)
		}
		s.publish("A2", engine.WithUnique("in its window", 0))
		s.publish("A3", engine.WithUnique("pending", 0))
		require.Len(s, s.Run(), 2)
		require.Zero(s, s.count("ack_message"), "the delayed one has collapsed into its repeat")
	})
}
