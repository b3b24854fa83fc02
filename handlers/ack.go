package handlers

import (
	"context"
	"errors"

	"github.com/acktable/acktable/internal/work"
)

// Acknowledger settles a message before its handler returns. The first call
// decides, whatever the handler returns afterwards. Ack may be repeated; any other
// later call, and any call after the handler has returned, fails.
type Acknowledger interface {
	// Ack moves the message to history, and returns nil once that has committed.
	Ack() error
	// Nack settles the message as if the handler had returned reason, which may be
	// an [Outcome]. It takes effect when the handler returns.
	Nack(reason error) error
}

// ErrNotAcked is the failure of a [ManualAck] handler that returns nil without
// having called Ack or Nack.
var ErrNotAcked = work.ErrNotAcked

// ManualAck makes h responsible for calling m.Ack or m.Nack. Returning without
// either counts as a failure, so the message is delivered again.
func ManualAck(h Handler) Handler {
	return wrap(h, func(ctx context.Context, m *Message) error {
		watched, witness := *m, &work.Witness{Inner: m.Acknowledger, Manual: true}
		watched.Acknowledger = witness
		return witness.Result(h.Handle(ctx, &watched))
	})
}

// AutoAck acks each message before h runs, so h sees it at most once. A failure
// of h is logged and not retried.
func AutoAck(h Handler) Handler {
	return wrap(h, func(ctx context.Context, m *Message) error {
		if err := m.Ack(); err != nil {
			return err
		}
		return h.Handle(ctx, m)
	})
}

func wrap(h Handler, fn HandleFunc) Handler {
	if h == nil {
		return nil // Register reports it
	}
	wrapped := funcHandler{queue: h.Queue(), tableName: h.TableName(), routing: work.RoutingOf(h), fn: fn}
	wrapped.defaults = work.DefaultsOf(h)
	if inner, ok := h.(funcHandler); ok {
		wrapped.payload = inner.payload
	}
	if v, ok := h.(validator); ok {
		wrapped.fault = v.Validate()
	}
	if work.IsTransactional(h) {
		wrapped.fault = errors.New("a transactional handler is acked by its commit, so it takes no other ack mode")
	}
	return wrapped
}
