package dispatcher

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

func seeded(t *testing.T, seeds int, test func(*testing.T, *rand.Rand)) {
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 1))) })
	}
}

// world keeps its own account of what a scheduler has started, and plays the handlers and the database.
type world struct {
	*sim
	random  *rand.Rand
	inUse   map[int64]bool // from a message's start until its result is recorded
	onWork  []*job
	running []*batch
	free    []*job // whose batches have ended
	results []*job
	paused  tables.Queues
	node    int64
	renewal time.Time
	starts  int
}

func takeAny[T any](random *rand.Rand, from *[]T, use func(T)) {
	if len(*from) > 0 {
		at := random.IntN(len(*from))
		item := (*from)[at]
		*from = slices.Delete(*from, at, at+1)
		use(item)
	}
}

func (w *world) end(j *job) {
	settle := w.random.IntN(4) > 0
	if settle {
		w.results = append(w.results, j)
	} else {
		delete(w.inUse, j.ID)
	}
	w.tell(func(s *scheduler) { s.returned(j, move.Result{}, settle) })
}

// progress lets one handler, batch or commit end.
func (w *world) progress() {
	switch w.random.IntN(4) {
	case 0:
		takeAny(w.random, &w.onWork, w.end)
	case 1:
		takeAny(w.random, &w.free, w.end)
	case 2:
		takeAny(w.random, &w.results, func(j *job) {
			delete(w.inUse, j.ID)
			w.tell(func(s *scheduler) { s.settled(j, "") })
		})
	default:
		takeAny(w.random, &w.running, func(b *batch) {
			for _, m := range b.members {
				w.free = append(w.free, m.job)
			}
			w.tell(func(s *scheduler) { s.calling(b); s.batchEnded(b) })
		})
	}
}

func (w *world) disturb(p *plan) {
	c := w.consumer(w.random.IntN(len(w.s.pools)), w.random.IntN(len(w.s.queues)))
	switch n := w.random.IntN(100); {
	case n < 40: // a claim, which may bring again what the node holds, or come from a former lease
		messages := []*tables.Message{{ID: w.random.Int64N(60)}, {ID: w.random.Int64N(60)}, {ID: w.random.Int64N(60)}}
		w.tell(func(s *scheduler) { s.admit(c, w.node-int64(n/38), messages, 0) })
	case n < 60:
		takeAny(w.random, &w.onWork, func(j *job) { w.gather(j, p) })
	case n < 80:
		w.now = w.now.Add(time.Duration(w.random.IntN(700)) * time.Millisecond)
		w.tell((*scheduler).tick)
	case n < 85:
		w.paused = tables.Queues{c.queue.Name: {Paused: n%2 == 0}}
		w.sync(w.paused)
	case n < 86: // a freeze
		w.now = w.now.Add(testLease)
	case n < 87: // a takeover
		w.tell((*scheduler).loseLease)
		w.node++
		fallthrough
	case n < 95:
		w.renewal = w.now
		w.renew(w.node)
	}
}

func (w *world) check() {
	for _, j := range w.started {
		require.False(w, w.inUse[j.ID], "message %d starts twice", j.ID)
		require.Less(w, w.now.Sub(w.renewal), testLease, "a start with no lease")
		require.Equal(w, w.node, j.node, "a start under a former lease")
		require.NoError(w, j.lease.Err())
		require.False(w, w.paused[j.consumer.queue.Name].Paused, "a start in a paused queue")
		w.inUse[j.ID], w.onWork = true, append(w.onWork, j)
		w.starts++
	}
	w.started, w.batches, w.running = nil, nil, append(w.running, w.batches...)

	pools, queues, transactions := map[*pool]int{}, map[*queue]int{}, 0
	count := func(c *consumer) {
		pools[c.pool]++
		if queues[c.queue]++; c.queue.Transactional {
			transactions++
		}
	}
	for _, j := range w.onWork {
		count(j.consumer)
	}
	for _, b := range w.running {
		count(b.consumer)
	}
	for p, n := range pools {
		require.LessOrEqual(w, n, p.Workers)
	}
	for q, n := range queues {
		require.True(w, q.Policy.Workers == 0 || n <= q.Policy.Workers, "a queue is over its cap")
	}
	require.LessOrEqual(w, transactions, w.s.txs.most)
	require.True(w, len(pools) > 0 || w.s.waiting.rows == 0, "jobs wait while every worker is free")
}

func TestNoMessageStartsTwiceAndNothingIsLeftHeld(t *testing.T) {
	seeded(t, 40, func(t *testing.T, random *rand.Rand) {
		queues := make([]Queue, 1+random.IntN(5))
		for i := range queues {
			queues[i] = Queue{Policy: Policy{Workers: random.IntN(4)}, Transactional: random.IntN(3) == 0}
		}
		w := &world{random: random, inUse: map[int64]bool{}, node: 1, renewal: epoch}
		workers := []int{1 + random.IntN(12), 1 + random.IntN(3)}
		w.sim = newSim(t, txSlotsFor(sqldb.Capacity{Conns: 5 + random.IntN(8)}), workers, queues...)
		p := &plan{Size: 1 + random.IntN(5), Wait: time.Second}
		for range 2000 {
			if random.IntN(3) == 0 {
				w.disturb(p)
			} else {
				w.progress()
			}
			w.check()
		}
		require.Greater(t, w.starts, 20)

		w.tell((*scheduler).stop)
		for w.check(); len(w.onWork)+len(w.running)+len(w.free)+len(w.results) > 0; w.check() {
			w.progress()
		}
		require.Empty(t, w.s.held.byID)
		require.Zero(t, w.s.waiting)
		require.Zero(t, w.s.unsettled)
		require.Zero(t, w.s.txs.used)
		require.False(t, w.s.busy())
	})
}

// workerTimes runs queues with endless backlogs, and returns how many milliseconds of work each got.
func workerTimes(m *sim, random *rand.Rand, costs map[*consumer]int, span int) map[*consumer]int {
	times, ends := map[*consumer]int{}, map[int][]*job{}
	for ms := range span {
		m.now = m.now.Add(time.Millisecond)
		if ms%400 == 0 {
			m.renew(1)
			m.sync(nil)
			m.tell((*scheduler).tick)
		}
		for _, j := range ends[ms] {
			m.finish(j)
		}
		for _, i := range random.Perm(len(costs)) {
			m.fill(m.consumer(0, i), claimRows)
		}
		for _, j := range m.started {
			if cost := costs[j.consumer]; cost > 0 { // or else it hangs
				took := 1 + random.IntN(2*cost)
				ends[ms+took], times[j.consumer] = append(ends[ms+took], j), times[j.consumer]+took
			}
		}
		m.started = nil
	}
	return times
}

func TestQueuesShareTheWorkersWhateverTheirHandlersCost(t *testing.T) {
	seeded(t, 12, func(t *testing.T, random *rand.Rand) {
		count := 2 + random.IntN(5)
		workers := count * (5 + random.IntN(5))
		m, costs := newSim(t, txSlots{}, []int{workers}, make([]Queue, count)...), map[*consumer]int{}
		for i := range count {
			costs[m.consumer(0, i)] = 2 << random.IntN(6)
		}
		const span = 3000
		times := slices.Collect(maps.Values(workerTimes(m, random, costs, span)))
		require.Len(t, times, count)
		require.Less(t, float64(slices.Max(times))/float64(slices.Min(times)), 1.4, times)
		require.Greater(t, slices.Min(times), span*workers/count*2/3, "most workers are in use")
	})
}

func TestQueuesThatHangHoldUpNoOther(t *testing.T) {
	seeded(t, 24, func(t *testing.T, random *rand.Rand) {
		hung := 1 + random.IntN(3)
		queues, transactional := make([]Queue, hung+1), random.IntN(3) > 0
		for i := range queues {
			queues[i].Transactional = transactional
		}
		room := sqldb.Capacity{Conns: []int{0, 10, 12, 40}[random.IntN(4)], LongTxs: 16}
		m := newSim(t, txSlotsFor(room), []int{32}, queues...)
		for i := range hung { // each takes all that it can, before the healthy one has anything to do
			m.fill(m.consumer(0, i), claimRows)
		}
		m.started = nil
		healthy, costs := m.consumer(0, hung), map[*consumer]int{}
		for _, c := range m.s.pools[0].consumers {
			costs[c] = 0
		}
		costs[healthy] = 5
		require.Greater(t, workerTimes(m, random, costs, 3000)[healthy], 1200)
	})
}
