// Finance keeps a copy of an asset system's books from events that arrive twice and in any
// order. Three nodes consume them, and end with the tables that one ordered pass leaves.
//
// The application is finance.go. The other files simulate the world around it.
//
//	go run ./examples/finance [-db URL] [-events N] [-seed N]
//	go test ./examples/finance -events 50000
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"reflect"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/examples/internal/sim"
	"github.com/acktable/acktable/handlers"
)

var (
	eventCount = flag.Uint("events", 300, "how many events the asset system sends")
	seed       = flag.Uint64("seed", 1, "chooses the events and their order")

	models = []any{&Line{}, &Card{}, &Bill{}, &Period{}}
)

func main() {
	sim.Main(func(ctx context.Context, target string) error { return run(ctx, target, log.Default()) })
}

// run fails unless both ways leave the same tables.
func run(ctx context.Context, target string, out *log.Logger) error {
	random := rand.New(rand.NewPCG(*seed, 0))
	events := history(random, int(*eventCount))

	ordered, err := sim.Open(target, "ordered", engine.Config{})
	if err != nil {
		return err
	}
	defer ordered.Close()
	if err := applyInOrder(ctx, ordered, events); err != nil {
		return err
	}
	out.Printf("Applied %d events in order, to the tables example_ordered_*.", len(events))

	synced, err := sim.Open(target, "finance", engine.Config{})
	if err != nil {
		return err
	}
	defer synced.Close()
	if err := publish(ctx, synced, garble(random, events)); err != nil {
		return err
	}
	out.Print("Published each twice and shuffled, for the tables example_finance_*.")

	var changes [3]atomic.Int64
	start := time.Now()
	for i := range changes {
		node, err := sim.Open(target, "finance", engine.Config{Workers: 8}) // since the three share one machine
		if err != nil {
			return err
		}
		defer node.Close()
		if err := node.Register(financeHandlers(func(event) { changes[i].Add(1) })...); err != nil {
			return err
		}
		if err := node.Start(ctx); err != nil {
			return err
		}
	}
	if err := synced.Drain(ctx); err != nil {
		return err
	}
	out.Printf("Three nodes took %.1f s, and wrote %d, %d and %d times. The rest were late or repeats.",
		time.Since(start).Seconds(), changes[0].Load(), changes[1].Load(), changes[2].Load())

	return errors.Join(
		compare[Line](out, ordered.DB, synced.DB, "bill_no, asset_code"),
		compare[Card](out, ordered.DB, synced.DB, "asset_code"),
		compare[Bill](out, ordered.DB, synced.DB, "bill_no"),
		compare[Period](out, ordered.DB, synced.DB, "month"),
	)
}

// applyInOrder is the reference: no queue, and one event after another.
func applyInOrder(ctx context.Context, node *sim.Node, events []event) error {
	if err := node.Reset(ctx, models...); err != nil {
		return err
	}
	return node.DB.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		for _, e := range events {
			if changed, err := e.apply(tx); err != nil {
				return err
			} else if !changed {
				return fmt.Errorf("%+v is the newest event, but changed nothing", e)
			}
		}
		return nil
	})
}

func publish(ctx context.Context, node *sim.Node, payloads []handlers.Payload) error {
	if err := node.Reset(ctx, models...); err != nil {
		return err
	}
	_, err := node.PublishMany(ctx, payloads)
	return err
}

// compare checks every field of every row, tombstones included.
func compare[Row any](out *log.Logger, ordered, synced *gorm.DB, key string) error {
	var want, got []Row
	err := errors.Join(ordered.Unscoped().Order(key).Find(&want).Error, synced.Unscoped().Order(key).Find(&got).Error)
	if err != nil {
		return err
	}
	if len(got) != len(want) {
		return fmt.Errorf("%T has %d rows, but %d after the ordered pass", got, len(got), len(want))
	}
	for i := range want {
		if !reflect.DeepEqual(got[i], want[i]) {
			return fmt.Errorf("a row is %+v, but %+v after the ordered pass", got[i], want[i])
		}
	}
	out.Printf("  %-7s %6d rows, equal field by field", reflect.TypeFor[Row]().Name(), len(got))
	return nil
}
