package move

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Start is a run to begin, and the message that it travels as.
type Start struct {
	tables.Run
	Message *Draft
	Fresh   bool // set unless there was such a run already
}

// StartRuns stores the runs that do not exist yet, with their messages.
func StartRuns(x sqldb.Session, starts []*Start) error {
	for _, s := range starts {
		s.UID, s.BizKey, s.Message.RunKey = s.Message.UID, s.Message.Key, s.Key
	}
	if err := insertRuns(x, starts); err != nil {
		return err
	}
	var drafts []*Draft
	for _, s := range starts {
		if s.Fresh {
			drafts = append(drafts, s.Message)
		}
	}
	return insertDrafts(x, drafts)
}

// insertRuns gives each run a new ID, which also shows whose row was stored.
func insertRuns(x sqldb.Session, starts []*Start) error {
	rows := each.Map(starts, func(s *Start) *tables.Run {
		s.ID, s.State = tables.NewUID(), cmp.Or(s.State, tables.RunRunning)
		return &s.Run
	})
	// One lock order for all.
	slices.SortStableFunc(rows, func(a, b *tables.Run) int { return cmp.Compare(a.Key, b.Key) })
	added, err := tables.RunColumns.InsertNew(x, "ack_run", rows)
	var stored map[tables.RunRef]*tables.Run
	if err == nil && added > 0 && added < len(rows) {
		stored, err = tables.ReadRuns(x, each.Map(rows, func(r *tables.Run) tables.RunRef { return r.RunRef }))
	}
	for _, s := range starts {
		s.Fresh = added == len(rows) || stored[s.RunRef] != nil && stored[s.RunRef].ID == s.ID
	}
	return err
}

// Adopt makes a message that was published like any other the start of a run, unless that exists.
func Adopt(x sqldb.Session, m *tables.Message, queue string, ref tables.RunRef) (fresh bool, err error) {
	s := &Start{Run: tables.Run{RunRef: ref, UID: m.UID, BizKey: m.Key, CreatedAt: m.CreatedAt}}
	if err := insertRuns(x, []*Start{s}); err != nil || !s.Fresh {
		return false, err
	}
	return true, x.Update(tables.MessageTable, sqldb.IDs{m.ID}, "run_key = ?, queue = ?", ref.Key, queue)
}

// RunChange is what a run stores, under the lock of its message. Its values are absolute, like a [Result]'s.
type RunChange struct {
	Run   tables.Run
	Dirty bool // the Run differs from its row
	Steps []*tables.Step
	Renew bool // its message's due time, so that a long run that is getting on does not look stuck
	// Committed, if set, is called once the run's end has been recorded.
	Committed func()

	// Set as it is stored.
	Stored bool // or else the message has gone
	Cancel bool
}

// RunExit is what a run leaves with the result of its message's delivery.
type RunExit struct {
	Change   *RunChange
	WaitsFor tables.Reason // set if it is parked, for the delay of its snooze
	Attempts int           // of the step that has failed, before this one; or -1
	Within   time.Duration // if not 0, it must be due again by then
}

// changeRuns stores the changes of some locked messages.
func changeRuns(x sqldb.Session, endings []Ending) error {
	var (
		steps          []*tables.Step
		runs           []*tables.Run
		fresh, renewed []int64
	)
	for _, e := range endings {
		c := e.Run
		if c == nil {
			continue
		}
		if steps = append(steps, c.Steps...); c.Dirty && c.Run.State.Final() == e.endsRun() {
			runs = append(runs, &c.Run)
		}
		if c.Stored = true; e.runsAgain() {
			if (e.Crashes > 0 || e.ExpiresAt > 0) && (!e.GoesOn || len(c.Steps) > 0) { // it has got somewhere since
				fresh = append(fresh, e.ID)
			}
			if c.Renew && e.GoesOn {
				renewed = append(renewed, e.ID)
			}
		}
	}
	err := tables.StepColumns.Upsert(x, "ack_step", "seq", steps)
	if err == nil {
		err = tables.RunColumns.Upsert(x, "ack_run", tables.RunChanges, runs)
	}
	if err == nil {
		err = x.Update(tables.MessageTable, sqldb.NewIDs(fresh), "crashes = 0, expires_at = 0")
	}
	if err == nil {
		err = x.Update(tables.MessageTable, sqldb.NewIDs(renewed), "due_at = {now}")
	}
	if err != nil {
		return err
	}
	return skipWaits(x, endings)
}

// skipWaits makes a run due that is to wait for what has already happened. With the waker's own look under the
// message's lock, that loses no wake.
func skipWaits(x sqldb.Session, endings []Ending) error {
	var refs []tables.RunRef
	for _, e := range endings {
		if e.Run != nil && e.runsAgain() && !e.GoesOn {
			refs = append(refs, e.Run.Run.RunRef)
		}
	}
	wakes, err := readWakes(x, refs)
	for i, e := range endings {
		if e.Run != nil && wakes[e.Run.Run.RunRef] {
			endings[i].Result.Delay, endings[i].Result.Jitter = 0, 0
		}
	}
	return err
}

// readCancels tells the runs that go on whether they have been cancelled.
func readCancels(x sqldb.Session, endings []Ending) error {
	var keys sqldb.OneOf
	for _, e := range endings {
		if e.GoesOn {
			keys = append(keys, e.Run.Run.Key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	cancelled, err := x.SQL("SELECT {id} FROM ack_run {by id} WHERE run_key ? AND cancel = 1", keys).Texts()
	for _, e := range endings {
		if e.GoesOn {
			e.Run.Cancel = slices.Contains(cancelled, e.Run.Run.ID)
		}
	}
	return err
}

func (e Ending) endsRun() bool {
	return e.Run != nil && e.Run.Run.State.Final() && e.Result.Outcome == tables.Done
}

// Checkpoint stores a run's change as the last step of a handler's transaction, if the node still holds its message.
func Checkpoint(tx *sqldb.Tx, node int64, m *tables.Message, change *RunChange) error {
	x, err := tx.Seal()
	if err != nil {
		return err
	}
	var found, cancel bool
	err = x.SQL(`SELECT true, (SELECT 1 FROM ack_run WHERE run_key = ? AND uid = ? AND cancel = 1 LIMIT 1) IS NOT NULL
		FROM ack_message {by id} WHERE id = ? AND uid = ? {locked}`, m.RunKey, m.UID, m.ID, m.UID).
		Scan(&found, &cancel)
	if change != nil {
		change.Cancel = cancel
	}
	if err == nil && !found {
		err = errVanished
	}
	if err == nil {
		_, err = record(x, node, []Ending{{Message: m, Run: change, GoesOn: true}}, sqldb.NoLock)
	}
	return err
}

// endRuns tells the parents of the runs that have ended. A run whose message ends in any other way ends with it,
// unless that is as a dead letter, from which it can go on.
func endRuns(x sqldb.Session, f *finish) error {
	var parents []tables.RunRef
	for _, e := range f.endings {
		if e.endsRun() {
			parents = append(parents, e.Run.Run.Parent)
		} else if e.RunKey != "" {
			parent, err := loseRun(x, e)
			if parents = append(parents, parent); err != nil {
				return err
			}
			f.Woken = withStream(f.Woken, Signals)
		}
	}
	parents = slices.DeleteFunc(parents, func(ref tables.RunRef) bool { return ref.Key == "" })
	if len(parents) > 0 {
		f.Woken = withStream(f.Woken, Signals)
	}
	return nudge(x, parents)
}

// loseRun returns the parent to tell, if any. It reads after it writes, since a caller's snapshot may be old.
func loseRun(x sqldb.Session, e Ending) (parent tables.RunRef, err error) {
	const which = "run_key = ? AND uid = ?"
	if e.Result.Outcome == tables.Dead {
		return parent, x.SQL("UPDATE ack_run SET state = ?, changed_at = {now} WHERE finished_at = 0 AND "+which,
			tables.RunDead, e.RunKey, e.UID).Exec()
	}
	state, why := tables.RunFailed, fmt.Sprintf("the run's message ended as %q, so nothing more was run or undone",
		e.Result.Outcome)
	if e.Result.Outcome == tables.Cancelled {
		state = tables.RunCancelled
	}
	n, err := x.SQL("UPDATE ack_run SET state = ?, error = ?, waits_for = '', changed_at = {now}, finished_at = {now}"+
		" WHERE finished_at = 0 AND "+which, state, tables.Failure{Text: why}.String(), e.RunKey, e.UID).Affected()
	if err != nil || n == 0 {
		return parent, err
	}
	runs, err := tables.SelectRuns(x, which, e.RunKey, e.UID)
	if err != nil || len(runs) == 0 {
		return parent, err
	}
	children, err := LiveChildren(x, runs[0].RunRef)
	if err == nil {
		err = CancelRuns(x, children)
	}
	return runs[0].Parent, err
}

// LiveChildren lists the children of a run that have not ended.
func LiveChildren(x sqldb.Session, parent tables.RunRef) ([]tables.RunRef, error) {
	return sqldb.Collect(x.SQL("SELECT {workflow}, {run_key} FROM ack_run WHERE "+liveChild, parent.Key,
		parent.Workflow),
		func(r *tables.RunRef) []any { return []any{&r.Workflow, &r.Key} })
}

const liveChild = "parent_key = ? AND parent_key <> '' AND parent_workflow = ? AND finished_at = 0"

// CancelRuns asks runs to stop before their next steps, and to undo.
func CancelRuns(x sqldb.Session, refs []tables.RunRef) error {
	keys := map[string][]string{}
	for _, ref := range refs {
		keys[ref.Workflow] = append(keys[ref.Workflow], ref.Key)
	}
	for workflow, keys := range keys {
		for chunk := range slices.Chunk(keys, sqldb.BatchRows) {
			err := x.SQL("UPDATE ack_run AS r SET cancel = 1 WHERE run_key ? AND "+tables.OfWorkflow,
				sqldb.OneOf(chunk), workflow).Exec()
			if err != nil {
				return err
			}
		}
	}
	return nudge(x, refs)
}
