package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/internal/observe"
	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/report"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// A run has at most this many steps, undos and waits.
	maxSteps = 50_000
	// One with more bytes of results keeps its worker through its commits, so that the workers bound the memory.
	smallRun = 64 << 10
)

// delivery is what a run needs of the node that holds its message.
type delivery interface {
	Row() *tables.Message
	QueueNames() []string
	Limits() (timeout time.Duration, attempts int)
	Free() bool
	Allow(time.Duration)
	ShouldYield() bool
	Aside(wait func())
	ReadFew(func(sqldb.Session) error) error
	Commit(*move.RunChange) error
	Transact(context.Context, func(context.Context, *sqldb.Tx) (*move.RunChange, error)) error
	Leave(move.RunExit)
}

// run is one delivery of a run's message: the function from its top, until it ends or has to wait.
type run struct {
	w        *workflow
	delivery delivery
	message  *handlers.Message
	row      tables.Run
	dirty    bool
	bytes    int // of its steps' results
	steps    map[string]*tables.Step
	signals  []tables.Signal // oldest first
	loadedAt sqldb.Time
	loaded   time.Time
	renewed  time.Duration // since then, when its message last got a new due time

	mu      sync.Mutex // held for the length of a call
	clash   atomic.Pointer[error]
	used    map[string]bool
	pending []*tables.Step // to be stored with the next commit
	undos   []undo
	unarmed int // stored undos that the function has not come to yet

	// Once either is set, no call does anything.
	halt      error // the delivery ends with this, and the run goes on later
	stop      error // the run is to be undone
	exit      move.RunExit
	stoppedAt string

	progress progress
	watchers []observe.Watcher
}

type runKey struct{}

type load struct {
	key   string
	names []string
	*report.Loaded
}

// Handle implements [handlers.Handler].
func (w *workflow) Handle(ctx context.Context, m *handlers.Message) error {
	d, ok := ctx.Value(work.DeliveryKey{}).(delivery)
	if !ok {
		return errors.New("a workflow needs the context that the engine gave; in tests, use package acktest")
	}
	r, err := w.resume(ctx, d, m)
	if err != nil {
		return err
	}
	call, err := w.fn(m.Body)
	if err != nil {
		return fmt.Errorf("the run's input: %w", err)
	}
	result, err := call(context.WithValue(ctx, runKey{}, r))

	r.mu.Lock() // which waits for a call that another goroutine is still in
	defer r.mu.Unlock()
	if clash := r.clash.Load(); clash != nil && r.exit.Change == nil {
		r.halt = *clash
	}
	if r.halt == nil && ctx.Err() != nil {
		r.halt = context.Cause(ctx) // the function may have failed for that reason alone
	}
	if r.halt == nil {
		r.conclude(ctx, result, err)
	}
	err, r.halt = r.halt, errOutside
	if r.exit.Change != nil {
		d.Leave(r.exit)
	}
	return err
}

// resume reads a message's run. One that was published like any other first gets one.
func (w *workflow) resume(ctx context.Context, d delivery, m *handlers.Message) (*run, error) {
	row, l := d.Row(), &load{names: d.QueueNames()}
	if row.RunKey == "" {
		if err := w.adopt(ctx, d, m, l.names[0]); err != nil {
			return nil, err
		}
	}
	l.key = row.RunKey
	switch err := w.load(ctx, d, l); {
	case err != nil:
		return nil, fmt.Errorf("reading the run: %w", err)
	case l.Loaded == nil || l.UID != row.UID:
		return nil, handlers.Reject(errors.New("the run of this message has been deleted"))
	case l.State.Final():
		return nil, handlers.Duplicate()
	}
	if err := open(w.host.Keys(), l.Loaded); err != nil {
		return nil, err
	}
	r := &run{
		w: w, delivery: d, message: m, row: *l.Run, loadedAt: l.Now, loaded: time.Now(),
		steps: make(map[string]*tables.Step, len(l.Steps)), signals: l.Signals,
		used: map[string]bool{}, progress: progress{text: l.Progress},
	}
	for i, s := range l.Steps {
		r.bytes += len(s.Result)
		if r.steps[s.Name] = &l.Steps[i]; s.Kind == tables.KindUndo {
			r.unarmed++
		}
	}
	r.watch(ctx)
	r.setState(tables.RunRunning, "", "")
	return r, nil
}

func (w *workflow) adopt(ctx context.Context, d delivery, m *handlers.Message, keyspace string) error {
	ref, fresh := tables.RunRef{Workflow: keyspace, Key: cmp.Or(m.Key, m.UID)}, false
	if tick := m.Headers["scheduled_at"]; tick != "" { // a schedule's messages all have its name as their key
		ref.Key = fmt.Sprintf("%.140s@%.50s", ref.Key, tick)
	}
	err := d.Transact(ctx, func(ctx context.Context, tx *sqldb.Tx) (_ *move.RunChange, err error) {
		fresh, err = move.Adopt(w.host.Store().In(ctx, tx), d.Row(), m.Queue, ref)
		return nil, err
	})
	if err != nil {
		return err
	}
	if !fresh {
		return handlers.Duplicate()
	}
	d.Row().RunKey = ref.Key
	return nil
}

// load reads a run together with others.
func (w *workflow) load(ctx context.Context, d delivery, l *load) (err error) {
	if row := d.Row(); row.DueAt > row.CreatedAt || row.Crashes > 0 { // it may have many steps
		return w.loads.Do(ctx, l, func(all []*load) error { return w.read(context.Background(), loadAll(all)) })
	}
	d.Aside(func() { err = w.firstLoads.Do(ctx, l, func(all []*load) error { return d.ReadFew(loadAll(all)) }) })
	return err
}

func loadAll(loads []*load) func(sqldb.Session) error {
	return func(x sqldb.Session) error {
		runs, err := report.LoadRuns(x, loads[0].names, each.Map(loads, func(l *load) string { return l.key }))
		for _, l := range loads {
			l.Loaded = runs[l.key]
		}
		return err
	}
}

func (w *workflow) read(ctx context.Context, fn func(sqldb.Session) error) error {
	ctx, cancel := context.WithTimeout(ctx, sqldb.Timeout)
	defer cancel()
	return w.host.Store().Read(ctx, fn)
}

// now is the database's clock, or a little behind it.
func (r *run) now() sqldb.Time { return r.loadedAt.Add(time.Since(r.loaded)) }

func (r *run) undoing() bool { return r.row.Ending != "" }

func (r *run) setState(state tables.RunState, reason tables.Reason, step string) {
	if r.undoing() {
		step = r.row.Step
	}
	if r.row.State != state || r.row.WaitsFor != reason || r.row.Step != step {
		r.row.State, r.row.WaitsFor, r.row.Step, r.dirty = state, reason, step, true
	}
}

// call runs one of the function's calls, with the step that has its name. It returns the step's result as JSON.
func call(ctx context.Context, name string, kind tables.StepKind, do func(*run, *tables.Step)) (*run, string, error) {
	r, ok := ctx.Value(runKey{}).(*run)
	if !ok {
		return nil, "", errOutside
	}
	if !r.mu.TryLock() {
		err := fmt.Errorf("step %.191q was called inside another step, or beside it on another goroutine; "+
			"call steps one after the other, and use flow.Each for work in parallel", name)
		r.clash.CompareAndSwap(nil, &err)
		return r, "", err
	}
	defer r.mu.Unlock()
	s := r.reach(name, kind)
	if s != nil && s.State != tables.StepDone && s.State != tables.StepFailed || kind == tables.KindUndo && s != nil {
		if r.undoing() && kind != tables.KindUndo {
			r.stop, r.stoppedAt = errUndoing, name
		} else {
			do(r, s)
			r.tellWait(ctx, s)
		}
	}
	switch err := r.interruption(); {
	case err != nil:
		return r, "", err
	case s.State == tables.StepFailed:
		return r, "", errorOf(s.Error)
	}
	return r, s.Result, nil
}

// interruption is what every call returns once the function is to go no further.
func (r *run) interruption() error {
	switch clash := r.clash.Load(); {
	case clash != nil:
		return *clash
	case r.exit.Change != nil:
		return errParked
	}
	return cmp.Or(r.halt, r.stop)
}

// reach returns the step with a name, or nil if the function is to go no further.
func (r *run) reach(name string, kind tables.StepKind) *tables.Step {
	if r.interruption() != nil {
		return nil
	}
	r.tellReach(name)
	s := r.steps[name]
	switch {
	case checkName(name) != nil:
		r.halt = checkName(name)
	case r.used[name]:
		r.halt = fmt.Errorf("the name %q is used for two steps; in a loop, put the index in the name", name)
	case s == nil && len(r.steps) >= maxSteps:
		r.halt = fmt.Errorf("step %q is past the limit of %d in a run; give the work to children", name, maxSteps)
	case s == nil:
		s = &tables.Step{RunID: r.row.ID, Name: name, Position: len(r.steps), Kind: kind}
		r.steps[name] = s
	case s.Kind != kind && (!acts(s.Kind) || !acts(kind)):
		r.halt = fmt.Errorf("%q is stored as a %s, and is now a %s; give it another name", name, s.Kind, kind)
	}
	if r.used[name] = true; r.halt != nil {
		return nil
	}
	return s
}

func acts(kind tables.StepKind) bool { return kind == tables.KindStep || kind == tables.KindTx }

// stopping returns why the run is to be undone, if it is.
func (r *run) stopping() error {
	switch {
	case r.undoing():
		return nil
	case r.row.Cancel != 0:
		return ErrCancelled
	case r.w.deadline > 0 && r.now() >= r.row.CreatedAt.Add(r.w.deadline):
		return ErrDeadline
	}
	return nil
}

// mayAct reports whether a step may begin. A run that is to stop first goes on to all the undos that it has stored,
// which changed code may have put behind a new step.
func (r *run) mayAct(ctx context.Context, s *tables.Step) bool {
	switch why := r.stopping(); {
	case ctx.Err() != nil:
		r.halt = context.Cause(ctx)
	case why != nil && r.unarmed == 0:
		r.stop, r.stoppedAt = why, s.Name
	case r.delivery.ShouldYield():
		r.leave(handlers.Snooze(0))
	default:
		return true
	}
	return false
}

// park ends the delivery until a time, which may be 0 for none, or until the reason has passed.
func (r *run) park(s *tables.Step, reason tables.Reason) {
	if why := r.stopping(); why != nil {
		r.stop, r.stoppedAt = why, s.Name
		return
	}
	wait := time.Duration(math.MaxInt64)
	if s.Until != 0 {
		wait = s.Until.Sub(r.now())
	}
	r.setState(tables.RunWaiting, reason, s.Name)
	r.leave(handlers.Snooze(wait))
	r.exit.WaitsFor = reason
}

// leave ends the delivery with err, and has what is pending stored with that.
func (r *run) leave(err error) {
	r.halt, r.exit = err, move.RunExit{Change: r.change(), Attempts: -1}
	if r.w.deadline > 0 && !r.undoing() {
		r.exit.Within = max(r.row.CreatedAt.Add(r.w.deadline).Sub(r.now()), time.Microsecond)
	}
}

// store has a step stored with the next commit.
func (r *run) store(s *tables.Step, state tables.StepState) {
	r.bytes += len(s.Result)
	if s.State = state; s.StartedAt == 0 && state != tables.StepArmed {
		s.StartedAt = r.now()
	}
	if state == tables.StepDone || state == tables.StepFailed {
		s.FinishedAt = r.now()
	}
	if !slices.Contains(r.pending[max(len(r.pending)-1, 0):], s) {
		r.pending = append(r.pending, s)
	}
}

// change is all that is not stored yet. A step is in it once.
func (r *run) change() *move.RunChange {
	if text, fresh := r.progress.take(); fresh {
		r.row.Progress, r.dirty = text, true
	}
	r.row.ChangedAt = r.now()
	steps := slices.Clone(r.pending)
	slices.SortFunc(steps, func(a, b *tables.Step) int { return cmp.Compare(a.Name, b.Name) })
	c := &move.RunChange{Run: r.row, Dirty: r.dirty, Steps: slices.Compact(steps)}
	sealChange(r.w.host.Keys(), c)
	if age := time.Since(r.loaded); age-r.renewed > reportEvery {
		c.Renew, r.renewed = true, age
	}
	return c
}

// commit stores what is pending, in a commit that it shares with other runs.
func (r *run) commit() {
	c := r.change()
	if commit := func() { r.committed(c, r.delivery.Commit(c)) }; r.bytes < smallRun {
		r.delivery.Aside(commit)
	} else {
		commit()
	}
}

// committed takes in a commit. After an error there is no telling what is stored, so the run must be read afresh.
func (r *run) committed(c *move.RunChange, err error) {
	if r.halt = err; err == nil {
		if r.pending, r.dirty = nil, false; c.Cancel {
			r.row.Cancel = 1
		}
	}
}

// conclude follows the function's return.
func (r *run) conclude(ctx context.Context, result encoder, err error) {
	if !r.undoing() && r.stop == nil && err == nil {
		if r.row.Result, r.halt = result("the run's result", r.w.host.MaxBody()); r.halt == nil {
			r.end(tables.RunDone)
		}
		return
	}
	if r.undo(ctx, cmp.Or(r.stop, err)); r.halt == nil {
		r.end(r.row.Ending)
	}
}

func (r *run) end(state tables.RunState) {
	r.row.FinishedAt = r.now()
	r.setState(state, "", "")
	r.leave(nil)
	r.tellEnd()
	ended := r.row
	r.exit.Change.Committed = func() { r.w.waiters.tell(&ended) }
}
