package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

var errOnlyOurs = errors.New("only acktable runs this workload")

// latency is the median time from the call that publishes until the handler starts.
func latency(ctx context.Context, sys system, s shape) (result, error) {
	arrived := make(chan time.Time, 1)
	if err := sys.consume(ctx, func(int) { arrived <- time.Now() }); err != nil {
		return result{}, err
	}
	waits, err := timeArrivals(cmp.Or(s.count, 120), s.pause, arrived, func(n int) error {
		return sys.publish(ctx, n, 1)
	})
	if err != nil {
		return result{}, err
	}
	return result{Value: median(waits)}, nil
}

// timeArrivals sends one message at a time, out of step with any poll interval.
func timeArrivals(
	count int, pause time.Duration, arrived <-chan time.Time, send func(n int) error,
) (milliseconds []float64, err error) {
	random := rand.New(rand.NewPCG(1, 1))
	for n := range count {
		time.Sleep(pause + time.Duration(random.Int64N(int64(pause/2))))
		start := time.Now()
		if err := send(n); err != nil {
			return nil, err
		}
		select {
		case at := <-arrived:
			milliseconds = append(milliseconds, at.Sub(start).Seconds()*1000)
		case <-time.After(10 * time.Second):
			return nil, errors.New("a message did not arrive")
		}
	}
	return milliseconds, nil
}

// besideBacklog is the 95th percentile of the latency of one queue while another drains a million
// rows. The publisher is an engine of its own, so the consumer must find each message by polling.
func besideBacklog(ctx context.Context, sys system, s shape) (r result, err error) {
	const backlog = 1_000_000
	consumer, ok := sys.(*ours)
	if !ok {
		return r, errOnlyOurs
	}
	if err := s.fill(ctx, consumer, backlog); err != nil {
		return r, err
	}
	_, publisher, err := s.newEngine(consumer.url)
	if err != nil {
		return r, err
	}
	fresh, arrived := routedOrder{s.newOrder(0), -1}, make(chan time.Time, 1)
	err = consumer.eng.Register(handlers.Raw("fresh",
		fresh.TableName(), func(context.Context, *handlers.Message) error {
			arrived <- time.Now()
			return nil
		}))
	var handled atomic.Int64
	if err := cmp.Or(err, consumer.consume(ctx, func(n int) { handled.Add(int64(n)) })); err != nil {
		return r, err
	}
	waits, err := timeArrivals(60, 100*time.Millisecond, arrived, func(n int) error {
		_, err := publisher.Publish(ctx, fresh, engine.WithLane([]string{"general", specialLane}[n%2]))
		return err
	})
	if err != nil {
		return r, err
	}
	if handled.Load() == backlog {
		return r, errors.New("the backlog ran out too soon")
	}
	slices.Sort(waits)
	return result{
		Value: waits[len(waits)*95/100-1],
		Note:  fmt.Sprintf("median %.0f ms, longest %.0f ms", median(waits), slices.Max(waits)),
	}, nil
}

// idle counts the statements of a node that has nothing due.
func idle(ctx context.Context, sys system, s shape) (r result, err error) {
	const span = 20 * time.Second
	if err := cmp.Or(s.fill(ctx, sys, s.count), sys.consume(ctx, func(int) {})); err != nil {
		return r, err
	}
	time.Sleep(2 * time.Second)
	before, err := countersOf(ctx, sys)
	if err != nil {
		return r, err
	}
	used := cpuTime()
	time.Sleep(span)
	used = cpuTime() - used
	after, err := countersOf(ctx, sys)
	r.Value = float64(after.statements-before.statements) / span.Seconds()
	r.Note = fmt.Sprintf("statements; %.1f%% of a core in the process, %.1f%% in the server",
		100*used.Seconds()/span.Seconds(), 100*(after.busy-before.busy).Seconds()/span.Seconds())
	if used > span/100 {
		r.Miss = "the process used over 1% of a core"
	}
	return r, err
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // which fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
