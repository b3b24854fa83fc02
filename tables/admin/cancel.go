// Package admin changes messages and queues for operators.
//
// It is internal to acktable, and nothing here is kept compatible between releases.
package admin

import (
	"context"
	"fmt"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Cancellation is what a cancel found. It counts a message once for each of its queues.
type Cancellation struct {
	// Cancelled messages have moved to history, and are not retried.
	Cancelled int
	// Running is how many a node had already taken, even one that has died since. Their contexts are cancelled
	// within a second. A transactional handler then commits nothing; any other may have had its effect.
	Running int
	// Done is how many had already succeeded, if the filter names a uid or a key. It is about the messages that were
	// still waiting in some queue or, if there were none, about the last one that matches.
	Done int
}

// TooLate reports whether a handler has run, or may have.
func (c Cancellation) TooLate() bool { return c.Running+c.Done > 0 }

// canceller is a cancel under way.
type canceller struct {
	Cancellation
	step Cancellation // of the last step, which may not have committed
	meant
}

// Cancel moves waiting and running messages to history. A node sees that a row has gone,
// and cancels its handler.
func Cancel(ctx context.Context, db *sqldb.DB, f tables.Filter) (Cancellation, error) {
	if err := f.CheckForChange(); err != nil {
		return Cancellation{}, err
	}
	c := canceller{meant: meant{}}
	// Parked messages go first, or cancelling the holder of their key would let them run.
	passes := []walk{{Filter: f, test: fmt.Sprint(" AND due_at >= ", int64(tables.NeverFrom))}, {Filter: f}}
	if f.Limit > 0 {
		passes = passes[1:]
	}
	for _, w := range passes {
		w.Progress = func(int) { f.Report(c.Cancelled) }
		err := w.run(ctx, db, func(x sqldb.Session, s step) error { return c.cancel(x, &w, s) }, c.count)
		if err != nil {
			return c.Cancellation, err
		}
	}
	err := db.Read(ctx, c.countDone(f, &c.Done))
	return c.Cancellation, err
}

// CancelIn is Cancel in a caller's transaction.
func CancelIn(x sqldb.Session, f tables.Filter) (Cancellation, error) {
	c, w := canceller{meant: meant{}}, walk{Filter: f}
	err := w.runIn(x, func(s step) error {
		defer c.count()
		return c.cancel(x, &w, s)
	}, c.countDone(f, &c.Done))
	return c.Cancellation, err
}

func (c *canceller) count() {
	c.Cancelled, c.Running, c.step = c.Cancelled+c.step.Cancelled, c.Running+c.step.Running, Cancellation{}
}

// cancel ends a step's rows for the filter's queue, or for all if it names none.
func (c *canceller) cancel(x sqldb.Session, w *walk, s step) error {
	c.step = Cancellation{}
	c.note(w, s)
	isRunning, err := w.running(x, s)
	if err != nil {
		return err
	}
	var all []move.Withdrawal
	for _, m := range s.rows {
		running, queues := isRunning[m.ID], queuesOf(s.catalogue, m)
		one := move.Withdrawal{Message: m, Later: running || w.latest != nil}
		for _, queue := range queues {
			if reaches(w.Filter, s.catalogue, m, queue) {
				one.Queues = append(one.Queues, queue)
			}
		}
		partly := len(one.Queues) < len(queues)
		one.Everywhere = w.Queue == "" && !partly || len(s.catalogue.Bindings.Match(m.TableName)) <= 1
		switch {
		case len(one.Queues) == 0 && (partly || w.Queue != ""):
			continue
		case partly && running: // for a queue that was the only one then, and may not be this one
			c.step.Running++
			continue
		}
		if c.step.Cancelled += len(one.Queues); running || m.Crashes > 0 {
			c.step.Running += len(one.Queues)
			one.Error = "it was cancelled after a node had taken it, so its handler may have run"
		}
		all = append(all, one)
	}
	_, err = move.Withdraw(x, s.catalogue, all, tables.Cancelled)
	return err
}
