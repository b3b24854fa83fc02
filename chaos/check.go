package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// rule names a kind of violation.
type rule string

const (
	ruleLost     rule = "lost"
	rulePhantom  rule = "never committed"
	ruleTwice    rule = "twice"
	ruleAltered  rule = "altered"
	ruleEarly    rule = "early"
	ruleBalance  rule = "balance"
	ruleOrder    rule = "order"
	ruleLimit    rule = "limit"
	ruleOverlap  rule = "overlap"
	ruleStale    rule = "stale edit"
	ruleCancel   rule = "cancel"
	ruleHalfDone rule = "half done"
	ruleOutcome  rule = "wrong outcome"
	ruleDead     rule = "dead letter"
	ruleGrowth   rule = "growth"
	ruleSlow     rule = "slow recovery"
	ruleUntried  rule = "not exercised"
)

type violations map[rule][]string

func (v violations) add(r rule, format string, args ...any) {
	v[r] = append(v[r], fmt.Sprintf(format, args...))
}

func (v violations) String() string {
	if len(v) == 0 {
		return "no violations\n"
	}
	var text strings.Builder
	for _, r := range slices.Sorted(maps.Keys(v)) {
		examples := strings.Join(v[r][:min(3, len(v[r]))], "\n  ")
		fmt.Fprintf(&text, "VIOLATION %s: %d, such as\n  %s\n", r, len(v[r]), examples)
	}
	return text.String()
}

// queuesOf is the checker's own idea of the routing.
var queuesOf = map[string][]string{
	"transfer": {"ledger"},
	"payment":  {"debit", "credit"},
	"entry":    {"journal"},
	"posting":  {"journal", "ledger"},
	"refund":   {"refunds"},
	"receipt":  {"receipts"},
	"notice":   {"mail", "sms"},
	"edit":     {"index", "cache"},
	"reminder": {"charges", "reminders"},
	"parcel":   {"carrier"},
}

// plainQueues have handlers that log their runs.
var plainQueues = []string{"receipts", "mail", "sms", "index", "cache", "reminders", "carrier"}

// otherOutcome is how a message may end, other than done.
var otherOutcome = map[string]string{"edit": "duplicate", "reminder": "cancelled", "parcel": "dead"}

type tally struct {
	committed, rolledBack, ticks, history int // messages and rows
	inDoubt, inDoubtCommitted             int // transactions
	edits, documents, editRuns            int
	inTime, tooLate                       int // cancels
	limited, oldLimited                   int // runs that were held to a limit, and those of them on the first release
	returns, tenantTicks                  int // follow-ups, and ticks of the schedule that is set at run time
	wireTally
}

// owed is a message that committed.
type owed struct {
	*sent
	sale      string
	inDoubt   bool
	finished  [2]int // history rows, for each of its queues
	done      [2]bool
	ran       [2]int // times, to the end of a plain handler
	journaled int
}

// in returns the place of a queue among the message's, or -1.
func (m *owed) in(queue string) int { return slices.Index(queuesOf[m.TableName], queue) }

type checker struct {
	evidence
	tally
	found   violations
	owed    map[string]*owed        // by uid
	cents   [accounts]int64         // what each balance must be
	bodies  map[movement]bool       // of the edits that committed
	cancels map[string]cancellation // that committed, by uid
	wires   []wire                  // that committed
}

func check(e evidence) (violations, tally) {
	c := checker{
		evidence: e, found: violations{},
		owed: map[string]*owed{}, bodies: map[movement]bool{}, cancels: map[string]cancellation{},
	}
	c.readLog()
	c.checkHistory()
	c.checkTicks()
	c.checkJournal()
	c.checkRuns()
	c.checkCounts()
	c.checkLimits()
	c.checkEdits()
	c.checkCancels()
	c.checkTenants()
	c.checkWires()
	c.checkBalances()
	return c.found, c.tally
}

// readLog works out which messages committed. A transaction in doubt did if its sale exists,
// and is then held to every rule.
func (c *checker) readLog() {
	sold, outcomes := map[string]bool{}, map[string]outcome{}
	for _, id := range c.sales {
		sold[id] = true
	}
	for _, r := range c.log {
		outcomes[r.Sale] = r.Outcome
	}
	for _, r := range c.log {
		if r.Outcome != "" {
			continue
		}
		told, exists := outcomes[r.Sale], sold[r.Sale]
		switch {
		case told == committed && !exists:
			c.found.add(ruleLost, "the database lost sale %s", r.Sale)
		case told == rolledBack && exists:
			c.found.add(rulePhantom, "sale %s exists", r.Sale)
		case told == "" && exists:
			c.inDoubt, c.inDoubtCommitted = c.inDoubt+1, c.inDoubtCommitted+1
		case told == "":
			c.inDoubt++
		}
		if told == rolledBack || told == "" && !exists {
			c.rolledBack += len(r.Messages)
			continue
		}
		c.committed, c.wires = c.committed+len(r.Messages), append(c.wires, r.Wires...)
		for i := range r.Messages {
			c.owe(&owed{sent: &r.Messages[i], sale: r.Sale, inDoubt: told == ""})
		}
		for _, report := range r.Cancels {
			c.cancels[report.UID] = report
		}
	}
}

func (c *checker) owe(m *owed) {
	c.owed[m.UID] = m
	switch m.TableName {
	case "entry", "reminder", "parcel":
	case "edit":
		c.bodies[m.movement] = true
	default:
		c.book(m.movement)
	}
	if m.TableName == "refund" {
		uid := receiptUID(m.UID)
		c.owed[uid] = &owed{sent: &sent{UID: uid, TableName: "receipt", movement: m.movement}, sale: m.sale}
	}
}

func (c *checker) book(m movement) {
	c.cents[m.From] -= m.Cents
	c.cents[m.To] += m.Cents
}

// mayCarry allows an edit the body of a later one, which it then stands for.
func (c *checker) mayCarry(m *owed, body movement) bool {
	return body == m.movement || c.bodies[body] && body.Document == m.Document && body.Version > m.Version
}

func (c *checker) checkHistory() {
	c.tally.history = len(c.evidence.history)
	for _, r := range c.evidence.history {
		if r.outcome != "done" && r.outcome != otherOutcome[r.tableName] {
			c.found.add(ruleLost, "%s is %s in queue %s", r.uid, r.outcome, r.queue)
		}
		if r.tableName == "tick" || r.tableName == "returned" {
			continue
		}
		m := c.owed[r.uid]
		if m == nil {
			c.found.add(rulePhantom, "%s ran in queue %s", r.uid, r.queue)
			continue
		}
		var body movement
		queue, err := m.in(r.queue), json.Unmarshal([]byte(r.body), &body)
		if queue < 0 || r.tableName != m.TableName || r.group != m.Group || err != nil || !c.mayCarry(m, body) {
			c.found.add(ruleAltered, "%s %s reached %s as %s %s", m.TableName, r.uid, r.queue, r.tableName, r.body)
			continue
		}
		m.finished[queue]++
		if m.done[queue] = r.outcome == "done"; m.done[queue] && r.age < m.Delay {
			c.found.add(ruleEarly, "%s finished after %v of its delay of %v", r.uid, r.age, m.Delay)
		}
	}
	for _, r := range c.waiting {
		if r.tableName != "tick" {
			c.found.add(ruleTwice, "%s is still in ack_message", r.uid)
		}
	}
}

// checkTicks allows gaps, since a schedule skips the ticks of an outage, but requires one after the faults.
func (c *checker) checkTicks() {
	seen, resumed := map[string]bool{}, false
	for _, rows := range [][]row{c.evidence.history, c.waiting} {
		for _, r := range rows {
			if r.tableName != "tick" {
				continue
			}
			if seen[r.body+r.group] {
				c.found.add(ruleTwice, "tick %s", r.body)
			}
			if seen[r.body+r.group] = true; r.outcome != "" {
				if c.ticks++; r.group != "" {
					c.tenantTicks++
				}
				resumed = resumed || r.created > c.calm.UnixMicro()
				c.book(movement{From: 0, To: 1, Cents: tickCents})
			}
		}
	}
	if !resumed {
		c.found.add(ruleLost, "no tick was published and run after the last fault")
	}
}

// checkRuns allows repeats, since a plain handler runs at least once.
func (c *checker) checkRuns() {
	for _, r := range c.runs {
		switch m := c.owed[r.UID]; {
		case m == nil || m.in(r.Queue) < 0:
			c.found.add(rulePhantom, "%s ran in the handler of %s", r.UID, r.Queue)
		case !c.mayCarry(m, r.movement):
			c.found.add(ruleAltered, "%s reached the handler of %s as %+v", r.UID, r.Queue, r.movement)
		default:
			m.ran[m.in(r.Queue)]++
		}
	}
	for uid, m := range c.owed {
		for i, queue := range queuesOf[m.TableName] {
			if m.done[i] && m.ran[i] == 0 && slices.Contains(plainQueues, queue) {
				c.found.add(ruleLost, "the handler of %s in %s never ran to its end", uid, queue)
			}
		}
	}
}

// checkJournal requires each line to run in the order of its publish. A transaction in doubt
// may have committed after later ones, so those may overtake it.
func (c *checker) checkJournal() {
	type scope struct{ line, sale string }
	latest := map[scope]int{}
	for _, uid := range c.journal {
		m := c.owed[uid]
		if m == nil {
			c.found.add(rulePhantom, "%s is in the journal", uid)
			continue
		}
		m.journaled++
		line, inSale := scope{line: m.Line}, scope{m.Line, m.sale}
		overtaker := latest[line]
		if m.inDoubt {
			overtaker = latest[inSale]
		}
		if overtaker > m.Seq {
			c.found.add(ruleOrder, "on key %s, number %d ran before number %d (%s)", m.Line, overtaker, m.Seq, uid)
		}
		latest[line], latest[inSale] = max(latest[line], m.Seq), max(latest[inSale], m.Seq)
	}
}

func (c *checker) checkCounts() {
	for uid, m := range c.owed {
		once := func(n int, place, queue string) {
			if n == 0 {
				c.found.add(ruleLost, "%s of sale %s has no %s row for queue %s", uid, m.sale, place, queue)
			} else if n > 1 {
				c.found.add(ruleTwice, "%s of sale %s has %d %s rows for queue %s", uid, m.sale, n, place, queue)
			}
		}
		for i, queue := range queuesOf[m.TableName] {
			once(m.finished[i], "history", queue)
		}
		if m.Line != "" {
			once(m.journaled, "business", "journal")
		}
	}
}

func (c *checker) checkBalances() {
	var cents [accounts]int64
	for _, b := range c.balances {
		cents[b.ID%accounts] += b.Cents
	}
	for account, want := range c.cents {
		if cents[account] != want {
			c.found.add(ruleBalance, "account %d has %d cents, and should have %d", account, cents[account], want)
		}
	}
}
