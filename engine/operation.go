package engine

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/admin"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/report"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	reportEvery, askEvery = time.Second, 200 * time.Millisecond
	listedOperations      = 50
)

// Action is what an operation does.
type Action = admin.Action

// The actions, each as the engine's method of that name.
const (
	ReplayAction  = admin.ReplayAction
	DiscardAction = admin.DiscardAction
	PurgeAction   = admin.PurgeAction
	CancelAction  = admin.CancelAction
	RetryAction   = admin.RetryAction
	PauseAction   = admin.PauseAction // of the Lane, or else of the filter's Queue
	ResumeAction  = admin.ResumeAction

	PauseGroupAction  = admin.PauseGroupAction // of the filter's Group in its Queue
	ResumeGroupAction = admin.ResumeGroupAction

	// These are a workflow's Signal and Cancel, for one run that is under way. The filter's Queue is the workflow, and
	// its Key the run's id.
	SignalAction    = admin.SignalAction
	CancelRunAction = admin.CancelRunAction
)

// Request says who wants what done, and to which messages, queue, lane or run.
type Request struct {
	Action Action
	By     string
	Filter Filter
	Lane   string
	// Unasked is for a change that nobody is shown first. Nothing is counted, and it takes all that match when it runs.
	Unasked bool

	Signal, Value string // the name and the JSON that a SignalAction sends
}

// Operation is a stored request, with what it covers and what came of it. It is kept for 90 days.
type Operation struct {
	ID string
	Request
	// MissingKey is the id of the key that the Value is encrypted with, if this engine cannot decrypt it.
	MissingKey string
	// Count is how many messages it covers, each once for each of its queues. It is at most 500,000.
	Count int

	// These are set until it is confirmed.
	More   bool         // other messages match, beyond that limit
	Sample []Message    // a few of those that it covers, as they are now
	Errors []ErrorCount // the ten commonest of its dead letters
	Runs   int          // how many of them carry a workflow's run, which a cancel or a discard ends with nothing undone

	Changed       int    // so far
	Running, Done int    // as in a [Cancellation]
	Failure       string // why it stopped early

	ProposedAt, StartedAt, FinishedAt time.Time // zero until then
	// Interrupted says that it is unfinished, and that its process has been silent for 30 s.
	Interrupted bool
}

func (e *Engine) operationOf(op admin.Operation) Operation {
	f := Filter{IDs: op.IDs, Queue: op.Queue, TableName: op.TableName, UID: op.UID, Key: op.Key, Error: op.Error,
		Group: op.Group, Since: op.Since, Until: op.Until, All: op.All, Limit: op.Limit}
	value, missingKey := e.reveal(op.Value)
	return Operation{
		ID: op.ID, Request: Request{op.Action, op.By, f, op.Lane, op.Unasked, op.Signal, value}, MissingKey: missingKey,
		Count: op.Count, More: op.More, Errors: op.Errors, Runs: op.Runs,
		Changed: op.Changed, Running: op.Running, Done: op.Done, Failure: op.Failure, Interrupted: op.Interrupted,
		ProposedAt: op.ProposedAt.Std(), StartedAt: op.StartedAt.OrZero(), FinishedAt: op.FinishedAt.OrZero(),
	}
}

// Propose counts the messages that a request would change, and stores exactly which they are. Nothing changes until
// the operation is confirmed, and then only those of them that are still there.
func (e *Engine) Propose(ctx context.Context, r Request) (Operation, error) {
	if runners[r.Action] == nil {
		return Operation{}, failure("propose", fault.Invalid.Errorf("there is no action %.40q", r.Action))
	}
	if len(r.Value) > e.cfg.MaxBodyBytes {
		return Operation{}, failure("propose", tables.TooLarge(len(r.Value), e.cfg.MaxBodyBytes))
	}
	var id string
	err := e.admin(ctx, string(r.Action), func() (err error) {
		selection := admin.Selection{Filter: r.Filter.rows(), Lane: r.Lane, Unasked: r.Unasked}
		selection.Signal, selection.Value = r.Signal, r.Value
		op := admin.Operation{Action: r.Action, By: r.By, Selection: selection}
		id, err = admin.Propose(ctx, e.store, op, e.keys)
		return err
	})
	if err != nil {
		return Operation{}, err
	}
	return e.Operation(ctx, id)
}

// Confirm carries out a proposed operation, and tells progress, which may be nil, how far it has got. Only the first
// call in any process does the work. The others wait for it, and return the same result.
func (e *Engine) Confirm(ctx context.Context, id string, progress func(done int)) (Operation, error) {
	var (
		stored admin.Operation
		first  bool
	)
	err := e.admin(ctx, "confirm", func() (err error) {
		stored, first, err = admin.StartOperation(ctx, e.store, id)
		return err
	})
	if stored.Progress = progress; first {
		return e.carryOut(ctx, stored)
	}
	op := e.operationOf(stored)
	for err == nil && op.FinishedAt.IsZero() && !op.Interrupted {
		stored.Report(op.Changed)
		time.Sleep(askEvery)
		op, err = e.Operation(ctx, id)
	}
	switch {
	case op.Interrupted:
		err = failure("confirm", errors.New("its process has stopped; propose it again for the rest"))
	case op.Failure != "":
		err = errors.New(op.Failure)
	}
	return op, err
}

func (e *Engine) carryOut(ctx context.Context, op admin.Operation) (Operation, error) {
	var changed atomic.Int64
	s := op.Selection
	s.Progress = func(done int) {
		changed.Store(int64(done))
		op.Report(done)
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for {
			select {
			case <-time.After(reportEvery): // and the next report makes up for one that fails
				_ = admin.ReportOperation(running, e.store, op.ID, admin.Result{Changed: int(changed.Load())}, false)
			case <-running.Done():
				return
			}
		}
	}()
	result, err := runners[op.Action](ctx, e, s)
	if err = failure(string(op.Action), err); err != nil {
		result.Failure = tables.ErrorText(err)
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), sqldb.Timeout)
	defer cancel()
	lost := admin.ReportOperation(last, e.store, op.ID, result, true)
	done := op
	if lost == nil {
		done, lost = admin.ReadOperation(last, e.store, op.ID)
	}
	done.ID, done.Action, done.Result = op.ID, op.Action, result // which are known even if the database has gone
	return e.operationOf(done), cmp.Or(err, failure("store the operation's result", lost))
}

var runners = map[Action]func(context.Context, *Engine, admin.Selection) (admin.Result, error){
	ReplayAction: func(ctx context.Context, e *Engine, s admin.Selection) (admin.Result, error) {
		n, tooLarge, err := admin.Replay(ctx, e.store, s.Filter, e.cfg.MaxBodyBytes)
		return admin.Result{Changed: n}, cmp.Or(err, e.leftOut(tooLarge))
	},
	DiscardAction: func(ctx context.Context, e *Engine, s admin.Selection) (admin.Result, error) {
		return changed(admin.Discard(ctx, e.store, s.Filter))
	},
	PurgeAction: func(ctx context.Context, e *Engine, s admin.Selection) (admin.Result, error) {
		return changed(admin.Purge(ctx, e.store, s.Filter, false))
	},
	CancelAction: func(ctx context.Context, e *Engine, s admin.Selection) (admin.Result, error) {
		c, err := admin.Cancel(ctx, e.store, s.Filter)
		return admin.Result{Changed: c.Cancelled, Running: c.Running, Done: c.Done}, err
	},
	RetryAction: func(ctx context.Context, e *Engine, s admin.Selection) (admin.Result, error) {
		return changed(admin.RetryNow(ctx, e.store, s.Filter))
	},
	PauseAction:  pauser(true),
	ResumeAction: pauser(false),
	PauseGroupAction: func(ctx context.Context, e *Engine, s admin.Selection) (admin.Result, error) {
		return changed(0, admin.PauseGroup(ctx, e.store, s.Queue, s.Group, true))
	},
	ResumeGroupAction: func(ctx context.Context, e *Engine, s admin.Selection) (admin.Result, error) {
		return changed(0, admin.PauseGroup(ctx, e.store, s.Queue, s.Group, false))
	},
	SignalAction:    steer,
	CancelRunAction: steer,
}

func steer(ctx context.Context, e *Engine, s admin.Selection) (admin.Result, error) {
	defer e.announce([]tables.Stream{move.Signals})
	return changed(admin.Steer(ctx, e.store, s))
}

func changed(n int, err error) (admin.Result, error) { return admin.Result{Changed: n}, err }

func pauser(paused bool) func(context.Context, *Engine, admin.Selection) (admin.Result, error) {
	return func(ctx context.Context, e *Engine, s admin.Selection) (admin.Result, error) {
		if s.Lane != "" {
			return changed(0, admin.PauseLane(ctx, e.store, s.Lane, paused))
		}
		return changed(0, admin.PauseQueue(ctx, e.store, s.Queue, paused))
	}
}

// Operation reads one operation, whether or not it is confirmed.
func (e *Engine) Operation(ctx context.Context, id string) (Operation, error) {
	stored, err := admin.ReadOperation(ctx, e.store, id)
	op := e.operationOf(stored)
	if err == nil && len(stored.Sample) > 0 {
		f := tables.Filter{IDs: stored.Sample, Queue: stored.Queue, Limit: len(stored.Sample)}
		q := report.Search{Filter: f, Waiting: op.Action.OnWaiting(), MaxBody: e.cfg.MaxBodyBytes}
		op.Sample, _, err = e.find(ctx, q)
	}
	return op, failure("read the operation", err)
}

// Operations lists the latest 50 that were confirmed in any process, newest first.
func (e *Engine) Operations(ctx context.Context) ([]Operation, error) {
	all, err := admin.LatestOperations(ctx, e.store, listedOperations)
	return each.Map(all, e.operationOf), failure("list operations", err)
}
