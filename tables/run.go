package tables

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables/sqldb"
)

// RunState is where a run of a workflow stands.
type RunState string

// The values of ack_run.state. The last three are final.
const (
	RunRunning   RunState = "running"
	RunWaiting   RunState = "waiting"
	RunDead      RunState = "dead" // its message is a dead letter
	RunDone      RunState = "done"
	RunFailed    RunState = "failed"
	RunCancelled RunState = "cancelled"
)

// RunStates lists them.
var RunStates = []RunState{RunRunning, RunWaiting, RunDead, RunDone, RunFailed, RunCancelled}

// Final reports whether the run has ended.
func (s RunState) Final() bool { return s == RunDone || s == RunFailed || s == RunCancelled }

// RunRef names a run. Its Workflow is the keyspace of the workflow's queue.
type RunRef struct{ Workflow, Key string }

var childSuffix = regexp.MustCompile(`^(/[0-9a-f]{16}/[0-9]{6})+$`)

// IsChildOf reports whether an id is one that package flow gives to the descendants of a run.
func IsChildOf(id, parent string) bool {
	suffix, ok := strings.CutPrefix(id, parent)
	return ok && childSuffix.MatchString(suffix)
}

// Run is a row of ack_run. The run's message is the one with its Key as the RunKey, its BizKey and its UID.
type Run struct {
	RunRef
	ID          string // under which its steps are stored
	UID, BizKey string
	Parent      RunRef
	CreatedAt   sqldb.Time
	Cancel      int // 1 once someone has asked for that

	// Only the holder of the message's lock changes the rest.
	State      RunState
	WaitsFor   Reason
	Step       string   // that it waits or is slow in or, once it undoes, that it was stopped before
	Ending     RunState // set once it undoes, to the state that it will end in
	Result     string
	Error      string // a JSON failure
	Progress   string
	ChangedAt  sqldb.Time
	FinishedAt sqldb.Time
}

// RunColumns lists them with those that change last, from RunChanges on.
var RunColumns = sqldb.Columns[Run]{
	sqldb.Col("run_key", func(r *Run) any { return &r.Key }),
	sqldb.Col("workflow", func(r *Run) any { return &r.Workflow }),
	sqldb.Col("id", func(r *Run) any { return &r.ID }),
	sqldb.Col("uid", func(r *Run) any { return &r.UID }),
	sqldb.Col("biz_key", func(r *Run) any { return &r.BizKey }),
	sqldb.Col("parent_key", func(r *Run) any { return &r.Parent.Key }),
	sqldb.Col("parent_workflow", func(r *Run) any { return &r.Parent.Workflow }),
	sqldb.Col("cancel", func(r *Run) any { return &r.Cancel }),
	orNow("created_at", func(r *Run) any { return &r.CreatedAt }),
	sqldb.Col("state", func(r *Run) any { return (*string)(&r.State) }),
	sqldb.Col("waits_for", func(r *Run) any { return (*string)(&r.WaitsFor) }),
	sqldb.Col("step", func(r *Run) any { return &r.Step }),
	sqldb.Col("ending", func(r *Run) any { return (*string)(&r.Ending) }),
	sqldb.Col("result", func(r *Run) any { return &r.Result }),
	sqldb.Col("error", func(r *Run) any { return &r.Error }),
	sqldb.Col("progress", func(r *Run) any { return &r.Progress }),
	orNow("changed_at", func(r *Run) any { return &r.ChangedAt }),
	sqldb.Col("finished_at", func(r *Run) any { return &r.FinishedAt }),
}

// RunChanges is the first of the columns that change.
const RunChanges = "state"

func orNow[T any](name string, field sqldb.Field[T]) sqldb.Column[T] {
	c := sqldb.Col(name, field)
	c.Formula = "COALESCE(NULLIF(?, 0), {now})"
	return c
}

// OfWorkflow tests a run r so that the server still goes by its key, and not by the index of the workflow.
const OfWorkflow = "NULLIF(r.workflow, '') = ?"

// SelectRuns reads the runs that meet a condition.
func SelectRuns(x sqldb.Session, condition string, values ...any) ([]Run, error) {
	return RunColumns.Select(x, "ack_run r WHERE "+condition, values...)
}

// ReadRuns reads those of some runs that exist.
func ReadRuns(x sqldb.Session, refs []RunRef) (map[RunRef]*Run, error) {
	keys, runs := map[string]sqldb.OneOf{}, make(map[RunRef]*Run, len(refs))
	for _, ref := range refs {
		keys[ref.Workflow] = append(keys[ref.Workflow], ref.Key)
	}
	for workflow, keys := range keys {
		found, err := RunColumns.Select(x, "ack_run r {by id} WHERE run_key ? AND "+OfWorkflow, keys, workflow)
		if err != nil {
			return nil, err
		}
		for i := range found {
			runs[found[i].RunRef] = &found[i]
		}
	}
	return runs, nil
}

// LiveRuns says which of some runs are under way.
func LiveRuns(x sqldb.Session, refs []RunRef) (map[RunRef]bool, error) {
	st := x.SQL("SELECT {workflow}, {run_key} FROM ack_run {by id} WHERE run_key ? AND finished_at = 0",
		KeysOfRuns(refs))
	found, err := sqldb.Collect(st, func(r *RunRef) []any { return []any{&r.Workflow, &r.Key} })
	live := make(map[RunRef]bool, len(found))
	for _, ref := range found {
		live[ref] = true
	}
	return live, err
}

// KeysOfRuns is a test for their run_key.
func KeysOfRuns(refs []RunRef) sqldb.OneOf {
	return each.Map(refs, func(ref RunRef) string { return ref.Key })
}

// StepKind is the call that made a step.
type StepKind string

// The values of ack_step.kind.
const (
	KindStep     StepKind = "step"
	KindTx       StepKind = "tx"
	KindUndo     StepKind = "undo"
	KindSleep    StepKind = "sleep"
	KindWait     StepKind = "wait"
	KindChildren StepKind = "children"
)

// StepState is where a step stands.
type StepState string

// The values of ack_step.state.
const (
	StepArmed    StepState = "armed" // an undo that has not been needed
	StepWaiting  StepState = "waiting"
	StepRetrying StepState = "retrying"
	StepDone     StepState = "done"
	StepFailed   StepState = "failed"
)

// Step is a row of ack_step.
type Step struct {
	RunID, Name string
	Position    int // among its run's steps, by when each was first reached
	Kind        StepKind
	State       StepState
	Attempts    int
	Children    int    // that it has started
	Result      string // JSON
	Error       string // a JSON failure

	StartedAt, Until, FinishedAt sqldb.Time
}

// StepColumns has the primary key first.
var StepColumns = sqldb.Columns[Step]{
	sqldb.Col("run_id", func(s *Step) any { return &s.RunID }),
	sqldb.Col("name", func(s *Step) any { return &s.Name }),
	sqldb.Col("seq", func(s *Step) any { return &s.Position }),
	sqldb.Col("kind", func(s *Step) any { return (*string)(&s.Kind) }),
	sqldb.Col("state", func(s *Step) any { return (*string)(&s.State) }),
	sqldb.Col("attempts", func(s *Step) any { return &s.Attempts }),
	sqldb.Col("children", func(s *Step) any { return &s.Children }),
	sqldb.Col("result", func(s *Step) any { return &s.Result }),
	sqldb.Col("error", func(s *Step) any { return &s.Error }),
	sqldb.Col("started_at", func(s *Step) any { return &s.StartedAt }),
	sqldb.Col("until_at", func(s *Step) any { return &s.Until }),
	sqldb.Col("finished_at", func(s *Step) any { return &s.FinishedAt }),
}

// Signal is a row of ack_signal. Its Workflow may be any name that the queue has had.
// One with no Name only has its run looked at, and is then deleted.
type Signal struct {
	RunRef
	ID         int64
	Name, Body string
	CreatedAt  sqldb.Time
}

// SignalTable is where they are.
var SignalTable = sqldb.Table{Name: "ack_signal", ID: "id"}

// SignalHasNoRun is a condition on a signal s.
const SignalHasNoRun = "(SELECT 1 FROM ack_run r WHERE r.run_key = s.run_key AND " + SignalIsFor + " LIMIT 1) IS NULL"

// SignalIsFor is the condition that a signal s names the workflow of a run r, by any name that it has had.
const SignalIsFor = `(s.workflow = r.workflow OR r.workflow = (SELECT MAX(COALESCE(n.keyspace, q.keyspace))
	FROM ack_queue q LEFT JOIN ack_queue n ON n.name = q.renamed_to WHERE q.name = s.workflow))`

// SignalColumns has those that a sender sets first.
var SignalColumns = sqldb.Columns[Signal]{
	sqldb.Col("workflow", func(s *Signal) any { return &s.Workflow }),
	sqldb.Col("run_key", func(s *Signal) any { return &s.Key }),
	sqldb.Col("name", func(s *Signal) any { return &s.Name }),
	sqldb.Col("body", func(s *Signal) any { return &s.Body }),
	sqldb.Col("id", func(s *Signal) any { return &s.ID }),
	sqldb.Col("created_at", func(s *Signal) any { return &s.CreatedAt }),
}

// Failure is an error as a run or a step stores it.
type Failure struct {
	Text string `json:"text"`
	Step string `json:"step,omitempty"`
	// Causes has the type and text of each error that it wraps, which is how a rerun answers errors.Is.
	Causes []string `json:"causes,omitempty"`
}

func (f Failure) String() string {
	text, _ := json.Marshal(f)
	return string(text)
}

// ParseFailure reads what String wrote.
func ParseFailure(text string) (f Failure) {
	if json.Unmarshal([]byte(text), &f) != nil {
		f.Text = text
	}
	return f
}
