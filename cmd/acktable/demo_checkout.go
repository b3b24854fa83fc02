package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
)

const checkoutName = "checkout"

type (
	checkout = flow.Workflow[order, string]
	payment  struct{ Cents int64 }
)

// newCheckout makes the shop's workflow. No parcel can go to an order whose price ends in 5.
func (d *demo) newCheckout(say func(format string, args ...any)) *checkout {
	return flow.New(d.eng, checkoutName, func(ctx context.Context, o order) (string, error) {
		_, err := flow.Tx(ctx, "place", func(_ context.Context, tx *gorm.DB) (string, error) {
			say("   %s: the order is saved, and the run waits for its payment", o.OrderNo)
			return o.OrderNo, tx.Create(&o).Error
		})
		if err != nil {
			return "", err
		}
		flow.UndoTx(ctx, "unplace", func(_ context.Context, tx *gorm.DB) error {
			say("   %s: the order is deleted", o.OrderNo)
			return tx.Delete(&o).Error
		})
		paid, err := flow.Wait[payment](ctx, "paid", 5*time.Minute)
		if err != nil {
			return "", err
		}
		flow.Undo(ctx, "refund", func(context.Context) error {
			say("   %s: %d cents are refunded", o.OrderNo, paid.Cents)
			return nil
		})
		return flow.Step(ctx, "ship", func(context.Context) (string, error) {
			if o.Cents%10 == 5 {
				say("   %s: no parcel can go there, so the run undoes its steps, last first", o.OrderNo)
				return "", handlers.Reject(errors.New("the carrier does not deliver there"))
			}
			return "SF-" + o.OrderNo, nil
		})
	})
}

// checkOut takes one order through its payment to its refund.
func (d *demo) checkOut(ctx context.Context) error {
	o, w := order{"A5", 995}, d.newCheckout(d.say)
	if err := errors.Join(d.eng.Register(w), w.Start(ctx, o.OrderNo, o)); err != nil {
		return err
	}
	if _, err := d.eng.RunDue(ctx); err != nil {
		return err
	}
	d.say("   the engine stops; the payment's callback sends a signal; the engine starts again")
	if err := w.Signal(ctx, o.OrderNo, "paid", payment{o.Cents}); err != nil {
		return err
	}
	if _, err := d.eng.RunDue(ctx); err != nil {
		return err
	}
	status, err := w.Status(ctx, o.OrderNo)
	if err == nil {
		d.say("\n%s", timeline(status))
	}
	return err
}

// shopAround starts a checkout with every fifth order, and pays for most of them a little later.
func shopAround(ctx context.Context, w *checkout, n int) error {
	const every, later = 5, 21
	orderOf := func(n int) order { return order{fmt.Sprint("C", n), int64(900 + n/every%97)} }
	switch earlier := orderOf(n - later); {
	case n%every == 1:
		return w.Start(ctx, orderOf(n).OrderNo, orderOf(n))
	case n > later && (n-later)%every == 1 && (n-later)%(4*every) != 1:
		return w.Signal(ctx, earlier.OrderNo, "paid", payment{earlier.Cents})
	}
	return nil
}
