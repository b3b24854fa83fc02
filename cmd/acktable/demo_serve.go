package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/acktable/acktable/ackprom"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

// serve keeps a busier shop running, in which a little of everything goes wrong.
func (d *demo) serve(ctx context.Context, where site) error {
	deliveries := ackprom.NewDeliveries()
	err := d.setUp(ctx, engine.Config{
		Middleware: []handlers.Middleware{deliveries.Middleware},
		Retention:  time.Hour,
		Retry:      engine.Retry{Attempts: 6},
		Queues: map[string]engine.Queue{
			"ledger": {Order: engine.ByKey},
			"sms":    {Rate: engine.Rate{Count: 20}},
			"refund": {Concurrency: 2},
		},
		Schedules: []engine.Schedule{
			{Name: "stockCheck", Every: 30 * time.Second},
			{Name: "dayClose", Cron: "0 2 * * *", Zone: "Asia/Shanghai"},
		},
	}, busyHandlers())
	if err != nil {
		return err
	}
	deliveries.Expect(d.eng)
	checkout := d.newCheckout(func(string, ...any) {})
	if err := d.eng.Register(checkout); err != nil {
		return err
	}
	return d.app.serve(ctx, target{Engine: d.eng, db: d.db}, where, deliveries, func(ctx context.Context) {
		d.trade(ctx, checkout)
	})
}

func busyHandlers() []handlers.Handler {
	return []handlers.Handler{
		flaky{"points", "orderPaid", 0, nil},
		flaky{"sms", "orderPaid", 0.25, errors.New("短信网关超时 (the SMS gateway timed out)")},
		flaky{"invoice", "orderPaid", 0.01, handlers.Reject(errors.New("the buyer's tax number is not valid"))},
		flaky{"ledger", "balanceChanged", 0.004, handlers.Reject(errors.New("the account is frozen"))},
		flaky{"refund", "refundRequested", 0.4, handlers.RetryAfter(20*time.Second, errors.New("the bank is busy"))},
		flaky{"reminder", "orderUnpaid", 0, nil},
		flaky{"reports", "stockCheck", 0, nil},
		flaky{"reports", "dayClose", 0, nil},
	}
}

// flaky is a handler that takes a moment, and fails by chance.
type flaky struct {
	queue, tableName string
	chance           float64
	failure          error
}

func (h flaky) Queue() string     { return h.queue }
func (h flaky) TableName() string { return h.tableName }

func (h flaky) Handle(context.Context, *handlers.Message) error {
	time.Sleep(rand.N(300 * time.Millisecond))
	if rand.Float64() < h.chance {
		return h.failure
	}
	return nil
}

// trade publishes orders until ctx ends, with a rush in the first 10 s of every 45.
func (d *demo) trade(ctx context.Context, checkout *checkout) {
	for n, start := 1, time.Now(); ctx.Err() == nil; n++ {
		_, err := d.eng.PublishMany(ctx, eventsOf(n))
		if err = cmp.Or(err, shopAround(ctx, checkout, n)); err != nil && ctx.Err() == nil {
			d.app.note("%v", err)
		}
		pause := 500 * time.Millisecond
		if time.Since(start)%(45*time.Second) < 10*time.Second {
			pause = 80 * time.Millisecond
		}
		time.Sleep(rand.N(pause))
	}
}

// eventsOf returns the messages of the nth order.
func eventsOf(n int) []handlers.Payload {
	o := order{fmt.Sprint("A", n), 100 + rand.Int64N(50_000)}
	key, account := engine.WithKey(o.OrderNo), fmt.Sprint("account-", n/4)
	body := fmt.Sprintf(`{"OrderNo":%q,"Cents":%d}`, o.OrderNo, o.Cents)
	if n%8 == 0 {
		later := engine.WithDelay(2 * time.Minute)
		return []handlers.Payload{engine.Envelope(engine.Raw("orderUnpaid", body), key, later)}
	}
	events := []handlers.Payload{
		engine.Envelope(orderPaid(o), key, engine.WithRemark("网页下单")),
		engine.Envelope(engine.Raw("balanceChanged", body), engine.WithKey(account)),
	}
	if n%15 == 0 {
		events = append(events, engine.Envelope(refundRequested(o), key))
	}
	if n%100 == 1 { // nobody consumes these
		events = append(events, engine.Envelope(engine.Raw("couponIssued", body), key))
	}
	return events
}
