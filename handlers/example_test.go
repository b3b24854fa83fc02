package handlers_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/sandbox"
)

type OrderPaid struct {
	OrderNo string
	Cents   int64
}

func (OrderPaid) TableName() string { return "orderPaid" } // the routing key

// In these examples sandbox.Engine is engine.New and Migrate on a temporary database,
// and RunDue stands where a server would call Start.
func ExampleFunc() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(handlers.Func("points", func(ctx context.Context, o OrderPaid) error {
		fmt.Println(o.OrderNo, "earns", o.Cents/100, "points on attempt", handlers.MessageFrom(ctx).Attempt)
		return nil
	})))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1", Cents: 995}))
	must(eng.RunDue(ctx))
	// Output: A1 earns 9 points on attempt 1
}

func ExampleRaw() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(handlers.Raw("archive", "orderPaid", func(_ context.Context, m *handlers.Message) error {
		fmt.Println(m.TableName, string(m.Body))
		return nil
	})))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1", Cents: 995}))
	must(eng.RunDue(ctx))
	// Output: orderPaid {"OrderNo":"A1","Cents":995}
}

// What a handler returns decides what becomes of its message.
func Example_outcomes() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{Retry: engine.Retry{Backoff: time.Minute}})
	defer remove()

	check(eng.Register(handlers.Func("shipping", func(_ context.Context, o OrderPaid) error {
		switch o.OrderNo {
		case "sold out":
			return handlers.RetryLater(errors.New("no stock"))
		case "throttled":
			return handlers.RetryAfter(time.Hour, errors.New("the courier is busy"))
		case "pre-order":
			return handlers.Snooze(24 * time.Hour)
		case "abroad":
			return handlers.Reject(errors.New("we do not ship there"))
		case "resent":
			return handlers.Duplicate()
		default:
			return nil
		}
	})))
	for _, orderNo := range []string{"plain", "sold out", "throttled", "pre-order", "abroad", "resent"} {
		uid := must(eng.Publish(ctx, OrderPaid{OrderNo: orderNo}))
		must(eng.RunDue(ctx))

		m := must(eng.Search(ctx, engine.Search{UID: uid})).Messages[0]
		fmt.Printf("%-9s  %-9s  attempts: %d\n", orderNo, m.State, m.Attempts)
	}
	// Output:
	// plain      done       attempts: 1
	// sold out   retrying   attempts: 1
	// throttled  retrying   attempts: 1
	// pre-order  scheduled  attempts: 0
	// abroad     dead       attempts: 1
	// resent     duplicate  attempts: 1
}

func ExampleManualAck() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(handlers.ManualAck(handlers.Func("points", func(ctx context.Context, o OrderPaid) error {
		m := handlers.MessageFrom(ctx)
		if o.Cents < 0 {
			return m.Nack(handlers.Reject(errors.New("a negative amount")))
		}
		return m.Ack()
	}))))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1", Cents: 995}, engine.WithKey("A1")))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A2", Cents: -1}, engine.WithKey("A2")))
	must(eng.RunDue(ctx))

	printHistory(ctx, eng)
	// Unordered output:
	// A1 done
	// A2 dead
}

func ExampleAutoAck() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(handlers.AutoAck(handlers.Func("toast", func(context.Context, OrderPaid) error {
		return errors.New("the member is offline") // logged, and not retried
	}))))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1"}, engine.WithKey("A1")))
	must(eng.RunDue(ctx))

	printHistory(ctx, eng)
	// Output: A1 done
}

func ExampleMiddleware() {
	logged := func(next handlers.HandleFunc) handlers.HandleFunc {
		return func(ctx context.Context, m *handlers.Message) error {
			fmt.Println("start", m.Queue)
			err := next(ctx, m)
			fmt.Println("end", m.Queue, err)
			return err
		}
	}
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{Middleware: []handlers.Middleware{logged}})
	defer remove()

	check(eng.Register(handlers.Func("sms", func(context.Context, OrderPaid) error { return errors.New("no credit") })))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1"}))
	must(eng.RunDue(ctx))
	// Output:
	// start sms
	// end sms no credit
}

// printHistory prints the business key and the outcome of each finished message.
func printHistory(ctx context.Context, eng *engine.Engine) {
	for _, m := range must(eng.Search(ctx, engine.Search{State: engine.Finished})).Messages {
		fmt.Println(m.Key, m.State)
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
