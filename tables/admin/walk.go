package admin

import (
	"context"
	"maps"
	"slices"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// A filter that an index serves has this many of its rows found at once, since the index does not sort them by id.
const foundAtOnce = 100_000

// walk goes, by id, over the waiting messages that match a filter and were published
// before it began. So it also meets the copies that routing makes of them meanwhile.
type walk struct {
	tables.Filter
	test    string        // a further condition, after an AND
	maxBody int           // 0 if it needs no bodies
	latest  *sqldb.Latest // in a caller's transaction

	began sqldb.Time
	found []*tables.Message // and not yet passed: their ids, uids and queues
	again int64             // the first that was routed or finished since it was found, or 0
	seen  int
}

// step is one batch of a walk.
type step struct {
	catalogue tables.Catalogue
	found     []*tables.Message
	rows      []*tables.Message // those that are still there, locked
}

func (w *walk) begin(x sqldb.Session) (err error) {
	if w.began == 0 {
		w.began, err = x.Now()
	}
	return err
}

// next locks the next rows, at most n.
func (w *walk) next(x sqldb.Session, n int) (s step, err error) {
	if w.Limit > 0 {
		n = min(n, w.Limit-w.seen)
	}
	err = w.read(x, func(x sqldb.Session) (err error) {
		s.catalogue, err = tables.Resolve(x, &w.Filter)
		return err
	})
	if err == nil && len(w.found) == 0 && n > 0 {
		err = w.find(x, s.catalogue, n)
	}
	if s.found = w.found[:min(n, len(w.found))]; err != nil {
		return s, err
	}
	byID, err := tables.LockRows(x, tables.IDsOf(s.found), w.maxBody, sqldb.WaitLock)
	if err != nil {
		return s, err
	}
	var rows []*tables.Message
	for _, f := range s.found {
		if m := byID[f.ID]; m != nil {
			rows = append(rows, m)
		}
		if m := byID[f.ID]; w.again == 0 && f.Queue == "" && (m == nil || m.Queue != "") {
			w.again = f.ID
		}
	}
	if s.rows, err = tables.LoadSome(x, rows, w.maxBody); len(s.rows) < len(rows) {
		s.found = s.found[:slices.IndexFunc(s.found, func(f *tables.Message) bool {
			return f.ID == rows[len(s.rows)].ID
		})]
	}
	return s, err
}

// read runs fn where it sees the latest commits.
func (w *walk) read(x sqldb.Session, fn func(sqldb.Session) error) error {
	if w.latest == nil {
		return fn(x)
	}
	return w.latest.Read(fn)
}

// walkOrder says how to read a filter's rows by id, without passing over an index that serves it.
func walkOrder(f tables.Filter) (from, order string) {
	if f.Pinpoints() {
		return "ack_message", "id + 0"
	}
	return "ack_message {by id}", "id"
}

func (w *walk) find(x sqldb.Session, c tables.Catalogue, n int) error {
	if err := w.begin(x); err != nil {
		return err
	}
	if w.again != 0 { // its copies may have committed behind the walk
		w.After, w.again = w.again, 0
	}
	from, order := walkOrder(w.Filter)
	if w.Pinpoints() {
		n = foundAtOnce
	}
	byID := map[int64]*tables.Message{}
	find := func(x sqldb.Session) error {
		st := x.SQL("SELECT id, {uid}, {queue} FROM "+from+" WHERE "+order+" > ? AND created_at <= ?"+w.test,
			w.After, w.began)
		tables.Where(st, tables.MessageTable, c, w.Filter).Add(" ORDER BY "+order+" LIMIT ?", n).Latest()
		found, err := sqldb.Collect(st, func(m *tables.Message) []any { return []any{&m.ID, &m.UID, &m.Queue} })
		for i := range found {
			byID[found[i].ID] = &found[i]
		}
		return err
	}
	err := find(x) // which alone sees what the transaction itself has published
	if err == nil && w.latest != nil {
		err = w.latest.Read(find)
	}
	if ids := slices.Sorted(maps.Keys(byID)); err == nil {
		w.found = each.Map(ids[:min(n, len(ids))], func(id int64) *tables.Message { return byID[id] })
	}
	return err
}

// passed is called once a step has taken effect, and reports whether it had any rows.
func (w *walk) passed(s step) (more bool) {
	if n := len(s.found); n > 0 {
		w.After, w.found, w.seen = s.found[n-1].ID, w.found[n:], w.seen+n
		w.Report(w.seen)
	}
	return len(s.found) > 0
}

// run calls fn on each step, in a transaction of its own, and committed after each.
func (w *walk) run(ctx context.Context, db *sqldb.DB, fn func(sqldb.Session, step) error, committed func()) error {
	return sqldb.InBatches(ctx, func(ctx context.Context) (more bool, err error) {
		var s step
		err = db.Write(ctx, func(x sqldb.Session) error {
			if s, err = w.next(x, sqldb.BatchRows); err != nil {
				return err
			}
			return fn(x, s)
		})
		if err != nil {
			return false, err
		}
		committed()
		return w.passed(s), nil
	})
}

// failedTest narrows a walk down to the rows that may be retrying.
const failedTest = " AND (attempts > 0 OR waits_for <> '') AND due_at > {now}"

// RetryNow makes the messages that wait after a failure due.
func RetryNow(ctx context.Context, db *sqldb.DB, f tables.Filter) (total int, err error) {
	if err := f.CheckForChange(); err != nil {
		return 0, err
	}
	w, n := walk{Filter: f, test: failedTest}, 0
	err = w.run(ctx, db, func(x sqldb.Session, s step) error {
		rows := slices.DeleteFunc(s.rows, func(m *tables.Message) bool {
			covered := func(queue string) bool { return reaches(w.Filter, s.catalogue, m, queue) }
			return m.StateAt(w.began) != tables.Retrying || !slices.ContainsFunc(queuesOf(s.catalogue, m), covered)
		})
		n = len(rows)
		return x.Update(tables.MessageTable, tables.IDsOf(rows), "due_at = {now}, due_set_at = {now}")
	}, func() { total += n })
	return total, err
}
