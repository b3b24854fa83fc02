package main

import (
	"context"
	"errors"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
)

// timeToPay is how long a customer has.
const timeToPay = 30 * time.Minute

var errSoldOut = errors.New("the item is sold out")

// Stock is how many of an item are not reserved.
type Stock struct {
	Item      string `gorm:"primaryKey;size:40"`
	Available int
}

// Order is a customer's order.
type Order struct {
	OrderNo string `gorm:"primaryKey;size:40"`
	Item    string
	Address string
	Payment string // the provider's id for it, once its callback has come
	Closed  bool   // it will not be shipped, and takes no payment
}

// The other systems. Each does what it is asked once for each key.
type (
	provider interface {
		Refund(ctx context.Context, key, payment string) error
	}
	carrier interface {
		Ship(ctx context.Context, key, address string) (parcel string, err error)
	}
)

type shop struct {
	db        *gorm.DB
	provider  provider
	carrier   carrier
	timeToPay time.Duration

	checkout *flow.Workflow[Order, string]
	refund   *flow.Workflow[string, bool]
}

func (s *shop) register(eng *engine.Engine) error {
	s.checkout = flow.New(eng, "checkout", s.checkOut)
	s.refund = flow.New(eng, "lateRefund", s.refundLatePayment)
	return eng.Register(s.checkout, s.refund)
}

// place commits an order together with the start of its checkout.
func (s *shop) place(ctx context.Context, o Order) error {
	return s.db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		if err := tx.Create(&o).Error; err != nil {
			return err
		}
		return s.checkout.StartTx(ctx, tx, o.OrderNo, o)
	})
}

// checkOut returns the parcel's number. However it fails, its undos run last first: release, close, refund.
func (s *shop) checkOut(ctx context.Context, o Order) (string, error) {
	// This comes before the wait, and reads the order once that is closed. So it also covers a payment that came
	// while the run was timing out or being cancelled.
	flow.Undo(ctx, "refund", func(ctx context.Context) error {
		now := Order{OrderNo: o.OrderNo}
		if err := s.db.WithContext(ctx).Take(&now).Error; err != nil || now.Payment == "" {
			return err
		}
		return s.provider.Refund(ctx, flow.Key(ctx), now.Payment)
	})
	flow.UndoTx(ctx, "close", func(_ context.Context, tx *gorm.DB) error {
		return tx.Model(&Order{OrderNo: o.OrderNo}).Update("closed", true).Error
	})

	_, err := flow.Tx(ctx, "reserve", func(_ context.Context, tx *gorm.DB) (bool, error) {
		return true, addStock(tx, o.Item, -1)
	})
	if err != nil {
		return "", err
	}
	flow.UndoTx(ctx, "release", func(_ context.Context, tx *gorm.DB) error { return addStock(tx, o.Item, +1) })

	if _, err := flow.Wait[string](ctx, "paid", s.timeToPay); err != nil {
		return "", err
	}
	return flow.Step(ctx, "ship", func(ctx context.Context) (string, error) {
		return s.carrier.Ship(ctx, flow.Key(ctx), o.Address)
	}, flow.Attempts(3))
}

func addStock(tx *gorm.DB, item string, n int) error {
	result := tx.Model(&Stock{Item: item}).Where("available + ? >= 0", n).
		Update("available", gorm.Expr("available + ?", n))
	if result.Error == nil && result.RowsAffected == 0 {
		return handlers.Reject(errSoldOut)
	}
	return result.Error
}

// refundLatePayment gives back a payment that no order took.
func (s *shop) refundLatePayment(ctx context.Context, payment string) (bool, error) {
	// As an undo, a refund that gives up is a dead letter and an alert. As a step, it would only fail its run.
	flow.Undo(ctx, "refund", func(ctx context.Context) error { return s.provider.Refund(ctx, flow.Key(ctx), payment) })
	return false, errors.New("the order was closed, or paid already")
}
