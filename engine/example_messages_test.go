package engine_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/sandbox"
)

func ExampleEngine_Cancel() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(printOrders("shipping")))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1"}, engine.WithKey("A1")))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A2"}, engine.WithKey("A2")))

	fmt.Println("cancelled", must(eng.Cancel(ctx, engine.Filter{Key: "A1"})).Cancelled)
	must(eng.RunDue(ctx))
	fmt.Println("too late:", must(eng.Cancel(ctx, engine.Filter{Key: "A2"})).TooLate())
	// Output:
	// cancelled 1
	// shipping got A2
	// too late: true
}

// A payment cancels the timer that would close its order.
func ExampleEngine_CancelTx() {
	ctx := context.Background()
	eng, db, remove := sandbox.Engine(engine.Config{})
	defer remove()

	uid := must(eng.Publish(ctx, engine.Raw("orderUnpaid", "A1"), engine.WithKey("A1"),
		engine.WithDelay(30*time.Minute)))

	check(db.Transaction(func(tx *gorm.DB) error {
		timer, err := eng.CancelTx(ctx, tx, engine.Filter{TableName: "orderUnpaid", Key: "A1"})
		if err == nil && timer.TooLate() {
			return errors.New("the order has closed")
		}
		// Mark the order as paid through tx here.
		return err
	}))
	fmt.Println(must(eng.Search(ctx, engine.Search{UID: uid})).Messages[0].State)
	// Output: cancelled
}

func ExampleEngine_RetryNow() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(handlers.Func("sms", func(ctx context.Context, _ OrderPaid) error {
		fmt.Println("attempt", handlers.MessageFrom(ctx).Attempt)
		return handlers.RetryAfter(time.Hour, errors.New("no credit"))
	})))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1"}))
	must(eng.RunDue(ctx))

	fmt.Println("made due:", must(eng.RetryNow(ctx, engine.Filter{Queue: "sms"})))
	must(eng.RunDue(ctx))
	// Output:
	// attempt 1
	// made due: 1
	// attempt 2
}

func ExampleEngine_Replay() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	credit := false
	check(eng.Register(handlers.Func("sms", func(_ context.Context, o OrderPaid) error {
		if !credit {
			return handlers.Reject(errors.New("no credit"))
		}
		fmt.Println("sent", o.OrderNo)
		return nil
	})))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1"}))
	must(eng.RunDue(ctx))

	credit = true
	fmt.Println("replayed", must(eng.Replay(ctx, engine.Filter{Queue: "sms"})))
	must(eng.RunDue(ctx))
	// Output:
	// replayed 1
	// sent A1
}

func ExampleEngine_Discard() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(handlers.Func("sms", func(context.Context, OrderPaid) error {
		return handlers.Reject(errors.New("no phone"))
	})))
	uid := must(eng.Publish(ctx, OrderPaid{OrderNo: "A1"}))
	must(eng.RunDue(ctx))

	must(eng.Discard(ctx, engine.Filter{UID: uid}))
	m := must(eng.Search(ctx, engine.Search{UID: uid})).Messages[0]
	fmt.Printf("%s: %s\n", m.State, m.Error)
	// Output: discarded: no phone
}

func ExampleEngine_Purge() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(handlers.Func("points", func(_ context.Context, o OrderPaid) error {
		if o.Cents < 0 {
			return handlers.Reject(errors.New("a negative amount"))
		}
		return nil
	})))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1", Cents: 995}, engine.WithKey("A1")))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A2", Cents: -1}, engine.WithKey("A2")))
	must(eng.RunDue(ctx))

	fmt.Println("purged", must(eng.Purge(ctx, engine.Filter{Queue: "points"})))
	for _, m := range must(eng.Search(ctx, engine.Search{State: engine.Finished})).Messages {
		fmt.Println("kept", m.Key, m.State)
	}
	// Output:
	// purged 1
	// kept A2 dead
}

func ExampleEngine_Erase() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(printOrders("points")))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1"}, engine.WithKey("member-7")))
	must(eng.RunDue(ctx))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A2"}, engine.WithKey("member-7")))

	fmt.Println("erased", must(eng.Erase(ctx, "member-7"))) // one finished, and one waiting
	// Output:
	// points got A1
	// erased 2
}
