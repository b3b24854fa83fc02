// Package together lets calls that come at about the same time share one trip to the database.
package together

import (
	"context"
	"sync"
	"time"
)

// A trip that takes this long, as when it waits for a lock, no longer holds up the next.
const patience = 50 * time.Millisecond

// Group gathers the items that come during one trip into the next, so a lone caller waits for nothing.
type Group[T any] struct {
	mu   sync.Mutex
	open *trip[T]
	last *trip[T] // the latest to have left
}

type trip[T any] struct {
	items []T
	done  chan struct{}
	err   error
}

// Do returns once run has been called with the item among others, and with its error. All callers must pass a run
// that does the same. It goes on if ctx ends first.
func (g *Group[T]) Do(ctx context.Context, item T, run func([]T) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	g.mu.Lock()
	if g.open == nil {
		g.open = &trip[T]{done: make(chan struct{})}
		go g.leave(g.open, g.last, run)
	}
	t := g.open
	t.items = append(t.items, item)
	g.mu.Unlock()
	select {
	case <-t.done:
		return t.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *Group[T]) leave(t, before *trip[T], run func([]T) error) {
	if before != nil {
		select {
		case <-before.done:
		case <-time.After(patience):
		}
	}
	g.mu.Lock()
	g.open, g.last = nil, t
	g.mu.Unlock()
	t.err = run(t.items)
	t.items = nil
	close(t.done)
}
