package dispatcher

import (
	"slices"
	"time"

	"github.com/acktable/acktable/tables/report"

	"github.com/acktable/acktable/tables"
)

const (
	// A queue claims ahead what its workers get through in this time.
	lookahead = 100 * time.Millisecond
	// What all queues together claim ahead.
	maxWaitingRows, maxWaitingBytes = 4000, 24 << 20
	// A message that has waited this long for a worker goes back, for other nodes.
	maxWait = time.Second
	// A queue runs at most this many handlers for each worker that it leaves free.
	greed = 4
)

// queue is a queue's state over all lanes.
type queue struct {
	Queue
	running, waiting int
	contended        time.Time       // when its batches last deadlocked, or zero
	state            tables.Queue    // as of the last Sync
	notBefore        time.Time       // when its limits may next have room
	activity         report.Activity // since it was last saved
}

// workers is the most that the queue may use, or 0 for no cap.
func (q *queue) workers() int {
	if !q.contended.IsZero() {
		return 1
	}
	return q.Policy.Workers
}

// poller is the workers of one Poller, and the queues that share them.
type poller struct {
	Poller
	seats    map[string]*seat // by queue
	queued   []*seat          // those with waiting jobs, least recently started first
	running  int
	busy     int // seats with a running job
	expected int // seats that may get rows

	peekAt time.Time // zero until a tick or activity asks for a peek
	repoll time.Duration
	paused bool
}

// seat is one queue's place at one poller.
type seat struct {
	queue    *queue
	poller   *poller
	expected bool
	waiting  []*job
	running  int
	served   int  // the last round in which it got messages
	behind   bool // it had more rows than room in its last round

	open    []*batch
	inBatch load // its jobs in batches

	// Moving averages, zero until measured.
	cost time.Duration // of a delivery
	size int           // of a body
}

func newPoller(cfg Poller, queues []*queue) *poller {
	p := &poller{Poller: cfg, seats: map[string]*seat{}, peekAt: time.Now()}
	for _, q := range queues {
		s := &seat{queue: q, poller: p}
		p.seats[q.Name] = s
		if len(cfg.TableNames) == 0 || slices.ContainsFunc(cfg.TableNames, func(name string) bool { return q.Handlers[name] != nil }) {
			s.expect()
		}
	}
	return p
}

// expect has the poller keep workers free for the seat.
func (s *seat) expect() {
	if !s.expected {
		s.expected = true
		s.poller.expected++
	}
}

// mayStart reports whether the seat could start one more job, after n more of its
// own and taken more of other seats. A queue that shares its poller always leaves
// workers free, so its hung handlers hold up no other queue.
func (d *Dispatcher) mayStart(s *seat, n, taken int) bool {
	p, q := s.poller, s.queue
	running, free := s.running+n, p.Workers-p.running-n-taken
	if free <= 0 || q.workers() > 0 && q.running+n >= q.workers() || q.Transactional && !d.mayTransact(s, n) {
		return false
	}
	if running == 0 || p.expected == 1 {
		return true
	}
	idle := p.expected - p.busy
	if s.running == 0 {
		idle--
	}
	return running < greed*free && free > min(idle, (p.Workers+3)/4)
}

// startable is how many more jobs the seat could start now.
func (d *Dispatcher) startable(s *seat, taken int) (n int) {
	for n < claimRows && d.mayStart(s, n, taken) {
		n++
	}
	return n
}

// room is how many messages to claim for a seat. Slow handlers hoard nothing, and
// fast ones get full batches with no tuning.
func (d *Dispatcher) room(s *seat, startable int) int {
	if time.Now().Before(s.queue.notBefore) {
		return 0
	}
	if s.queue.limited() {
		return s.limitedRoom(startable)
	}
	ahead := d.ahead(s)
	if startable > 0 {
		ahead = max(ahead, s.missing())
	}
	if len(s.waiting) > ahead/2 || s.inBatch.bytes > maxWaitingBytes {
		return 0
	}
	ahead = min(ahead-len(s.waiting), maxWaitingRows-d.waiting.rows, (maxWaitingBytes-d.waiting.bytes)/max(s.size, 1))
	if ahead <= 0 && len(s.waiting) == 0 && (len(s.poller.queued) > 0 || s.queue.waiting > 0 || s.queue.Transactional && s.running == 0) {
		ahead = 1 // to be in line for the next free worker
	}
	return min(startable+max(ahead, 0), max(tables.ClaimBytes/max(s.size, 1), 1))
}

// ahead is how many messages the seat's share of the workers handles in the lookahead.
func (d *Dispatcher) ahead(s *seat) int {
	if s.cost == 0 || s.cost > maxWait/2 {
		return 0
	}
	workers := s.poller.Workers
	if s.queue.workers() > 0 {
		workers = min(workers, s.queue.workers())
	}
	if s.queue.Transactional {
		workers = min(workers, d.txSlots)
	}
	rivals := max(s.poller.busy, len(s.poller.queued), 1)
	return int(min(time.Duration(workers)*lookahead/s.cost/time.Duration(rivals), maxWaitingRows))
}

// askForMore wakes the poll loop when a seat runs low.
func (d *Dispatcher) askForMore(s *seat) {
	if len(s.waiting) <= d.ahead(s)/2 {
		d.pollWake.send()
	}
}

// average moves a mean an eighth of the way to a sample.
func average[T ~int | ~int64](mean, sample T) T {
	if mean == 0 {
		return max(sample, 1)
	}
	return max(mean+(sample-mean)/8, 1)
}

func (s *seat) enqueue(j *job) {
	if len(s.waiting) == 0 {
		s.poller.queued = append(s.poller.queued, s)
	}
	s.waiting = append(s.waiting, j)
	s.queue.waiting++
	s.size = average(s.size, j.Size)
}

// dequeue takes a seat's first waiting job, and sends the seat to the back of the line.
func (d *Dispatcher) dequeue(s *seat) *job {
	j, p := s.waiting[0], s.poller
	s.waiting[0], s.waiting = nil, s.waiting[1:]
	s.queue.waiting--
	d.waiting.add(j.Message, -1)
	at := slices.Index(p.queued, s)
	p.queued = slices.Delete(p.queued, at, at+1)
	if len(s.waiting) > 0 {
		p.queued = append(p.queued, s)
	}
	return j
}

// next takes a worker for a waiting job, if any may start. Pollers take turns, and
// within one the queue with the fewest running jobs goes first.
func (d *Dispatcher) next(now time.Time) *job {
	d.startBatches()
	if d.waiting.rows == 0 || !d.lease.holds(now) {
		return nil
	}
	for range d.pollers {
		d.turn = (d.turn + 1) % len(d.pollers)
		var best *seat
		for _, s := range d.pollers[d.turn].queued {
			if (best == nil || s.running < best.running) && d.mayStart(s, 0, 0) {
				if best = s; s.running == 0 {
					break
				}
			}
		}
		if best != nil {
			j := d.dequeue(best)
			j.started, j.ctx = now, d.lease.ctx
			d.occupy(best, +1)
			return j
		}
	}
	return nil
}

// occupy counts a worker as taken by a seat, or as given back.
func (d *Dispatcher) occupy(s *seat, n int) {
	if s.running == 0 || s.running+n == 0 {
		s.poller.busy += n
	}
	s.running += n
	s.poller.running += n
	s.queue.running += n
	d.running += n
	if s.queue.Transactional {
		d.transacting += n
	}
}

func (d *Dispatcher) startWorkers(now time.Time) {
	for j := d.next(now); j != nil; j = d.next(now) {
		go d.work(j)
	}
}

// handBack releases, uncharged, the waiting jobs claimed before a time.
func (d *Dispatcher) handBack(before time.Time) {
	for _, p := range d.pollers {
		for _, s := range slices.Clone(p.queued) {
			d.handBackFrom(s, before)
		}
	}
}

func (d *Dispatcher) handBackFrom(s *seat, before time.Time) {
	for len(s.waiting) > 0 && !s.waiting[0].claimed.After(before) {
		d.release(d.dequeue(s))
		s.cost = 0 // it was wrong
	}
}
