package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/internal/seal"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	proposalLife  = time.Hour
	operationLife = 90 * 24 * time.Hour
	// A running operation whose process has been silent for this long counts as interrupted.
	longestSilence = 30 * time.Second
	erased         = "(erased)"
)

var errNoOperation = fault.NoOperation.Errorf("there is no such operation; one that nobody confirms lasts an hour")

// Action is what an operation does.
type Action string

// The values of ack_operation.action.
const (
	ReplayAction  Action = "replay"
	DiscardAction Action = "discard"
	PurgeAction   Action = "purge"
	CancelAction  Action = "cancel"
	RetryAction   Action = "retry"
	PauseAction   Action = "pause"
	ResumeAction  Action = "resume"

	PauseGroupAction  Action = "pause-group"
	ResumeGroupAction Action = "resume-group"

	SignalAction    Action = "signal"
	CancelRunAction Action = "cancel-run"
)

// OnMessages reports whether it changes messages, and not a queue, a lane, a group or a run.
func (a Action) OnMessages() bool {
	return a != PauseAction && a != ResumeAction && !a.OnGroup() && !a.OnRun()
}

// OnGroup reports whether it changes one group of a queue.
func (a Action) OnGroup() bool { return a == PauseGroupAction || a == ResumeGroupAction }

// OnRun reports whether it changes one run of a workflow.
func (a Action) OnRun() bool { return a == SignalAction || a == CancelRunAction }

// OnWaiting reports whether it changes rows of ack_message.
func (a Action) OnWaiting() bool { return a == CancelAction || a == RetryAction }

// Selection is what an operation applies to.
type Selection struct {
	tables.Filter
	Lane    string `json:",omitzero"`
	Unasked bool   `json:",omitzero"` // it has no cover

	Signal, Value string `json:",omitzero"`
}

// Result is what an operation has done so far.
type Result struct {
	Changed, Running, Done int
	Failure                string
}

// Operation is a row of ack_operation.
type Operation struct {
	ID, By string
	Action Action
	Selection
	Count int
	Preview
	Result
	ProposedAt, StartedAt, FinishedAt sqldb.Time
	Interrupted                       bool
}

func (op Operation) check() error {
	err := cmp.Or(tables.CheckText("By", op.By, tables.MaxKey), tables.CheckText("the lane", op.Lane, tables.MaxName))
	switch {
	case op.Action != SignalAction && op.Signal+op.Value != "":
		return fault.Invalid.Errorf("%s takes no signal", op.Action)
	case op.Action.OnRun():
		return cmp.Or(err, op.checkOnRun())
	case !op.Action.OnMessages() && !op.Action.OnGroup() && op.Group != "":
		return fault.Invalid.Errorf("%s takes no group; use %[1]s-group", op.Action)
	case !op.Action.OnMessages():
		return cmp.Or(err, op.Check())
	case op.Lane != "":
		return fault.Invalid.Errorf("%s cannot select by lane", op.Action)
	case op.Action == ReplayAction || op.Action == DiscardAction:
		return cmp.Or(err, op.CheckNotBlank())
	}
	return cmp.Or(err, op.CheckForChange())
}

// Propose stores an operation with the messages that it covers, and returns its id.
func Propose(ctx context.Context, db *sqldb.DB, op Operation, keys seal.Keys) (id string, err error) {
	var cv cover
	if err = op.check(); err == nil && op.Action.OnRun() {
		err = db.Read(ctx, func(x sqldb.Session) error {
			_, err := steerable(x, op.Selection)
			return err
		})
	} else if err == nil && !op.Unasked {
		err = db.Read(ctx, func(x sqldb.Session) error {
			cv, err = coverOf(x, op.Action, op.Filter)
			return err
		})
	}
	op.Value = keys.Seal(op.Value) // and so it is sent
	selection, badSelection := json.Marshal(op.Selection)
	preview, badPreview := json.Marshal(cv.Preview)
	if err := cmp.Or(err, badSelection, badPreview); err != nil {
		return "", err
	}
	id, count, marks := rand.Text(), len(cv.marks), sqldb.NewIDs(cv.marks).String()
	return id, db.Write(ctx, func(x sqldb.Session) error {
		return x.SQL(`INSERT INTO ack_operation (id, actor, action, selection, total, preview, marks, proposed_at)
			VALUES (?, ?, ?, ?, ?, ?, ?, {now})`,
			id, op.By, op.Action, string(selection), count, string(preview), marks).Exec()
	})
}

func readOperations(x sqldb.Session, where string, values ...any) ([]Operation, error) {
	type row struct {
		Operation
		selection, preview string
		silence            int64
	}
	st := x.SQL(`SELECT {id}, {actor}, {action}, {selection}, total, {preview}, changed, running, done, {failure},
		proposed_at, started_at, finished_at, {now} - reported_at FROM ack_operation WHERE `+where, values...)
	rows, err := sqldb.Collect(st, func(r *row) []any {
		return []any{&r.ID, &r.By, &r.Action, &r.selection, &r.Count, &r.preview, &r.Changed, &r.Running, &r.Done,
			&r.Failure, &r.ProposedAt, &r.StartedAt, &r.FinishedAt, &r.silence}
	})
	var all []Operation
	for _, r := range rows {
		err = cmp.Or(err, json.Unmarshal([]byte(r.selection), &r.Selection),
			json.Unmarshal([]byte(r.preview), &r.Preview))
		r.Interrupted = r.StartedAt != 0 && r.FinishedAt == 0 && r.silence > longestSilence.Microseconds()
		all = append(all, r.Operation)
	}
	return all, err
}

func readOperation(x sqldb.Session, id string, how sqldb.Locking) (Operation, error) {
	if tables.CheckText("the id", id, tables.MaxUID) != nil {
		return Operation{}, errNoOperation
	}
	const alive = "id = ? AND (started_at > 0 OR proposed_at > {now} - ?)"
	found, err := readOperations(x, alive+string(how), id, proposalLife.Microseconds())
	if err != nil || len(found) == 0 {
		return Operation{}, cmp.Or(err, errNoOperation)
	}
	return found[0], nil
}

// ReadOperation reads one operation, confirmed or not.
func ReadOperation(ctx context.Context, db *sqldb.DB, id string) (op Operation, err error) {
	err = db.Read(ctx, func(x sqldb.Session) error {
		op, err = readOperation(x, id, sqldb.NoLock)
		return err
	})
	return op, err
}

// LatestOperations lists those that were started, newest first.
func LatestOperations(ctx context.Context, db *sqldb.DB, limit int) (all []Operation, err error) {
	err = db.Read(ctx, func(x sqldb.Session) error {
		all, err = readOperations(x, "started_at > 0 ORDER BY started_at DESC LIMIT ?", limit)
		return err
	})
	return all, err
}

// StartOperation gives an operation to the first who asks, with its filter confined to what it covers.
func StartOperation(ctx context.Context, db *sqldb.DB, id string) (op Operation, first bool, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		op, err = readOperation(x, id, sqldb.WaitLock)
		if first = op.StartedAt == 0; err != nil || !first {
			return err
		}
		var text string
		if err := x.SQL("SELECT {marks} FROM ack_operation WHERE id = ?", id).Scan(&text); err != nil {
			return err
		}
		marks, err := sqldb.ParseIDs(text)
		if op.Action.OnMessages() && !op.Unasked {
			op.Filter = op.confined(marks)
		}
		return cmp.Or(err, x.SQL(`UPDATE ack_operation SET started_at = {now}, reported_at = {now},
			preview = '{}', marks = '' WHERE id = ?`, id).Exec())
	})
	return op, first && err == nil, err
}

// ReportOperation stores how far a running operation has got, which also shows that its process lives.
func ReportOperation(ctx context.Context, db *sqldb.DB, id string, r Result, finished bool) error {
	return db.Write(ctx, func(x sqldb.Session) error {
		return x.SQL(`UPDATE ack_operation SET changed = ?, running = ?, done = ?, failure = ?, reported_at = {now},
			finished_at = ? * {now} WHERE id = ? AND finished_at = 0`,
			r.Changed, r.Running, r.Done, r.Failure, finished, id).Exec()
	})
}

// PurgeOperations deletes a batch of old operations and of proposals that nobody confirmed.
func PurgeOperations(ctx context.Context, db *sqldb.DB) (more bool, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		ids, err := x.SQL(`SELECT {id} FROM ack_operation
			WHERE started_at < {now} - ? AND proposed_at < {now} - ? LIMIT ?`,
			operationLife.Microseconds(), proposalLife.Microseconds(), sqldb.BatchRows).Texts()
		if more = len(ids) == sqldb.BatchRows; err != nil || len(ids) == 0 {
			return err
		}
		return x.SQL("DELETE FROM ack_operation WHERE id ?", sqldb.OneOf(ids)).Exec()
	})
	return more, err
}

// eraseOperations takes a business key out of the stored operations, and forgets the proposals that show it.
func eraseOperations(x sqldb.Session, key string) error {
	quoted, _ := json.Marshal(key)
	inJSON := holding(string(quoted[1 : len(quoted)-1]))
	found, err := readOperations(x, `selection LIKE ? ESCAPE '!' OR preview LIKE ? ESCAPE '!'
		OR failure LIKE ? ESCAPE '!'`, inJSON, inJSON, holding(key))
	for _, op := range found {
		shown := slices.ContainsFunc(op.Errors, func(e tables.ErrorCount) bool {
			return strings.Contains(e.Error, key)
		})
		ofKey := op.Key == key || tables.IsChildOf(op.Key, key)
		if ofKey && op.Value != "" {
			op.Value = erased
		}
		for _, text := range []*string{&op.Key, &op.UID, &op.Error, &op.Failure, &op.Value} {
			if text == &op.Key && ofKey || text != &op.Key && strings.Contains(*text, key) {
				*text, shown = erased, true
			}
		}
		if err != nil || !shown {
			continue
		}
		selection, _ := json.Marshal(op.Selection) // as it was read
		err = cmp.Or(x.SQL("DELETE FROM ack_operation WHERE id = ? AND started_at = 0", op.ID).Exec(),
			x.SQL("UPDATE ack_operation SET selection = ?, failure = ? WHERE id = ?",
				string(selection), op.Failure, op.ID).Exec())
	}
	return err
}
