package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/connect"
)

const (
	workers, publishers = 3, 3
	// Publishers wait at this backlog, so that the faults are spread over the workers' progress too.
	largestBacklog = 20_000
	// The schedule gets this long after the faults, which outlasts a connection that has stalled.
	tickPatience = 45 * time.Second
)

// harness is one run.
type harness struct {
	options
	dir      string
	backend  database
	db       *gorm.DB // direct, so that only a crash affects it
	operator *engine.Engine
	actors   []*actor // the workers, then the publishers
	fail     context.CancelCauseFunc
	calm     time.Time // when the last fault had ended

	published, injected, backlog atomic.Int64
	rounds, bursts, wired        atomic.Int64
	allCurrent                   atomic.Bool // no process of the first release is left, or to come
	watchers                     sync.WaitGroup

	mu                 sync.Mutex
	kills              []time.Time
	takeovers, outages []recovery
	deadLetters        map[int64]deadLetter
}

// run prints a report. An error means that the run itself did not get to its end.
func run(ctx context.Context, o options, dir string) (violations, error) {
	plan, err := planFaults(o)
	if err != nil {
		return nil, err
	}
	h := &harness{options: o, dir: dir, deadLetters: map[int64]deadLetter{}}
	ctx, h.fail = context.WithCancelCause(ctx)
	defer h.tearDown()
	log.Printf("starting %s, with seed %d", o.database, o.seed)
	if err := h.setUp(ctx); err != nil {
		return nil, err
	}
	began := time.Now()
	if err := h.play(ctx, plan); err != nil {
		return nil, err
	}
	took := time.Since(began)

	e, err := gather(dir, h.db.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	e.calm, e.replayed = h.calm, h.replayed()
	found, n := check(e)
	h.judgeDeadLetters(found)
	h.judgeFaults(plan, repliesLost.Load(), found)
	h.judgeCoverage(n, found)
	h.report(plan, n, took)
	if o.soak {
		err = judgeSoak(dir, found)
	}
	fmt.Print(found)
	return found, err
}

func (h *harness) setUp(ctx context.Context) (err error) {
	if err = h.backend.start(ctx, h.options, h.dir); err != nil {
		return err
	}
	if h.db, err = open(h.backend.urls); err != nil {
		return err
	}
	if h.operator, err = engine.New(h.db, engine.Config{}); err != nil {
		return err
	}
	if err = createBusinessTables(h.db); err != nil {
		return err
	}
	h.allCurrent.Store(!h.upgrade)
	for i := range workers + publishers {
		r := role{Name: fmt.Sprint("worker", i+1), Dir: h.dir, Seed: h.seed + uint64(i)<<40, Lease: h.lease}
		if r.Lines = 100; h.upgrade {
			r.Old, r.Lines = true, 10 // so that messages often wait for a key that the other release holds
		}
		if i >= workers {
			r.Name, r.Publisher = fmt.Sprint("publisher", i+1-workers), true
		}
		if h.soak {
			r.Sample = h.duration / soakSamples
		}
		a := &actor{role: r, programs: h.programs, fail: h.fail}
		if a.network, err = newNetwork(h.backend.urls); err != nil {
			return err
		}
		if err = a.start(); err != nil {
			return err
		}
		h.actors = append(h.actors, a)
	}
	// A queue gets only the messages that are published after its first start.
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("the workers did not start"))
	defer cancel()
	until(ctx, 50*time.Millisecond, func() bool { return h.leases(ctx) >= workers })
	return context.Cause(ctx)
}

func (h *harness) tearDown() {
	h.fail(nil)
	for _, a := range h.actors {
		a.dump()
		a.network.cut()
	}
	h.backend.stop()
	h.watchers.Wait()
	if h.db != nil {
		connect.Close(h.db)
	}
}

// play publishes under the faults, waits until the work is done and every worker has
// a lease, and stops the processes.
func (h *harness) play(ctx context.Context, plan []fault) error {
	h.watchers.Go(func() { h.operate(ctx) })
	h.watchers.Go(func() { h.reschedule(ctx) })
	// A publisher that hangs would otherwise outlast a failed run.
	defer context.AfterFunc(ctx, func() {
		for _, a := range h.actors[workers:] {
			a.dump()
		}
	})()
	var load sync.WaitGroup
	began := time.Now()
	for _, a := range h.actors[workers:] {
		load.Go(func() { h.drive(ctx, a, began) })
	}
	h.nemesis(ctx, plan)
	h.calm = time.Now()
	load.Wait()

	err := stopAll(ctx, h.actors[workers:])
	log.Print("draining")
	settled := func() bool { return h.drained(ctx) && h.leases(ctx) >= workers }
	if err != nil || !until(ctx, 100*time.Millisecond, settled) {
		return cmp.Or(context.Cause(ctx), err)
	}
	patient, cancel := context.WithTimeout(ctx, tickPatience)
	defer cancel()
	until(patient, watchEvery, func() bool { return h.ticked(ctx) }) // or else the checker says so
	return stopAll(ctx, h.actors[:workers])
}

func stopAll(ctx context.Context, actors []*actor) error {
	for _, a := range actors {
		if err := a.stop(ctx); err != nil {
			return err
		}
	}
	return nil
}

// share is how many messages come before the nth fault.
func (h *harness) share(n int) int64 { return int64(h.messages) * int64(n) / int64(h.faults+1) }

// drive keeps a publisher at the run's pace, and no more than a few faults ahead of the nemesis.
func (h *harness) drive(ctx context.Context, a *actor, began time.Time) {
	for ctx.Err() == nil && (h.published.Load() < int64(h.messages) || h.wired.Load() < int64(h.runs)) {
		if h.wire(a) {
			continue
		}
		paced := int64(float64(h.messages) * time.Since(began).Seconds() / h.duration.Seconds())
		due := min(paced, h.share(int(h.injected.Load())+3), int64(h.messages))
		if h.published.Load() < due && h.backlog.Load() < largestBacklog {
			if n, err := a.sell(h.nextRound()); err == nil { // or it has just been killed
				h.published.Add(n)
				continue
			}
		}
		pause(ctx, 20*time.Millisecond)
	}
}

// wire has a publisher start some runs, if they have fallen behind the messages. It reports whether it did.
func (h *harness) wire(a *actor) bool {
	due := min(int64(h.runs)*h.published.Load()/int64(h.messages), int64(h.runs))
	wanted := min(due-h.wired.Load(), wiresPerSale)
	if wanted <= 0 || !h.allCurrent.Load() || h.backlog.Load() >= largestBacklog {
		return false
	}
	h.wired.Add(wanted) // so that no other publisher starts them too
	started, err := a.sell(round{Wires: int(wanted)})
	h.wired.Add(started - wanted)
	return err == nil
}

// nextRound has a few rounds in a row edit one document, so that there are many last edits.
func (h *harness) nextRound() (r round) {
	// Bursts follow the run's progress and not the clock, so that a slow machine gets no more of them.
	due := 1 + h.published.Load()*int64(h.duration/noticeEvery)/int64(h.messages)
	if sent := h.bursts.Load(); sent < due && h.bursts.CompareAndSwap(sent, sent+1) {
		r.Notices = noticeBurst
	}
	if h.allCurrent.Load() {
		r.Document = 1 + int(h.rounds.Add(1))/4
	}
	return r
}

func (h *harness) report(plan []fault, n tally, took time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	kinds := map[string]int{}
	for _, f := range plan {
		kinds[f.name]++
	}
	fmt.Printf("%s (cluster %t), seed %d, lease %v: %v\n",
		h.database, h.cluster, h.seed, h.lease, took.Round(time.Second))
	fmt.Printf("messages      %d committed, %d rolled back, %d ticks; %d history rows\n",
		n.committed, n.rolledBack, n.ticks, n.history)
	fmt.Printf("in doubt      %d transactions, of which %d had committed\n", n.inDoubt, n.inDoubtCommitted)
	fmt.Printf("limits        %d runs, of which %d on the first release\n", n.limited, n.oldLimited)
	fmt.Printf("edits         %d of %d documents, in %d runs over two queues\n", n.edits, n.documents, n.editRuns)
	fmt.Printf("cancels       %d in time, %d too late\n", n.inTime, n.tooLate)
	fmt.Printf("tenants       %d follow-ups of dead letters, %d ticks of their schedule\n", n.returns, n.tenantTicks)
	fmt.Printf("workflows     %s, %d of them done after a signal; %d children, %d of them undone\n",
		fmt.Sprint(n.ended)[len("map"):], n.signalled, n.children, n.undone)
	fmt.Printf("faults        %d %s\n", len(plan), fmt.Sprint(kinds)[len("map"):])
	fmt.Printf("lost replies  %d, to a COMMIT\n", repliesLost.Swap(0))
	fmt.Printf("replays       %d dead letters\n", len(h.deadLetters))
	fmt.Printf("recovery      from kill -9 until all that the worker held had finished: %s\n", spread(h.takeovers))
	fmt.Printf("outage        from a database crash until a message had finished: %s\n", spread(h.outages))
}

func spread(all []recovery) string {
	if len(all) == 0 {
		return "not measured"
	}
	slices.SortFunc(all, func(a, b recovery) int { return cmp.Compare(a.took, b.took) })
	return fmt.Sprintf("median %.1f s, longest %.1f s, of %d",
		all[len(all)/2].took.Seconds(), all[len(all)-1].took.Seconds(), len(all))
}
