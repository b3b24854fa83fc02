package main

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"log"
	"time"

	watermillsql "github.com/ThreeDotsLabs/watermill-sql/v4/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/google/uuid"

	"github.com/acktable/acktable/internal/connect"
)

const topic = "orders"

// watermillPeer is watermill-sql on MySQL, with large batches and a short poll.
type watermillPeer struct {
	shape
	db         *sql.DB
	publisher  *watermillsql.Publisher
	subscriber *watermillsql.Subscriber
}

func openWatermill(_ context.Context, url string, s shape) (system, error) {
	if current.system == watermillBlob {
		url += "&interpolateParams=true"
	}
	gormDB, err := connect.Open(url)
	if err != nil {
		return nil, err
	}
	w := &watermillPeer{shape: s}
	if w.db, err = gormDB.DB(); err != nil {
		return nil, err
	}
	w.db.SetMaxIdleConns(20)
	db, schema := watermillsql.BeginnerFromStdSQL(w.db), watermillsql.DefaultMySQLSchema{SubscribeBatchSize: 1000}
	w.publisher, err = watermillsql.NewPublisher(db, watermillsql.PublisherConfig{SchemaAdapter: schema}, nil)
	if err != nil {
		return nil, err
	}
	w.subscriber, err = watermillsql.NewSubscriber(db, watermillsql.SubscriberConfig{
		SchemaAdapter:  schema,
		OffsetsAdapter: watermillsql.DefaultMySQLOffsetsAdapter{},
		PollInterval:   10 * time.Millisecond,
	}, nil)
	if err != nil {
		return nil, err
	}
	if err := w.subscriber.SubscribeInitialize(topic); err != nil || current.system != watermillBlob {
		return w, err
	}
	return w, gormDB.Exec("ALTER TABLE watermill_orders MODIFY payload LONGBLOB, MODIFY metadata LONGBLOB").Error
}

func (w *watermillPeer) publish(_ context.Context, first, count int) error {
	batch := make([]*message.Message, count)
	for i := range batch {
		body, err := json.Marshal(w.newOrder(first + i))
		if err != nil {
			return err
		}
		batch[i] = message.NewMessage(uuid.NewString(), body)
	}
	return w.publisher.Publish(topic, batch...)
}

func (w *watermillPeer) consume(ctx context.Context, handled func(int)) error {
	incoming, err := w.subscriber.Subscribe(ctx, topic)
	if err != nil {
		return err
	}
	go func() {
		for m := range incoming {
			var o order
			if err := json.Unmarshal(m.Payload, &o); err != nil {
				log.Fatal(err)
			}
			handled(1)
			m.Ack()
		}
	}()
	return nil
}

func (w *watermillPeer) settled(ctx context.Context) (done bool, err error) {
	err = w.db.QueryRowContext(ctx, "SELECT COALESCE((SELECT MAX(offset_acked) FROM watermill_offsets_orders) = "+
		"(SELECT MAX(`offset`) FROM watermill_orders), 0)").Scan(&done)
	return done, err
}

func (w *watermillPeer) waiting(ctx context.Context) (n int, err error) {
	err = w.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM watermill_orders").Scan(&n)
	return n, err
}

func (w *watermillPeer) verify(ctx context.Context, total int) error {
	n, err := w.waiting(ctx)
	return cmp.Or(err, expectCount("messages", n, total))
}
