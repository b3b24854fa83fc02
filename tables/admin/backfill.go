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

// backfill is one under way. It takes all of the queue's routing keys together, so that they stay in order.
type backfill struct {
	Backfill
	since   sqldb.Time
	maxBody int

	added, tooLarge int
	purged          []backfillBinding // which have to be passed over
}

// pass is one reading of a table.
type pass struct {
	source sqldb.Table
	after  int64
	stores bool // its place, from which a later backfill goes on
}

// backfillBinding is a row of ack_binding.
type backfillBinding struct {
	tableName string
	isPattern bool
	boundAt   sqldb.Time
	purged    bool
	after     int64 // in history
}

// RunBackfill returns how many messages it added, or would add, and how many it had to leave out
// for their size.
//
// Its sources are history, and the rows that other queues have not finished. It adds a message
// unless the queue has it in either table, and stores its place in history with each batch.
func RunBackfill(ctx context.Context, db *sqldb.DB, request Backfill, maxBody int) (added, tooLarge int, err error) {
	b := backfill{Backfill: request, since: sqldb.At(request.Since), maxBody: maxBody}
	var ordered bool
	err = onQueue(ctx, db, b.Queue, func(_ sqldb.Session, c tables.Catalogue, q tables.Queue) error {
		if ordered = q.Order != ""; len(c.Bindings.Keys(q.Name)) == 0 {
			return fault.Conflict.Errorf("queue %q is retired", q.Name)
		}
		return nil
	})
	if err == nil && ordered && !b.DryRun { // what has finished is older than what has not
		err = b.run(ctx, db, pass{source: tables.HistoryTable})
		b.tooLarge = 0 // since they are met again
	}
	// The way that rows move, so that none slips by.
	for _, p := range []pass{{source: tables.MessageTable}, {source: tables.HistoryTable, stores: true}} {
		if err == nil {
			err = b.run(ctx, db, p)
		}
	}
	if err == nil && len(b.purged) > 0 {
		err = fault.Conflict.Errorf("the early history of queue %q has been purged, "+
			"so there is no telling what it already got", b.Queue)
	}
	return b.added, b.tooLarge, err
}

func (b *backfill) run(ctx context.Context, db *sqldb.DB, p pass) error {
	return sqldb.InBatches(ctx, func(ctx context.Context) (more bool, err error) {
		var done backfilled
		err = onQueue(ctx, db, b.Queue, func(x sqldb.Session, c tables.Catalogue, q tables.Queue) error {
			done, err = b.batch(x, c, q, p)
			return err
		})
		if err == nil {
			p.after, b.added, b.tooLarge = done.upTo, b.added+done.added, b.tooLarge+done.tooLarge
			tables.Filter{Progress: b.Progress}.Report(b.added)
		}
		if done.more && done.upTo == 0 {
			time.Sleep(inFlightWait)
		}
		return done.more, err
	})
}

type backfilled struct {
	added, tooLarge int
	upTo            int64
	more            bool
}

// bindings returns those that can be backfilled, the one that is furthest behind first.
func (b *backfill) bindings(x sqldb.Session, q tables.Queue) ([]backfillBinding, error) {
	// The binding committed some time after it was stamped.
	all, err := sqldb.Collect(x.SQL(`SELECT {table_name}, pattern, {greatest}(created_at, rebound_at) + ?, purged,
		CASE WHEN backfill_since <= ? THEN backfill_after ELSE 0 END FROM ack_binding
		WHERE queue = ? AND retired = 0 ORDER BY 5`, 2*sqldb.Timeout.Microseconds(), b.since, q.Name),
		func(k *backfillBinding) []any {
			return []any{&k.tableName, &k.isPattern, &k.boundAt, &k.purged, &k.after}
		})
	b.purged, all = each.Split(all, func(k backfillBinding) bool { return k.purged })
	return all, err
}

func (k backfillBinding) takes(tableName string) bool {
	return k.tableName == tableName || k.isPattern && tables.Matches(tables.PatternKey(k.tableName), tableName)
}

// spell puts in place of each binding the routing keys that it takes in a range of the source's ids.
func (b *backfill) spell(
	x sqldb.Session, bindings []backfillBinding, source sqldb.Table, first, last int64,
) (spelt []backfillBinding, err error) {
	tableNames, err := x.SQL("SELECT {table_name} FROM (SELECT DISTINCT table_name FROM "+source.Name+
		" {by id} WHERE "+source.ID+" BETWEEN ? AND ?) names", first, last).Texts()
	for _, tableName := range tableNames {
		takes := func(k backfillBinding) bool { return k.takes(tableName) }
		for _, k := range bindings {
			if takes(k) && !slices.ContainsFunc(b.purged, takes) {
				k.tableName = tableName
				spelt = append(spelt, k)
			}
		}
	}
	return spelt, err
}

func (b *backfill) batch(x sqldb.Session, c tables.Catalogue, q tables.Queue, p pass) (done backfilled, err error) {
	if _, err := tables.LockQueues(x, []string{q.Name}, sqldb.WaitLock); err != nil { // against a second backfill
		return done, err
	}
	bindings, err := b.bindings(x, q)
	if err != nil || len(bindings) == 0 {
		return done, err
	}
	source, tableNames := p.source, each.Map(bindings, func(k backfillBinding) string { return k.tableName })
	if source == tables.HistoryTable {
		p.after = max(p.after, bindings[0].after)
	} else if p.after == 0 {
		if done.more, err = inFlight(x, c, q.Name); done.more || err != nil {
			return done, err
		}
	}
	var first int64
	err = x.SQL("SELECT COALESCE(MIN("+source.ID+"), 0) FROM "+source.Name+" WHERE "+source.ID+" > ?",
		p.after).Scan(&first)
	if err != nil || first == 0 {
		return done, err
	}
	err = x.SQL("SELECT COALESCE(MAX("+source.ID+"), ?) FROM "+source.Name+" WHERE "+source.ID+" BETWEEN ? AND ?",
		first, first, first+backfillSpan).Scan(&done.upTo)
	if err != nil {
		return done, err
	}
	if bindings, err = b.spell(x, bindings, source, first, done.upTo); err != nil {
		return done, err
	}
	wanted, err := b.missing(x, sqldb.OneOf(c.Queues.Names(q.Name)), bindings, source, first, done.upTo)
	if err != nil {
		return done, err
	}
	rows := tables.WithinBytes(wanted, b.maxBody)
	if done.more = true; len(rows) < len(wanted) {
		done.upTo = wanted[len(rows)].ID - 1
	}
	fitting := slices.DeleteFunc(slices.Clone(rows), func(m *tables.Message) bool { return m.Size > b.maxBody })
	if done.added, done.tooLarge = len(fitting), len(rows)-len(fitting); b.DryRun {
		return done, nil
	}
	done.added, err = b.copy(x, q, source, tables.IDsOf(fitting))
	if err != nil || !p.stores || b.tooLarge+done.tooLarge > 0 { // which a larger limit may yet take
		return done, err
	}
	return done, x.SQL(`UPDATE ack_binding SET backfill_since = ?, backfill_after = ?
		WHERE table_name ? AND queue = ? AND (backfill_since > ? OR backfill_after < ?)`,
		b.since, done.upTo, sqldb.OneOf(tableNames), q.Name, b.since, done.upTo).Exec()
}

// inFlight reports whether a node runs a message for what was then its only queue. Such a row
// looks as if it were still to be routed, so the backfill waits for its result.
func inFlight(x sqldb.Session, c tables.Catalogue, queue string) (bool, error) {
	claims, _, err := tables.ReadClaims(x, 0)
	if err != nil {
		return false, err
	}
	held, err := tables.ReadRows(x, tables.MessageTable, claims.IDs, 0, sqldb.NoLock)
	unrouted := func(m *tables.Message) bool {
		return m.Queue == "" && c.Bindings.Has(m.TableName, queue) && len(c.Bindings.Match(m.TableName)) > 1
	}
	return slices.ContainsFunc(held, unrouted), err
}

// missing lists, in a range of the source's ids, one row of each message that the queue lacks.
// One statement looks in both tables, since rows move between them.
func (b *backfill) missing(
	x sqldb.Session, names sqldb.OneOf, bindings []backfillBinding, source sqldb.Table, first, last int64,
) ([]*tables.Message, error) {
	const same = "h.uid = s.uid AND h.created_at = s.created_at AND h.table_name = s.table_name"
	st := x.SQL("SELECT s."+source.ID+", octet_length(s.msg) FROM "+source.Name+" s {by id} WHERE s."+source.ID+
		" BETWEEN ? AND ? AND s.created_at >= ? AND (false", first, last, b.since)
	for _, k := range bindings {
		st.Add(" OR s.table_name = ? AND s.created_at <= ?", k.tableName, k.boundAt)
		if source == tables.HistoryTable {
			st.Add(" AND s.hisid > ?", k.after)
		}
	}
	st.Raw(")")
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
