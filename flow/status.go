package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/each"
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

// States lists them all.
func States() []State { return slices.Clone(tables.RunStates) }

// Ref names a run.
type Ref struct{ Workflow, ID string }

// Run is a run as an operator sees it.
type Run struct {
	Ref
	Parent Ref // zero for none
	State  State
	// Undoing is set from when the run has stopped going forward, and CancelAsked from the call of Cancel.
	Undoing, CancelAsked bool
	// WaitsFor is "sleep", "signal", "children", "retry", "snooze" or a delayed "start" while it is Waiting.
	WaitsFor string
	// Step is the one that it waits in, or has been running for over a second. It is empty once the run undoes.
	Step     string
	Progress string
	Result   json.RawMessage // once it is Done
	Error    string          // why it is undone

	// ChangedAt is when it last began to wait, went on or ended. FinishedAt is zero until the last.
	StartedAt, ChangedAt, FinishedAt time.Time
}

// Status is a run with its steps, in the order in which it came to them. Undos that have begun come last, in the
// order in which they ran.
type Status struct {
	Run
	Steps   []StepStatus
	Signals []SignalStatus // oldest first
	// Message is what the run travels as, or zero once that has been purged. Its Body is the run's input, its DueAt
	// the next try, and its Error why the run is retried or Dead.
	Message engine.Message
}

// SignalStatus is a signal that was sent to a run.
type SignalStatus struct {
	Name     string
	Value    string // as it was sent, which should be JSON
	SentAt   time.Time
	Received bool // by a Wait; not one that is early, late or a repeat
}

// StepStatus is one call of a run.
type StepStatus struct {
	Name string
	Kind string // "step", "tx", "undo", "sleep", "wait" or "children"
	// State is "running", "waiting", "retrying", "done" or "failed". It is "armed" for an undo that has not been
	// needed, "dead" for one that gave up, and "abandoned" for a step that the run was stopped in.
	State    string
	Attempts int
	Children int             // that it has started; [List] finds them by their Parent
	Result   json.RawMessage // empty for the large results of children, which have their own
	Error    string          // the last, even if a later try succeeded

	// Those that do not apply are zero. Until is the end of a sleep or a wait.
	StartedAt, Until, FinishedAt time.Time
}

func runOf(r *tables.Run, queues tables.Queues) Run {
	run := Run{
		Ref: Ref{queues.Current(r.Workflow), r.Key}, Parent: Ref{queues.Current(r.Parent.Workflow), r.Parent.Key},
		State: r.State, Undoing: r.Ending != "" && !r.State.Final(), CancelAsked: r.Cancel != 0,
		WaitsFor: string(r.WaitsFor),
		Progress: r.Progress, Result: raw(r.Result), Error: tables.ParseFailure(r.Error).Text,
		StartedAt: r.CreatedAt.Std(), ChangedAt: r.ChangedAt.Std(), FinishedAt: r.FinishedAt.OrZero(),
	}
	if r.Ending == "" && !r.State.Final() {
		run.Step = r.Step
	}
	if r.State != tables.RunWaiting {
		run.WaitsFor = ""
	}
	return run
}

func raw(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}

// Status reads a run, in any process. If there is none, the error is [ErrNoRun].
func (w *workflow) Status(ctx context.Context, id string) (Status, error) {
	return StatusOf(ctx, w.eng, Ref{w.name, id})
}

// StatusOf is Status for a run of any workflow, such as one that [List] has found.
func StatusOf(ctx context.Context, eng *engine.Engine, ref Ref) (status Status, err error) {
	var l *report.Loaded
	err = read(ctx, eng, []Ref{ref}, func(x sqldb.Session, queues tables.Queues) error {
		names := append([]string{queues.Get(ref.Workflow).Keyspace}, queues.Names(ref.Workflow)...)
		runs, err := report.LoadRuns(x, names, []string{ref.ID})
		if l = runs[ref.ID]; err != nil || l == nil {
			return cmp.Or(err, ErrNoRun)
		}
		for _, value := range valuesOf(l) {
			*value = reveal(eng.Internal().Keys(), *value)
		}
		status = Status{Run: runOf(l.Run, queues), Steps: stepsOf(l), Signals: signalsOf(l)}
		return nil
	})
	if err == nil && l.UID+l.BizKey != "" {
		status.Message, err = messageOf(ctx, eng, status.Ref, engine.Search{UID: l.UID, Key: l.BizKey})
	}
	if err != nil {
		return Status{}, fmt.Errorf("acktable: read run %.191q of %.100q: %w", ref.ID, ref.Workflow, err)
	}
	return status, nil
}

// read checks the names of some runs, and gives fn the queues by which to follow a rename.
func read(ctx context.Context, eng *engine.Engine, refs []Ref, fn func(sqldb.Session, tables.Queues) error) error {
	for _, ref := range refs {
		if err := cmp.Or(tables.CheckText("the name of the workflow", ref.Workflow, tables.MaxName),
			tables.CheckText("the run's id", ref.ID, tables.MaxKey)); err != nil {
			return err
		}
	}
	return eng.Internal().Store().Read(ctx, func(x sqldb.Session) error {
		queues, err := tables.ReadQueues(x)
		if err != nil {
			return err
		}
		return fn(x, queues)
	})
}

func stepsOf(l *report.Loaded) []StepStatus {
	undone, rest := each.Split(l.Steps, func(s tables.Step) bool {
		return s.Kind == tables.KindUndo && s.State != tables.StepArmed
	})
	slices.Reverse(undone)
	slow := l.State == tables.RunRunning && l.Ending == "" && l.Step != ""
	var steps []StepStatus
	for _, stored := range slices.Concat(rest, undone) {
		s := stepOf(stored)
		switch {
		case stored.State != tables.StepWaiting && stored.State != tables.StepRetrying:
		case l.State.Final() || l.Ending != "" && stored.Kind != tables.KindUndo:
			s.State = "abandoned"
		case l.State == tables.RunDead && stored.Kind == tables.KindUndo:
			s.State = "dead"
		case slow && s.Name == l.Step && stored.Kind == tables.KindStep:
			s.State = "running"
		}
		steps, slow = append(steps, s), slow && s.Name != l.Step
	}
	if slow { // a step has no row until its first try has ended
		steps = append(steps, StepStatus{Name: l.Step, Kind: string(tables.KindStep), State: "running"})
	}
	return steps
}

func stepOf(s tables.Step) StepStatus {
	return StepStatus{
		Name: s.Name, Kind: string(s.Kind), State: string(s.State), Attempts: s.Attempts, Children: s.Children,
		Result: raw(s.Result), Error: tables.ParseFailure(s.Error).Text,
		StartedAt: s.StartedAt.OrZero(), Until: s.Until.OrZero(), FinishedAt: s.FinishedAt.OrZero(),
	}
}

func signalsOf(l *report.Loaded) []SignalStatus {
	taken := map[string]string{}
	for _, s := range l.Steps {
		if s.Kind == tables.KindWait && s.State == tables.StepDone {
			taken[s.Name] = s.Result
		}
	}
	return each.Map(l.Signals, func(s tables.Signal) SignalStatus {
		received := s.Body != "" && taken[s.Name] == s.Body
		if received {
			delete(taken, s.Name)
		}
		return SignalStatus{Name: s.Name, Value: s.Body, SentAt: s.CreatedAt.Std(), Received: received}
	})
}

func messageOf(ctx context.Context, eng *engine.Engine, ref Ref, s engine.Search) (engine.Message, error) {
	page, err := eng.Search(ctx, s)
	for _, m := range page.Messages {
		if m.RunID == ref.ID && m.Queue == ref.Workflow {
			return m, nil
		}
	}
	return engine.Message{}, err
}
