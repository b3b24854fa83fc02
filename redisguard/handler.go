package redisguard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/work"
)

// busyDelay is how long a message waits while another holds its key.
const busyDelay = time.Second

// KeyFunc names the work that a message asks for. Keys are per queue, and compare
// byte for byte. An error or an empty key fails the message, as a handler's error does.
type KeyFunc func(ctx context.Context, m *handlers.Message) (string, error)

// Payload derives the key from the body, decoded and validated as by [handlers.Func].
func Payload[T handlers.Payload](key func(payload T) string) KeyFunc {
	if key == nil {
		return nil // Register reports it
	}
	return func(ctx context.Context, m *handlers.Message) (name string, err error) {
		decoder := handlers.Func(m.Queue, func(_ context.Context, payload T) error {
			name = key(payload)
			return nil
		})
		if decoder == nil {
			return "", errors.New("the key function takes an interface instead of a payload type")
		}
		err = decoder.Handle(ctx, m)
		return name, err
	}
}

// Wrap guards h by each message's uid, against a redelivery of the same message.
// It goes outside [handlers.AutoAck].
func (g *Guard) Wrap(h handlers.Handler) handlers.Handler {
	return g.wrap(h, "uid", func(_ context.Context, m *handlers.Message) (string, error) { return m.UID, nil })
}

// WrapBy guards h by a business key, and so also against a resend under a new uid.
func (g *Guard) WrapBy(key KeyFunc, h handlers.Handler) handlers.Handler {
	return g.wrap(h, "key", key)
}

func (g *Guard) wrap(h handlers.Handler, kind string, key KeyFunc) handlers.Handler {
	w := &guarded{guard: g, inner: h, kind: kind, key: key}
	if h != nil {
		w.queue, w.tableName = h.Queue(), h.TableName()
	}
	return w
}

type guarded struct {
	guard            *Guard
	inner            handlers.Handler
	queue, tableName string
	kind             string // keeps uids and business keys apart
	key              KeyFunc
}

func (w *guarded) Queue() string     { return w.queue }
func (w *guarded) TableName() string { return w.tableName }

func (w *guarded) Transactional() bool { return work.IsTransactional(w.inner) }

// Routing leaves out a broadcast, which then fails by name, since the guard would keep it from all processes but one.
func (w *guarded) Routing() work.Routing {
	return work.Routing{Pattern: work.RoutingOf(w.inner).Pattern}
}

func (w *guarded) Validate() error {
	switch {
	case w.guard == nil || w.guard.client == nil:
		return errors.New("redisguard: the guard was not made by New")
	case w.inner == nil:
		return errors.New("redisguard: the wrapped handler is nil, has a nil function, " +
			"or takes an interface instead of a payload type")
	case w.key == nil:
		return errors.New("redisguard: the key function is nil; use Wrap to guard by uid")
	}
	if v, ok := w.inner.(interface{ Validate() error }); ok {
		return v.Validate()
	}
	return nil
}

func (w *guarded) Handle(ctx context.Context, m *handlers.Message) error {
	key, err := w.key(ctx, m)
	if err != nil {
		return fmt.Errorf("redisguard: deriving the key: %w", err)
	}
	if key == "" {
		return errors.New("redisguard: the key is empty, so it cannot tell this message from others")
	}
	var names []string
	for _, queue := range w.queueNames(ctx) {
		// The length keeps queue "a:key:b" apart from queue "a", whatever their keys.
		names = append(names, fmt.Sprintf("%s%d:%s:%s:%s", w.guard.cfg.Prefix, len(queue), queue, w.kind, key))
	}
	l := w.guard.newLock(names[0], w.queue, m.UID)
	found, err := l.take(ctx, names[1:])
	switch {
	case err != nil:
		return handlers.Snooze(w.guard.beat())
	case found == done:
		return handlers.Duplicate()
	case found == busy:
		return handlers.Snooze(busyDelay)
	}
	return w.run(ctx, l, m)
}

// queueNames starts with the queue's first name, under which its keys stay through any rename.
func (w *guarded) queueNames(ctx context.Context) []string {
	if delivery := work.From[*handlers.Message](ctx); delivery != nil {
		if names := delivery.QueueNames(); slices.Contains(names, w.queue) {
			return names
		}
	}
	return []string{w.queue}
}

// run calls the inner handler while holding l. The key is marked only after that
// returns, even if it acks earlier, since AutoAck acks before it does the work.
func (w *guarded) run(ctx context.Context, l *lock, m *handlers.Message) error {
	held, stop := l.keep(ctx)
	finished := false
	defer func() { // also on a panic
		stop()
		if finished {
			l.finish(context.WithoutCancel(ctx))
		} else {
			l.release(context.WithoutCancel(ctx))
		}
	}()

	acks, watched := &work.Witness{Inner: m.Acknowledger}, *m
	if m.Acknowledger != nil {
		watched.Acknowledger = acks
	}
	err := w.inner.Handle(held, &watched)
	result := acks.Result(err)
	finished = result == nil || handlers.OutcomeOf(result).Action == handlers.ActionDuplicate

	chosen := handlers.OutcomeOf(err).Action != ""
	if err != nil && !finished && !chosen && errors.Is(context.Cause(held), errLost) {
		return handlers.Snooze(w.guard.beat()) // a handler that the guard cancelled has not failed
	}
	return err
}
