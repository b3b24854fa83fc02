package dispatcher

import (
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// A queue claims ahead what its workers get through in this time.
	lookahead = 100 * time.Millisecond
	// What all queues together claim ahead.
	maxWaitingRows, maxWaitingBytes = 4000, 24 << 20
	// While more than this waits to be settled, queues with a backlog claim nothing. From twice as much, no queue does.
	maxUnsettledRows, maxUnsettledBytes = 3 * settleRows, 3 * settleBytes
)

// A crash is counted against every message that the node held. These rules see to it
// that the count reaches maxCrashes for the culprit alone.
const (
	// After this many crashes a message is a suspect, and starts apart from other suspects.
	suspectCrashes = 2
	// The next suspect starts when one has survived this long. One that a further crash
	// would make a dead letter runs with no other at all.
	probation = 250 * time.Millisecond

	maxCrashes = 5
)

func isSuspect(crashes int) bool { return crashes >= suspectCrashes && crashes < maxCrashes }

// demand is what to claim for a consumer.
type demand struct {
	room      int  // how many messages
	startable int  // how many of them could start at once
	suspect   int  // the most crashes that one suspect among them may have been through
	limited   bool // by the queue's concurrency or rate
	holds     bool // some of its groups are held
}

// limit is how many messages to take from a stream whose rows have been through some crashes.
func (w demand) limit(crashes int) int {
	switch {
	case isSuspect(crashes) && crashes > w.suspect:
		return 0
	case isSuspect(crashes):
		return min(w.room, 1)
	case crashes > 0: // none ahead, so that a second crash makes few suspects
		return min(w.room, max(w.startable, 1))
	}
	return w.room
}

// demand takes into account the free workers that others have been promised.
func (s *scheduler) demand(c *consumer, promised int) (w demand) {
	congestion := max(s.unsettled.rows/maxUnsettledRows, s.unsettled.bytes/maxUnsettledBytes)
	if s.stopping || !s.lease.holds(s.now) || c.paused() || s.now.Before(c.queue.notBefore) ||
		congestion > 1 || congestion > 0 && c.backlog {
		return w
	}
	for w.startable < claimRows && s.mayStart(c, w.startable, promised) && !s.crowded(c, w.startable) {
		w.startable++
	}
	if w.holds = len(c.queue.holds) > 0; c.queue.limited() || c.queue.ratesGroups() || c.queue.paced(s.now) {
		w.room, w.limited = s.limitedRoom(c, w.startable), true
	} else {
		w.room = s.room(c, w.startable)
	}
	w.suspect = maxCrashes - 1
	for _, j := range s.held.suspects {
		w.suspect = min(w.suspect, maxCrashes-2)
		if j.Crashes == maxCrashes-1 || j.state == waiting || s.now.Sub(j.started) < probation {
			w.suspect = 0
		}
	}
	return w
}

// room lets slow handlers hoard nothing, and gives fast ones full claims with no tuning.
func (s *scheduler) room(c *consumer, startable int) int {
	ahead := s.ahead(c)
	if startable > 0 {
		ahead = max(ahead, s.batcher.missing(c))
	}
	if len(c.waiting) > ahead/2 || c.inBatches.bytes > maxWaitingBytes {
		return 0
	}
	size := max(c.size, 1)
	ahead = min(ahead-len(c.waiting), maxWaitingRows-s.waiting.rows, (maxWaitingBytes-s.waiting.bytes)/size)
	contested := len(c.pool.queued) > 0 || c.queue.waiting > 0 || c.queue.Transactional && c.running == 0
	if ahead <= 0 && len(c.waiting) == 0 && contested {
		ahead = 1 // to be there when a worker comes free
	}
	return min(startable+max(ahead, 0), max(tables.ClaimBytes/size, 1))
}

// ahead is how many messages the consumer's share of the workers handles in the lookahead.
func (s *scheduler) ahead(c *consumer) int { return s.within(c, c.cost) }

// within is ahead for messages of some cost.
func (s *scheduler) within(c *consumer, cost time.Duration) int {
	if cost == 0 || cost > maxWait/2 {
		return 0
	}
	workers := c.pool.Workers
	if most := c.queue.workers(s.now); most > 0 {
		workers = min(workers, most)
	}
	if c.queue.Transactional {
		workers = min(workers, s.txs.size)
	}
	rivals := max(c.pool.busy, len(c.pool.queued), 1)
	return int(min(time.Duration(workers)*lookahead/cost/time.Duration(rivals), maxWaitingRows))
}

// askForMore wakes the poller when a consumer runs low.
func (s *scheduler) askForMore(c *consumer) {
	s.out.claim = s.out.claim || len(c.waiting) <= s.ahead(c)/2
}

func (q *queue) limited() bool { return q.stored.Limits != tables.Limits{} }

func (q *queue) ratesGroups() bool {
	return q.stored.PerGroup.Rate > 0 || q.stored.GroupRules == tables.SomeRates
}

// limitedRoom claims nothing ahead, since a queue's limits count a message from its claim.
func (s *scheduler) limitedRoom(c *consumer, startable int) int {
	q := c.queue
	room := max(startable, 1) - len(c.waiting)
	if q.stored.Concurrency > 0 {
		room = min(room, q.stored.Concurrency-q.waiting-q.running)
	}
	return max(room, 0)
}

// holds reports whether a message must not be claimed again.
func (s *scheduler) holds(id int64) bool { return s.held.byID[id] != nil || s.ran[id] }

// heldIDs lists some of the messages that are held under the current lease.
func (s *scheduler) heldIDs(keep func(*job) bool) sqldb.IDs { return s.held.ids(s.lease.node, keep) }

// shares counts, for each queue and group with a limit, the messages whose handlers have not returned. A unique key
// counts until its result is recorded, or a newer repeat could run before the retry of an older body.
func (s *scheduler) shares() tables.Shares {
	counts := func(q *queue) bool { return q.limited() || q.stored.LimitsGroups() }
	if s.held.unique == 0 && !slices.ContainsFunc(s.queues, counts) {
		return nil
	}
	shares := tables.Shares{}
	for _, j := range s.held.byID {
		if j.Share != "" {
			shares[j.Share]++
		}
		if q := j.consumer.queue; q.limited() && j.unfinished() {
			shares[q.stored.Keyspace]++
		}
		if q := j.consumer.queue; (j.Counted || q.stored.LimitsGroups()) && j.unfinished() {
			shares[q.stored.ShareOf(j.Group)]++
		}
	}
	return shares
}

// consumersOf returns those of some queues that may take a stream's rows, and whether any of them must have the rows
// put in order first.
func (s *scheduler) consumersOf(key tables.Stream, queues []string) (consumers []*consumer, ordered bool) {
	for _, p := range s.pools {
		for _, name := range queues {
			if p.Ack == key.Poller && (key.Queue == "" || key.Queue == name || s.stored.Current(key.Queue) == name) {
				c := p.consumers[name]
				c.expect()
				consumers, ordered = append(consumers, c), ordered || key.Queue == "" && c.queue.stored.Order != ""
			}
		}
	}
	return consumers, ordered
}
