package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// PurgeRuns deletes one batch of a workflow's runs that ended more than keep ago, and of its signals that have had no
// run for as long. A child stays for as long as its parent does. It reports whether there may be more.
func PurgeRuns(ctx context.Context, db *sqldb.DB, names []string, keep time.Duration) (more bool, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		final := sqldb.OneOf{string(tables.RunDone), string(tables.RunFailed), string(tables.RunCancelled)}
		runs, err := listRuns(x,
			"workflow ? AND state ? AND changed_at < {now} - ? AND parent_key = '' LIMIT ? {skip locked}",
			sqldb.OneOf(names), final, keep.Microseconds(), sqldb.BatchRows)
		if more = len(runs) == sqldb.BatchRows; err == nil {
			err = deleteRuns(x, runs)
		}
		if err != nil {
			return err
		}
		ids, err := x.SQL("SELECT id FROM ack_signal s WHERE seen = ? AND created_at < {now} - ? AND workflow ? AND "+
			tables.SignalHasNoRun+" LIMIT ?", move.SeenWithNoRun, keep.Microseconds(), sqldb.OneOf(names),
			sqldb.BatchRows).IDs()
		if more = more || len(ids) == sqldb.BatchRows; err == nil {
			_, err = x.Remove(tables.SignalTable, ids)
		}
		return err
	})
	return more, err
}

func listRuns(x sqldb.Session, condition string, values ...any) ([]tables.Run, error) {
	return sqldb.Collect(x.SQL("SELECT {workflow}, {run_key}, {id}, {biz_key} FROM ack_run WHERE "+condition,
		values...),
		func(r *tables.Run) []any { return []any{&r.Workflow, &r.Key, &r.ID, &r.BizKey} })
}

// deleteRuns leaves their children to their own retention.
func deleteRuns(x sqldb.Session, runs []tables.Run) error {
	queues, err := tables.ReadQueues(x)
	keys, ids := map[string]sqldb.OneOf{}, map[string]sqldb.OneOf{}
	for _, r := range runs {
		keys[r.Workflow], ids[r.Workflow] = append(keys[r.Workflow], r.Key), append(ids[r.Workflow], r.ID)
	}
	for workflow, keys := range keys {
		for _, st := range []*sqldb.Statement{
			x.SQL("DELETE FROM ack_step WHERE run_id ?", ids[workflow]),
			x.SQL("DELETE FROM ack_signal WHERE run_key ? AND workflow ?", keys, sqldb.OneOf(queues.Names(workflow))),
			x.SQL(`UPDATE ack_run SET parent_key = '', parent_workflow = ''
				WHERE parent_key ? AND parent_key <> '' AND parent_workflow = ?`, keys, workflow),
			x.SQL("DELETE FROM ack_run WHERE run_key ? AND workflow = ?", keys, workflow),
		} {
			if err == nil {
				err = st.Exec()
			}
		}
	}
	return err
}

// reviveRuns has the runs of some replayed dead letters count as running again.
func reviveRuns(x sqldb.Session, letters []*tables.Message) error {
	for _, m := range letters {
		if m.RunKey == "" {
			continue
		}
		err := x.SQL(`UPDATE ack_run SET state = ?, waits_for = '', changed_at = {now}
			WHERE run_key = ? AND uid = ? AND finished_at = 0`, tables.RunRunning, m.RunKey, m.UID).Exec()
		if err != nil {
			return err
		}
	}
	return nil
}

// eraseRuns deletes the runs that have a key, or that a message with it started, and their signals. Their messages have
// ended. It returns the number of runs and of other signals, and the business keys of the runs' children, which are to
// be erased too.
func eraseRuns(ctx context.Context, db *sqldb.DB, key string) (n int, children []string, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		keys, err := x.SQL("SELECT {run_key} FROM ack_history WHERE biz_key = ? AND biz_key <> '' AND run_key <> ''",
			key).Texts()
		if err != nil {
			return err
		}
		keys = append(keys, key)
		runs, err := listRuns(x, "run_key ? AND biz_key = ?", sqldb.OneOf(keys), key)
		if err == nil {
			children, err = childrenOf(x, keys, key)
		}
		if err == nil {
			err = deleteRuns(x, runs)
		}
		if err != nil {
			return err
		}
		strays, err := x.SQL("DELETE FROM ack_signal WHERE run_key = ? AND name <> ''", key).Affected()
		n = len(runs) + strays
		return cmp.Or(err, x.SQL("DELETE FROM ack_signal WHERE run_key = ?", key).Exec())
	})
	return n, children, err
}

// childrenOf also finds those that have outlived a parent with the key, by their ids.
func childrenOf(x sqldb.Session, parents []string, key string) ([]string, error) {
	children, err := x.SQL("SELECT {biz_key} FROM ack_run WHERE parent_key ? AND parent_key <> ''",
		sqldb.OneOf(parents)).Texts()
	if err != nil {
		return nil, err
	}
	orphans, err := x.SQL("SELECT {run_key} FROM ack_run WHERE run_key > ? AND run_key < ? AND parent_key = ''",
		key+"/", key+"0").Texts()
	orphans = slices.DeleteFunc(orphans, func(id string) bool { return !tables.IsChildOf(id, key) })
	return append(children, orphans...), err
}
