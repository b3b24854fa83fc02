package main

import (
	"context"
	"errors"
	"net/http"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// ServeHTTP takes the provider's callback, which may come late, and any number of times. A real one would check its
// signature first.
func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	orderNo, payment := r.PostFormValue("order"), r.PostFormValue("payment")
	if orderNo == "" || payment == "" {
		http.Error(w, "the order or the payment is missing", http.StatusBadRequest)
		return
	}
	switch err := s.paid(r.Context(), orderNo, payment); {
	case errors.Is(err, gorm.ErrRecordNotFound):
		http.Error(w, "there is no such order", http.StatusNotFound)
	case err != nil:
		http.Error(w, "send it again later", http.StatusServiceUnavailable)
	}
}

// paid commits a payment together with the signal to its checkout, or else starts its refund.
func (s *shop) paid(ctx context.Context, orderNo, payment string) error {
	return s.db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		o := Order{OrderNo: orderNo}
		if err := tx.Clauses(clause.Locking{Strength: clause.LockingStrengthUpdate}).Take(&o).Error; err != nil {
			return err
		}
		switch {
		case o.Payment == payment: // a resend
			return nil
		case o.Closed || o.Payment != "":
			return s.refund.StartTx(ctx, tx, payment, payment)
		}
		if err := tx.Model(&o).Update("payment", payment).Error; err != nil {
			return err
		}
		return s.checkout.SignalTx(ctx, tx, orderNo, "paid", payment)
	})
}
