package admin

import (
	"context"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Purge deletes the history rows that match a filter, and its dead letters only if told to.
func Purge(ctx context.Context, db *sqldb.DB, f tables.Filter, deadToo bool) (total int, err error) {
	if err := f.CheckForChange(); err != nil {
		return 0, err
	}
	outcomes := slices.DeleteFunc(each.Map(tables.Outcomes, func(o tables.Outcome) string { return string(o) }),
		func(o string) bool { return o == string(tables.Dead) && !deadToo })
	order := "hisid"
	if f.Pinpoints() {
		order += " + 0"
	}
	// It walks a span of ids at a time, so that a rare match makes no long statement.
	const span = 50 * sqldb.BatchRows
	var last int64
	err = sqldb.InBatches(ctx, func(ctx context.Context) (more bool, err error) {
		var n, upTo = 0, int64(0)
		err = db.Write(ctx, func(x sqldb.Session) error {
			c, err := tables.Resolve(x, &f)
			if err == nil && last == 0 {
				err = x.SQL("SELECT COALESCE(MAX(hisid), 0) FROM ack_history").Scan(&last)
			}
			if upTo = last; err == nil && !f.Pinpoints() {
				err = x.SQL("SELECT COALESCE(MIN(hisid) + ?, ?) FROM ack_history WHERE hisid > ?", span, last, f.After).
					Scan(&upTo)
			}
			if err != nil {
				return err
			}
			limit := sqldb.BatchRows
			if f.Limit > 0 {
				limit = min(limit, f.Limit-total)
			}
			ids, err := tables.Where(x.SQL("SELECT hisid FROM ack_history h WHERE "+order+" BETWEEN ? AND ? AND "+
				"{unindexed outcome} ?", f.After+1, min(upTo, last), sqldb.OneOf(outcomes)), tables.HistoryTable, c, f).
				Add(" ORDER BY "+order+" LIMIT ?", limit).IDs()
			if err != nil {
				return err
			}
			if len(ids) == sqldb.BatchRows {
				upTo = ids[len(ids)-1]
			}
			n, err = x.Remove(tables.HistoryTable, slices.DeleteFunc(ids, func(id int64) bool { return !f.Covers(id) }))
			return err
		})
		if err == nil {
			total, f.After = total+n, upTo
			f.Report(total)
		}
		return f.After < last && (f.Limit == 0 || total < f.Limit), err
	})
	return total, err
}

// PurgeOld deletes one batch of the queues' history that finished more than keep ago,
// never a dead letter. It reports whether there may be more.
func PurgeOld(ctx context.Context, db *sqldb.DB, queues []string, keep time.Duration) (more bool, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		ids, err := x.SQL(`SELECT hisid FROM ack_history {by outcome}
			WHERE outcome ? AND queue ? AND finished_at < {now} - ? LIMIT ?`,
			sqldb.OneOf{
				string(tables.Done), string(tables.Duplicate), string(tables.Expired), string(tables.Cancelled),
				string(tables.Discarded),
			},
			sqldb.OneOf(queues), keep.Microseconds(), sqldb.BatchRows).IDs()
		if err != nil {
			return err
		}
		more = len(ids) == sqldb.BatchRows
		if _, err = x.Remove(tables.HistoryTable, ids); err != nil || len(ids) == 0 {
			return err
		}
		return x.SQL("UPDATE ack_binding SET purged = 1 WHERE queue ? AND purged = 0 AND created_at < {now} - ?",
			sqldb.OneOf(queues), keep.Microseconds()).Exec()
	})
	return more, err
}
