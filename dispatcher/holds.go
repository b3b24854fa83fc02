package dispatcher

import (
	"maps"
	"time"

	"github.com/acktable/acktable/tables/move"
)

// Holds end on multiples of this, so that thousands of them make few alarms.
const holdStep = 10 * time.Millisecond

// holdGroups keeps a queue from claiming for the groups that a claim has refused, unless a person has changed their
// limits since.
func (s *scheduler) holdGroups(q *queue, picked move.Picked) {
	if picked.GroupChanges < q.stored.GroupChanges {
		return
	}
	for group, wait := range picked.Held {
		if q.holds == nil {
			q.holds = map[string]time.Time{}
		}
		until := s.now.Add(wait + holdStep)
		q.holds[group] = until.Add(-time.Duration(until.UnixNano()) % holdStep) // Truncate drops the monotonic clock
		s.wakeAt(q.holds[group])
	}
}

func (s *scheduler) holdsGroup(q *queue, group string) bool { return s.now.Before(q.holds[group]) }

// endHolds forgets those that are over, and asks for a step when the next is.
func (s *scheduler) endHolds(q *queue) {
	maps.DeleteFunc(q.holds, func(_ string, until time.Time) bool {
		s.wakeAt(until)
		return !until.After(s.now)
	})
}

// loads counts the unfinished messages of each of a queue's groups.
func (s *scheduler) loads(q *queue) map[string]int {
	loads := map[string]int{}
	for _, j := range s.held.inOrder {
		if j.consumer.queue == q && j.unfinished() {
			loads[j.Group]++
		}
	}
	return loads
}

// freeShare lets a job's group, if it has a concurrency limit, start another message on this node or any other.
func (s *scheduler) freeShare(j *job) {
	if j.Counted {
		delete(j.consumer.queue.holds, j.Group)
		s.rewriteClaim()
	}
}
