package main

import (
	"slices"
	"strconv"
)

// runRow is from ack_run, with the number of history rows that its message has.
type runRow struct {
	Workflow, RunKey, ParentKey, State, Result string
	Finishes                                   int
}

const runDone, runFailed, runCancelled = "done", "failed", "cancelled"

// wireTally counts runs.
type wireTally struct {
	ended            map[string]int // wires, by state
	children, undone int            // the second is those children whose credits were taken back
	signalled        int            // wires that were done after a signal
}

// endings lists the states in which a wire may end, going by its input alone.
func (w wire) endings() []string {
	states := []string{runDone}
	switch {
	case w.Approval == refused, w.Approval == silent,
		slices.ContainsFunc(w.Legs, func(l leg) bool { return l.Bounces }):
		states = []string{runFailed}
	case w.Approval == late:
		states = append(states, runFailed)
	}
	if w.Cancel {
		states = append(states, runCancelled)
	}
	return states
}

// checkWires requires one run for each wire that committed, and that it is done or has left no trace in a balance.
func (c *checker) checkWires() {
	runs, children, effects := map[string]runRow{}, map[string][]runRow{}, map[string][]effect{}
	for _, r := range c.runRows {
		if r.Finishes != 1 {
			c.found.add(ruleTwice, "run %s has %d history rows", r.RunKey, r.Finishes)
		}
		if !slices.Contains([]string{runDone, runFailed, runCancelled}, r.State) {
			c.found.add(ruleHalfDone, "run %s is %s", r.RunKey, r.State)
		}
		if r.Workflow == wireQueue {
			runs[r.RunKey] = r
		} else {
			children[r.ParentKey] = append(children[r.ParentKey], r)
		}
	}
	for _, e := range c.effects {
		effects[e.Owner] = append(effects[e.Owner], e)
	}
	c.ended = map[string]int{}
	for _, w := range c.wires {
		r, exists := runs[w.ID]
		if !exists {
			c.found.add(ruleLost, "wire %s has no run", w.ID)
			continue
		}
		c.checkWire(w, r, children[w.ID], effects)
		delete(runs, w.ID)
		delete(children, w.ID)
	}
	for id := range runs {
		c.found.add(rulePhantom, "run %s exists", id)
	}
	for id := range children {
		c.found.add(rulePhantom, "%s has children", id)
	}
	for owner := range effects {
		c.found.add(rulePhantom, "%s has moved money", owner)
	}
}

// checkWire takes the wire's own out of effects.
func (c *checker) checkWire(w wire, r runRow, children []runRow, effects map[string][]effect) {
	done := r.State == runDone
	if !slices.Contains(w.endings(), r.State) || done && r.Result != strconv.FormatInt(w.cents(), 10) {
		c.found.add(ruleOutcome, "run %s is %s with the result %q, from %+v", w.ID, r.State, r.Result, w)
	}
	if n := len(children); n != 0 && !w.Children || w.Children && n != len(w.Legs) && (done || n != 0) {
		c.found.add(ruleOutcome, "run %s has %d children, from %+v", w.ID, n, w)
	}
	c.ended[r.State]++
	if c.children += len(children); done && w.Approval != "" {
		c.signalled++
	}

	own := c.takeEffects(effects, w.ID)
	debit, refund := own[stepDebit], own[stepRefund]
	if debit == 0 || done != (refund == 0) { // only its debit can have it cancelled
		c.found.add(ruleHalfDone, "run %s is %s, and has the effects %v", w.ID, r.State, own)
	}
	for _, l := range w.Legs {
		steps := c.takeEffects(effects, l.ID)
		credit, undo := steps[stepCredit], max(steps[stepReverse], steps[stepClawBack])
		switch {
		case steps[stepReverse] != 0 && steps[stepClawBack] != 0:
			c.found.add(ruleTwice, "the credit of %s was taken back by its child and by the parent", l.ID)
		case done && (credit == 0 || undo != 0), !done && (credit == 0) != (undo == 0):
			c.found.add(ruleHalfDone, "run %s is %s, and its leg %s has the effects %v", w.ID, r.State, l.ID, steps)
		case credit != 0 && (credit < debit || undo != 0 && (undo < credit || refund != 0 && refund < undo)):
			c.found.add(ruleOrder, "run %s has the effects %v, and its leg %s has %v", w.ID, own, l.ID, steps)
		case done:
			c.book(movement{From: w.From, To: l.To, Cents: l.Cents})
		case undo != 0 && w.Children:
			c.undone++
		}
	}
}

// takeEffects returns the id of each step's one effect.
func (c *checker) takeEffects(effects map[string][]effect, owner string) map[string]int64 {
	ids := map[string]int64{}
	for _, e := range effects[owner] {
		if ids[e.Step] != 0 {
			c.found.add(ruleTwice, "step %q of %s wrote twice", e.Step, owner)
		}
		ids[e.Step] = e.ID
	}
	delete(effects, owner)
	return ids
}
