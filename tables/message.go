// Package tables holds the engine's rows, and the reads that its three jobs share: package move takes messages from
// their publish to history, admin changes them for operators, and report counts and finds them.
//
// All are internal to acktable: applications import engine and handlers, and nothing here is kept compatible
// between releases.
package tables

import (
	"github.com/google/uuid"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables/sqldb"
)

// The widths of the text columns, in characters.
const (
	MaxUID     = 64
	MaxName    = 100 // of a routing key, queue or lane
	MaxKey     = 191
	MaxRemark  = 1000
	MaxHeaders = 4000
	MaxError   = 2000
)

// LaneWidth is how many ack values a lane spans. Its first two are fresh rows,
// and the rest belong to its retry poller.
const (
	LaneWidth   = 100
	RetryOffset = 2
)

// PollerOf returns the lowest ack taken by the poller of this ack, as the poller
// column does for an ack that is not negative.
func PollerOf(ack int) int {
	base := ack - ack%LaneWidth
	if ack-base < RetryOffset {
		return base
	}
	return base + RetryOffset
}

// Message is a row of ack_message or of ack_history.
type Message struct {
	ID        int64 // in history, the hisid
	UID       string
	TableName string
	Body      string
	Size      int // of the body in bytes, even if it was not loaded
	Remark    string
	Ack       int
	Key       string
	Group     string
	UniqueKey string
	RunKey    string // of the run that travels as this message
	Headers   string // a JSON object of strings, or empty
	Priority  int
	CreatedAt sqldb.Time
	ExpiresAt sqldb.Time // zero for never
	Queue     string     // empty until the row belongs to one queue
	Attempts  int
	Error     string // the last

	// Only in ack_message.
	DueAt      sqldb.Time
	WaitsFor   Reason
	Crashes    int
	SkipQueues string // a JSON list of the queues that an unrouted row is withdrawn from

	// Only in history.
	Outcome    Outcome
	FinishedAt sqldb.Time

	Hold
}

// Hold is what a claim has learnt about a message that it took.
type Hold struct {
	ClaimedAt sqldb.Time
	Ordered   bool       // it holds its business key in an ordered queue
	Counted   bool       // against its group's concurrency
	Trial     bool       // it is the one message that an open breaker lets through
	Share     string     // names its unique key in the node's [Shares], until its handler returns
	Deadline  sqldb.Time // the end of its longest wait, if it is debounced and has repeats
}

// CopyFor returns the message as another queue gets it.
func (m *Message) CopyFor(queue string) *Message {
	c := *m
	c.Queue, c.Attempts, c.Crashes, c.WaitsFor = queue, 0, 0, ""
	return &c
}

// Afresh returns the message as a new one of its lane, due now.
func (m *Message) Afresh() *Message {
	c := *m
	c.Ack, c.DueAt = c.Ack-c.Ack%LaneWidth, 0
	return &c
}

// Stream names the rows that one seek in the poll index finds in due order.
type Stream struct {
	TableName string
	Queue     string
	Poller    int
	Priority  int
	Crashes   int
}

// Stream returns the stream that m is in.
func (m *Message) Stream() Stream {
	return Stream{m.TableName, m.Queue, PollerOf(m.Ack), m.Priority, m.Crashes}
}

// Outcome is how a message ended in one queue.
type Outcome string

// The values of ack_history.outcome.
const (
	Done      Outcome = "done"
	Duplicate Outcome = "duplicate"
	Dead      Outcome = "dead"
	Expired   Outcome = "expired"
	Cancelled Outcome = "cancelled"
	Discarded Outcome = "discarded"
)

// TooLarge is the error for a body over the size limit.
func TooLarge(size, limit int) error {
	return fault.TooLarge.Errorf("the body has %d bytes, over the limit of %d (MaxBodyBytes)", size, limit)
}

// NewUID returns a UUIDv7.
func NewUID() string { return uuid.Must(uuid.NewV7()).String() }

// Outcomes lists the values of ack_history.outcome.
var Outcomes = []Outcome{Done, Duplicate, Dead, Expired, Cancelled, Discarded}
