package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Backfill asks for the messages that were published before a queue was bound.
type Backfill struct {
	Queue string
	// Since leaves out those that were published earlier.
	Since time.Time
	// DryRun only counts them.
	DryRun bool
	// Progress, if set, is told after each batch how many there have been.
	Progress func(done int)
}

// Each pass of a backfill transaction looks at this many ids.
const backfillSpan = 2000

const inFlightWait = 100 * time.Millisecond

// backfill is the state of one routing key's.
type backfill struct {
	Backfill
	tableName      string
	since, boundAt sqldb.Time
	maxBody        int
	leftSome       bool // for their size, so the place is not stored
}

// RunBackfill returns how many messages it added, or would add, and how many it had to leave out
// for their size.
//
// Its sources are history, and the rows that other queues have not finished. It adds a message
// unless the queue has it in either table, and stores its place in history with each batch.
func RunBackfill(ctx context.Context, db *sqldb.DB, request Backfill, maxBody int) (added, tooLarge int, err error) {
	var tableNames []string
	err = onQueue(ctx, db, request.Queue, func(_ sqldb.Session, c tables.Catalogue, q tables.Queue) error {
		if tableNames = c.Bindings.TableNames(q.Name); len(tableNames) == 0 {
			return fault.Conflict.Errorf("queue %q is retired", q.Name)
		}
		return nil
	})
	for _, tableName := range tableNames {
		b := backfill{Backfill: request, tableName: tableName, since: sqldb.At(request.Since), maxBody: maxBody}
		// The way that rows move, so that none slips by.
		for _, source := range []sqldb.Table{tables.MessageTable, tables.HistoryTable} {
			var after int64
			batch := func(ctx context.Context) (more bool, err error) {
				var done backfilled
				err = onQueue(ctx, db, b.Queue, func(x sqldb.Session, c tables.Catalogue, q tables.Queue) error {
					done, err = b.batch(x, c, q, source, after)
					return err
				})
				if err == nil {
					after, added, tooLarge = done.upTo, added+done.added, tooLarge+done.tooLarge
					tables.Filter{Progress: b.Progress}.Report(added)
				}
				if done.more && done.upTo == 0 {
					time.Sleep(inFlightWait)
				}
				return done.more, err
			}
			if err == nil {
				err = sqldb.InBatches(ctx, batch)
			}
		}
	}
	return added, tooLarge, err
}

type backfilled struct {
	added, tooLarge int
	upTo            int64
	more            bool
}

func (b *backfill) batch(
	x sqldb.Session, c tables.Catalogue, q tables.Queue, source sqldb.Table, after int64,
) (done backfilled, err error) {
	if _, err := tables.LockQueues(x, []string{q.Name}, sqldb.WaitLock); err != nil { // against a second backfill
		return done, err
	}
	var (
		stored int64
		purged bool
	)
	// The binding committed some time after it was stamped.
	err = x.SQL(`SELECT {greatest}(created_at, rebound_at) + ?, purged,
		CASE WHEN backfill_since <= ? THEN backfill_after ELSE 0 END FROM ack_binding WHERE table_name = ?
		AND queue = ?`,
		2*sqldb.Timeout.Microseconds(), b.since, b.tableName, q.Name).Scan(&b.boundAt, &purged, &stored)
	if err == nil && purged {
		err = fault.Conflict.Errorf("the early history of queue %q has been purged, "+
			"so there is no telling what it already got", q.Name)
	}
	if err == nil && after == 0 && source == tables.MessageTable && len(c.Bindings.Match(b.tableName)) > 1 {
		if done.more, err = b.inFlight(x); done.more {
			return done, err
		}
	}
	if source == tables.HistoryTable {
		after = max(after, stored)
	}
	var first int64
	if err == nil {
		err = x.SQL("SELECT COALESCE(MIN("+source.ID+"), 0) FROM "+source.Name+" WHERE "+source.ID+" > ?",
			after).Scan(&first)
	}
	if err != nil || first == 0 {
		return done, err
	}
	err = x.SQL("SELECT COALESCE(MAX("+source.ID+"), ?) FROM "+source.Name+" WHERE "+source.ID+" BETWEEN ? AND ?",
		first, first, first+backfillSpan).Scan(&done.upTo)
	if err != nil {
		return done, err
	}
	wanted, err := b.missing(x, c, q, source, first, done.upTo)
	if err != nil {
		return done, err
	}
	rows := tables.WithinBytes(wanted, b.maxBody)
	if done.more = true; len(rows) < len(wanted) {
		done.upTo = wanted[len(rows)].ID - 1
	}
	fitting := slices.DeleteFunc(slices.Clone(rows), func(m *tables.Message) bool { return m.Size > b.maxBody })
	done.added, done.tooLarge = len(fitting), len(rows)-len(fitting)
	if b.leftSome = b.leftSome || done.tooLarge > 0; b.DryRun {
		return done, nil
	}
	done.added, err = b.copy(x, q, source, tables.IDsOf(fitting))
	if err != nil || source != tables.HistoryTable || b.leftSome {
		return done, err
	}
	return done, x.SQL("UPDATE ack_binding SET backfill_since = ?, backfill_after = ? "+
		"WHERE table_name = ? AND queue = ?", b.since, done.upTo, b.tableName, q.Name).Exec()
}

// inFlight reports whether a node runs a message for what was then its only queue. Such a row
// looks as if it were still to be routed, so the backfill waits for its result.
func (b *backfill) inFlight(x sqldb.Session) (bool, error) {
	claims, _, err := tables.ReadClaims(x, 0)
	if err != nil {
		return false, err
	}
	held, err := tables.ReadRows(x, tables.MessageTable, claims.IDs, 0, sqldb.NoLock)
	unrouted := func(m *tables.Message) bool { return m.Queue == "" && m.TableName == b.tableName }
	return slices.ContainsFunc(held, unrouted), err
}

// missing lists, in a range of the source's ids, one row of each message that the queue lacks.
// One statement looks in both tables, since rows move between them.
func (b *backfill) missing(
	x sqldb.Session, c tables.Catalogue, q tables.Queue, source sqldb.Table, first, last int64,
) ([]*tables.Message, error) {
	const same = "h.uid = s.uid AND h.created_at = s.created_at AND h.table_name = s.table_name"
	names := sqldb.OneOf(c.Queues.Names(q.Name))
	st := x.SQL("SELECT s."+source.ID+", octet_length(s.msg) FROM "+source.Name+" s {by id} WHERE s."+source.ID+
		" BETWEEN ? AND ? AND s.table_name = ? AND s.created_at BETWEEN ? AND ?",
		first, last, b.tableName, b.since, b.boundAt)
	earlierInHistory, earlierLive := "true", "h.id < s.id"
	if source == tables.HistoryTable {
		earlierInHistory, earlierLive = "h.hisid < s.hisid", "false"
		st.Add(" AND s.outcome <> ?", tables.Cancelled)
	}
	st.Add(" AND (SELECT 1 FROM ack_history h {by uid} WHERE "+same+
		" AND (h.queue ? OR {unindexed outcome} <> ? AND "+earlierInHistory+") LIMIT 1) IS NULL", names,
		tables.Cancelled)
	st.Add(" AND (SELECT 1 FROM ack_message h {by message} WHERE "+same+
		" AND h.biz_key = s.biz_key AND (h.queue ? OR h.queue = '' OR "+earlierLive+") LIMIT 1) IS NULL", names)
	rows, err := sqldb.Collect(st.Add(" ORDER BY 1"), func(m *tables.Message) []any { return []any{&m.ID, &m.Size} })
	return each.Pointer(rows), err
}

func (b *backfill) copy(x sqldb.Session, q tables.Queue, source sqldb.Table, ids sqldb.IDs) (int, error) {
	if len(ids) == 0 {
		return 0, nil
	}
	rows, err := tables.ReadRows(x, source, ids, b.maxBody, sqldb.NoLock)
	if err != nil {
		return 0, err
	}
	messages := each.Map(rows, (*tables.Message).Afresh)
	slices.SortStableFunc(messages, func(a, b *tables.Message) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
	r := move.NewRouter(x, b.maxBody)
	if err := r.Open(q, messages); err != nil {
		return 0, err
	}
	for _, m := range messages {
		m.RunKey = "" // the run stays with its own queue
		r.Copy(m, q.Name)
	}
	_, err = r.Flush()
	return len(messages), err
}
