package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"unicode/utf8"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// checkOnRun refuses a filter that says more than which run is meant, since the rest would be ignored.
func (op Operation) checkOnRun() error {
	f := op.Filter
	switch {
	case f.Queue == "" || f.Key == "":
		return fault.Invalid.Errorf("name the run: its workflow is the filter's queue, and its id the filter's key")
	case f.IDs != nil || f.TableName+f.UID+f.Error+op.Lane != "" || !f.Since.IsZero() || !f.Until.IsZero():
		return fault.Invalid.Errorf("%s selects one run, by its workflow and id alone", op.Action)
	case op.Action != SignalAction:
		return f.Check()
	case op.Signal == "":
		return fault.Invalid.Errorf("the name of the signal is empty")
	case !utf8.ValidString(op.Value) || !json.Valid([]byte(op.Value)):
		return fault.Invalid.Errorf(`the signal's value is not JSON; write a text as "text", and no value as null`)
	}
	return cmp.Or(f.Check(), tables.CheckText("the name of the signal", op.Signal, tables.MaxKey))
}

// steerable returns the run that a selection names, or says why a signal or a cancel could not change it.
func steerable(x sqldb.Session, s Selection) (ref tables.RunRef, err error) {
	queues, err := tables.ReadQueues(x)
	if err != nil {
		return ref, err
	}
	ref = tables.RunRef{Workflow: queues.Get(s.Queue).Keyspace, Key: s.Key}
	runs, err := tables.ReadRuns(x, []tables.RunRef{ref})
	switch r := runs[ref]; {
	case err != nil:
		return ref, err
	case r == nil:
		return ref, fault.NoRun.Errorf("workflow %q has no run with that id", s.Queue)
	case r.State.Final():
		return ref, fault.Conflict.Errorf("the run has ended, and is %s", r.State)
	case r.Ending != "" || r.Cancel != 0:
		return ref, fault.Conflict.Errorf("the run is already being cancelled or undone")
	case s.Signal == "":
		return ref, nil
	}
	var over bool
	err = x.SQL("SELECT finished_at > 0 FROM ack_step WHERE run_id = ? AND name = ?", runs[ref].ID, s.Signal).
		Scan(&over)
	if over {
		err = fault.Conflict.Errorf("the run is past its step %q, so the signal would never be received", s.Signal)
	}
	return ref, err
}

// Steer sends a run the selection's signal or, if it has none, cancels the run. It changes nothing if the run has
// meanwhile gone past that.
func Steer(ctx context.Context, db *sqldb.DB, s Selection) (changed int, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		ref, err := steerable(x, s)
		switch {
		case err != nil:
			return err
		case s.Signal == "":
			return move.CancelRuns(x, []tables.RunRef{ref})
		}
		return move.SendIn(x, tables.Signal{RunRef: ref, Name: s.Signal, Body: s.Value})
	})
	switch {
	case err == nil:
		return 1, nil
	case errors.Is(err, fault.NoRun) || errors.Is(err, fault.Conflict):
		return 0, nil
	}
	return 0, err
}
