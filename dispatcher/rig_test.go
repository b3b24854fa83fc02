package dispatcher

import (
	"fmt"
	"testing"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
)

const testLease = 10 * time.Second

var (
	epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	done  = move.Result{Outcome: tables.Done}
)

// sim drives a scheduler on a clock of its own, and collects its decisions.
type sim struct {
	*testing.T
	s       *scheduler
	now     time.Time
	lastID  int64
	started []*job
	resumed []*job
	batches []*batch
	lost    int // leases
}

func newSim(t *testing.T, slots txSlots, workers []int, queues ...Queue) *sim {
	cfg := Config{Lease: testLease, Queues: queues}
	for i := range queues {
		queues[i].Name = fmt.Sprint("q", i)
	}
	for i, n := range workers {
		cfg.Pollers = append(cfg.Pollers, Poller{Ack: 100 * i, Workers: n})
	}
	m := &sim{T: t, s: newScheduler(cfg, slots), now: epoch}
	m.renew(1)
	return m
}

func (m *sim) tell(event func(*scheduler)) {
	out := m.s.step(m.now, event)
	if out.first != nil {
		m.started = append(append(m.started, out.first), out.others...)
	}
	m.resumed = append(m.resumed, out.resumed...)
	if m.batches = append(m.batches, out.batches...); out.leaseLost {
		m.lost++
	}
}

func (m *sim) pass(span time.Duration) {
	m.now = m.now.Add(span)
	m.tell(func(*scheduler) {})
}

func (m *sim) renew(node int64) { m.tell(func(s *scheduler) { s.renewed(node, m.now) }) }

func (m *sim) sync(queues tables.Queues) { m.tell(func(s *scheduler) { s.configure(queues, nil) }) }

func (m *sim) consumer(pool, queue int) *consumer {
	return m.s.pools[pool].consumers[fmt.Sprint("q", queue)]
}

func (m *sim) admit(c *consumer, messages ...*tables.Message) {
	m.tell(func(s *scheduler) { s.admit(c, s.lease.node, messages, 0) })
}

// fill gives a consumer as many new messages as it asks for, up to a limit.
func (m *sim) fill(c *consumer, limit int) {
	var messages []*tables.Message
	for range min(m.s.demand(c, 0).room, limit) {
		m.lastID++
		messages = append(messages, &tables.Message{ID: m.lastID, Size: 100})
	}
	m.admit(c, messages...)
}

func (m *sim) finish(j *job) { m.tell(func(s *scheduler) { s.returned(j, done, false) }) }

func (m *sim) gather(j *job, p *plan) { m.tell(func(s *scheduler) { s.gather(&member{job: j}, p) }) }
