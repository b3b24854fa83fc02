package tables

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables/sqldb"
)

// Breaker holds a queue, or each of its groups, once some messages have failed in a row.
type Breaker struct {
	Failures int // 0 if none was ever declared, and negative if it was removed
	PerGroup bool
}

// Guards reports whether it is the breaker of a scope.
func (b Breaker) Guards(scope Scope) bool {
	return b.Failures > 0 && b.PerGroup == (scope != WholeQueue)
}

// ScopeOf returns the scope that it guards for a group's messages.
func (b Breaker) ScopeOf(group string) Scope {
	if b.PerGroup {
		return groupScope + Scope(group)
	}
	return WholeQueue
}

// Scope is whose failures an [Outage] counts: the whole queue's, or one group's.
type Scope string

// WholeQueue is not the group of the messages that have none, which is "group:".
const WholeQueue, groupScope Scope = "", "group:"

// Group is the name of a group's scope.
func (s Scope) Group() string { return strings.TrimPrefix(string(s), string(groupScope)) }

// Trouble sums up a queue's rows of ack_outage in ack_queue.outage, so that nothing reads them for a healthy queue.
type Trouble int

// Each includes those before it.
const (
	Healthy Trouble = iota
	Watched         // it has rows
	Gated           // a breaker holds messages, or is letting them go
)

// Breaks reports whether a breaker holds some of the queue's messages, or is letting them go.
func (q Queue) Breaks() bool { return q.Trouble == Gated && q.Breaker.Failures > 0 }

// BreaksWhole is [Queue.Breaks] for a breaker of the whole queue.
func (q Queue) BreaksWhole() bool { return q.Breaks() && !q.Breaker.PerGroup }

// Alarm is what people have been told about an outage.
type Alarm string

// The values of ack_outage.alarm, which is empty at first.
const (
	Failing Alarm = "failing"
	Stopped Alarm = "stopped" // and the queue was paused, since its endpoint wants no more
)

// Outage is a row of ack_outage. A scope has one from a failure until it has succeeded again and caught up.
// Rows change only under the lock of their queue.
type Outage struct {
	Keyspace string
	Scope    Scope
	Streak
	Ramp
	Forward Forward
	DueAt   sqldb.Time // when it is next to be tended, even if nothing runs

	detail string // JSON of what has no column
}

// Streak is the failures since the last success.
type Streak struct {
	Since, LastAt sqldb.Time // zero if there are none
	Failures      int
	Error         string // the commonest
	Alarm         Alarm
	Evidence      Evidence

	HeldAt  sqldb.Time // zero unless the breaker has opened
	TrialAt sqldb.Time // when it next lets a message through
	Trials  int
}

// Evidence tells an outage from a few bad messages.
type Evidence struct {
	Recent  []int64      `json:"recent,omitempty"`  // the messages that failed last, each once, oldest first
	Fresh   int          `json:"fresh,omitempty"`   // failures of first attempts
	Charged int          `json:"charged,omitempty"` // failures that cost an attempt
	Errors  []ErrorCount `json:"errors,omitempty"`  // an example of each pattern
}

// Ramp is a breaker that has closed, and admits more and more.
type Ramp struct {
	RampAt, RampEnd sqldb.Time // zero if there is none
	Admitted        int
}

// Forward is the messages that failed during an outage, as far as they are still to be made due.
type Forward struct {
	IDs []int64 `json:"ids,omitempty"`

	// A sweep of the whole queue, in due order, for those that failed between two times.
	From  sqldb.Time `json:"from,omitempty"`
	Until sqldb.Time `json:"until,omitempty"` // zero if there is no sweep
	After Position   `json:"after,omitzero"`

	Batch  int        `json:"batch,omitempty"`  // how many the last step took
	StepAt sqldb.Time `json:"at,omitempty"`     // when that was
	Marker int64      `json:"marker,omitempty"` // one of them, which is to have run before the next step
}

// Pending reports whether any are.
func (f Forward) Pending() bool { return len(f.IDs) > 0 || f.Until != 0 }

type outageDetail struct {
	*Evidence
	Forward *Forward `json:"forward"`
}

var outageColumns = sqldb.Columns[Outage]{
	sqldb.Col("queue", func(o *Outage) any { return &o.Keyspace }),
	sqldb.Col("scope", func(o *Outage) any { return (*string)(&o.Scope) }),
	sqldb.Col("since", func(o *Outage) any { return &o.Since }),
	sqldb.Col("last_at", func(o *Outage) any { return &o.LastAt }),
	sqldb.Col("failures", func(o *Outage) any { return &o.Failures }),
	sqldb.Col("error", func(o *Outage) any { return &o.Error }),
	sqldb.Col("alarm", func(o *Outage) any { return (*string)(&o.Alarm) }),
	sqldb.Col("held_at", func(o *Outage) any { return &o.HeldAt }),
	sqldb.Col("trial_at", func(o *Outage) any { return &o.TrialAt }),
	sqldb.Col("trials", func(o *Outage) any { return &o.Trials }),
	sqldb.Col("ramp_at", func(o *Outage) any { return &o.RampAt }),
	sqldb.Col("ramp_end", func(o *Outage) any { return &o.RampEnd }),
	sqldb.Col("admitted", func(o *Outage) any { return &o.Admitted }),
	sqldb.Col("due_at", func(o *Outage) any { return &o.DueAt }),
	sqldb.Col("detail", func(o *Outage) any { return &o.detail }),
}

// ReadOutages reads the rows that meet a condition.
func ReadOutages(x sqldb.Session, condition string, values ...any) ([]*Outage, error) {
	rows, err := outageColumns.Select(x, "ack_outage WHERE "+condition, values...)
	for i := range rows { // one that was garbled by hand starts its counts again
		_ = json.Unmarshal([]byte(rows[i].detail), &outageDetail{&rows[i].Evidence, &rows[i].Forward})
	}
	return each.Pointer(rows), err
}

// OutagesOf reads the rows that some of a queue's scopes have.
func OutagesOf(x sqldb.Session, q Queue, scopes []Scope) (map[Scope]*Outage, error) {
	found := map[Scope]*Outage{}
	for chunk := range slices.Chunk(scopes, sqldb.BatchRows) {
		rows, err := ReadOutages(x, "queue = ? AND scope ?", q.Keyspace, ScopeList(chunk))
		if err != nil {
			return nil, err
		}
		for _, o := range rows {
			found[o.Scope] = o
		}
	}
	return found, nil
}

// ScopeList is a value for a statement.
func ScopeList(scopes []Scope) sqldb.OneOf {
	return each.Map(scopes, func(s Scope) string { return string(s) })
}

// StoreOutages writes whole rows.
func StoreOutages(x sqldb.Session, all []*Outage) error {
	for _, o := range all {
		text, _ := json.Marshal(outageDetail{&o.Evidence, &o.Forward})
		o.detail = string(text)
	}
	return outageColumns.Upsert(x, "ack_outage", "since", all)
}
