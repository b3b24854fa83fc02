package admin

import (
	"context"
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

// eraseRuns deletes the runs that have a key, or that a message with it started, and their signals. Their messages have
// ended. It returns the business keys of their children, which are to be erased too.
func eraseRuns(ctx context.Context, db *sqldb.DB, key string) (children []string, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		keys, err := x.SQL("SELECT {run_key} FROM ack_history WHERE biz_key = ? AND biz_key <> '' AND run_key <> ''",
			key).Texts()
		if err != nil {
			return err
		}
		keys = append(keys, key)
		runs, err := listRuns(x, "run_key ? AND biz_key = ?", sqldb.OneOf(keys), key)
		if err == nil {
			children, err = x.SQL("SELECT {biz_key} FROM ack_run WHERE parent_key ? AND parent_key <> ''",
				sqldb.OneOf(keys)).Texts()
		}
		if err == nil {
			err = deleteRuns(x, runs)
		}
		if err == nil {
			err = x.SQL("DELETE FROM ack_signal WHERE run_key = ?", key).Exec()
		}
		return err
	})
	return children, err
}
