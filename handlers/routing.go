package handlers

import (
	"context"
	"errors"

	"github.com/acktable/acktable/internal/work"
)

// Topic is [Raw] for every routing key that matches a pattern. As in AMQP, dots part a key's words, * stands for one
// word and # for any number of them: "order.*" takes "order.paid", and "order.#" also "order" and "order.eu.paid".
//
// A queue gets a message once, however many of its handlers match. The one for that very key runs, or else the
// pattern with the most words that are no wildcards.
func Topic(queue, pattern string, fn HandleFunc) Handler {
	if fn == nil {
		return nil // Register reports it
	}
	return funcHandler{queue: queue, tableName: pattern, routing: work.Routing{Pattern: true}, fn: fn}
}

// Broadcast gives each message to h in every process that is running, as for emptying a local cache. Within a process
// the messages of a queue run one at a time. One that fails is retried there, and is forgotten when the process stops.
//
// Call it last, around any wrapper of your own.
func Broadcast(h Handler) Handler {
	if h == nil {
		return nil // Register reports it
	}
	all, _ := wrap(h, func(ctx context.Context, m *Message) error {
		if work.From[*Message](ctx) != nil {
			return errors.New("a wrapper hides this handler's Broadcast, so only one process would run it; " +
				"put Broadcast around the wrapper")
		}
		return h.Handle(ctx, m)
	}).(funcHandler)
	if all.routing.Broadcast = true; work.IsTransactional(h) || work.IsWorkflow(h) {
		all.fault = errors.New("a transactional handler or a workflow takes effect once, so it cannot be broadcast")
	}
	return all
}
