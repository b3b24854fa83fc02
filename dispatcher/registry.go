package dispatcher

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/tables"
)

// Queue is a queue as this node runs it.
type Queue struct {
	Name     string
	Policy   Policy
	Handlers map[string]handlers.HandleFunc // by routing key
	// Transactional says that some of them need a connection each.
	Transactional bool
	// Workflow says that it runs one.
	Workflow bool
}

// Policy is how a queue's messages are run and retried.
type Policy struct {
	Timeout             time.Duration
	Workers             int // over all lanes; 0 for no cap
	Attempts            int
	Backoff, MaxBackoff time.Duration
}

// Registry holds handlers by queue and routing key.
type Registry map[string]map[string]handlers.Handler

// Add registers all of the handlers or, on an error, none.
func (r Registry) Add(all ...handlers.Handler) error {
	seen := map[[2]string]bool{}
	for _, h := range all {
		if h == nil {
			return errors.New("the handler is nil, has a nil function, or takes an interface instead of a payload type")
		}
		queue, tableName := h.Queue(), h.TableName()
		if v, ok := h.(interface{ Validate() error }); ok {
			if err := v.Validate(); err != nil {
				return fmt.Errorf("the handler in queue %.100q: %w", queue, err)
			}
		}
		if err := cmp.Or(
			tables.CheckName(fmt.Sprintf("the queue name of the handler for %.100q", tableName), queue),
			tables.CheckName(fmt.Sprintf("the routing key of the handler in queue %q", queue), tableName),
		); err != nil {
			return err
		}
		pair := [2]string{queue, tableName}
		if seen[pair] || r[queue][tableName] != nil {
			return fmt.Errorf("queue %q already has a handler for %q; give the second a queue of its own",
				queue, tableName)
		}
		seen[pair] = true
	}
	for _, h := range all {
		if r[h.Queue()] == nil {
			r[h.Queue()] = map[string]handlers.Handler{}
		}
		r[h.Queue()][h.TableName()] = h
	}
	return nil
}

// Names lists the queues in order.
func (r Registry) Names() []string { return slices.Sorted(maps.Keys(r)) }

func servesOf(cfg Config) tables.Serves {
	serves := tables.Serves{Bindings: tables.Bindings{}}
	for _, q := range cfg.Queues {
		for tableName := range q.Handlers {
			serves.Bindings.Add(tableName, q.Name)
		}
	}
	for _, p := range cfg.Pollers {
		serves.Pollers = append(serves.Pollers, p.Ack)
	}
	return serves
}
