//go:build !first

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
)

var errRefused, errBounced = errors.New("the wire was refused"), errors.New("the payment bounced")

// The debit of a wire publishes these, so they come once, and race with the rest of its run.
type (
	verdict struct {
		Wire    string
		Granted bool
	}
	recall struct{ Wire string }
)

func (verdict) TableName() string { return verdictQueue }
func (recall) TableName() string  { return recallQueue }

// bank runs wires. No step is idempotent.
type bank struct {
	eng      *engine.Engine
	wires    *flow.Workflow[wire, int64]
	legs     *flow.Workflow[leg, int64]
	hiccuped sync.Map
}

func workflows(eng *engine.Engine) []handlers.Handler {
	b := &bank{eng: eng, legs: flow.New(eng, legQueue, pay)}
	b.wires = flow.New(eng, wireQueue, b.transfer)
	return []handlers.Handler{
		b.wires, b.legs,
		handlers.Func(recallQueue, func(ctx context.Context, r recall) error { return b.wires.Cancel(ctx, r.Wire) }),
		handlers.Func(verdictQueue, func(ctx context.Context, v verdict) error {
			return b.wires.Signal(ctx, v.Wire, "approval", v.Granted)
		}),
	}
}

// transfer returns how much it paid out.
func (b *bank) transfer(ctx context.Context, w wire) (int64, error) {
	_, err := flow.Tx(ctx, stepDebit, func(ctx context.Context, tx *gorm.DB) (bool, error) {
		return true, b.debit(ctx, tx, w)
	})
	if err != nil {
		return 0, err
	}
	flow.UndoTx(ctx, stepRefund, func(_ context.Context, tx *gorm.DB) error {
		return post(tx, w.ID, stepRefund, w.From, w.cents())
	})
	if err := awaitApproval(ctx, w); err != nil {
		return 0, err
	}
	if !w.Children {
		return pay(ctx, w.Legs[0])
	}
	flow.UndoTx(ctx, stepClawBack, func(_ context.Context, tx *gorm.DB) error { return clawBack(tx, w.Legs) })
	paid, err := flow.Each(ctx, "legs", b.legs, w.Legs)
	var total int64
	for i, cents := range paid {
		if total += cents; cents != w.Legs[i].Cents {
			return 0, fmt.Errorf("leg %d has the result of another", i)
		}
	}
	return total, err
}

func (b *bank) debit(ctx context.Context, tx *gorm.DB, w wire) error {
	err := post(tx, w.ID, stepDebit, w.From, -w.cents())
	if err == nil && w.Approval != "" && w.Approval != silent {
		_, err = b.eng.Publish(ctx, verdict{w.ID, w.Approval != refused}, engine.WithDelay(w.After))
	}
	if err == nil && w.Cancel {
		after := w.After
		if w.Legs[0].Slow { // while that child sleeps
			after += time.Second
		}
		_, err = b.eng.Publish(ctx, recall{w.ID}, engine.WithDelay(after))
	}
	if err == nil && w.Hiccup {
		if _, before := b.hiccuped.LoadOrStore(w.ID, true); !before {
			return errHiccup
		}
	}
	return err
}

// awaitApproval has no timeout where a signal must come, so that a lost one stops the run for good.
func awaitApproval(ctx context.Context, w wire) error {
	var timeout time.Duration
	switch w.Approval {
	case "":
		return flow.Sleep(ctx, "cool off", w.After/2)
	case late, silent:
		timeout = w.After + 20*time.Millisecond
	}
	ok, err := flow.Wait[bool](ctx, "approval", timeout)
	if err == nil && !ok {
		return errRefused
	}
	return err
}

func pay(ctx context.Context, l leg) (int64, error) {
	if l.Slow {
		if err := flow.Sleep(ctx, "clear", 2*time.Second); err != nil {
			return 0, err
		}
	}
	cents, err := flow.Tx(ctx, stepCredit, func(_ context.Context, tx *gorm.DB) (int64, error) {
		return l.Cents, post(tx, l.ID, stepCredit, l.To, l.Cents)
	})
	if err != nil {
		return 0, err
	}
	flow.UndoTx(ctx, stepReverse, func(_ context.Context, tx *gorm.DB) error {
		return post(tx, l.ID, stepReverse, l.To, -cents)
	})
	return flow.Step(ctx, "confirm", func(context.Context) (int64, error) {
		if l.Bounces {
			return 0, handlers.Reject(errBounced)
		}
		return cents, nil
	})
}

// clawBack takes back the credits that stand. It is right only if every child has ended.
func clawBack(tx *gorm.DB, legs []leg) error {
	for _, l := range legs {
		var steps []string
		err := tx.Model(&effect{}).Where("owner = ?", l.ID).Pluck("step", &steps).Error
		if err == nil && slices.Contains(steps, stepCredit) && !slices.Contains(steps, stepReverse) {
			err = post(tx, l.ID, stepClawBack, l.To, -l.Cents)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func post(tx *gorm.DB, owner, step string, account int, cents int64) error {
	if err := book(tx, []movement{{From: account, To: account, Cents: cents}}, 0, 1); err != nil {
		return err
	}
	return tx.Exec("INSERT INTO effects (owner, step) VALUES (?, ?)", owner, step).Error
}

// startWires starts runs in one transaction, and returns how many it knows to have committed. The first gets its
// signal before its start, and is afterwards started again.
func (p *publisher) startWires(ctx context.Context, count int) int {
	runs, wires := flow.New[wire, int64](p.eng, wireQueue, nil), make([]wire, count)
	for i := range wires {
		wires[i] = drawWire(p.rand, fmt.Sprintf("%s/%d/wire%d", p.process(), p.transactions, i))
	}
	first := wires[0]
	if !p.transact(ctx, func(ctx context.Context, tx *gorm.DB, r *record) (err error) {
		if r.Wires = wires; first.Approval == granted {
			err = runs.SignalTx(ctx, tx, first.ID, "approval", true)
		}
		for _, w := range wires {
			err = cmp.Or(err, runs.StartTx(ctx, tx, w.ID, w))
		}
		return err
	}) {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, p.Lease)
	defer cancel()
	_ = runs.Start(ctx, first.ID, first) // which must change nothing, whether or not a fault hits it
	return count
}
