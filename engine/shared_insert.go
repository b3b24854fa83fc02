package engine

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// inserter gathers the messages published during one commit into the next INSERT. It
// uses no timer, so a lone publisher waits for nothing.
type inserter struct {
	insert func(context.Context, []*move.Draft) error

	mu       sync.Mutex
	open     *insertGroup // not yet under way
	flushing bool

	hurryUntil time.Time // only the flusher touches it
}

// insertGroup is messages that commit together.
type insertGroup struct {
	messages []*move.Draft
	waiters  int
	cancel   context.CancelFunc // set once it is under way
	done     chan struct{}
	err      error
}

// Above this size a message gains nothing by sharing a commit, and would delay others.
const shareBytes = 64 << 10

func (in *inserter) send(ctx context.Context, m *move.Draft) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(m.Body) > shareBytes {
		ctx, cancel := context.WithTimeout(ctx, sqldb.Timeout)
		defer cancel()
		return in.insert(ctx, []*move.Draft{m})
	}
	in.mu.Lock()
	if in.open == nil {
		in.open = &insertGroup{done: make(chan struct{})}
	}
	g := in.open
	g.messages = append(g.messages, m)
	g.waiters++
	if !in.flushing {
		in.flushing = true
		go in.flush()
	}
	in.mu.Unlock()

	select {
	case <-g.done:
		return g.err
	case <-ctx.Done():
		in.withdraw(g, m)
		return ctx.Err()
	}
}

// withdraw takes a message out of a group whose INSERT has not begun. One that has is
// cancelled when nobody waits for it any more.
func (in *inserter) withdraw(g *insertGroup, m *move.Draft) {
	in.mu.Lock()
	defer in.mu.Unlock()
	g.waiters--
	if g.cancel == nil {
		g.messages = slices.DeleteFunc(g.messages, func(other *move.Draft) bool { return other == m })
	} else if g.waiters == 0 {
		g.cancel()
	}
}

func (in *inserter) flush() {
	for {
		in.mu.Lock()
		g := in.open
		in.open = nil
		if g == nil || len(g.messages) == 0 {
			in.flushing = false
			in.mu.Unlock()
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), sqldb.Timeout)
		g.cancel = cancel
		in.mu.Unlock()

		g.err = in.insert(ctx, g.messages)
		cancel()
		expected := in.waiting() + len(g.messages)
		close(g.done)
		in.gather(expected)
	}
}

// gather gives the callers of the last group a moment to join the next. Otherwise busy
// callers split into two groups that take turns, and each commit carries half of them.
func (in *inserter) gather(expected int) {
	const (
		moment = 100 * time.Microsecond // too short for a timer
		// On a busy host a yield takes whole time slices, so it is then given up for a while.
		tooLong, penalty = 5 * time.Millisecond, 50
	)
	start := time.Now()
	if expected < 2 || start.Before(in.hurryUntil) {
		return
	}
	for in.waiting() < expected && time.Since(start) < moment {
		runtime.Gosched()
	}
	if took := time.Since(start); took > tooLong {
		in.hurryUntil = time.Now().Add(penalty * took)
	}
}

func (in *inserter) waiting() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.open == nil {
		return 0
	}
	return len(in.open.messages)
}
