package acktest

import (
	"context"
	"errors"
	"time"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/observe"
	"github.com/acktable/acktable/tables/admin"
)

// FastForward gives up after stopping at this many due times.
const mostStops = 10_000

// FastForward is [Kit.Run] now, and again at each time at which a message falls due, for up to d. So a workflow that
// sleeps for a day 30 times does all its rounds, and a failing step makes all its tries. The clock stays at the last
// of those times.
func (k *Kit) FastForward(d time.Duration) (deliveries []Delivery) {
	k.t.Helper()
	ctx, end := k.t.Context(), k.Now().Add(d)
	for range mostStops {
		before, err := admin.Now(ctx, k.store)
		k.check(err)
		deliveries = append(deliveries, k.Run()...)
		wait, found, err := admin.NextDue(ctx, k.store, before)
		if k.check(err); !found || k.Now().Add(wait).After(end) {
			return deliveries
		}
		k.Advance(wait + time.Millisecond) // since SQLite's clock has no finer steps
	}
	k.t.Fatalf("acktest: FastForward(%v): messages are still falling due after %d stops", d, mostStops)
	return nil
}

// CrashAfterEachStep has every workflow, from now on, crash twice at each step and undo: once when its function has
// returned but its result is not stored, and once when that is stored. Each time the run resumes from the top.
//
// So every step's function is called twice, and the first transaction of a Tx step is rolled back. A workflow that is
// safe to resume still has each effect once. The test fails if a run that resumes comes to other steps than before.
func (k *Kit) CrashAfterEachStep() { k.crashing.Store(true) }

var errCrashed = errors.New("acktest: the process has crashed")

// crash is the middleware that resumes a run after each of its crashes.
func (k *Kit) crash(next handlers.HandleFunc) handlers.HandleFunc {
	return func(ctx context.Context, m *handlers.Message) error {
		if !k.crashing.Load() || !observe.IsWorkflow(ctx) {
			return next(ctx, m)
		}
		stored, _ := k.paths.LoadOrStore([3]string{m.Queue, m.Key, m.UID}, &path{})
		p := stored.(*path)
		ctx = observe.Watch(ctx, observe.Watcher{Reach: p.reach, Crash: p.crash})
		for {
			p.reached, p.crashed = 0, false
			again := *m
			err := next(ctx, &again)
			if p.strayedTo != "" {
				k.t.Errorf("acktest: run %q of %q came to step %q when it resumed, where it had come to %q before; "+
					"move whatever can come out differently into a step",
					m.Key, m.Queue, p.strayedTo, p.steps[p.reached])
				return handlers.Reject(errors.New("the run took another way when it resumed"))
			}
			if !p.crashed {
				return err
			}
		}
	}
}

// path is the way that one run has taken, over all its resumes.
type path struct {
	steps     []string
	reached   int // how many of them, since it last resumed
	strayedTo string

	crashed bool // since it last resumed
	lost    bool // the commit that comes next has been lost once
}

func (p *path) reach(name string) {
	switch {
	case p.strayedTo != "":
	case p.reached == len(p.steps):
		p.steps, p.reached = append(p.steps, name), p.reached+1
	case p.steps[p.reached] == name:
		p.reached++
	default:
		p.strayedTo = name
	}
}

func (p *path) crash(stored bool) error {
	if p.lost && !stored {
		return nil
	}
	p.crashed, p.lost = true, !stored
	return errCrashed
}
