package main

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// story is evidence that a test writes a message at a time.
type story struct{ evidence }

// publish commits a message, which ends in each of its queues as given.
func (s *story) publish(tableName string, body movement, outcomes ...string) sent {
	m := sent{UID: fmt.Sprint("m", len(s.log)), TableName: tableName, movement: body}
	s.commit(record{Messages: []sent{m}})
	for i, queue := range queuesOf[tableName] {
		r := done(m, queue)
		r.outcome = outcomes[i]
		s.history = append(s.history, r)
	}
	return m
}

func (s *story) commit(r record) {
	r.Sale = fmt.Sprint(len(s.log))
	s.log, s.sales = append(s.log, r, record{Sale: r.Sale, Outcome: committed}), append(s.sales, r.Sale)
}

// run takes its times in milliseconds.
func (s *story) run(m sent, queue string, start, end int64) {
	r := handled{Queue: queue, UID: m.UID, Start: start * 1000, End: end * 1000, movement: m.movement}
	s.runs = append(s.runs, r)
}

// notices start some milliseconds apart in each queue. A mail takes 30.
func (s *story) notices(n, mailGap, smsGap int64) (last sent) {
	for i := range n {
		last = s.publish("notice", movement{}, "done", "done")
		s.run(last, "mail", i*mailGap, i*mailGap+30)
		s.run(last, "sms", i*smsGap, i*smsGap)
	}
	return last
}

// edit runs in both queues for 10 ms, or with a negative start is a duplicate.
func (s *story) edit(version int, start int64) {
	body := movement{Document: 1, Version: version}
	if start < 0 {
		s.publish("edit", body, "duplicate", "duplicate")
		return
	}
	m := s.publish("edit", body, "done", "done")
	s.run(m, "index", start, start+10)
	s.run(m, "cache", start, start+10)
}

// remind is cancelled in the transactional queue, and has an outcome in the plain one.
func (s *story) remind(outcome string, ran bool, report cancellation) {
	m := s.publish("reminder", movement{From: 2, To: 3, Cents: 5}, "cancelled", outcome)
	if ran {
		s.run(m, "reminders", 0, 1)
	}
	report.UID = m.UID
	s.commit(record{Cancels: []cancellation{report}})
}

func TestPromises(t *testing.T) {
	var (
		inTime  = cancellation{Cancelled: 2}
		running = cancellation{Cancelled: 2, TooLate: true}
		half    = cancellation{Cancelled: 1, Done: 1, TooLate: true}
		unaware = cancellation{Cancelled: 1, TooLate: true}
		alarmed = cancellation{Cancelled: 2, TooLate: true, BeforeDue: true}
	)
	for name, test := range map[string]struct {
		tell func(*story)
		want []rule
	}{
		"at both limits":        {func(s *story) { s.notices(100, 10, 50) }, nil},
		"a permitted burst":     {func(s *story) { s.notices(5, 10, 0) }, nil},
		"a larger burst":        {func(s *story) { s.notices(6, 10, 0) }, []rule{ruleLimit}},
		"a little too fast":     {func(s *story) { s.notices(100, 10, 47) }, []rule{ruleLimit}},
		"one too many at once":  {func(s *story) { s.notices(4, 9, 50) }, []rule{ruleLimit}},
		"a frozen worker wakes": {func(s *story) { s.run(s.notices(4, 10, 50), "mail", 0, 99) }, nil},

		"edits collapse":        {func(s *story) { s.edit(1, 0); s.edit(2, -1); s.edit(3, 10) }, nil},
		"the last edit is lost": {func(s *story) { s.edit(1, 0); s.edit(2, -1) }, []rule{ruleLost}},
		"edits overlap":         {func(s *story) { s.edit(1, 0); s.edit(2, 9) }, []rule{ruleOverlap}},
		"an edit comes back":    {func(s *story) { s.edit(1, 10); s.edit(2, 0) }, []rule{ruleStale}},
		"an uncommitted edit":   {func(s *story) { s.edit(1, 0); s.runs[0].Version++ }, []rule{ruleAltered, ruleLost}},

		"a cancel in time":      {func(s *story) { s.remind("cancelled", false, inTime) }, nil},
		"a cancel during a run": {func(s *story) { s.remind("cancelled", true, running) }, nil},
		"a cancel after a run":  {func(s *story) { s.remind("done", true, half) }, nil},
		"an unreported run":     {func(s *story) { s.remind("cancelled", true, inTime) }, []rule{ruleCancel}},
		"an unreported success": {func(s *story) { s.remind("done", true, unaware) }, []rule{ruleCancel}},
		"a cancel has no hold":  {func(s *story) { s.remind("done", true, running) }, []rule{ruleCancel}},
		"a false alarm":         {func(s *story) { s.remind("cancelled", false, alarmed) }, []rule{ruleCancel}},
		"a cancel rolls back": {func(s *story) {
			s.publish("reminder", movement{}, "cancelled", "cancelled")
		}, []rule{ruleCancel}},
	} {
		t.Run(name, func(t *testing.T) {
			s := story{evidence{
				history:  []row{{tableName: "tick", outcome: "done", created: 2}},
				balances: []balance{{0, -tickCents}, {1, tickCents}},
				calm:     time.UnixMicro(1),
			}}
			test.tell(&s)
			found, _ := check(s.evidence)
			assert.Equal(t, test.want, slices.Sorted(maps.Keys(found)), found.String())
		})
	}
}
