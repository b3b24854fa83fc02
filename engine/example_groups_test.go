package engine_test

import (
	"context"
	"fmt"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/sandbox"
)

// The small tenant does not wait for the large one's backlog.
func ExampleWithGroup() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{Workers: 1})
	defer remove()

	check(eng.Register(printOrders("export")))
	for _, no := range []string{"L1", "L2", "L3"} {
		must(eng.Publish(ctx, OrderPaid{OrderNo: no}, engine.WithGroup("large")))
	}
	must(eng.Publish(ctx, OrderPaid{OrderNo: "S1"}, engine.WithGroup("small")))
	must(eng.RunDue(ctx))
	// Output:
	// export got L1
	// export got S1
	// export got L2
	// export got L3
}

func ExampleEngine_PauseGroup() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(printOrders("export")))
	must(eng.RunDue(ctx)) // a queue exists from its first start

	check(eng.PauseGroup(ctx, "export", "unpaid"))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1"}, engine.WithGroup("unpaid")))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A2"}, engine.WithGroup("tenant42")))
	must(eng.RunDue(ctx))

	groups, _, err := eng.Groups(ctx, "export")
	check(err)
	fmt.Println(groups[0].Name, "is paused:", groups[0].Paused, "and has waiting:", groups[0].Waiting)
	// Output:
	// export got A2
	// unpaid is paused: true and has waiting: 1
}
