package tables

import (
	"github.com/acktable/acktable/tables/sqldb"
)

// Reason is why a message is not due, as ack_message.waits_for stores it. A publisher's delay has none.
type Reason string

// The reasons.
const (
	ForRetry  Reason = "retry"  // its handler failed
	ForSnooze Reason = "snooze" // its handler put it off
	ForOrder  Reason = "order"  // an earlier message holds its business key
	ForUnique Reason = "unique" // a message with its unique key is running

	ForDebounce Reason = "debounce" // its unique key has not been quiet for long enough

	// Those around an outage.
	ForFixedRetry Reason = "fixed_retry" // it failed, and the end of an outage does not shorten its wait
	ForRecovery   Reason = "recovery"    // it was made due early, so its next failure costs no attempt

	// Those of a workflow's run.
	ForSleep    Reason = "sleep"
	ForSignal   Reason = "signal"
	ForChildren Reason = "children"
	ForStart    Reason = "start" // only in ack_run: it was started with a delay
)

const (
	// Never is the due time of a message that only a release can make due.
	Never sqldb.Time = 1 << 62
	// NeverFrom is the least due time that means Never. Schema version 1 added the former due time to it.
	NeverFrom sqldb.Time = 1 << 61
)

// Parked reports whether the message waits for a release, and for no time.
func (m *Message) Parked() bool { return m.DueAt >= NeverFrom }

// Fit reports whether it has neither expired nor a body over the size limit.
func (m *Message) Fit(now sqldb.Time, maxBody int) bool {
	return m.Size <= maxBody && (m.ExpiresAt == 0 || m.ExpiresAt >= now)
}

// State is where a row of ack_message stands.
type State string

// The states.
const (
	Due       State = "due"
	Running   State = "running"
	Scheduled State = "scheduled"
	Retrying  State = "retrying"
	Blocked   State = "blocked"
)

// StateAt is the state of a row that no node holds. Version 1 stored no reasons, so a retry goes by the attempts.
func (m *Message) StateAt(now sqldb.Time) State {
	switch {
	case m.DueAt <= now:
		return Due
	case m.Parked() || m.WaitsFor == ForUnique:
		return Blocked
	case m.Attempts > 0 && m.WaitsFor != ForSnooze || m.WaitsFor == ForRetry || m.WaitsFor == ForFixedRetry:
		return Retrying
	default:
		return Scheduled
	}
}
