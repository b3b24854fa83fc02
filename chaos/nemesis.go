package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

type target int

const (
	aWorker target = iota
	aPublisher
	anyNetwork // of a worker or a publisher
	aWorkersNetwork
	theServer
	theCluster
)

// faultKind is one way to do harm. inject returns once the harm is undone.
type faultKind struct {
	name   string
	cards  int // in the deck; with none, it runs only when named
	target target
	fatal  bool // it ends a process, so a soak leaves it out
	inject func(context.Context, *harness, fault) error
}

var faultKinds = []faultKind{
	{"kill", 4, aWorker, true, killWorker},
	{"freeze", 2, aWorker, false, freeze},
	{"deploy", 1, aWorker, true, deploy},
	{"kill-publisher", 1, aPublisher, true, killPublisher},
	{"cut", 3, anyNetwork, false, cut},
	{"delay", 2, anyNetwork, false, delay},
	{"stall", 2, anyNetwork, false, stall},
	{"lose-reply", 4, anyNetwork, false, loseReplies},
	{"silence", 0, aWorkersNetwork, false, goSilent},
	{"crash", 1, theServer, true, crash},
	{"switchover", 1, theCluster, true, switchOver},
}

type fault struct {
	faultKind
	victim int // among the workers and then the publishers
	length time.Duration
	stream string

	actor *actor
}

// planFaults deals from shuffled decks, so that every kind comes up in each round.
func planFaults(o options) ([]fault, error) {
	if o.upgrade {
		return rollout, nil
	}
	var deck []faultKind
	var names []string
	for _, k := range faultKinds {
		if k.fatal && o.soak || k.target >= anyNetwork && o.database == sqlite ||
			k.target == theCluster && !o.cluster {
			continue
		}
		names = append(names, k.name)
		if slices.Contains(o.only, k.name) {
			deck = append(deck, slices.Repeat([]faultKind{k}, max(k.cards, 1))...)
		} else if o.only == nil {
			deck = append(deck, slices.Repeat([]faultKind{k}, k.cards)...)
		}
	}
	for _, name := range o.only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("-only names %q; this run can have %s", name, strings.Join(names, ", "))
		}
	}
	random, plan := rand.New(rand.NewPCG(o.seed, 1)), make([]fault, o.faults)
	for i := range plan {
		if i%len(deck) == 0 {
			random.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
		}
		f := fault{
			faultKind: deck[i%len(deck)],
			victim:    random.IntN(workers),
			length:    time.Duration((0.25 + 2*random.Float64()) * float64(o.lease)), // some outlast the lease
			stream:    []string{"upstream", "downstream"}[random.IntN(2)],
		}
		if f.target == aPublisher || f.target == anyNetwork && random.IntN(3) == 0 {
			f.victim = workers + random.IntN(publishers)
		}
		plan[i] = f
	}
	// A publisher may have nothing left to commit, but a worker always renews its lease.
	if i := slices.IndexFunc(plan, func(f fault) bool { return f.name == "lose-reply" }); i >= 0 {
		plan[i].victim %= workers
	}
	return plan, nil
}

// nemesis spreads the faults over the run's time and messages. Those of different processes
// overlap, but none starts while the database is down.
func (h *harness) nemesis(ctx context.Context, plan []fault) {
	var running sync.WaitGroup
	defer running.Wait()
	for i, f := range plan {
		due := func() bool { return h.published.Load() >= h.share(i+1) }
		if !pause(ctx, h.duration/time.Duration(len(plan)+1)/2) || !until(ctx, 10*time.Millisecond, due) {
			return
		}
		inject := func(victim string) {
			log.Printf("fault %d of %d: %s %s", i+1, len(plan), f.name, victim)
			h.injected.Add(1)
			if err := f.inject(ctx, h, f); err != nil {
				h.fail(fmt.Errorf("%s %s: %w", f.name, victim, err))
			}
		}
		if f.target >= theServer {
			inject("database")
			continue
		}
		if f.actor = h.actors[f.victim]; h.upgrade { // whose steps do not overlap
			inject(f.actor.role.Name)
			continue
		}
		f.actor.afflicted.Lock()
		running.Go(func() {
			defer f.actor.afflicted.Unlock()
			inject(f.actor.role.Name)
		})
	}
}

// killWorker waits a while for the worker to hold messages, since killing an idle one proves little.
func killWorker(ctx context.Context, h *harness, f fault) error {
	pid := f.actor.process.Load().Pid
	aim, cancel := context.WithTimeout(ctx, h.lease)
	defer cancel()
	until(aim, 10*time.Millisecond, func() bool { return len(h.heldBy(ctx, pid)) > 0 })
	at := time.Now()
	f.actor.kill()
	h.watchers.Go(func() { h.timeTakeover(ctx, pid, at) })
	return f.actor.start()
}

func killPublisher(_ context.Context, _ *harness, f fault) error {
	f.actor.kill()
	return f.actor.start()
}

func deploy(ctx context.Context, _ *harness, f fault) error {
	if err := f.actor.stop(ctx); err != nil {
		return err
	}
	return f.actor.start()
}

func freeze(ctx context.Context, _ *harness, f fault) error {
	p := f.actor.process.Load()
	err := p.Signal(syscall.SIGSTOP)
	pause(ctx, f.length)
	return errors.Join(err, p.Signal(syscall.SIGCONT))
}

func cut(ctx context.Context, _ *harness, f fault) error {
	f.actor.network.cut()
	pause(ctx, f.length)
	return f.actor.network.mend()
}

func delay(ctx context.Context, _ *harness, f fault) error {
	return f.actor.network.poison(ctx, f.length, "latency", f.stream, `"latency": 30, "jitter": 30`)
}

// stall holds back requests or replies, and then delivers them, even if their sender has given up.
func stall(ctx context.Context, _ *harness, f fault) error {
	return f.actor.network.poison(ctx, f.length, "latency", f.stream, `"latency": 3600000`)
}

// loseReplies goes on, on a worker, until the run has lost one.
func loseReplies(ctx context.Context, _ *harness, f fault) error {
	for start := time.Now(); ; {
		err := f.actor.network.poison(ctx, f.length, loseReplyToxic, "upstream", "")
		enough := repliesLost.Load() > 0 || f.victim >= workers || time.Since(start) > stuckAfter/2
		if err != nil || ctx.Err() != nil || enough {
			return err
		}
	}
}

func goSilent(ctx context.Context, _ *harness, f fault) error {
	return f.actor.network.poison(ctx, f.length, silenceToxic, "downstream", "")
}

func crash(ctx context.Context, h *harness, _ fault) error {
	restore, err := h.backend.crash(ctx)
	if err != nil {
		return err
	}
	at := time.Now()
	h.watchers.Go(func() { h.timeOutage(ctx, at) })
	return restore()
}

func switchOver(ctx context.Context, h *harness, _ fault) error {
	return h.backend.cluster.SwitchOver(ctx)
}
