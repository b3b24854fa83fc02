package dispatcher

import (
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// A message that has waited this long for a worker goes back, for other nodes.
const maxWait = time.Second

// scheduler decides what a node claims, starts and lets go of. Each method in this file is an event, and runs
// within [scheduler.step]. workers.go has the rules for starting, and demand.go those for claiming.
type scheduler struct {
	now, alarm time.Time
	out        decisions

	lease     lease
	batcher   batcher
	stored    tables.Queues // as of the last Sync
	queues    []*queue
	pools     []*pool
	lastPool  int // that started a job
	txs       txSlots
	returning []*consumer // those with runs that have stepped aside, and wait for a worker

	held               heldJobs
	waiting, unsettled load
	claim              claimState
	ran                map[int64]bool // under Config.Manual, where each message runs once
	recheck            bool           // keys of ordered queues wait to be freed
	reports            bool           // some queue's watch wants one
	stopping           bool
}

// decisions is what an event leads to.
type decisions struct {
	first     *job // to start; apart from the others, so that the usual step allocates nothing
	others    []*job
	batches   []*batch
	resumed   []*job
	claim     bool      // the poller may have something to do
	alarm     time.Time // if not zero, the new time for a step with no event
	leaseLost bool
	held      int // when it was
}

// claimState is how the node's stored claim compares with what it holds.
type claimState uint8

const (
	claimCurrent  claimState = iota
	claimStale               // it also names rows that have gone, which hurts nobody
	claimBlocking            // it keeps rows or shares from other nodes, and must be rewritten now
)

func newScheduler(cfg Config, txs txSlots) *scheduler {
	s := &scheduler{lease: lease{length: cfg.Lease}, txs: txs, held: heldJobs{byID: map[int64]*job{}}}
	for _, q := range cfg.Queues {
		s.queues = append(s.queues, &queue{Queue: q, stored: tables.Queues(nil).Get(q.Name)})
	}
	for _, p := range cfg.Pollers {
		s.pools = append(s.pools, newPool(p, s.queues))
	}
	if cfg.Manual {
		s.ran = map[int64]bool{}
	}
	return s
}

// step lets time pass, applies an event, and then gives out the free workers.
func (s *scheduler) step(now time.Time, event func(*scheduler)) (out decisions) {
	if now.After(s.now) {
		s.now = now
	}
	if !s.alarm.IsZero() && !s.now.Before(s.alarm) { // which a process that was frozen sees before its timer does
		s.ring()
	}
	event(s)
	s.resume()
	s.startBatches()
	for j := s.startNext(); j != nil; j = s.startNext() {
		if s.out.first == nil {
			s.out.first = j
		} else {
			s.out.others = append(s.out.others, j)
		}
	}
	out, s.out = s.out, decisions{}
	return out
}

// wakeAt asks for a step at a time, unless that has passed.
func (s *scheduler) wakeAt(at time.Time) {
	if at.After(s.now) && (s.alarm.IsZero() || at.Before(s.alarm)) {
		s.alarm, s.out.alarm = at, at
	}
}

// ring deals with all that waits for a time.
func (s *scheduler) ring() {
	s.alarm, s.out.claim = time.Time{}, true
	if !s.lease.holds(s.now) {
		s.loseLease()
	}
	s.wakeAt(s.lease.until)
	s.batcher.close(func(b *batch) bool { return !b.due.After(s.now) })
	for _, b := range s.batcher.open {
		s.wakeAt(b.due)
	}
	for _, q := range s.queues {
		s.wakeAt(q.notBefore)
		s.endHolds(q)
	}
}

// renewed takes in a join or renewal that was sent at a time.
func (s *scheduler) renewed(node int64, sent time.Time) {
	s.lease.renew(node, sent, s.now)
	s.ring()
}

// loseLease cancels the handlers and starts no more. Finished results are kept: they can still be settled if no
// node has taken over.
func (s *scheduler) loseLease() {
	if s.lease.end(errLeaseLost) {
		s.out.leaseLost, s.out.held = true, len(s.held.byID)
	}
	s.giveUp(func(*consumer) bool { return true })
}

func (s *scheduler) stop() {
	s.stopping = true
	s.giveUp(func(*consumer) bool { return true })
}

// giveUp hands back the waiting jobs of some consumers, and lets none of their batches wait for more.
func (s *scheduler) giveUp(which func(*consumer) bool) {
	s.handBack(which, s.now)
	s.batcher.close(func(b *batch) bool { return which(b.consumer) })
}

// handBack releases, uncharged, the waiting jobs of some consumers that were claimed by a time.
func (s *scheduler) handBack(which func(*consumer) bool, by time.Time) {
	for _, p := range s.pools {
		for _, c := range slices.Clone(p.queued) {
			for which(c) && len(c.waiting) > 0 && !c.waiting[0].claimed.After(by) {
				s.release(s.dequeue(c), "")
				c.cost = 0 // it was wrong
			}
		}
	}
}

func (s *scheduler) tick() { s.handBack(func(*consumer) bool { return true }, s.now.Add(-maxWait)) }

// configure takes in what operators and other nodes have decided.
func (s *scheduler) configure(queues tables.Queues, pausedPollers []int) {
	s.stored = queues
	for _, q := range s.queues {
		if stored := queues.Get(q.Name); stored != q.stored {
			if stored.Limits != q.stored.Limits || stored.LimitsGroups() {
				s.rewriteClaim() // to publish this node's share
			}
			q.stored, q.notBefore, q.holds = stored, time.Time{}, nil
			s.out.claim = true
		}
	}
	for _, p := range s.pools {
		p.paused = slices.Contains(pausedPollers, p.Ack)
	}
	s.giveUp((*consumer).paused)
	s.txs.stalled = s.txs.used >= s.txs.size && slices.ContainsFunc(s.held.inOrder, func(j *job) bool {
		return j.consumer.queue.Transactional && j.inHandler() && s.now.Sub(j.started) > maxWait
	})
}

// admit queues what a claim got for a consumer, or hands it back if it can no longer run. dbNow is the database's
// clock at the claim.
func (s *scheduler) admit(c *consumer, node int64, messages []*tables.Message, dbNow sqldb.Time) {
	if s.stopping || node != s.lease.node || !s.lease.holds(s.now) || c.paused() {
		s.rewriteClaim()
		return
	}
	for _, m := range messages {
		if s.holds(m.ID) {
			continue
		}
		j := &job{Message: m, consumer: c, node: node, claimed: s.now, overdue: dbNow - max(m.DueAt, dbNow-longestWait)}
		if m.ExpiresAt > 0 {
			j.expires = s.now.Add(m.ExpiresAt.Sub(dbNow))
		}
		s.held.add(j)
		s.enqueue(j)
	}
}

// throttle keeps a queue that has reached a limit from claiming again too soon.
func (s *scheduler) throttle(q *queue, wait time.Duration) {
	q.notBefore = s.now.Add(wait)
	s.wakeAt(q.notBefore)
}

// transacts notes that a queue has a transactional handler, which a wrapper may have hidden until now.
func (s *scheduler) transacts(q *queue) {
	if !q.Transactional {
		q.Transactional = true
		s.txs.used += q.running
	}
}

// gather puts a running job in a batch, and takes its worker back.
func (s *scheduler) gather(m *member, p *plan) {
	c := m.consumer
	m.moveTo(gathering)
	c.inBatches.add(m.job, +1)
	s.occupy(c, -1)
	s.wakeAt(s.batcher.add(m, p, s.now, s.stopping || isSuspect(m.Crashes)))
	s.askForMore(c)
}

// calling restarts the clock of a batch's jobs, so that waiting for other calls does not make them look hung.
func (s *scheduler) calling(b *batch) {
	for _, m := range b.members {
		if m.state == gathering {
			m.moveTo(batched)
		}
		if m.state == batched {
			m.started = s.now
		}
	}
}

func (s *scheduler) batchEnded(b *batch) {
	s.freeWorker(b.consumer, s.now.Sub(b.started)/time.Duration(len(b.members)))
}

// returned takes in the end of a job's handler. If it has no result to settle, r has only the outcome that its row
// already has, if any.
func (s *scheduler) returned(j *job, r move.Result, settle bool) {
	c := j.consumer
	if j.state == running {
		s.freeWorker(c, c.measure(j, s.now.Sub(j.started)))
	} else {
		c.inBatches.add(j, -1)
		s.askForMore(c)
	}
	if c.queue.stored.Concurrency > 0 { // its share is free, for this node or another
		c.queue.notBefore = time.Time{}
		s.rewriteClaim()
	}
	s.freeShare(j)
	j.count(r)
	if s.ran != nil && r.WaitsFor == "" { // a run that is parked goes on once it is woken
		s.ran[j.ID] = true
	}
	if settle {
		j.moveTo(settling)
		s.unsettled.add(j, +1)
	} else {
		s.recheckKeys(j.Ordered && r.Outcome == tables.Done) // its key was left until now
		s.release(j, r.Outcome)
	}
}

// settled takes in that a job's result has been recorded, or dropped.
func (s *scheduler) settled(j *job, outcome tables.Outcome) {
	s.unsettled.add(j, -1)
	s.release(j, outcome)
}

// release lets go of a job. With no outcome, its row is still there.
func (s *scheduler) release(j *job, outcome tables.Outcome) {
	j.moveTo(released)
	s.held.remove(j)
	s.claim, s.out.claim = max(s.claim, claimStale), true
	if outcome == "" || outcome == tables.Cancelled || j.Share != "" { // others may wait for its row or its key
		s.rewriteClaim()
	}
}

func (s *scheduler) rewriteClaim() { s.claim, s.out.claim = claimBlocking, true }

func (s *scheduler) recheckKeys(needed bool) {
	if needed {
		s.recheck, s.out.claim = true, true
	}
}
