package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"

	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

// Order was sold by an agent, who earns a commission when it is paid.
type Order struct {
	OrderNo string `gorm:"primaryKey;size:40"`
	AgentID int64
	Cents   int64
	Status  string
}

// Agent has a running balance, so a repeated credit would be money lost.
type Agent struct {
	ID              int64
	CommissionCents int64
}

// callback is what the payment provider posts, again and again until it gets a 200.
type callback struct {
	OrderNo string
	Status  string
}

type orderPaid struct {
	AgentID int64
	Cents   int64
}

func (orderPaid) TableName() string { return "orderPaid" }

// endpoint receives the callbacks. A real one first checks the provider's signature.
type endpoint struct {
	db  *gorm.DB
	eng *engine.Engine
}

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var c callback
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&c); err != nil || c.Status != "paid" {
		http.Error(w, `send {"OrderNo": "...", "Status": "paid"}`, http.StatusBadRequest)
		return
	}
	switch err := e.record(r.Context(), c); {
	case err == nil: // committed, by this request or by an earlier one
		w.WriteHeader(http.StatusOK)
	case errors.Is(err, gorm.ErrRecordNotFound):
		http.Error(w, "no such order", http.StatusNotFound)
	default:
		slog.Warn("a callback was not recorded", "error", err)
		http.Error(w, "not recorded; send it again", http.StatusServiceUnavailable)
	}
}

// record commits the key, the status and the message together, or none of them.
func (e endpoint) record(ctx context.Context, c callback) error {
	db := e.db.WithContext(ctx)
	var order Order
	if err := db.Take(&order, "order_no = ?", c.OrderNo).Error; err != nil {
		return err
	}
	return db.Transaction(func(tx *gorm.DB) error {
		// A resend waits here until the first request has committed or rolled back. The key
		// has the stored number, since MySQL also finds order A1 under "a1".
		first, err := e.eng.Once(ctx, tx, "orderCallback", order.OrderNo+":"+c.Status)
		if err != nil || !first {
			return err
		}
		if err := tx.Model(&order).Update("status", c.Status).Error; err != nil {
			return err
		}
		_, err = e.eng.PublishTx(ctx, tx, orderPaid{order.AgentID, order.Cents}, engine.WithKey(order.OrderNo))
		return err
	})
}

// commission credits 5%. The credit commits with the ack, so one message makes one credit.
var commission = handlers.Tx("commission", func(_ context.Context, tx *gorm.DB, o orderPaid) error {
	return tx.Model(&Agent{ID: o.AgentID}).Update("commission_cents", gorm.Expr("commission_cents + ?", o.Cents/20)).
		Error
})
