package handlers_test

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

// One bad message fails alone.
func ExampleBatch() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(handlers.Batch("search", 100, time.Second, func(_ context.Context, orders []OrderPaid) error {
		fmt.Println("a batch of", len(orders))
		failures := handlers.Failures{}
		for i, o := range orders {
			if o.Cents < 0 {
				failures[i] = handlers.Reject(errors.New("a negative amount"))
			}
		}
		return failures
	})))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1", Cents: 995}, engine.WithKey("A1")))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A2", Cents: -1}, engine.WithKey("A2")))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A3", Cents: 250}, engine.WithKey("A3")))
	must(eng.RunDue(ctx))

	printHistory(ctx, eng)
	// Unordered output:
	// a batch of 3
	// A1 done
	// A2 dead
	// A3 done
}

// One INSERT and one commit serve the whole batch.
func ExampleBatchTx() {
	ctx := context.Background()
	eng, db, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(db.AutoMigrate(&Credit{}))
	check(eng.Register(handlers.BatchTx("points",
		100, time.Second, func(_ context.Context, tx *gorm.DB, orders []OrderPaid) error {
			var credits []Credit
			for _, o := range orders {
				credits = append(credits, Credit{o.OrderNo, o.Cents / 100})
			}
			fmt.Println("insert", len(credits), "rows")
			return tx.Create(&credits).Error
		})))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1", Cents: 995}))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A2", Cents: 250}))
	must(eng.RunDue(ctx))

	fmt.Println(must(gorm.G[Credit](db).Order("order_no").Find(ctx)))
	// Output:
	// insert 2 rows
	// [{A1 9} {A2 2}]
}
