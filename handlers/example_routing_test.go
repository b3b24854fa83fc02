package handlers_test

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/sandbox"
)

func show(_ context.Context, m *handlers.Message) error {
	fmt.Println(m.Queue, "got", m.TableName)
	return nil
}

func ExampleTopic() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(handlers.Topic("audit", "order.*", show)))
	must(eng.Publish(ctx, engine.Raw("order.paid", "{}")))
	must(eng.Publish(ctx, engine.Raw("order.eu.paid", "{}"))) // two words after the dot
	must(eng.RunDue(ctx))
	// Output: audit got order.paid
}

// Every process that registers this handler runs it for each message.
func ExampleBroadcast() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(handlers.Broadcast(handlers.Raw("cache", "priceChanged", show))))
	must(eng.Publish(ctx, engine.Raw("priceChanged", "{}")))
	must(eng.RunDue(ctx))
	// Output: cache got priceChanged
}

func ExampleSQLTx() {
	ctx := context.Background()
	eng, db, remove := sandbox.Engine(engine.Config{})
	defer remove()
	check(db.Exec("CREATE TABLE shipments (order_no TEXT)").Error)

	check(eng.Register(handlers.SQLTx("shipping", func(ctx context.Context, tx *sql.Tx, o OrderPaid) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO shipments VALUES (?)", o.OrderNo)
		return err
	})))
	must(eng.Publish(ctx, OrderPaid{OrderNo: "A1"}))
	must(eng.RunDue(ctx))

	var shipped []string
	check(db.Table("shipments").Pluck("order_no", &shipped).Error)
	fmt.Println(shipped)
	// Output: [A1]
}
