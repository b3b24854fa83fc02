package main

import "time"

const (
	accounts = 100
	// A balance is the sum of this many rows. With one, row locks would run the handlers one
	// at a time, and hide the races that the engine must win by itself.
	stripes = 64
	// Each tick of the schedule moves this much from account 0 to account 1.
	tickCents = 7

	// The limits of the two queues that get each notice. That of sms on concurrency bounds how many of its
	// messages can have been admitted and not have started, however slow the machine.
	mailConcurrency, smsConcurrency, smsPerSecond = 3, 4, 20
	// Each tenant's parcels run this many at a time.
	tenantConcurrency, tenants = 2, 40
	// Notices come in bursts, so that the limits have something to hold back.
	noticeBurst, noticeEvery = 20, 2 * time.Second
)

// movement is the body of every message that a publisher sends.
type movement struct {
	From, To int
	Cents    int64
	Hiccup   bool `json:",omitempty"` // its first attempt fails, after writing
	// An ordered message's key, and its place among those of its publisher.
	Line string `json:",omitempty"`
	Seq  int    `json:",omitempty"`
	// An edit's unique key, and its place among the edits that have committed.
	Document, Version int `json:",omitempty"`
}

func (m movement) body() movement { return m }

type (
	transfer struct{ movement } // to one queue
	payment  struct{ movement } // fans out to a debit and a credit
	entry    struct{ movement } // to an ordered queue
	posting  struct{ movement } // fans out to that queue and an unordered one
	refund   struct{ movement } // has a transaction of its own, which publishes a receipt
	receipt  struct{ movement } // has a plain handler
	notice   struct{ movement } // fans out to a queue with a concurrency limit and one with a rate
	edit     struct{ movement } // has a unique key, and fans out to two plain handlers
	reminder struct{ movement } // fans out to a transactional and a plain handler, and is cancelled
	parcel   struct{ movement } // to a queue with a limit for each group, a breaker and a follow-up
	returned struct{ movement } // that follow-up
	tick     struct{ ScheduledAt time.Time }
)

func (transfer) TableName() string { return "transfer" }
func (payment) TableName() string  { return "payment" }
func (entry) TableName() string    { return "entry" }
func (posting) TableName() string  { return "posting" }
func (refund) TableName() string   { return "refund" }
func (receipt) TableName() string  { return "receipt" }
func (notice) TableName() string   { return "notice" }
func (edit) TableName() string     { return "edit" }
func (reminder) TableName() string { return "reminder" }
func (parcel) TableName() string   { return "parcel" }
func (returned) TableName() string { return "returned" }
func (tick) TableName() string     { return "tick" }

func receiptUID(refundUID string) string { return refundUID + "/receipt" }

// balance is one stripe of an account, which is its ID modulo the number of accounts.
type balance struct {
	ID    int `gorm:"primaryKey;autoIncrement:false"`
	Cents int64
}

// sale is the business row of a publisher's transaction.
type sale struct {
	ID string `gorm:"primaryKey;size:64"`
}

// document is locked by each edit until it commits, so versions rise in the order of the commits.
type document struct {
	ID      int `gorm:"primaryKey;autoIncrement:false"`
	Version int
}

// journalRow records that an ordered message ran. IDs rise in the order of the runs.
type journalRow struct {
	ID  int64
	UID string `gorm:"size:64"`
}

// record is a line of a publisher's log. One with the messages comes before the transaction
// ends, and one with the outcome after. With no outcome, the transaction is in doubt.
type record struct {
	Sale     string
	Messages []sent         `json:",omitempty"`
	Cancels  []cancellation `json:",omitempty"`
	Wires    []wire         `json:",omitempty"`
	Outcome  outcome        `json:",omitempty"`
}

// cancellation is what CancelTx reported of a reminder.
type cancellation struct {
	UID             string
	Cancelled, Done int
	TooLate         bool
	BeforeDue       bool // the call returned before the reminder's delay was over
}

// handled is a line of a worker's log: a run of a plain handler that went to its end.
type handled struct {
	Queue, UID string
	Start, End int64 // in microseconds, by the clock that all the processes share
	Old        bool  `json:",omitempty"` // on the first release
	movement
}

// round is what the harness asks of a publisher: a sale and what comes with it, or else some wires.
type round struct {
	Wires   int
	Notices int
	// Document is the one to edit. With 0 there are no edits, cancels or groups, which the first release lacks.
	Document int
}

type outcome string

const (
	committed  outcome = "committed"
	rolledBack outcome = "rolled back"
)

type sent struct {
	UID, TableName string
	Group          string        `json:",omitempty"`
	Delay          time.Duration `json:",omitempty"`
	movement
}
