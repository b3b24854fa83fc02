package dispatcher

import (
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
)

func (q *queue) limited() bool { return q.state.Limits != tables.Limits{} }

// limitedRoom is room for a queue with limits. It claims nothing ahead, since the limits
// count a message from its claim.
func (s *seat) limitedRoom(startable int) int {
	q := s.queue
	room := max(startable, 1) - len(s.waiting)
	if q.state.Concurrency > 0 {
		room = min(room, q.state.Concurrency-q.waiting-q.running)
	}
	return max(room, 0)
}

// throttle keeps a queue that has reached a limit from asking again too soon.
func (d *Dispatcher) throttle(q *queue, wait time.Duration) {
	q.notBefore = time.Now().Add(wait)
	time.AfterFunc(wait, d.pollWake.send)
}

// shares counts the messages whose handlers have not returned, for each queue with a limit.
func (d *Dispatcher) shares() tables.Shares {
	if d.unique == 0 && !slices.ContainsFunc(d.queues, (*queue).limited) {
		return nil
	}
	shares := tables.Shares{}
	for _, j := range d.held {
		if j.Share != "" && !j.returned {
			shares[j.Share]++
		}
		if q := j.seat.queue; q.limited() && !j.returned {
			shares[q.state.Keyspace]++
		}
	}
	return shares
}
