// Unpaid closes an order after 30 minutes, unless its payment cancels the message. So that
// there is something to watch, the program gives its customers 2 seconds instead.
//
// The application is shop.go. This file simulates its customers.
//
//	go run ./examples/unpaid [-db URL] [-wait 30m]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/examples/internal/sim"
)

var wait = flag.Duration("wait",
	2*time.Second, fmt.Sprint("how long a customer has to pay; a real shop gives ", timeToPay))

func main() {
	sim.Main(func(ctx context.Context, target string) error { return run(ctx, target, log.Default()) })
}

// run fails unless the order that is paid in time stays paid, and the other closes.
func run(ctx context.Context, target string, out *log.Logger) error {
	node, err := sim.Open(target, "unpaid", engine.Config{})
	if err != nil {
		return err
	}
	defer node.Close()
	if err := node.Reset(ctx, &Order{}); err != nil {
		return err
	}
	if err := node.Register(closeUnpaid); err != nil {
		return err
	}

	s := shop{node.DB, node.Engine, *wait}
	if err := errors.Join(s.place(ctx, "A1"), s.place(ctx, "A2")); err != nil {
		return err
	}
	out.Printf("Orders A1 and A2 are placed, with %v to pay.", *wait)
	if err := s.pay(ctx, "A1"); err != nil {
		return err
	}
	out.Print("A1 is paid, which cancels its message.")

	if err := node.Start(ctx); err != nil {
		return err
	}
	if err := node.Drain(ctx); err != nil {
		return err
	}
	for _, want := range []Order{{"A1", paid}, {"A2", closed}} {
		order := Order{OrderNo: want.OrderNo}
		if err := node.DB.Take(&order).Error; err != nil {
			return err
		}
		if order != want {
			return fmt.Errorf("order %s is %s, but should be %s", order.OrderNo, order.Status, want.Status)
		}
	}
	out.Print("The time is up: A1 is still paid, and A2 is closed.")
	return nil
}
