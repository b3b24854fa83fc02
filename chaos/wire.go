package main

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// The queues of the workflows, and of the messages that signal and cancel their runs.
const wireQueue, legQueue, verdictQueue, recallQueue = "wire", "leg", "verdict", "recall"

var workflowQueues = []string{wireQueue, legQueue, verdictQueue, recallQueue}

// wiresPerSale is the most runs that one transaction starts.
const wiresPerSale = 20

// wire is the input of a run. It takes money from one account, and pays that out by itself or through a child for
// each leg.
type wire struct {
	ID       string
	From     int
	Legs     []leg
	Children bool          `json:",omitempty"`
	Approval approval      `json:",omitempty"`
	Cancel   bool          `json:",omitempty"` // it is cancelled while it is under way, or too late
	After    time.Duration `json:",omitempty"` // from its debit until its signal or cancel, or that it sleeps
	Hiccup   bool          `json:",omitempty"` // each process fails its debit once, after writing
}

// leg is a payment to one account.
type leg struct {
	ID      string
	To      int
	Cents   int64
	Bounces bool `json:",omitempty"` // the step after its credit fails for good
	Slow    bool `json:",omitempty"` // it sleeps first, so that a cancel finds it under way
}

// approval is the signal that a run waits for.
type approval string

const (
	granted approval = "granted"
	refused approval = "refused"
	late    approval = "late" // granted at about the time that the wait ends
	silent  approval = "silent"
)

// effect is the row that a transactional step adds beside its change to a balance. IDs rise as they are written.
type effect struct {
	ID    int64
	Owner string `gorm:"size:100;index"` // a wire or a leg
	Step  string `gorm:"size:16"`
}

// The steps that have effects.
const (
	stepDebit, stepRefund = "debit", "refund"
	// A credit is reversed by the run that made it, or clawed back by the parent of a child that was done.
	stepCredit, stepReverse, stepClawBack = "credit", "reverse", "claw back"
)

func (w wire) cents() (total int64) {
	for _, l := range w.Legs {
		total += l.Cents
	}
	return total
}

func drawWire(random *rand.Rand, id string) wire {
	w := wire{ID: id, From: random.IntN(accounts), Legs: make([]leg, 1), Hiccup: random.IntN(100) == 0}
	if w.Children = random.IntN(100) < 15; w.Children {
		w.Legs = make([]leg, 1+random.IntN(3))
	}
	for i := range w.Legs {
		w.Legs[i] = leg{
			ID: fmt.Sprint(id, "/", i), To: random.IntN(accounts), Cents: 1 + random.Int64N(1e6),
			Bounces: random.IntN(10) == 0, Slow: w.Children && random.IntN(2) == 0,
		}
	}
	if random.IntN(4) == 0 {
		w.Approval = []approval{granted, granted, granted, refused, late, silent}[random.IntN(6)]
	}
	if w.Cancel = random.IntN(100) < 3 || w.Children && random.IntN(5) == 0; w.Cancel || random.IntN(5) == 0 {
		w.After = time.Duration(random.IntN(300)) * time.Millisecond
	}
	return w
}
