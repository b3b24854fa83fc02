package dispatcher

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/acktable/acktable/tables"
)

const (
	// In a window, this many failures of one kind are logged in full, and the rest as one line.
	loggedInFull, logWindow = 5, 10 * time.Second
	// Past this many kinds in a queue, its failures count as one kind, whatever their errors.
	loggedKinds = 10
)

// failureLog decides which failures get a line of their own, and sums the rest.
type failureLog struct {
	mu     sync.Mutex
	queues map[string][]*failureSum
}

// failureKind is what makes two failures repeats of each other.
type failureKind struct {
	queue, line string
	level       slog.Level
	pattern     string // of the error; empty for any
}

// failureSum is the failures of one kind in one window.
type failureSum struct {
	failureKind
	began        time.Time
	logged, held int
	error        string // the last of those that are held
}

// admits reports whether a failure is to be logged now.
func (l *failureLog) admits(now time.Time, kind failureKind, text string) bool {
	kind.pattern = tables.PatternOf(fmt.Sprintf("%.200s", text))
	l.mu.Lock()
	defer l.mu.Unlock()
	sums := l.queues[kind.queue]
	at := slices.IndexFunc(sums, func(s *failureSum) bool {
		return s.line == kind.line && (s.pattern == kind.pattern || s.pattern == "")
	})
	if at < 0 {
		if len(sums) >= loggedKinds {
			kind.pattern = ""
		}
		if l.queues == nil {
			l.queues = map[string][]*failureSum{}
		}
		at, sums = len(sums), append(sums, &failureSum{failureKind: kind, began: now})
		l.queues[kind.queue] = sums
	}
	s := sums[at]
	if s.logged < loggedInFull {
		s.logged++
		return true
	}
	s.held, s.error = s.held+1, text
	return false
}

// endWindows returns the sums whose windows began by a time. A kind that goes on repeating stays summed.
func (l *failureLog) endWindows(by, now time.Time) (ended []failureSum) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for queue, sums := range l.queues {
		l.queues[queue] = slices.DeleteFunc(sums, func(s *failureSum) bool {
			if s.began.After(by) || s.held == 0 {
				return !s.began.After(by)
			}
			ended, s.began, s.held = append(ended, *s), now, 0
			return false
		})
	}
	slices.SortStableFunc(ended, func(a, b failureSum) int { return cmp.Compare(a.queue, b.queue) })
	return ended
}

// logSums writes a line for each sum that is at least so old.
func (d *Dispatcher) logSums(age time.Duration) {
	now := time.Now()
	for _, s := range d.failures.endWindows(now.Add(-age), now) {
		d.cfg.Log.Log(context.Background(), s.level, s.line, "queue", s.queue, "repeats", s.held,
			"over", now.Sub(s.began).Round(time.Millisecond), "error", s.error)
	}
}
