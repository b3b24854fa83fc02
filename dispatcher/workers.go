package dispatcher

import (
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/report"
)

// A queue runs at most this many handlers for each worker, or transaction slot, that it leaves free.
const runningPerFree = 4

// queue is a queue's state over all lanes.
type queue struct {
	Queue
	stored           tables.Queue // as of the last Sync
	running, waiting int
	serialUntil      time.Time            // it has one worker until then, since its batches deadlocked
	notBefore        time.Time            // when its limits may next have room
	holds            map[string]time.Time // the same for its groups
	activity         report.Activity      // since it was last saved
	watch            watch
}

// workers is the most that the queue may use, or 0 for no cap.
func (q *queue) workers(now time.Time) int {
	if now.Before(q.serialUntil) {
		return 1
	}
	return q.Policy.Workers
}

// pool is the workers of one [Poller], and the queues that share them.
type pool struct {
	Poller
	consumers map[string]*consumer // by queue
	queued    []*consumer          // those with waiting jobs, least recently started first
	running   int
	busy      int // consumers with a running job
	expected  int // consumers that may get rows
	paused    bool
}

// consumer is one queue in one pool.
type consumer struct {
	queue     *queue
	pool      *pool
	expected  bool
	waiting   []*job
	running   int // workers, each with a job or a batch
	inBatches load
	aside     aside

	// Moving averages, zero until measured.
	cost time.Duration // of a delivery
	size int           // of a body

	// Only the poller touches these.
	served  int  // its last round in which this got messages
	backlog bool // there were more rows than room in its last round
}

func newPool(cfg Poller, queues []*queue) *pool {
	p := &pool{Poller: cfg, consumers: map[string]*consumer{}}
	for _, q := range queues {
		c := &consumer{queue: q, pool: p}
		p.consumers[q.Name] = c
		if len(cfg.TableNames) == 0 || slices.ContainsFunc(cfg.TableNames, q.Handles) {
			c.expect()
		}
	}
	return p
}

// expect has the pool keep workers free for the consumer.
func (c *consumer) expect() {
	if !c.expected {
		c.expected = true
		c.pool.expected++
	}
}

// paused also holds for a queue that has been renamed since this node started, or that has just failed a lot.
func (c *consumer) paused() bool {
	return c.pool.paused || c.queue.stored.Paused || c.queue.stored.Name != c.queue.Name || c.queue.watch.tripped
}

// txSlots counts the workers of transactional queues, each of which needs a connection.
type txSlots struct {
	size, used int
	most       int  // with those that are lent while the slots are stalled; 0 for one more to each consumer at any time
	stalled    bool // all are in use, and a handler has had its slot for long
}

// admit reports whether a consumer could start one more transaction, after n more of its own.
func (t *txSlots) admit(c *consumer, n int) bool {
	running, free := c.running+n, t.size-t.used-n
	if running > 0 {
		return running < runningPerFree*free
	}
	return free > 0 || t.most == 0 || t.stalled && c.queue.running == 0 && t.used < t.most
}

// mayStart reports whether a consumer could start one more job, after n more of its own and taken more of others.
// A queue that shares its pool always leaves workers free, so its hung handlers hold up no other queue.
func (s *scheduler) mayStart(c *consumer, n, taken int) bool {
	p, q := c.pool, c.queue
	running, free := c.running+n, p.Workers-p.running-n-taken
	if most := q.workers(s.now); free <= 0 || most > 0 && q.running+n >= most || q.Transactional && !s.txs.admit(c, n) {
		return false
	}
	if running == 0 || p.expected == 1 {
		return true
	}
	idle := p.expected - p.busy
	if c.running == 0 {
		idle--
	}
	return running < runningPerFree*free && free > min(idle, (p.Workers+3)/4)
}

// startBatches gives workers to closed batches. They go before waiting jobs, so a queue gathers no faster than it runs.
func (s *scheduler) startBatches() {
	s.batcher.closed = slices.DeleteFunc(s.batcher.closed, func(b *batch) bool {
		if !s.mayStart(b.consumer, 0, 0) {
			return false
		}
		s.occupy(b.consumer, +1)
		b.started, b.paused = s.now, b.consumer.paused()
		s.out.batches = append(s.out.batches, b)
		return true
	})
}

// startNext gives a worker to a waiting job, if any may start. Pools take turns, and within one the queue with the
// fewest running jobs goes first.
func (s *scheduler) startNext() *job {
	if s.waiting.rows == 0 {
		return nil
	}
	for range s.pools {
		s.lastPool = (s.lastPool + 1) % len(s.pools)
		p := s.pools[s.lastPool]
		if p.running >= p.Workers {
			continue
		}
		var best *consumer
		for _, c := range p.queued {
			if (best == nil || c.running < best.running) && s.mayStart(c, 0, 0) && !s.crowded(c, 0) {
				if best = c; c.running == 0 {
					break
				}
			}
		}
		if best != nil {
			j := s.dequeue(best)
			j.moveTo(running)
			j.started, j.lease = s.now, s.lease.ctx
			s.occupy(best, +1)
			s.askForMore(best)
			return j
		}
	}
	return nil
}

func (s *scheduler) enqueue(j *job) {
	c := j.consumer
	if len(c.waiting) == 0 {
		c.pool.queued = append(c.pool.queued, c)
	}
	c.waiting, c.size = append(c.waiting, j), average(c.size, j.Size)
	c.queue.waiting++
	s.waiting.add(j, +1)
}

// dequeue takes a consumer's first waiting job, and puts the consumer behind the others.
func (s *scheduler) dequeue(c *consumer) *job {
	j, p := c.waiting[0], c.pool
	c.waiting[0], c.waiting = nil, c.waiting[1:]
	c.queue.waiting--
	s.waiting.add(j, -1)
	at := slices.Index(p.queued, c)
	p.queued = slices.Delete(p.queued, at, at+1)
	if len(c.waiting) > 0 {
		p.queued = append(p.queued, c)
	}
	return j
}

// occupy counts a worker as taken by a consumer, or as given back.
func (s *scheduler) occupy(c *consumer, n int) {
	if c.running == 0 || c.running+n == 0 {
		c.pool.busy += n
	}
	c.running += n
	c.pool.running += n
	c.queue.running += n
	if c.queue.Transactional {
		s.txs.used += n
	}
}

// freeWorker takes back a worker that spent some time on each of its messages.
func (s *scheduler) freeWorker(c *consumer, cost time.Duration) {
	s.occupy(c, -1)
	c.cost = average(c.cost, cost)
	s.askForMore(c)
}

// busy reports whether any worker is in use.
func (s *scheduler) busy() bool {
	return slices.ContainsFunc(s.pools, func(p *pool) bool { return p.running > 0 })
}

// average moves a mean an eighth of the way to a sample.
func average[T ~int | ~int64](mean, sample T) T {
	if mean == 0 {
		return max(sample, 1)
	}
	return max(mean+(sample-mean)/8, 1)
}
