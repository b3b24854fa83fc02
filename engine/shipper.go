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

// shipper gathers the messages published during one commit into the next INSERT. It
// uses no timer, so a lone publisher waits for nothing.
type shipper struct {
	insert func(context.Context, []*move.Draft) error

	mu       sync.Mutex
	open     *shipment // not yet under way
	flushing bool

	hurryUntil time.Time // only the flusher touches it
}

// shipment is messages that commit together.
type shipment struct {
	messages []*move.Draft
	waiters  int
	cancel   context.CancelFunc // set once it is under way
	done     chan struct{}
	err      error
}

// Above this size a message gains nothing by sharing a commit, and would delay others.
const shareBytes = 64 << 10

func (sh *shipper) send(ctx context.Context, m *move.Draft) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(m.Body) > shareBytes {
		ctx, cancel := context.WithTimeout(ctx, sqldb.Timeout)
		defer cancel()
		return sh.insert(ctx, []*move.Draft{m})
	}
	sh.mu.Lock()
	if sh.open == nil {
		sh.open = &shipment{done: make(chan struct{})}
	}
	s := sh.open
	s.messages = append(s.messages, m)
	s.waiters++
	if !sh.flushing {
		sh.flushing = true
		go sh.flush()
	}
	sh.mu.Unlock()

	select {
	case <-s.done:
		return s.err
	case <-ctx.Done():
		sh.withdraw(s, m)
		return ctx.Err()
	}
}

// withdraw takes a message out of a shipment that has not left. One that has is
// cancelled when nobody waits for it any more.
func (sh *shipper) withdraw(s *shipment, m *move.Draft) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	s.waiters--
	if s.cancel == nil {
		s.messages = slices.DeleteFunc(s.messages, func(other *move.Draft) bool { return other == m })
	} else if s.waiters == 0 {
		s.cancel()
	}
}

func (sh *shipper) flush() {
	for {
		sh.mu.Lock()
		s := sh.open
		sh.open = nil
		if s == nil || len(s.messages) == 0 {
			sh.flushing = false
			sh.mu.Unlock()
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), sqldb.Timeout)
		s.cancel = cancel
		sh.mu.Unlock()

		s.err = sh.insert(ctx, s.messages)
		cancel()
		expected := sh.waiting() + len(s.messages)
		close(s.done)
		sh.gather(expected)
	}
}

// gather gives the callers of the last shipment a moment to join the next. Otherwise busy
// callers split into two groups that take turns, and each commit carries half of them.
func (sh *shipper) gather(expected int) {
	const (
		moment = 100 * time.Microsecond // too short for a timer
		// On a busy host a yield takes whole time slices, so it is then given up for a while.
		tooLong, penalty = 5 * time.Millisecond, 50
	)
	start := time.Now()
	if expected < 2 || start.Before(sh.hurryUntil) {
		return
	}
	for sh.waiting() < expected && time.Since(start) < moment {
		runtime.Gosched()
	}
	if took := time.Since(start); took > tooLong {
		sh.hurryUntil = time.Now().Add(penalty * took)
	}
}

func (sh *shipper) waiting() int {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.open == nil {
		return 0
	}
	return len(sh.open.messages)
}
