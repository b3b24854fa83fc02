package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

// fates has a letter for each of a queue's messages: done, dead (x), duplicate (=), retrying or snoozed.
func (r *rig) fates(queue string, uids []string) (all string) {
	r.Helper()
	letters := map[string]string{}
	for _, got := range r.rows("ack_history WHERE queue = ?", queue) {
		letters[got.UID] = map[string]string{"done": "d", "dead": "x", "duplicate": "="}[got.Outcome]
	}
	for _, got := range r.rows("ack_message WHERE queue = ?", queue) {
		letters[got.UID] = []string{"s", "r"}[got.Attempts]
	}
	for _, uid := range uids {
		all += letters[uid]
	}
	return all
}

func TestHoweverABatchEndsOnlyTheGuiltySuffer(t *testing.T) {
	type failures = handlers.Failures
	// guilty ends a batch that has the message A2, at the given index.
	guilty := func(end func(at int) error) func([]OrderPaid) error {
		return func(all []OrderPaid) error {
			if at := slices.Index(all, OrderPaid{"A2", 2}); at >= 0 {
				return end(at)
			}
			return nil
		}
	}
	always := func(err error) func([]OrderPaid) error { return func([]OrderPaid) error { return err } }
	reject := handlers.Reject(errBoom)
	cases := map[string]struct {
		end          func([]OrderPaid) error
		fates        string
		plain, inTxs int // calls
	}{
		"none named":         {always(errors.Join(nil, failures{})), "dddd", 1, 1},
		"joined with none":   {always(errors.Join(errBoom, failures{})), "rrrr", 7, 7},
		"wrapped none":       {always(fmt.Errorf("flush: %w", failures{})), "rrrr", 7, 7},
		"rejected with none": {always(handlers.Reject(failures{})), "xxxx", 7, 7},
		"snoozed":            {always(handlers.Snooze(time.Hour)), "ssss", 1, 1},
		"snoozed with none":  {always(errors.Join(failures{}, handlers.Snooze(time.Hour))), "ssss", 1, 1},
		"retry after":        {always(fmt.Errorf("429: %w", handlers.RetryAfter(time.Hour, errBoom))), "rrrr", 1, 1},
		"joined duplicate":   {always(errors.Join(errBoom, handlers.Duplicate())), "rrrr", 7, 7},
		"wrapped": {guilty(func(at int) error {
			return fmt.Errorf("bulk: %w", failures{at: reject})
		}), "ddxd", 1, 2},
		"joined": {func(all []OrderPaid) error {
			return errors.Join(errBoom, guilty(func(at int) error { return failures{at: reject} })(all))
		}, "rrxr", 6, 6},
		"named twice": {guilty(func(at int) error {
			return errors.Join(failures{at: errBoom}, failures{at: handlers.Duplicate()})
		}), "ddrd", 1, 2},
		"named a nil pointer": {guilty(func(at int) error { return failures{at: (*fs.PathError)(nil)} }), "ddrd", 1, 2},
		"nil pointer":         {guilty(func(int) error { return (*fs.PathError)(nil) }), "ddrd", 5, 5},
		"duplicate":           {guilty(func(int) error { return handlers.Duplicate() }), "dd=d", 5, 5},
		"reject":              {guilty(func(int) error { return reject }), "ddxd", 5, 5},
		"panic":               {guilty(func(int) error { panic("no") }), "ddrd", 5, 5},
		"goexit":              {guilty(func(int) error { runtime.Goexit(); return nil }), "ddrd", 5, 5},
	}
	each(t, func(r *rig) {
		r.openLedger()
		type batch = []OrderPaid
		n, calls, committed := r.node(engine.Config{}), recorder[string]{}, 0
		for name, c := range cases {
			require.NoError(r, n.Register(
				handlers.Batch(name, 4, time.Minute, func(_ context.Context, all []OrderPaid) error {
					calls.add(name)
					return c.end(all)
				}),
				handlers.BatchTx(name+" tx", 4, time.Minute, func(ctx context.Context, tx *gorm.DB, b batch) error {
					calls.add(name + " tx")
					if err := creditAll(ctx, tx, b); err != nil {
						return err
					}
					return c.end(b)
				})))
		}
		uids := r.publishMany(orders(4))
		require.Equal(r, 8*len(cases), must(n.RunDue(r.Context())))
		for name, c := range cases {
			for queue, want := range map[string]int{name: c.plain, name + " tx": c.inTxs} {
				require.Equal(r, c.fates, r.fates(queue, uids), queue)
				require.Len(r, slices.DeleteFunc(calls.all(), func(q string) bool { return q != queue }), want, queue)
			}
			committed += r.count("ack_history WHERE queue = ? AND outcome = 'done'", name+" tx")
		}
		require.Equal(r, committed, r.count("ledger"))
	})
}

func TestNoErrorOfASingleHandlerIsASuccess(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		errs := []error{
			errors.Join(errBoom, handlers.Duplicate()), errors.Join(handlers.Snooze(time.Hour), errBoom),
			handlers.Failures{}, errors.Join(errBoom, handlers.Failures{}),
			(*handlers.Outcome)(nil), (*fs.PathError)(nil),
		}
		n := r.node(engine.Config{},
			handlers.Func("plain", func(_ context.Context, o OrderPaid) error { return errs[o.Cents] }),
			handlers.Func("nacks", func(ctx context.Context, o OrderPaid) error {
				return handlers.MessageFrom(ctx).Nack(errs[o.Cents])
			}),
			handlers.Tx("tx", func(ctx context.Context, tx *gorm.DB, o OrderPaid) error {
				_ = credit(ctx, tx, o)
				return errs[o.Cents]
			}))
		uids := r.publishMany(orders(len(errs)))
		must(n.RunDue(r.Context()))
		for _, queue := range []string{"plain", "nacks", "tx"} {
			require.Equal(r, "rrrrrr", r.fates(queue, uids), queue)
		}
		r.creditedOnce(0)
	})
}

func TestWrapperThatPassesOnANewMessageKeepsItsTransaction(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		inner := handlers.Tx("points", credit)
		n := r.node(engine.Config{}, on("points", func(ctx context.Context, m *handlers.Message) error {
			return inner.Handle(ctx, &handlers.Message{Body: fmt.Appendf(nil, `{"OrderNo":%q}`, m.Body)})
		}))
		uid := r.publish(engine.Raw("orderPaid", "A1"))
		must(n.RunDue(r.Context()))
		require.Equal(r, "done", r.finished(uid).Outcome)
		r.creditedOnce(1)
	})
}
