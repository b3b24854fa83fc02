package dispatcher

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/tables"
)

// Queue is a queue as this node runs it.
type Queue struct {
	Name     string
	Policy   Policy
	Handlers map[string]handlers.HandleFunc // by binding key
	// Transactional says that some of them need a connection each.
	Transactional bool
	// Workflow says that it runs one.
	Workflow bool
	// Broadcast says that each node runs all of its messages.
	Broadcast bool
}

// handler returns the one for a routing key itself, or else that of the narrowest pattern that matches it, or nil.
func (q *Queue) handler(tableName string) handlers.HandleFunc {
	if exact := q.Handlers[tableName]; exact != nil {
		return exact
	}
	var best string
	for key := range q.Handlers {
		if tables.Matches(key, tableName) && (best == "" || cmp.Or(tables.FixedWords(best)-tables.FixedWords(key),
			strings.Count(key, "#")-strings.Count(best, "#"), strings.Compare(key, best)) < 0) {
			best = key
		}
	}
	return q.Handlers[best]
}

// Handles reports whether any of its handlers takes a routing key.
func (q *Queue) Handles(tableName string) bool { return q.handler(tableName) != nil }

// Policy is how a queue's messages are run and retried.
type Policy struct {
	Timeout             time.Duration
	Workers             int // over all lanes; 0 for no cap
	Attempts            int
	Backoff, MaxBackoff time.Duration
}

// Registry holds handlers by queue and binding key.
type Registry map[string]map[string]handlers.Handler

// Add registers all of the handlers or, on an error, none.
func (r Registry) Add(all ...handlers.Handler) error {
	added := Registry{}
	for _, h := range all {
		if h != nil && added[h.Queue()] == nil {
			added[h.Queue()] = maps.Clone(r[h.Queue()])
		}
		if err := added.add(h); err != nil {
			return err
		}
	}
	maps.Copy(r, added)
	return nil
}

func (r Registry) add(h handlers.Handler) error {
	if h == nil {
		return errors.New("the handler is nil, has a nil function, or takes an interface instead of a payload type")
	}
	queue, tableName, routing := h.Queue(), h.TableName(), work.RoutingOf(h)
	if v, ok := h.(interface{ Validate() error }); ok {
		if err := v.Validate(); err != nil {
			return fmt.Errorf("the handler in queue %.100q: %w", queue, err)
		}
	}
	key, err := tableName, cmp.Or(
		tables.CheckName(fmt.Sprintf("the queue name of the handler for %.100q", tableName), queue),
		tables.CheckName(fmt.Sprintf("the routing key of the handler in queue %q", queue), tableName))
	if routing.Pattern {
		key, err = tables.PatternKey(tableName), cmp.Or(err, tables.CheckPattern(tableName))
	}
	if err != nil {
		return err
	}
	if r[queue][tableName] != nil || r[queue][tables.PatternKey(tableName)] != nil {
		return fmt.Errorf("queue %q already has a handler for %q; give the second a queue of its own", queue, tableName)
	}
	if r[queue] == nil {
		r[queue] = map[string]handlers.Handler{}
	}
	for _, other := range r[queue] {
		if work.RoutingOf(other).Broadcast != routing.Broadcast {
			return fmt.Errorf("only some handlers of queue %q are broadcast; give those a queue of their own", queue)
		}
		break // the others are like it
	}
	r[queue][key] = h
	return nil
}

// Names lists the queues in order.
func (r Registry) Names() []string { return slices.Sorted(maps.Keys(r)) }

func servesOf(cfg Config) tables.Serves {
	serves := tables.Serves{Bindings: tables.Bindings{}}
	for _, q := range cfg.Queues {
		for key := range q.Handlers {
			serves.Bindings.Add(key, q.Name)
		}
	}
	for _, p := range cfg.Pollers {
		serves.Pollers = append(serves.Pollers, p.Ack)
	}
	return serves
}
