// Package handlers is what an application implements to consume messages.
//
// Most handlers are made by [Func] from a function of a typed payload. What the
// function returns decides the message's fate: nil moves it to history, an error
// has it retried, and [RetryLater], [RetryAfter], [Snooze] and [Reject] ask for
// something else. [Tx], [Pipeline] and [BatchTx] make handlers whose writes to the
// database happen once.
package handlers

import (
	"context"
	"reflect"
	"time"

	"github.com/acktable/acktable/internal/work"
)

// Handler consumes one routing key for one queue. Handlers that share a queue
// name form one queue. Handle is called from many goroutines at once. If a handler
// has a method Validate() error, that must pass for it to be registered.
type Handler interface {
	// Queue is the durable name of this consumer.
	Queue() string
	// TableName is the routing key that it subscribes to.
	TableName() string
	// Handle does the work. Its context ends when the queue's timeout passes, the
	// node loses its lease or the grace period of Stop runs out.
	Handle(ctx context.Context, m *Message) error
}

// Message is one delivery of a message to a queue.
type Message struct {
	UID         string // the same in every queue and on every retry
	TableName   string // the routing key
	Queue       string
	Body        []byte
	Key         string // the business key, if the publisher gave one
	Group       string // the tenant or other group, if the publisher gave one
	Remark      string
	Headers     map[string]string
	AckValue    int       // the row's ack column
	Attempt     int       // 1 on the first delivery
	LastAttempt bool      // a failure now makes it a dead letter
	PublishedAt time.Time // by the database's clock

	// Acknowledger provides m.Ack and m.Nack. Only [ManualAck] handlers need them.
	Acknowledger
}

// HandleFunc has the signature of [Handler]'s Handle.
type HandleFunc func(ctx context.Context, m *Message) error

// Middleware wraps every delivery, for tracing, logging or setting up a context.
type Middleware func(next HandleFunc) HandleFunc

// Raw makes a handler that receives messages as they are, whatever their bodies hold.
func Raw(queue, tableName string, fn HandleFunc) Handler {
	if fn == nil {
		return nil // Register reports it
	}
	return funcHandler{queue: queue, tableName: tableName, fn: fn}
}

type funcHandler struct {
	queue, tableName string
	fn               HandleFunc
	tx               bool
	payload          reflect.Type // nil unless the routing key is that type's
	routing          work.Routing
	fault            error         // for Register to report
	defaults         work.Defaults // of the handler that it wraps
}

func (h funcHandler) Queue() string                                { return h.queue }
func (h funcHandler) TableName() string                            { return h.tableName }
func (h funcHandler) Transactional() bool                          { return h.tx }
func (h funcHandler) QueueDefaults() work.Defaults                 { return h.defaults }
func (h funcHandler) Routing() work.Routing                        { return h.routing }
func (h funcHandler) PayloadType() reflect.Type                    { return h.payload }
func (h funcHandler) Validate() error                              { return h.fault }
func (h funcHandler) Handle(ctx context.Context, m *Message) error { return h.fn(ctx, m) }
