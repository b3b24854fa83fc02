package admin

import (
	"context"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// PauseGroup pauses or resumes one group of a queue.
func PauseGroup(ctx context.Context, db *sqldb.DB, queue, group string, paused bool) error {
	return changeGroup(ctx, db, queue, group, "paused = ?", paused)
}

// LimitGroup replaces the limits that one group of a queue has of its own.
func LimitGroup(ctx context.Context, db *sqldb.DB, queue, group string, l tables.Limits) error {
	return changeGroup(ctx, db, queue, group, "concurrency = ?, rate = ?, rate_per = ?",
		l.Concurrency, l.Rate, l.Per.Microseconds())
}

// changeGroup also notes the change in the queue's row, which is all that nodes watch.
func changeGroup(ctx context.Context, db *sqldb.DB, queue, group, set string, values ...any) error {
	if err := tables.CheckText("the group", group, tables.MaxKey); err != nil {
		return err
	}
	return onQueue(ctx, db, queue, func(x sqldb.Session, _ tables.Catalogue, q tables.Queue) error {
		if _, err := tables.LockQueues(x, []string{q.Name}, sqldb.WaitLock); err != nil {
			return err
		}
		for _, st := range []*sqldb.Statement{
			x.SQL("INSERT {ignore} INTO ack_group (queue, group_key) VALUES (?, ?) {do nothing}", q.Keyspace, group),
			x.SQL("UPDATE ack_group SET "+set, values...).Add(" WHERE queue = ? AND group_key = ?", q.Keyspace, group),
			x.SQL(`UPDATE ack_queue SET group_changes = group_changes + 1, group_rules = (
				SELECT COALESCE(MAX(CASE WHEN g.rate > 0 THEN ? ELSE ? END), 0) FROM ack_group g
				WHERE queue = ? AND `+tables.HasRule+") WHERE name = ?",
				int(tables.SomeRates), int(tables.SomeRules), q.Keyspace, q.Name),
		} {
			if err := st.Exec(); err != nil {
				return err
			}
		}
		return nil
	})
}

// PurgeGroups deletes one batch of the rows that only remember a rate, and have not been needed for an hour.
func PurgeGroups(ctx context.Context, db *sqldb.DB) (more bool, err error) {
	const lapsed = "rate_next_at < {now} - 3600000000 AND NOT " + tables.HasRule
	err = db.Write(ctx, func(x sqldb.Session) error {
		queues, err := x.SQL("SELECT {queue} FROM ack_group WHERE " + lapsed + " LIMIT 1").Texts()
		if more = len(queues) > 0; !more || err != nil {
			return err
		}
		all, err := tables.ReadQueues(x)
		if err == nil { // or a change could find its row gone
			_, err = tables.LockQueues(x, []string{all.Current(queues[0])}, sqldb.WaitLock)
		}
		if err != nil {
			return err
		}
		const rows = " FROM ack_group WHERE queue = ? AND " + lapsed
		groups, err := x.SQL("SELECT {group_key}"+rows+" LIMIT ?", queues[0], sqldb.BatchRows).Texts()
		if len(groups) == 0 || err != nil {
			return err
		}
		return x.SQL("DELETE"+rows+" AND group_key ?", queues[0], sqldb.OneOf(groups)).Exec()
	})
	return more, err
}
