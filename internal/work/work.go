// Package work is how a handler asks the dispatcher for a transaction or a batch.
//
// The request goes through the handler's context, since nothing else survives every wrapper. One that embeds a
// Handler hides its other methods, one that rewrites the body may pass on a new Message, and a request that was
// returned as an error would reach the middleware in place of the message's result.
package work

import (
	"context"
	"time"

	"gorm.io/gorm"
)

// Plan says how to run messages of type M, which is *handlers.Message.
type Plan[M any] struct {
	// Tx runs them in a transaction that also acks them.
	Tx bool
	// Size and Wait bound a batch of messages with the same *Plan. Size 0 is no batch.
	Size int
	Wait time.Duration
	// Run may be called again with some or all of the messages. tx is nil unless Tx is set.
	// It returns the failures of single messages by index, and an error that concerns all others.
	Run func(ctx context.Context, tx *gorm.DB, messages []M) (map[int]error, error)
}

// Delivery is the dispatcher's side of one run of a handler.
type Delivery[M any] interface {
	// Run returns the message's own result. key is its idempotency key, or empty.
	Run(ctx context.Context, plan *Plan[M], m M, key string) error
	// QueueNames lists every name that the message's queue has had, its first name first.
	QueueNames() []string
}

// DeliveryKey is the key under which a handler's context has its [Delivery].
type DeliveryKey struct{}

// From returns nil outside a delivery.
func From[M any](ctx context.Context) Delivery[M] {
	d, _ := ctx.Value(DeliveryKey{}).(Delivery[M])
	return d
}

// Transactional is a handler that is known, before it runs, to ask for a transaction.
type Transactional interface{ Transactional() bool }

// IsTransactional reports whether h says so.
func IsTransactional[H any](h H) bool {
	t, ok := any(h).(Transactional)
	return ok && t.Transactional()
}

// IsWorkflow reports whether a handler runs a workflow, whose queue's timeout bounds a step and not a delivery.
func IsWorkflow[H any](h H) bool {
	w, ok := any(h).(interface{ RunsWorkflow() bool })
	return ok && w.RunsWorkflow()
}

// Routing is how a handler differs from one that competes for one routing key.
type Routing struct {
	Pattern   bool // its TableName has wildcards
	Broadcast bool // each process gets every message
}

// RoutingOf returns what h says of itself.
func RoutingOf[H any](h H) Routing {
	if r, ok := any(h).(interface{ Routing() Routing }); ok {
		return r.Routing()
	}
	return Routing{}
}
