package engine

import (
	"log/slog"
	"time"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/tables"
)

// Forever is the Retention that keeps history for good.
const Forever time.Duration = -1

// Unlimited removes the stored limit, as a Queue's Concurrency, the Count of its Rate or the Failures of its Breaker.
const Unlimited = -1

// Nowhere is a Queue's DeadLetterTo that removes the one that is stored.
const Nowhere = tables.Nowhere

// Config tunes an engine. The zero value is fit for production: a field left at
// zero takes its default. [ParseConfig] reads one from YAML.
type Config struct {
	// Prefix starts the name of every table. Default "ack_".
	Prefix string `yaml:"prefix"`
	// Environment, such as "staging", pins the database to that name. From then on a process
	// with another name, or none, is refused before it writes.
	Environment string `yaml:"environment"`

	// Workers is how many handlers the general lane runs at once. Default 32.
	Workers int `yaml:"workers"`
	// RetryWorkers is the same for the retry lane. Default a quarter of Workers.
	RetryWorkers int `yaml:"retry_workers"`
	// PollInterval is how often an idle lane looks for rows. Default 100 ms.
	PollInterval time.Duration `yaml:"poll_interval"`
	// Lanes declares the special lanes. One named "general" has only TableNames, and takes those out of theirs.
	Lanes []Lane `yaml:"lanes"`
	// OnlyLanes limits this process to the named lanes: "general", "retry" or a
	// special lane. Default all of them.
	OnlyLanes []string `yaml:"only_lanes"`
	// PublishOnly makes this process poll no lane, whatever handlers it registers.
	PublishOnly bool `yaml:"publish_only"`

	// Timeout is when a handler's context is cancelled. Default 5 minutes.
	Timeout time.Duration `yaml:"timeout"`
	// Retry is what follows a failure.
	Retry Retry `yaml:"retry"`
	// Retention is how long history is kept, or Forever. Default 30 days. Dead
	// letters are never purged.
	Retention time.Duration `yaml:"-"`
	// Queues overrides settings for single queues, by name.
	Queues map[string]Queue `yaml:"-"`
	// Schedules publish messages at set times, while the engine runs.
	Schedules []Schedule `yaml:"schedules"`

	// MaxBodyBytes is the size limit of a body. Default 4 MiB, at most 16 MiB.
	MaxBodyBytes int `yaml:"max_body_bytes"`
	// Encryption has the keys with which bodies are stored encrypted. Default none.
	Encryption Encryption `yaml:"encryption"`
	// Lease is how long a node may be silent before others take over its messages.
	// Default 10 s, at least 1 s.
	Lease time.Duration `yaml:"lease"`
	// StopGrace is how long Stop lets running handlers finish. Default 20 s.
	StopGrace time.Duration `yaml:"stop_grace"`
	// StuckAfter is how long a message may be due before it is reported. Default 10 minutes.
	StuckAfter time.Duration `yaml:"stuck_after"`
	// FailingAfter is how long everything in a queue may fail before it is reported. Default 15 s.
	FailingAfter time.Duration `yaml:"failing_after"`

	// Middleware wraps every handler, the first outermost.
	Middleware []handlers.Middleware `yaml:"-"`
	// OnPublish is called around every publish, for tracing.
	OnPublish PublishHook `yaml:"-"`
	// Logger receives failures and alerts, never payloads. Default slog.Default().
	Logger *slog.Logger `yaml:"-"`
	// OnAlert is called with each alert, one at a time, on a goroutine of its own. An
	// alert reaches only one of the processes that set it.
	OnAlert func(Alert) `yaml:"-"`
}

// Lane declares a special lane: a hundred ack values with workers of their own.
type Lane struct {
	// Name identifies the lane in every process and release.
	Name string `yaml:"name"`
	// Ack is the lane's base, a positive multiple of 100. By default it is the
	// highest allocated base plus 100, and is then remembered in the database.
	Ack int `yaml:"ack"`
	// TableNames are the routing keys that are published into this lane. Start and Migrate store that for all
	// processes, and a key stays until it is given another lane.
	TableNames []string `yaml:"table_names"`
	// Workers run the lane's fresh rows. Default Config.Workers.
	Workers int `yaml:"workers"`
	// RetryWorkers run its rows that have failed twice. Default a quarter of Workers.
	RetryWorkers int `yaml:"retry_workers"`
	// PollInterval defaults to Config.PollInterval.
	PollInterval time.Duration `yaml:"poll_interval"`
}

// Retry is a retry policy: one quick retry, then exponential backoff with jitter,
// then a dead letter.
type Retry struct {
	// Attempts is how many failures make a dead letter. Default 20.
	Attempts int `yaml:"attempts" zero:"write 1 for no retry, or leave it out for the default"`
	// Backoff is the first wait after the quick retry, and then doubles. Default 2 s.
	Backoff time.Duration `yaml:"backoff"`
	// MaxBackoff caps the wait. Default 24 h.
	MaxBackoff time.Duration `yaml:"max_backoff"`
}

// Queue holds one queue's settings. A field left at zero follows the Config.
type Queue struct {
	Timeout   time.Duration `yaml:"timeout"`
	Retry     Retry         `yaml:"retry"`
	Retention time.Duration `yaml:"-"`
	// IdempotencyRetention is how long idempotency keys are kept. Default Forever.
	IdempotencyRetention time.Duration `yaml:"-"`
	// Workers caps how many of the queue's handlers run at once in this process.
	Workers int `yaml:"workers"`
	// AckMode applies [handlers.ManualAck] or [handlers.AutoAck] to all of them.
	AckMode AckMode `yaml:"ack_mode"`

	// The rest are stored by the Start of a process that registers the queue, and bind all nodes.
	// One that is left at zero keeps what is stored.

	// Order makes the queue run one message per business key at a time, in the order of their
	// publishing. It stays so until a config says Unordered.
	Order Order `yaml:"order"`
	// Concurrency caps how many of its messages run at once across all nodes. [Unlimited] removes the cap.
	Concurrency int `yaml:"-"`
	// Rate caps how often they start across all nodes. In YAML it is such as 500/s or 10/5m, or none.
	Rate Rate `yaml:"-"`
	// PerGroup limits each of its groups in the same two ways. See [WithGroup].
	PerGroup Limits `yaml:"-"`
	// Breaker holds the queue, or each of its groups, while everything fails. A webhook's queue has one by default.
	Breaker Breaker `yaml:"-"`
	// DeadLetterTo is a routing key. The commit that makes a dead letter also publishes its body under that key,
	// for a handler that reads [handlers.Message.DeadLetter]. [Nowhere] removes it.
	DeadLetterTo string `yaml:"-"`
	// RenamedFrom is the queue's former name, whose backlog and keys it takes over.
	RenamedFrom string `yaml:"renamed_from"`
}

// Order says whether a queue keeps the order of each business key.
type Order = tables.Order

// The orders. Messages with no key are never held back.
const (
	// ByKey has a dead letter hold its key until it is replayed or discarded.
	ByKey = tables.ByKey
	// ByKeyCarryOn goes on to the next message after a dead letter.
	ByKeyCarryOn = tables.ByKeyCarryOn
	// Unordered ends an order that was declared before.
	Unordered = tables.Unordered
)

// Rate is Count messages in each Per, evenly spaced. Per defaults to a second. A Count of [Unlimited]
// removes the rate.
type Rate struct {
	Count int
	Per   time.Duration
}

// AckMode says what acks a queue's messages. By default, returning nil does.
type AckMode string

// The other modes.
const (
	ManualAck AckMode = "manual"
	AutoAck   AckMode = "auto"
)

func (mode AckMode) apply(h handlers.Handler) handlers.Handler {
	switch mode {
	case ManualAck:
		return handlers.ManualAck(h)
	case AutoAck:
		return handlers.AutoAck(h)
	default:
		return h
	}
}
