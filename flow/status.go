package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/report"
	"github.com/acktable/acktable/tables/sqldb"
)

// State is where a run stands.
type State = tables.RunState

// The states. The last three are final.
const (
	Running   State = tables.RunRunning // or due to
	Waiting   State = tables.RunWaiting // for a time, a signal, its children or a step's next try
	Dead      State = tables.RunDead    // its message is a dead letter, and it goes on once that is replayed
	Done      State = tables.RunDone
	Failed    State = tables.RunFailed
	Cancelled State = tables.RunCancelled
)

// Ref names a run.
type Ref struct{ Workflow, ID string }

// Run is a run as an operator sees it.
type Run struct {
	Ref
	Parent Ref // zero for none
	State  State
	// Undoing is set from when the run has stopped going forward, and CancelAsked from the call of Cancel.
	Undoing, CancelAsked bool
	// WaitsFor is "sleep", "signal", "children", "retry" or "snooze" while it is Waiting.
	WaitsFor string
	Progress string
	Result   json.RawMessage // once it is Done
	Error    string          // why it is undone

	// ChangedAt is when it last began to wait, went on or ended. FinishedAt is zero until the last.
	StartedAt, ChangedAt, FinishedAt time.Time
}

// Status is a run with its steps, in the order in which it came to them.
type Status struct {
	Run
	Steps []StepStatus
}

// StepStatus is one call of a run.
type StepStatus struct {
	Name     string
	Kind     string // "step", "tx", "undo", "sleep", "wait" or "children"
	State    string // "waiting", "retrying", "done" or "failed"; or "armed" for an undo that has not been needed
	Attempts int
	Children int             // that it has started; [List] finds them by their Parent
	Result   json.RawMessage // empty for the large results of children, which have their own
	Error    string          // the last, even if a later try succeeded

	// Those that do not apply are zero. Until is the end of a sleep or a wait.
	StartedAt, Until, FinishedAt time.Time
}

func runOf(r *tables.Run, queues tables.Queues) Run {
	return Run{
		Ref: Ref{queues.Current(r.Workflow), r.Key}, Parent: Ref{queues.Current(r.Parent.Workflow), r.Parent.Key},
		State: r.State, Undoing: r.Ending != "" && !r.State.Final(), CancelAsked: r.Cancel != 0,
		WaitsFor: string(r.WaitsFor),
		Progress: r.Progress, Result: raw(r.Result), Error: tables.ParseFailure(r.Error).Text,
		StartedAt: r.CreatedAt.Std(), ChangedAt: r.ChangedAt.Std(), FinishedAt: r.FinishedAt.OrZero(),
	}
}

func raw(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}

// Status reads a run, in any process. If there is none, the error is [ErrNoRun].
func (w *workflow) Status(ctx context.Context, id string) (status Status, err error) {
	err = w.read(ctx, func(x sqldb.Session) error {
		queues, err := tables.ReadQueues(x)
		if err = cmp.Or(err, tables.CheckText("the run's id", id, tables.MaxKey)); err != nil {
			return err
		}
		runs, err := report.LoadRuns(x, []string{queues.Get(w.name).Keyspace}, []string{id})
		if err != nil || runs[id] == nil {
			return cmp.Or(err, ErrNoRun)
		}
		status = Status{runOf(runs[id].Run, queues), each.Map(runs[id].Steps, func(s tables.Step) StepStatus {
			return StepStatus{
				Name: s.Name, Kind: string(s.Kind), State: string(s.State), Attempts: s.Attempts, Children: s.Children,
				Result: raw(s.Result), Error: tables.ParseFailure(s.Error).Text,
				StartedAt: s.StartedAt.OrZero(), Until: s.Until.OrZero(), FinishedAt: s.FinishedAt.OrZero(),
			}
		})}
		return nil
	})
	return status, w.failed("read", id, err)
}

// Query selects runs. All fields that are set must match.
type Query struct {
	Workflow, ID string
	Parent       Ref
	State        State
	// Before leaves out the runs that have changed at or after it. For the next page, set it to the last one's
	// ChangedAt.
	Before time.Time
	Limit  int // default 100, at most 1,000
}

// List finds runs, those that changed last first. Runs that changed at the same moment are not split between pages,
// so a page may be longer than the Limit.
func List(ctx context.Context, eng *engine.Engine, q Query) (runs []Run, err error) {
	if q.Limit < 0 || q.Limit > 1000 {
		return nil, fault.Invalid.Errorf("acktable: list runs: the Limit is %d; it must be from 1 to 1000", q.Limit)
	}
	if q.State != "" && !slices.Contains(tables.RunStates, q.State) {
		return nil, fault.Invalid.Errorf("acktable: list runs: the State is %.100q; use one of %q",
			q.State, tables.RunStates)
	}
	err = eng.Internal().Store().Read(ctx, func(x sqldb.Session) error {
		queues, err := tables.ReadQueues(x)
		if err != nil {
			return err
		}
		search := report.RunSearch{
			RunRef: tables.RunRef{Workflow: queues.Get(q.Workflow).Keyspace, Key: q.ID},
			Parent: tables.RunRef{Workflow: queues.Get(q.Parent.Workflow).Keyspace, Key: q.Parent.ID},
			State:  q.State, Before: math.MaxInt64, Limit: cmp.Or(q.Limit, 100),
		}
		if !q.Before.IsZero() {
			search.Before = sqldb.At(q.Before)
		}
		found, err := report.FindRuns(x, search)
		runs = each.Map(found, func(r tables.Run) Run { return runOf(&r, queues) })
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("acktable: list runs: %w", err)
	}
	return runs, nil
}
