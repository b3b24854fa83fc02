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

func ExampleEngine_PublishTx() {
	ctx := context.Background()
	eng, db, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(printOrders("points")))
	pay := func(orderNo string, declined error) error {
		return db.Transaction(func(tx *gorm.DB) error {
			// Save the order through tx here. It commits with its message, or neither does.
			if _, err := eng.PublishTx(ctx, tx, OrderPaid{OrderNo: orderNo}); err != nil {
				return err
			}
			return declined
		})
	}
	fmt.Println("A1:", pay("A1", nil))
	fmt.Println("A2:", pay("A2", errors.New("card declined")))
	must(eng.RunDue(ctx))
	// Output:
	// A1: <nil>
	// A2: card declined
	// points got A1
}

func ExampleEngine_WrapTx() {
	ctx := context.Background()
	eng, db, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(printOrders("points")))
	pool := must(db.DB())

	tx := must(pool.BeginTx(ctx, nil)) // a *sql.Tx
	must(eng.PublishTx(ctx, eng.WrapTx(tx), OrderPaid{OrderNo: "A1"}))
	check(tx.Commit())

	must(eng.RunDue(ctx))
	// Output: points got A1
}

func ExampleEngine_PublishMany() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(handlers.Func("points", func(ctx context.Context, o OrderPaid) error {
		m := handlers.MessageFrom(ctx)
		fmt.Printf("%s: remark %q, key %q\n", o.OrderNo, m.Remark, m.Key)
		return nil
	})))
	must(eng.PublishMany(ctx, []handlers.Payload{
		OrderPaid{OrderNo: "A1"},
		engine.Envelope(OrderPaid{OrderNo: "A2"}, engine.WithKey("A2")), // for this one
	}, engine.WithRemark("import"))) // for all
	must(eng.RunDue(ctx))
	// Output:
	// A1: remark "import", key ""
	// A2: remark "import", key "A2"
}

func ExampleRaw() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(handlers.Raw("archive", "invoiceXml", func(_ context.Context, m *handlers.Message) error {
		fmt.Println(string(m.Body), m.Headers["tenant"])
		return nil
	})))
	must(eng.Publish(ctx, engine.Raw("invoiceXml", "<invoice/>"),
		engine.WithHeaders(map[string]string{"tenant": "north"})))
	must(eng.RunDue(ctx))
	// Output: <invoice/> north
}

func ExampleWithDelay() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(printOrders("review")))
	uid := must(eng.Publish(ctx, OrderPaid{OrderNo: "A1"}, engine.WithDelay(30*time.Minute)))
	fmt.Println("ran", must(eng.RunDue(ctx)))

	m := must(eng.Search(ctx, engine.Search{UID: uid})).Messages[0]
	fmt.Println(m.State, "for", m.DueAt.Sub(m.PublishedAt).Round(time.Minute), "later")
	// Output:
	// ran 0
	// scheduled for 30m0s later
}

func ExampleWithPriority() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(printOrders("shipping")))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "economy"}, engine.WithPriority(-1)))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "standard"}))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "express"}, engine.WithPriority(9)))
	must(eng.RunDue(ctx))
	// Output:
	// shipping got express
	// shipping got standard
	// shipping got economy
}

func ExampleWithExpiry() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(printOrders("sms")))
	uid := must(eng.Publish(ctx, OrderPaid{OrderNo: "A1"}, engine.WithExpiry(time.Millisecond)))
	time.Sleep(5 * time.Millisecond) // nobody starts it in time
	must(eng.RunDue(ctx))

	fmt.Println(must(eng.Search(ctx, engine.Search{UID: uid})).Messages[0].State)
	// Output: expired
}

func ExampleWithUnique() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(printOrders("points")))
	publish := func() {
		var repeat bool
		must(eng.Publish(ctx, OrderPaid{OrderNo: "A1"}, engine.WithUnique("A1", 0), engine.ReportRepeat(&repeat)))
		fmt.Println("repeat:", repeat)
	}
	publish()
	publish() // the first is still pending
	must(eng.RunDue(ctx))
	publish() // it is done, and had no window
	// Output:
	// repeat: false
	// repeat: true
	// points got A1
	// repeat: false
}

// A payment provider sends the same callback twice.
func ExampleEngine_Once() {
	ctx := context.Background()
	eng, db, remove := sandbox.Engine(engine.Config{})
	defer remove()

	for range 2 {
		check(db.Transaction(func(tx *gorm.DB) error {
			first, err := eng.Once(ctx, tx, "callbacks", "A1:paid")
			if err != nil || !first {
				return err
			}
			fmt.Println("credit the commission of A1") // through tx
			return nil
		}))
	}
	// Output: credit the commission of A1
}
