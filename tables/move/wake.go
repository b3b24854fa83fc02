package move

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// A run that waits is not polled. Whatever may end its wait adds a row to ack_signal, and a node then looks at the run
// under the lock of its message. That is after the row's commit, so children that finish together share no lock.
var signalTable = tables.SignalTable

// Signals stands among the streams that are announced to a node for new rows of ack_signal.
var Signals = tables.Stream{Poller: -1}

// The values of ack_signal.seen, which starts at 0.
const (
	seenWithRun = 1
	// SeenWithNoRun is a signal whose run had not started, or was not under way.
	SeenWithNoRun = 2
)

// SendIn stores a signal in a caller's transaction.
func SendIn(x sqldb.Session, s tables.Signal) error { return send(x, s, 0) }

func send(x sqldb.Session, s tables.Signal, seen int) error {
	return x.SQL("INSERT INTO ack_signal (workflow, run_key, name, body, seen) VALUES (?, ?, ?, ?, ?)",
		s.Workflow, s.Key, s.Name, s.Body, seen).Exec()
}

// Send stores a signal and, if its run's message is free, wakes that in the same commit.
func Send(ctx context.Context, db *sqldb.DB, s tables.Signal) (woken []tables.Stream, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		messages, err := lockRunMessages(x, []tables.RunRef{s.RunRef})
		if err != nil || messages[s.RunRef] == nil {
			woken = []tables.Stream{Signals}
			return cmp.Or(err, send(x, s, 0))
		}
		if err = send(x, s, seenWithRun); err == nil {
			woken, err = wakeReady(x, messages)
		}
		return err
	})
	return woken, err
}

// nudge has a node look at some runs.
func nudge(x sqldb.Session, refs []tables.RunRef) error {
	var signals []*tables.Signal
	seen := map[tables.RunRef]bool{}
	for _, ref := range refs {
		if !seen[ref] {
			seen[ref], signals = true, append(signals, &tables.Signal{RunRef: ref})
		}
	}
	return sqldb.Insert(x, signalTable.Name, tables.SignalColumns[:4], signals)
}

// Wake looks at the runs of new signals. It returns [Signals] among the streams if there are more to look at.
func Wake(ctx context.Context, conn *sqldb.Conn) (woken []tables.Stream, err error) {
	var ids sqldb.IDs
	err = conn.Poll(ctx, func(x sqldb.Session) error {
		ids, err = x.SQL(`SELECT id FROM (SELECT id FROM ack_signal WHERE seen = 0 ORDER BY created_at LIMIT ?) s
			{on primary}`, sqldb.BatchRows).IDs()
		return err
	})
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	err = conn.Write(ctx, func(x sqldb.Session) error {
		signals, err := sqldb.Collect(
			x.SQL("SELECT id, {workflow}, {run_key}, {name} FROM ack_signal {by id} WHERE ? AND seen = 0 {skip locked}",
				signalTable.Has(ids)), func(s *tables.Signal) []any {
				return []any{&s.ID, &s.Workflow, &s.Key, &s.Name}
			})
		if err != nil || len(signals) == 0 {
			return err
		}
		queues, err := tables.ReadQueues(x)
		if err != nil {
			return err
		}
		refs := each.Map(signals, func(s tables.Signal) tables.RunRef {
			return tables.RunRef{Workflow: queues.Get(s.Workflow).Keyspace, Key: s.Key}
		})
		messages, err := lockRunMessages(x, refs)
		if err == nil {
			woken, err = wakeReady(x, messages)
		}
		var nudges, withRun, withNone []int64
		for i, s := range signals {
			switch m, exists := messages[refs[i]]; {
			case exists && m == nil: // it is left for the next look
			case s.Name == "":
				nudges = append(nudges, s.ID)
			case exists:
				withRun = append(withRun, s.ID)
			default:
				withNone = append(withNone, s.ID)
			}
		}
		if len(nudges)+len(withRun)+len(withNone) == sqldb.BatchRows {
			woken = append(woken, Signals)
		}
		if err == nil {
			_, err = x.Remove(signalTable, sqldb.NewIDs(nudges))
		}
		if err == nil {
			err = x.Update(signalTable, sqldb.NewIDs(withRun), "seen = ?", seenWithRun)
		}
		if err == nil {
			err = x.Update(signalTable, sqldb.NewIDs(withNone), "seen = ?", SeenWithNoRun)
		}
		return err
	})
	return woken, err
}

// lockRunMessages has an entry for each run with a message, which is nil if another transaction has that locked.
func lockRunMessages(x sqldb.Session, refs []tables.RunRef) (map[tables.RunRef]*tables.Message, error) {
	type row struct {
		tables.RunRef
		id int64
	}
	found, err := sqldb.Collect(x.SQL(`SELECT {workflow}, {run_key}, id FROM (SELECT r.workflow, r.run_key,
			(SELECT MAX(m.id + 0) FROM ack_message m {by message} WHERE m.uid = r.uid AND m.biz_key = r.biz_key
			AND m.run_key = r.run_key) AS id
		FROM ack_run r {by id} WHERE r.run_key ?) runs WHERE id IS NOT NULL`, tables.KeysOfRuns(refs)),
		func(r *row) []any { return []any{&r.Workflow, &r.Key, &r.id} })
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(r row) bool { return !slices.Contains(refs, r.RunRef) })
	rows, err := tables.LockRows(x, sqldb.NewIDs(each.Map(found, func(r row) int64 { return r.id })), 0, sqldb.SkipLock)
	messages := map[tables.RunRef]*tables.Message{}
	for _, r := range found {
		messages[r.RunRef] = rows[r.id]
	}
	return messages, err
}

func wakeReady(x sqldb.Session, messages map[tables.RunRef]*tables.Message) (woken []tables.Stream, err error) {
	wakes, err := readWakes(x, slices.Collect(maps.Keys(messages)))
	if err != nil {
		return nil, err
	}
	var ids []int64
	for ref, m := range messages {
		if m != nil && wakes[ref] && !m.Parked() {
			ids, woken = append(ids, m.ID), withStream(woken, m.Stream())
		}
	}
	return woken, updateAll(x, sqldb.NewIDs(ids),
		"waits_for = '', due_at = CASE WHEN due_at > {now} THEN {now} ELSE due_at END, due_set_at = {now}")
}

// readWakes says of each run whether what it waits for has happened, or it has a cancel to act on.
func readWakes(x sqldb.Session, refs []tables.RunRef) (map[tables.RunRef]bool, error) {
	wakes := make(map[tables.RunRef]bool, len(refs))
	if len(refs) == 0 {
		return wakes, nil
	}
	return wakes, x.SQL(`SELECT {workflow}, {run_key}, CASE
			WHEN cancel = 1 AND ending = '' THEN true
			WHEN waits_for = 'signal' THEN (SELECT 1 FROM ack_signal s WHERE s.run_key = r.run_key AND s.name = r.step
				AND `+tables.SignalIsFor+` LIMIT 1) IS NOT NULL
			WHEN waits_for = 'children' THEN (SELECT 1 FROM ack_run c WHERE c.parent_key = r.run_key
			AND c.parent_key <> ''
				AND c.parent_workflow = r.workflow AND c.finished_at = 0 LIMIT 1) IS NULL
			ELSE false END
		FROM ack_run r {by id} WHERE run_key ?`, tables.KeysOfRuns(refs)).Each(func(rows *sql.Rows) error {
		var (
			ref   tables.RunRef
			ready bool
		)
		err := rows.Scan(&ref.Workflow, &ref.Key, &ready)
		wakes[ref] = ready
		return err
	})
}
