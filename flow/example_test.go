package flow_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/sandbox"
)

type Order struct {
	OrderNo string `gorm:"primaryKey"`
	Cents   int64
}

type Payment struct{ ID string }

func check(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		panic(err)
	}
}

// A checkout saves an order, waits for its payment and ships it.
func Example() {
	ctx := context.Background()
	eng, db, remove := sandbox.Engine(engine.Config{})
	defer remove()

	checkout := flow.New(eng, "checkout", func(ctx context.Context, o Order) (string, error) {
		_, err := flow.Tx(ctx, "save", func(_ context.Context, tx *gorm.DB) (bool, error) {
			fmt.Println("saving", o.OrderNo)
			return true, tx.Create(&o).Error
		})
		if err != nil {
			return "", err
		}
		payment, err := flow.Wait[Payment](ctx, "paid", 30*time.Minute)
		if err != nil {
			return "", err
		}
		return flow.Step(ctx, "ship", func(context.Context) (string, error) {
			fmt.Println("shipping, since", payment.ID, "has come")
			return "parcel 7", nil
		})
	})
	check(db.AutoMigrate(&Order{}), eng.Register(checkout), eng.Start(ctx))
	defer func() { check(eng.Stop(ctx)) }()

	check(checkout.Start(ctx, "A1", Order{"A1", 995}))
	check(checkout.Signal(ctx, "A1", "paid", Payment{"P1"})) // from the provider's callback
	fmt.Println(checkout.Result(ctx, "A1"))
	// Output:
	// saving A1
	// shipping, since P1 has come
	// parcel 7 <nil>
}

// The function may take another way once a step has used up its attempts.
func ExampleStep() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{Retry: engine.Retry{Backoff: time.Millisecond}})
	defer remove()

	errDown := errors.New("the gateway is down")
	notify := flow.New(eng, "notify", func(ctx context.Context, member string) (string, error) {
		way, err := flow.Step(ctx, "sms", func(context.Context) (string, error) {
			fmt.Println("texting", member)
			return "by text", errDown
		}, flow.Attempts(2))
		if !errors.Is(err, errDown) {
			return way, err
		}
		return flow.Step(ctx, "mail", func(context.Context) (string, error) { return "by mail", nil })
	})
	check(eng.Register(notify), eng.Start(ctx), notify.Start(ctx, "M7", "Li Na"))
	defer func() { check(eng.Stop(ctx)) }()
	fmt.Println(notify.Result(ctx, "M7"))
	// Output:
	// texting Li Na
	// texting Li Na
	// by mail <nil>
}

func ExampleUndo() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	trip := flow.New(eng, "trip", func(ctx context.Context, parts []string) (bool, error) {
		for _, part := range parts {
			booking, err := flow.Step(ctx, "book "+part, func(context.Context) (string, error) {
				if part == "car" {
					return "", handlers.Reject(errors.New("none is left"))
				}
				return part + " 12", nil
			})
			if err != nil {
				return false, err
			}
			flow.Undo(ctx, "cancel "+part, func(context.Context) error {
				fmt.Println("cancelling", booking)
				return nil
			})
		}
		return true, nil
	})
	check(eng.Register(trip), trip.Start(ctx, "T1", []string{"flight", "room", "car"}))
	must(eng.RunDue(ctx))
	fmt.Println(trip.Result(ctx, "T1"))
	// Output:
	// cancelling room 12
	// cancelling flight 12
	// false step "book car": none is left
}

func ExampleWait() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	claim := flow.New(eng, "claim", func(ctx context.Context, patience time.Duration) (string, error) {
		by, err := flow.Wait[string](ctx, "approved", patience)
		if errors.Is(err, flow.ErrTimeout) {
			return "escalated", nil
		}
		return "approved by " + by, err
	})
	check(eng.Register(claim), eng.Start(ctx))
	defer func() { check(eng.Stop(ctx)) }()

	check(claim.Start(ctx, "C1", 72*time.Hour), claim.Signal(ctx, "C1", "approved", "Wang"))
	check(claim.Start(ctx, "C2", 10*time.Millisecond))
	fmt.Println(claim.Result(ctx, "C1"))
	fmt.Println(claim.Result(ctx, "C2"))
	// Output:
	// approved by Wang <nil>
	// escalated <nil>
}

func ExampleEach() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	thumbnail := flow.New(eng, "thumbnail", func(ctx context.Context, photo string) (string, error) {
		return flow.Step(ctx, "resize", func(context.Context) (string, error) { return "small-" + photo, nil })
	})
	album := flow.New(eng, "album", func(ctx context.Context, photos []string) ([]string, error) {
		return flow.Each(ctx, "thumbnails", thumbnail, photos)
	})
	check(eng.Register(album, thumbnail), album.Start(ctx, "spring", []string{"a.jpg", "b.jpg", "c.jpg"}))
	must(eng.RunDue(ctx))
	fmt.Println(album.Result(ctx, "spring"))
	// Output: [small-a.jpg small-b.jpg small-c.jpg] <nil>
}

// A run that sleeps is found, cancelled and looked at.
func ExampleList() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	trial := flow.New(eng, "trial", func(ctx context.Context, _ string) (bool, error) {
		flow.Undo(ctx, "close account", func(context.Context) error { return nil })
		return true, flow.Sleep(ctx, "free month", 30*24*time.Hour)
	})
	check(eng.Register(trial), trial.Start(ctx, "M7", "Li Na"))
	must(eng.RunDue(ctx))

	for _, run := range must(flow.List(ctx, eng, flow.Query{Workflow: "trial", State: flow.Waiting})) {
		fmt.Printf("%s waits in %q\n", run.ID, run.Step)
		check(trial.Cancel(ctx, run.ID))
	}
	must(eng.RunDue(ctx))
	status := must(trial.Status(ctx, "M7"))
	fmt.Println(status.ID, "is", status.State)
	for _, step := range status.Steps {
		fmt.Printf("%s %q is %s\n", step.Kind, step.Name, step.State)
	}
	// Output:
	// M7 waits in "free month"
	// M7 is cancelled
	// sleep "free month" is abandoned
	// undo "close account" is done
}

// The run starts if and only if the order commits.
func ExampleWorkflow_StartTx() {
	ctx := context.Background()
	eng, db, remove := sandbox.Engine(engine.Config{})
	defer remove()
	check(db.AutoMigrate(&Order{}))

	checkout := flow.New[Order, string](eng, "checkout", nil) // another process runs it
	for _, o := range []Order{{"A1", 995}, {"A2", 0}} {
		_ = db.Transaction(func(tx *gorm.DB) error {
			check(tx.Create(&o).Error, checkout.StartTx(ctx, tx, o.OrderNo, o))
			if o.Cents == 0 {
				return errors.New("the basket is empty")
			}
			return nil
		})
		_, err := checkout.Status(ctx, o.OrderNo)
		fmt.Println(o.OrderNo, "has a run:", !errors.Is(err, flow.ErrNoRun))
	}
	// Output:
	// A1 has a run: true
	// A2 has a run: false
}
