package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Causes says, a line each, what accidents the damage shows.
func (d Damage) Causes() (causes []string) {
	if len(d.lostQueues) > 0 {
		names := each.Map(d.lostQueues, func(q tables.Queue) string { return q.Name })
		causes = append(causes, "rows of the queue table were deleted, for "+firstOf(names))
	}
	if len(d.unbound) > 0 {
		names := each.Map(d.unbound, func(q Declaration) string { return q.Name })
		causes = append(causes, "rows of the binding table were deleted, so only `acktable backfill` brings the "+
			"messages of that time to "+firstOf(names))
	}
	if len(d.lostLanes) > 0 {
		causes = append(causes, "rows of the lane table were deleted, and with them any pause of a lane")
	}
	if len(d.lostNodes) > 0 {
		causes = append(causes, fmt.Sprintf("%d claims have lost their rows in the node table", len(d.lostNodes)))
	}
	if len(d.early)+len(d.lateNodes) > 0 {
		causes = append(causes, "messages or leases were stored while the database's clock was ahead")
	}
	for _, queue := range slices.Sorted(maps.Keys(d.unplaced)) {
		causes = append(causes,
			fmt.Sprintf("messages of ordered queue %q have lost their rows in the key or turn table", queue))
	}
	return causes
}

func firstOf(queues []string) string {
	const most = 5
	if queues = slices.Compact(slices.Sorted(slices.Values(queues))); len(queues) > most {
		return fmt.Sprintf("the queues %q and %d more", queues[:most], len(queues)-most)
	}
	return fmt.Sprintf("the queues %q", queues)
}

// Repair mends what can be rebuilt. A node that may be alive gets the given lease to show it.
func (d Damage) Repair(ctx context.Context, db *sqldb.DB, lease time.Duration) error {
	if len(d.Causes())+len(d.stalled) == 0 && d.ClockBack == 0 {
		return nil
	}
	return db.Write(ctx, func(x sqldb.Session) error {
		for _, node := range d.lostNodes { // as if it had stopped, so its messages are freed with no crash counted
			err := x.SQL(`INSERT {ignore} INTO ack_node (id, name, serves, expires_at, stopped)
				SELECT node, 'unknown', '{}', {now} + ?, 1 FROM ack_claim WHERE node = ? {do nothing}`,
				lease.Microseconds(), node).Exec()
			if err != nil {
				return err
			}
		}
		for _, repair := range []func(sqldb.Session) error{
			d.restoreQueues, d.restoreBindings, d.restoreLanes, d.turnTimesBack, d.restoreOrder,
		} {
			if err := repair(x); err != nil {
				return err
			}
		}
		return nil
	})
}

// restoreQueues stores each queue as it was last seen. One that has keys is ordered, even if nobody saw that.
func (d Damage) restoreQueues(x sqldb.Session) error {
	for _, q := range d.lostQueues {
		if q.Order == "" && q.RenamedTo == "" {
			err := x.SQL("SELECT ? FROM ack_key WHERE queue = ? LIMIT 1", tables.ByKey, q.Keyspace).Scan(&q.Order)
			if err != nil {
				return err
			}
		}
		added, err := x.SQL(`INSERT {ignore} INTO ack_queue (name, keyspace, renamed_to, paused,
			group_rules, group_changes) VALUES (?, ?, ?, ?, ?, ?) {do nothing}`,
			q.Name, q.Keyspace, q.RenamedTo, q.Paused, int(q.GroupRules), q.GroupChanges+1).Affected()
		if added > 0 {
			err = writeSettings(x, q, q.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d Damage) restoreBindings(x sqldb.Session) (err error) {
	if len(d.unbound) > 0 {
		_, err = bind(x, d.unbound)
	}
	return err
}

func (d Damage) restoreLanes(x sqldb.Session) error {
	return insertNew(x, "ack_lane (ack, name)", slices.Sorted(maps.Keys(d.lostLanes)),
		func(st *sqldb.Statement, name string) { st.Add("(?, ?)", d.lostLanes[name], name) })
}

// turnTimesBack lets a publish, a wait or a window from the future begin now, and last as long as it was to.
func (d Damage) turnTimesBack(x sqldb.Session) error {
	if len(d.early)+len(d.lateNodes) == 0 && d.ClockBack == 0 {
		return nil
	}
	now, err := x.Now()
	if err != nil {
		return err
	}
	const began = "COALESCE(NULLIF(due_set_at, 0), created_at)"
	ahead := now.Add(clockSlack)
	early, err := x.Lock(tables.MessageTable, d.early)
	// Two statements, since MySQL does not promise in which order it assigns.
	if err == nil {
		err = x.Update(tables.MessageTable, early, `
			due_at = CASE WHEN `+began+` > ? AND due_at < ? THEN due_at - `+began+` + ? ELSE due_at END,
			expires_at = CASE WHEN created_at > ? AND expires_at > 0 THEN expires_at - created_at + ?
			ELSE expires_at END`,
			ahead, tables.NeverFrom, now, ahead, now)
	}
	if err == nil {
		err = x.Update(tables.MessageTable, early,
			"created_at = CASE WHEN created_at > ? THEN ? ELSE created_at END, due_set_at = ?", ahead, now, now)
	}
	if err == nil { // MySQL does assign from left to right in a statement on one table
		err = x.SQL(`UPDATE ack_unique SET window_ends_at = window_ends_at - opened_at + ?, opened_at = ?
			WHERE sweep_at > ? AND opened_at > ?`, now, now, ahead, ahead).Exec()
	}
	if err == nil {
		err = x.SQL("UPDATE ack_node SET expires_at = {now} + lease WHERE lease > 0 AND expires_at > ? + lease", ahead).
			Exec()
	}
	if err == nil {
		err = x.SQL("UPDATE ack_alert SET raised_at = ?, sent_at = 0, taken_until = 0, "+
			"quiet_until = 0 WHERE ? < {greatest}(raised_at, sent_at)",
			now, ahead).Exec()
	}
	return err
}

func (d Damage) restoreOrder(x sqldb.Session) error {
	for queue, keys := range d.stalled {
		if err := move.RecheckKeys(x, queue, keys); err != nil {
			return err
		}
	}
	for _, queue := range slices.Sorted(maps.Keys(d.unplaced)) {
		if _, err := tables.LockQueues(x, []string{queue}, sqldb.WaitLock); err != nil {
			return err
		}
		c, err := tables.ReadCatalogue(x, nil)
		if err != nil {
			return err
		}
		if err := move.RestoreOrder(x, c, c.Queues.Get(queue), d.unplaced[queue]); err != nil {
			return err
		}
	}
	return nil
}
