package main

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func done(m sent, queue string) row {
	body, _ := json.Marshal(m.movement)
	return row{uid: m.UID, tableName: m.TableName, body: string(body), queue: queue, outcome: "done", age: time.Second}
}

func finish(r row) func(*evidence) {
	return func(e *evidence) { e.history = append(e.history, r) }
}

func journal(uids ...string) func(*evidence) {
	return func(e *evidence) { e.journal = uids }
}

func TestCheck(t *testing.T) {
	var (
		price     = movement{From: 2, To: 3, Cents: 5}
		paid      = sent{UID: "paid", TableName: "payment", Delay: time.Second, movement: price}
		abandoned = sent{UID: "abandoned", TableName: "transfer"}
		unsold    = sent{UID: "unsold", TableName: "transfer"}
		ticked    = row{uid: "t", tableName: "tick", body: "noon", queue: "fees", outcome: "done", created: 2}
		tickAgain = row{tableName: "tick", body: "noon"}
		refunded  = sent{UID: "r", TableName: "refund"}
		receipted = sent{UID: receiptUID("r"), TableName: "receipt"}
	)
	line := func(uid string, seq int) sent {
		return sent{UID: uid, TableName: "entry", movement: movement{Line: "k", Seq: seq}}
	}
	a, b, c, d := line("a", 1), line("b", 2), line("c", 3), line("d", 4)
	sound := func() evidence {
		return evidence{
			log: []record{
				{Sale: "1", Messages: []sent{paid, a, refunded}}, {Sale: "1", Outcome: committed},
				{Sale: "2", Messages: []sent{abandoned}}, {Sale: "2", Outcome: rolledBack},
				{Sale: "3", Messages: []sent{b, c}},   // in doubt, and committed
				{Sale: "4", Messages: []sent{unsold}}, // in doubt, and not
				{Sale: "5", Messages: []sent{d}}, {Sale: "5", Outcome: committed},
			},
			sales: []string{"1", "3", "5"},
			history: []row{done(paid, "debit"), done(paid, "credit"), ticked,
				done(a, "journal"), done(b, "journal"), done(c, "journal"), done(d, "journal"),
				done(refunded, "refunds"), done(receipted, "receipts")},
			balances: []balance{{0, -tickCents}, {1, tickCents}, {2, -5}, {3, 1}, {3 + accounts, 4}},
			journal:  []string{"a", "b", "c", "d"},
			runs:     slices.Repeat([]handled{{Queue: "receipts", UID: receipted.UID}}, 2),
			calm:     time.UnixMicro(1),
		}
	}
	for name, test := range map[string]struct {
		change func(*evidence)
		want   []rule
	}{
		"sound":                       {func(*evidence) {}, nil},
		"a commit in doubt is late":   {journal("a", "d", "b", "c"), nil},
		"a copy is missing":           {func(e *evidence) { e.history = e.history[1:] }, []rule{ruleLost}},
		"a dead letter is left":       {func(e *evidence) { e.history[0].outcome = "dead" }, []rule{ruleLost}},
		"the database loses a commit": {func(e *evidence) { e.sales = e.sales[1:] }, []rule{ruleLost}},
		"a sale without its message":  {func(e *evidence) { e.sales = append(e.sales, "4") }, []rule{ruleLost}},
		"a message without its sale":  {finish(done(unsold, "ledger")), []rule{rulePhantom}},
		"a rolled-back one ran":       {finish(done(abandoned, "ledger")), []rule{rulePhantom}},
		"two history rows":            {finish(done(paid, "debit")), []rule{ruleTwice}},
		"in both tables":              {func(e *evidence) { e.waiting = e.history[:1] }, []rule{ruleTwice}},
		"a tick repeats":              {func(e *evidence) { e.waiting = []row{tickAgain} }, []rule{ruleTwice}},
		"the schedule never resumes":  {func(e *evidence) { e.calm = time.UnixMicro(3) }, []rule{ruleLost}},
		"an ack without a run":        {func(e *evidence) { e.runs = nil }, []rule{ruleLost}},
		"a run without a message":     {func(e *evidence) { e.runs = append(e.runs, handled{}) }, []rule{rulePhantom}},
		"a write repeats":             {func(e *evidence) { e.journal = append(e.journal, "d") }, []rule{ruleTwice}},
		"a body changes":              {func(e *evidence) { e.history[0].body = "{}" }, []rule{ruleAltered, ruleLost}},
		"a delay is cut short":        {func(e *evidence) { e.history[0].age-- }, []rule{ruleEarly}},
		"a cent is missing":           {func(e *evidence) { e.balances[3].Cents-- }, []rule{ruleBalance}},
		"a commit is overtaken":       {journal("b", "a", "c", "d"), []rule{ruleOrder}},
		"a swap in one transaction":   {journal("a", "c", "b", "d"), []rule{ruleOrder}},
	} {
		t.Run(name, func(t *testing.T) {
			e := sound()
			test.change(&e)
			found, _ := check(e)
			assert.Equal(t, test.want, slices.Sorted(maps.Keys(found)), found.String())
		})
	}
}

func TestJudgeFaults(t *testing.T) {
	at := time.Now()
	for name, test := range map[string]struct {
		kind           string
		took, nextKill time.Duration
		repliesLost    int64
		want           []rule
	}{
		"in time":           {"kill", 15 * time.Second, time.Minute, 0, nil},
		"late":              {"kill", 16 * time.Second, time.Minute, 0, []rule{ruleSlow}},
		"killed again":      {"kill", 16 * time.Second, 11 * time.Second, 0, nil},
		"with other faults": {"lose-reply", 16 * time.Second, time.Minute, 1, nil},
		"no reply is lost":  {"lose-reply", time.Second, time.Minute, 0, []rule{ruleUntried}},
	} {
		h := harness{kills: []time.Time{at, at.Add(test.nextKill)}, takeovers: []recovery{{at, test.took}}}
		found := violations{}
		h.judgeFaults([]fault{{faultKind: faultKind{name: test.kind}}}, test.repliesLost, found)
		assert.Equal(t, test.want, slices.Sorted(maps.Keys(found)), name)
	}
}

func TestSoakTellsLeaksFromPeaks(t *testing.T) {
	for name, test := range map[string]struct {
		sample func(i int) usage
		leaks  int
	}{
		"warm-up":     {func(i int) usage { return usage{KiB: 100 * min(i, 50)} }, 0},
		"late peaks":  {func(i int) usage { return usage{Goroutines: i % 2 * i} }, 0},
		"memory":      {func(i int) usage { return usage{KiB: 10 * i} }, 1},
		"goroutines":  {func(i int) usage { return usage{Goroutines: i / 10} }, 1},
		"connections": {func(i int) usage { return usage{Connections: i / 24} }, 1},
	} {
		samples, found := make([]usage, soakSamples), violations{}
		for i := range samples {
			samples[i] = test.sample(i)
		}
		judgeUsage(name, samples, found)
		assert.Len(t, found[ruleGrowth], test.leaks, name)
	}
}

func TestMutantsApply(t *testing.T) {
	for _, m := range mutants {
		_, err := m.apply("..")
		require.NoError(t, err, m.name)
	}
	_, err := mutant{file: "go.mod", old: "no such text"}.apply("..")
	require.ErrorContains(t, err, "no longer applies")
}
