package engine_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/sandbox"
)

// When the text message cannot be sent, somebody calls the customer.
func ExampleQueue_deadLetterTo() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{Queues: map[string]engine.Queue{
		"sms": {Retry: engine.Retry{Attempts: 1}, DeadLetterTo: "smsFailed"},
	}})
	defer remove()

	check(eng.Register(
		handlers.Func("sms", func(ctx context.Context, _ OrderPaid) error {
			fmt.Println("last attempt:", handlers.MessageFrom(ctx).LastAttempt)
			return errors.New("no such number")
		}),
		handlers.Raw("callCentre", "smsFailed", func(_ context.Context, m *handlers.Message) error {
			fmt.Printf("call about %s, since %s failed: %s\n", m.Key, m.DeadLetter().Queue, m.DeadLetter().Error)
			return nil
		}),
	))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1"}, engine.WithKey("A1")))
	must(eng.RunDue(ctx))
	// Output:
	// last attempt: true
	// call about A1, since sms failed: no such number
}

// The provider is down, so after three failures the breaker holds the other messages.
func ExampleBreaker() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{Workers: 1, Queues: map[string]engine.Queue{
		"sms": {Breaker: engine.Breaker{Failures: 3}},
	}})
	defer remove()

	check(eng.Register(handlers.Func("sms", func(context.Context, OrderPaid) error {
		return errors.New("the provider is down")
	})))
	for range 100 {
		must(eng.Publish(ctx, OrderPaid{}))
	}
	must(eng.RunDue(ctx))
	outage := must(eng.Stats(ctx)).Queues[0].Outage
	fmt.Println("held:", outage.Held, "since", outage.Error)
	// Output: held: true since the provider is down
}
