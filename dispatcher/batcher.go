package dispatcher

import (
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
)

// batch is jobs that have been through their middleware, and run together on one worker.
type batch struct {
	plan     *plan
	consumer *consumer
	members  []*member
	bytes    int
	due      time.Time // when it closes, however few it has

	started time.Time
	paused  bool // when it started, so it is only put back
}

// batcher gathers jobs into batches.
type batcher struct {
	open   []*batch // at most one for each consumer and plan
	closed []*batch // waiting for a worker
}

// add puts a member in its open batch, and closes that if it is full or must not wait. It returns when the
// batch is due, or zero if it has closed.
func (r *batcher) add(m *member, p *plan, now time.Time, last bool) (due time.Time) {
	at := slices.IndexFunc(r.open, func(b *batch) bool { return b.plan == p && b.consumer == m.consumer })
	if at < 0 {
		at, r.open = len(r.open), append(r.open, &batch{plan: p, consumer: m.consumer, due: now.Add(p.Wait)})
	}
	b := r.open[at]
	b.members, b.bytes = append(b.members, m), b.bytes+m.Size
	if len(b.members) < p.Size && b.bytes < tables.ClaimBytes && !last {
		return b.due
	}
	r.close(func(other *batch) bool { return other == b })
	return time.Time{}
}

func (r *batcher) close(which func(*batch) bool) {
	r.open = slices.DeleteFunc(r.open, func(b *batch) bool {
		if !which(b) {
			return false
		}
		r.closed = append(r.closed, b)
		return true
	})
}

// missing is how many more messages would fill a consumer's open batches.
func (r *batcher) missing(c *consumer) (n int) {
	for _, b := range r.open {
		if b.consumer == c {
			n += b.plan.Size - len(b.members)
		}
	}
	return n
}
