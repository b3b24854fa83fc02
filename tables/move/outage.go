package move

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// This file decides how an outage begins and ends. tend.go does its I/O, breaker.go is its part of the gate, and
// forward.go makes its messages due again.

const (
	// Everything fails once this many messages have failed their first attempts in a row, or this many any attempt.
	// So a few bad messages that are retried in a quiet queue are no outage.
	freshEvidence, anyEvidence = 3, 20
	// A streak keeps the ids of this many messages, this many kinds of error, and this much of each.
	recentFailures, errorKinds, errorLength = 1000, 10, 200
	// One that has not grown for this long is forgotten.
	streakKept = 7 * 24 * time.Hour
	// A trial that nobody has taken after this long has found no message due.
	trialOverdue = time.Second
)

// Seen is what one node has seen of a scope's runs: its last success, and the failures since then that it has not
// yet reported.
type Seen struct {
	Success  Run // zero if there was none
	Failures []Run
	More     int    // failures that are not listed
	Stop     string // the error of a handler that wants the queue stopped
}

// Run is one run of a handler. Its times are the host's.
type Run struct {
	ID           int64
	Began, Ended time.Time
	Error        string
	Trial        bool
	Free         bool // of charge
	Fresh        bool // it was the message's first attempt
}

// Fail adds a failure.
func (s *Seen) Fail(run Run) {
	if len(s.Failures) < recentFailures {
		s.Failures = append(s.Failures, run)
	} else {
		s.More++
	}
}

// Change is a step in an outage that people should hear of.
type Change struct {
	Kind  ChangeKind
	Queue string
	Scope tables.Scope
	tables.Streak
	At sqldb.Time
}

// ChangeKind says which.
type ChangeKind int

// A breaker opens and closes at once. An alarm waits until the failures have lasted, and only then is there a recovery.
const (
	Opened ChangeKind = iota
	Closed
	Alarmed
	Recovered
)

// course is an outage at one moment.
type course struct {
	*tables.Outage
	queue  tables.Queue
	policy OutagePolicy
	now    sqldb.Time
	host   time.Time // the same moment

	changes []Change
}

func (c *course) at(t time.Time) sqldb.Time { return c.now.Add(t.Sub(c.host)) }

func (c *course) note(kind ChangeKind) {
	c.changes = append(c.changes, Change{kind, c.queue.Name, c.Scope, c.Streak, c.now})
}

// advance takes in the time that has passed, and what a node has seen.
func (c *course) advance(seen Seen) {
	// Times from a clock that was wrong would keep any success from counting.
	c.Since, c.LastAt, c.HeldAt = min(c.Since, c.now), min(c.LastAt, c.now), min(c.HeldAt, c.now)
	if c.RampEnd <= c.now || c.RampAt > c.now {
		c.Ramp = tables.Ramp{}
	}
	if c.Since != 0 && c.now.Sub(c.LastAt) >= streakKept {
		c.Streak = tables.Streak{}
	}
	if c.HeldAt != 0 && !c.queue.Breaker.Guards(c.Scope) { // it has been removed
		c.HeldAt = 0
		c.bringBack()
	}
	if c.endedBy(seen.Success) {
		c.recover()
	}
	c.count(seen)
	if c.trips() {
		c.HeldAt, c.TrialAt, c.Ramp = c.now, c.now.Add(trialWait(0)), tables.Ramp{}
		c.note(Opened)
	}
	switch {
	case seen.Stop != "" && (c.Alarm != tables.Stopped || !c.queue.Paused):
		c.Alarm, c.Error = tables.Stopped, clip(seen.Stop)
		c.note(Alarmed)
	case c.Alarm == tables.Stopped && !c.queue.Paused: // a person has resumed it
		c.Alarm = tables.Failing
	case c.Alarm == "" && c.evident() && c.now.Sub(c.Since) >= c.policy.FailingAfter:
		c.Alarm = tables.Failing
		c.note(Alarmed)
	}
}

// endedBy reports whether a success ends the streak. One that began before a breaker opened proves nothing.
func (c *course) endedBy(success Run) bool {
	switch {
	case c.Since == 0 || success.Ended.IsZero() || c.Alarm == tables.Stopped && c.queue.Paused:
		return false
	case c.HeldAt != 0:
		return success.Trial || c.at(success.Began) >= c.HeldAt
	}
	return c.at(success.Ended) >= c.Since
}

func (c *course) recover() {
	if c.HeldAt != 0 {
		if c.note(Closed); !c.policy.AtOnce {
			c.Ramp = rampAfter(c.now.Sub(c.HeldAt), c.now)
		}
	}
	if c.Alarm != "" {
		c.note(Recovered)
	}
	if c.HeldAt != 0 || c.Alarm != "" {
		c.bringBack()
	}
	c.Streak = tables.Streak{}
}

// bringBack has the streak's messages come forward, from the slowest pace. A group's are few, since it has a breaker.
func (c *course) bringBack() {
	f := tables.Forward{IDs: c.Forward.IDs, StepAt: c.now}
	if c.Scope == tables.WholeQueue {
		f.From, f.Until = min(cmp.Or(c.Forward.From, c.Since), c.Since), c.now.Add(forwardStep)
	} else {
		f.IDs = append(f.IDs, c.Evidence.Recent...)
	}
	c.Forward = f
}

func (c *course) count(seen Seen) {
	e := &c.Evidence
	for _, run := range seen.Failures {
		if run.Trial && c.HeldAt == 0 { // a slow one, which another trial has overtaken
			c.Forward.IDs, c.Forward.StepAt = append(c.Forward.IDs, run.ID), c.now
			continue
		}
		at := c.at(run.Ended)
		if at < c.RampAt && seen.Stop == "" { // of the outage that has ended
			continue
		}
		if c.Alarm == "" || c.Since == 0 {
			c.Since = min(cmp.Or(c.Since, at), at)
		} else if at < c.Since { // which alerts know the outage by, so a late report must not move it
			c.Forward.From = min(cmp.Or(c.Forward.From, at), at)
		}
		c.LastAt, c.Failures = max(c.LastAt, at), c.Failures+1
		e.Recent = append(slices.DeleteFunc(e.Recent, func(id int64) bool { return id == run.ID }), run.ID)
		e.Recent = e.Recent[max(len(e.Recent)-recentFailures, 0):]
		if !run.Free {
			if e.Charged++; run.Fresh {
				e.Fresh++
			}
		}
		e.Errors = withError(e.Errors, clip(run.Error))
	}
	if c.Since != 0 {
		c.Failures += seen.More
	}
	if len(e.Errors) > 0 && c.Alarm != tables.Stopped {
		c.Error = slices.MaxFunc(e.Errors, func(a, b tables.ErrorCount) int { return a.Count - b.Count }).Error
	}
}

func clip(text string) string { return fmt.Sprintf("%.*s", errorLength, text) }

// withError counts an error under its pattern. A new one takes the place of the rarest, so the commonest stays.
func withError(all []tables.ErrorCount, text string) []tables.ErrorCount {
	pattern, rarest := tables.PatternOf(text), 0
	for i, e := range all {
		if e.Error == text || tables.PatternOf(e.Error) == pattern {
			all[i].Count++
			return all
		}
		if e.Count < all[rarest].Count {
			rarest = i
		}
	}
	if len(all) == errorKinds {
		all = slices.Delete(all, rarest, rarest+1)
	}
	return append(all, tables.ErrorCount{Error: text, Count: 1})
}

func (c *course) trips() bool {
	b := c.queue.Breaker
	return c.HeldAt == 0 && b.Guards(c.Scope) &&
		c.Failures >= b.Failures && len(c.Evidence.Recent) >= min(b.Failures, recentFailures)
}

// evident reports whether the streak is an outage. A group's is one only once its breaker has opened.
func (c *course) evident() bool {
	e := c.Evidence
	return c.HeldAt != 0 || c.Scope == tables.WholeQueue &&
		(e.Fresh >= freshEvidence || min(len(e.Recent), e.Charged) >= anyEvidence)
}

// starved reports whether the breaker has no message to try.
func (c *course) starved() bool { return c.HeldAt != 0 && c.now.Sub(c.TrialAt) >= trialOverdue }

// mayForward is false while the service fails again.
func (c *course) mayForward() bool {
	return c.Forward.Pending() && c.HeldAt == 0 && len(c.Evidence.Recent) < anyEvidence
}

// nextAt is when there is next something to do, or zero if the outage is over.
func (c *course) nextAt() (at sqldb.Time) {
	by := func(concerned bool, t sqldb.Time) {
		if concerned {
			at = min(cmp.Or(at, t), t)
		}
	}
	by(c.Since != 0, c.LastAt.Add(streakKept))
	by(c.Alarm == "" && c.evident(), c.Since.Add(c.policy.FailingAfter))
	by(c.HeldAt != 0 && !c.starved(), c.TrialAt.Add(trialOverdue))
	by(c.RampEnd != 0, c.RampEnd)
	by(c.mayForward(), c.now.Add(forwardStep))
	return at
}
