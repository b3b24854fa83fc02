package admin

import (
	"context"
	"slices"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Retire ends a queue's bindings, or that of one routing key. The messages that
// were published before are cancelled, or else given to the queue to drain. It returns how
// many it cancelled.
func Retire(
	ctx context.Context, db *sqldb.DB, queue, tableName string, cancel bool, maxBody int,
) (cancelled int, err error) {
	f := tables.Filter{Queue: queue, TableName: tableName}
	if err := f.Check(); err != nil {
		return 0, err
	}
	err = onQueue(ctx, db, queue, func(x sqldb.Session, _ tables.Catalogue, q tables.Queue) error {
		return checkBound(x, q, tableName)
	})
	settle := func() error {
		filters, err := unbinds(ctx, db, f)
		for _, f := range filters {
			var n Cancellation
			switch {
			case err != nil:
			case cancel:
				n, err = Cancel(ctx, db, f)
			default:
				err = handOver(ctx, db, f, maxBody)
			}
			cancelled += n.Cancelled
		}
		return err
	}
	unbind := func() error {
		return onQueue(ctx, db, queue, func(x sqldb.Session, _ tables.Catalogue, q tables.Queue) error {
			return x.SQL("UPDATE ack_binding SET retired = ? WHERE queue = ? AND ? IN ('', table_name)",
				tables.Retired, q.Name, tableName).Exec()
		})
	}
	// The second pass takes what came during the first, and the third what was being routed.
	for _, step := range []func() error{settle, settle, unbind, settle} {
		if err == nil {
			err = step()
		}
	}
	return cancelled, err
}

// unbinds selects the messages that a queue loses with one binding, which may be a pattern: those that none of its
// other bindings takes.
func unbinds(ctx context.Context, db *sqldb.DB, f tables.Filter) (filters []tables.Filter, err error) {
	if f.TableName == "" {
		return []tables.Filter{f}, nil
	}
	err = db.Read(ctx, func(x sqldb.Session) error {
		c, err := tables.Resolve(x, &f)
		if err != nil {
			return err
		}
		stored, err := tables.ReadBindingRows(x, "true", []string{f.TableName})
		if err != nil {
			return err
		}
		key := tables.PatternKey(f.TableName)
		if !stored.Stores(key, f.Queue) {
			key = f.TableName
		}
		inUse, err := tables.TableNamesInUse(x)
		filters = nil
		for _, tableName := range inUse {
			takes := func(other string) bool { return other != key && tables.Matches(other, tableName) }
			if tables.Matches(key, tableName) && !slices.ContainsFunc(c.Bindings.Keys(f.Queue), takes) {
				filters = append(filters, tables.Filter{Queue: f.Queue, TableName: tableName})
			}
		}
		return err
	})
	return filters, err
}

// Unretire brings back the bindings that Retire ended, and lets a backfill reach the time between.
func Unretire(ctx context.Context, db *sqldb.DB, queue, tableName string) error {
	if err := tables.CheckText("the routing key", tableName, tables.MaxName); err != nil {
		return err
	}
	return onQueue(ctx, db, queue, func(x sqldb.Session, _ tables.Catalogue, q tables.Queue) error {
		if err := checkBound(x, q, tableName); err != nil {
			return err
		}
		return x.SQL(`UPDATE ack_binding SET retired = 0, rebound_at = {now}, backfill_after = 0
			WHERE queue = ? AND ? IN ('', table_name) AND retired <> 0`, q.Name, tableName).Exec()
	})
}

// checkBound refuses a routing key that the queue has never been bound to.
func checkBound(x sqldb.Session, q tables.Queue, tableName string) error {
	bound, err := x.SQL("SELECT {table_name} FROM ack_binding WHERE queue = ?", q.Name).Texts()
	if err == nil && tableName != "" && !slices.Contains(bound, tableName) {
		return fault.NoQueue.Errorf("queue %q is not bound to %q, but to %q", q.Name, tableName, bound)
	}
	return err
}

// sequenceAll begins a walk by routing the due messages of its queue in order, if that is ordered.
func sequenceAll(ctx context.Context, db *sqldb.DB, w *walk) error {
	return sqldb.InBatches(ctx, func(ctx context.Context) (more bool, err error) {
		err = onQueue(ctx, db, w.Queue, func(x sqldb.Session, c tables.Catalogue, q tables.Queue) error {
			if err := w.begin(x); err != nil {
				return err
			}
			tableNames := c.Bindings.TableNames(q.Name)
			if q.Order == "" || len(tableNames) == 0 {
				return nil
			}
			step := move.Sequencing{
				Stream: tables.Stream{TableName: tableNames[0]}, Want: 1, Window: sqldb.BatchRows, MaxBody: w.maxBody,
			}
			err := move.SequenceIn(x, &step)
			more = step.Busy || step.More
			return err
		})
		return more, err
	})
}

// handOver gives a queue its own row of each message that is not yet routed.
func handOver(ctx context.Context, db *sqldb.DB, f tables.Filter, maxBody int) error {
	w := walk{Filter: f, test: " AND queue = ''", maxBody: maxBody}
	if err := sequenceAll(ctx, db, &w); err != nil {
		return err
	}
	// In an ordered queue that leaves the holders of keys, which have their places, and delayed messages, which get
	// theirs when they fall due.
	return w.run(ctx, db, func(x sqldb.Session, s step) error {
		r := move.NewRouter(x, maxBody)
		if _, err := tables.LockQueues(x, []string{w.Queue}, sqldb.WaitLock); err != nil {
			return err
		}
		claims, _, err := tables.ReadClaims(x, 0)
		if err != nil {
			return err
		}
		var shared []move.Withdrawal
		for _, m := range s.rows {
			switch queues := s.catalogue.Of(m); {
			case m.Queue != "" || !slices.Contains(queues, w.Queue):
			case len(queues) == 1:
				r.Keep(m, w.Queue)
			case !claims.IDs.Has(m.ID):
				r.Copy(m, w.Queue)
				shared = append(shared, move.Withdrawal{Message: m, Queues: []string{w.Queue}})
			}
		}
		if _, err := r.Flush(); err != nil {
			return err
		}
		return move.Skip(x, shared)
	}, func() {})
}
