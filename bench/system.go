package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// system is a queue under test.
type system interface {
	// publish commits the messages numbered from first.
	publish(ctx context.Context, first, count int) error
	// waiting counts the messages, before any is consumed.
	waiting(ctx context.Context) (int, error)
	// consume starts handling, and reports the deliveries to handled.
	consume(ctx context.Context, handled func(deliveries int)) error
	// settled reports whether the database has recorded every delivery.
	settled(ctx context.Context) (bool, error)
	// verify counts what was recorded, after the clock has stopped.
	verify(ctx context.Context, total int) error
}

var open = map[string]func(ctx context.Context, url string, s shape) (system, error){
	acktable: openAcktable, bare: openBare, river: openRiver, watermill: openWatermill, watermillBlob: openWatermill,
}

// method takes the current measurement, on the database at a URL.
type method func(ctx context.Context, url string, s shape) (result, error)

// queued is the method of a workload that needs a queue.
func queued(run func(context.Context, system, shape) (result, error)) method {
	return func(ctx context.Context, url string, s shape) (result, error) {
		sys, err := open[current.system](ctx, url, s)
		if err != nil {
			return result{}, err
		}
		r, err := run(ctx, sys, s)
		if o, ok := sys.(*ours); ok {
			err = errors.Join(err, o.close())
		}
		return r, err
	}
}

// result is what one run found.
type result struct {
	Value  float64
	Note   string // more figures, for people
	Miss   string // how one of those falls short
	PeakMB float64
}

// order is the payload of every system.
type order struct {
	No   int
	Note string `json:",omitempty"`
}

const orderCents = 995

// letters are random, so that no database shrinks a body to nothing.
var letters = func() string {
	text, random := make([]byte, 1<<20), rand.New(rand.NewPCG(1, 1))
	for i := range text {
		text[i] = 'a' + byte(random.IntN(26))
	}
	return string(text)
}()

var hanzi = strings.Repeat("订单已经支付，", 100)

// newOrder pads an order's JSON to the body size.
func (s shape) newOrder(n int) order {
	size := max(s.bodySize()-len(`{"No":1000000,"Note":""}`), 0)
	if s.chinese {
		return order{1_000_000 + n, hanzi[:size-size%3]}
	}
	return order{1_000_000 + n, letters[:size]}
}

func (s shape) bodySize() int   { return cmp.Or(s.bytes, 200) }
func (s shape) deliveries() int { return cmp.Or(s.count, 200_000) }

// fill publishes in batches of 1,000 messages or 1 MiB.
func (s shape) fill(ctx context.Context, sys system, count int) error {
	batch := min(1000, max(1<<20/s.bodySize(), 1))
	for first := 0; first < count; first += batch {
		if err := sys.publish(ctx, first, min(batch, count-first)); err != nil {
			return err
		}
	}
	return nil
}

func median[T cmp.Ordered](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func expectCount(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("%d %s instead of %d", got, what, want)
	}
	return nil
}
