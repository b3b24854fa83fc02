package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/acktable/acktable/dispatcher"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/admin"
)

// queues puts the registered handlers together with their settings and the middleware.
func (e *Engine) queues() (queues []dispatcher.Queue) {
	for _, name := range e.registry.Names() {
		settings := e.cfg.queue(name)
		q := dispatcher.Queue{Name: name, Handlers: map[string]handlers.HandleFunc{}, Policy: dispatcher.Policy{
			Timeout:    settings.Timeout,
			Workers:    settings.Workers,
			Attempts:   settings.Retry.Attempts,
			Backoff:    settings.Retry.Backoff,
			MaxBackoff: settings.Retry.MaxBackoff,
		}}
		for key, h := range e.registry[name] {
			q.Broadcast = work.RoutingOf(h).Broadcast
			q.Transactional = q.Transactional || work.IsTransactional(h)
			q.Workflow = q.Workflow || work.IsWorkflow(h)
			handle := handlers.HandleFunc(h.Handle)
			if most := work.DefaultsOf(h).Timeout; most > 0 && e.cfg.Queues[name].Timeout == 0 {
				handle = within(most, handle)
			}
			for _, middleware := range slices.Backward(e.cfg.Middleware) {
				handle = middleware(handle)
			}
			if q.Handlers[key] = handle; work.RoutingOf(h).Pattern {
				q.Handlers[key] = func(ctx context.Context, m *handlers.Message) error {
					return handle(work.WithPattern(ctx, h.TableName()), m)
				}
			}
		}
		queues = append(queues, q)
	}
	return queues
}

// within gives one handler less time than the rest of its queue.
func within(timeout time.Duration, handle handlers.HandleFunc) handlers.HandleFunc {
	return func(ctx context.Context, m *handlers.Message) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return handle(ctx, m)
	}
}

// defaultBreaker is the one that a queue's handlers ask for.
func (e *Engine) defaultBreaker(queue string) (b tables.Breaker) {
	for _, h := range e.registry[queue] {
		b.Failures = max(b.Failures, work.DefaultsOf(h).Failures)
	}
	return b
}

// declare stores the queues, and gives each its current name. It returns an audit that knows them.
func (e *Engine) declare(ctx context.Context, queues []dispatcher.Queue) (admin.Audit, error) {
	var declarations []admin.Declaration
	for _, q := range queues {
		settings := e.cfg.queue(q.Name)
		if e.registry[settings.RenamedFrom] != nil {
			return admin.Audit{}, fault.Invalid.Errorf("queue %q is renamed from %q, but both have handlers",
				q.Name, settings.RenamedFrom)
		}
		declarations = append(declarations, admin.Declaration{
			Name: q.Name, RenamedFrom: settings.RenamedFrom, Keys: slices.Sorted(maps.Keys(q.Handlers)),
			Broadcast: q.Broadcast,
			Order:     settings.Order,
			Limits:    Limits{settings.Concurrency, settings.Rate}.stored(), PerGroup: settings.PerGroup.stored(),

			DeadLetterTo: settings.DeadLetterTo,
			Breaker:      tables.Breaker(settings.Breaker), DefaultBreaker: e.defaultBreaker(q.Name),
		})
	}
	c, err := admin.Declare(ctx, e.store, declarations)
	if err != nil {
		return admin.Audit{}, err
	}
	log, declaredAs := e.cfg.Logger, map[string]string{}
	for i, d := range declarations {
		name := c.Queues.Current(d.Name)
		if other := declaredAs[name]; other != "" {
			return admin.Audit{}, fault.Conflict.Errorf(
				"%q and %q are one queue since a rename, but both have handlers", other, d.Name)
		}
		declaredAs[name] = d.Name
		if queues[i].Name = name; name != d.Name {
			log.Warn("the queue has been renamed, and runs under its new name", "queue", d.Name, "renamed_to", name)
		}
		if d.Broadcast && e.cfg.PublishOnly {
			log.Warn("a PublishOnly process gets no broadcasts; to get only those, register no other handlers "+
				"and leave PublishOnly out", "queue", name)
		}
		for _, former := range c.Queues.Names(name) { // under which older runs travel
			handlers := queues[i].Handlers
			if queues[i].Workflow && handlers[former] == nil && handlers[d.Name] != nil {
				handlers[former] = handlers[d.Name]
			}
		}
		for _, key := range d.Keys {
			switch text, isPattern := tables.SplitKey(key); {
			case !isPattern && tables.HasWildcard(text):
				log.Warn("the routing key is matched exactly; for wildcards use handlers.Topic, outside any wrapper",
					"queue", name, "table_name", text)
			case !c.Bindings.Stores(key, name):
				log.Warn("the binding is retired, so its handler gets no new messages",
					"queue", name, "table_name", text)
			}
		}
	}
	for name, q := range e.cfg.Queues {
		isScope := q == Queue{IdempotencyRetention: q.IdempotencyRetention} // of Engine.Once
		switch {
		case isScope || e.registry[name] != nil:
		case len(c.Bindings.Keys(c.Queues.Current(name))) == 0:
			log.Warn("the config has settings for a queue that does not exist", "queue", name)
		}
	}
	return admin.Audit{Known: c.Queues, Declared: declarations}, nil
}
