package main

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckWires(t *testing.T) {
	paid := wire{ID: "paid", From: 2, Legs: []leg{{ID: "paid/0", To: 3, Cents: 5}}}
	bounced := wire{ID: "bounced", Children: true, Legs: []leg{{ID: "b/0"}, {ID: "b/1", Bounces: true}}}
	sound := func() evidence {
		return evidence{
			log: []record{
				{Sale: "1", Wires: []wire{paid, bounced}}, {Sale: "1", Outcome: committed},
				{Sale: "2", Wires: []wire{{ID: "abandoned"}}}, {Sale: "2", Outcome: rolledBack},
			},
			sales: []string{"1"}, calm: time.UnixMicro(1),
			history:  []row{{tableName: "tick", outcome: "done", created: 2}},
			balances: []balance{{0, -tickCents}, {1, tickCents}, {2, -5}, {3, 5}},
			runRows: []runRow{
				{wireQueue, "paid", "", runDone, "5", 1}, {wireQueue, "bounced", "", runFailed, "", 1},
				{legQueue, "c0", "bounced", runDone, "0", 1}, {legQueue, "c1", "bounced", runFailed, "", 1},
			},
			effects: []effect{
				{1, "paid", stepDebit}, {2, "paid/0", stepCredit},
				{3, "bounced", stepDebit}, {4, "b/0", stepCredit}, {5, "b/1", stepCredit},
				{6, "b/1", stepReverse}, {7, "b/0", stepClawBack}, {9, "bounced", stepRefund},
			},
		}
	}
	found, n := check(sound())
	require.Empty(t, found)
	require.Equal(t, wireTally{ended: map[string]int{runDone: 1, runFailed: 1}, children: 2, undone: 2}, n.wireTally)

	add := func(owner, step string) func(*evidence) {
		return func(e *evidence) { e.effects = append(e.effects, effect{8, owner, step}) }
	}
	drop := func(i int) func(*evidence) {
		return func(e *evidence) { e.effects = slices.Delete(e.effects, i, i+1) }
	}
	for name, c := range map[string]struct {
		spoil func(*evidence)
		want  rule
	}{
		"a step writes twice":         {add("b/1", stepCredit), ruleTwice},
		"a credit is undone twice":    {add("b/0", stepReverse), ruleTwice},
		"a done run was undone":       {add("paid", stepRefund), ruleHalfDone},
		"a done run lacks its credit": {drop(1), ruleHalfDone},
		"a child's credit stands":     {drop(6), ruleHalfDone},
		"a debit stands":              {drop(7), ruleHalfDone},
		"an abandoned start ran":      {add("abandoned", stepDebit), rulePhantom},
		"undos ran first to last":     {func(e *evidence) { e.effects[6].ID = 10 }, ruleOrder},
		"a run is missing":            {func(e *evidence) { e.runRows = e.runRows[1:] }, ruleLost},
		"a child is missing":          {func(e *evidence) { e.runRows = e.runRows[:3] }, ruleOutcome},
		"a child has not ended":       {func(e *evidence) { e.runRows[2].State = "waiting" }, ruleHalfDone},
		"a run finished twice":        {func(e *evidence) { e.runRows[0].Finishes = 2 }, ruleTwice},
		"a result is wrong":           {func(e *evidence) { e.runRows[0].Result = "6" }, ruleOutcome},
		"nobody asked for the cancel": {func(e *evidence) { e.runRows[1].State = runCancelled }, ruleOutcome},
		"the money did not arrive":    {func(e *evidence) { e.balances[3].Cents = 0 }, ruleBalance},
	} {
		e := sound()
		c.spoil(&e)
		found, _ := check(e)
		assert.Contains(t, slices.Collect(maps.Keys(found)), c.want, name)
	}
}
