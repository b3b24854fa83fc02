package engine_test

import (
	"context"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/sandbox"
)

// Three edits in a burst cause one run.
func ExampleWithDebounce() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	indexed := make(chan string, 1)
	check(eng.Register(handlers.Raw("search", "productEdited", func(_ context.Context, m *handlers.Message) error {
		indexed <- string(m.Body)
		return nil
	})))
	for _, title := range []string{"Tea", "Green tea", "Green tea, 100 g"} {
		must(eng.Publish(ctx, engine.Raw("productEdited", title),
			engine.WithDebounce("P1", 200*time.Millisecond, time.Minute)))
	}
	check(eng.Start(ctx))
	fmt.Println(<-indexed)
	check(eng.Stop(ctx))
	// Output: Green tea, 100 g
}

func ExampleEngine_Reschedule() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(printOrders("reminders")))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1"}, engine.WithKey("A1"), engine.WithDelay(24*time.Hour)))

	sooner := must(eng.Reschedule(ctx, engine.Filter{Key: "A1"}, time.Now().Add(-time.Second)))
	fmt.Println("moved", sooner.Moved)
	must(eng.RunDue(ctx))

	later := must(eng.Reschedule(ctx, engine.Filter{Key: "A1"}, time.Now().Add(time.Hour)))
	fmt.Println("moved", later.Moved, "too late:", later.TooLate())
	// Output:
	// moved 1
	// reminders got A1
	// moved 0 too late: true
}

// Each customer has a billing day of their own, which is stored with the customer or not at all.
func ExampleEngine_SetScheduleTx() {
	ctx := context.Background()
	eng, db, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(handlers.Raw("bills", "billDue", func(_ context.Context, m *handlers.Message) error {
		fmt.Println("bill", m.Group, string(m.Body))
		return nil
	})))
	check(db.Transaction(func(tx *gorm.DB) error {
		return eng.SetScheduleTx(ctx, tx, engine.Schedule{
			Name: "billing:42", Cron: "0 9 15 * *", Zone: "Asia/Shanghai",
			TableName: "billDue", Body: `{"Customer":42}`, Group: "tenant42",
		})
	}))
	fmt.Println("next on day", must(eng.Schedule(ctx, "billing:42")).Next.Day())

	check(eng.PauseSchedule(ctx, "billing:42"))
	must(eng.RunSchedule(ctx, "billing:42"))
	must(eng.RunDue(ctx))
	// Output:
	// next on day 15
	// bill tenant42 {"Customer":42}
}
