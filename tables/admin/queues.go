package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Declaration is a queue as a starting process knows it.
type Declaration struct {
	Name, RenamedFrom string
	TableNames        []string
	Order             tables.Order // empty leaves it as it is
	tables.Limits
}

// Declare stores queues and their bindings together, so that no message reaches only
// some of them. A retired binding stays retired.
func Declare(ctx context.Context, db *sqldb.DB, all []Declaration) (c tables.Catalogue, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		if c, err = tables.ReadCatalogue(x, nil); err != nil {
			return err
		}
		for _, d := range all {
			if d.RenamedFrom == "" || c.Queues.Current(d.RenamedFrom) == c.Queues.Current(d.Name) {
				continue
			}
			if err := rename(x, d.RenamedFrom, d.Name); err != nil {
				return err
			}
		}
		if c, err = tables.ReadCatalogue(x, nil); err != nil {
			return err
		}
		known, err := x.SQL("SELECT {name} FROM ack_queue").Texts()
		for _, d := range all {
			if err == nil && !slices.Contains(known, d.Name) {
				err = addQueue(x, d.Name)
			}
			if err == nil {
				err = declare(x, c, d)
			}
		}
		if err == nil {
			c, err = tables.ReadCatalogue(x, nil)
		}
		return err
	})
	return c, err
}

func addQueue(x sqldb.Session, name string) error {
	return x.SQL("INSERT {ignore} INTO ack_queue (name) VALUES (?) {do nothing}", name).Exec()
}

// declare writes only what differs, so that a plain restart waits for no lock.
func declare(x sqldb.Session, c tables.Catalogue, d Declaration) error {
	q := c.Queues.Get(d.Name)
	for _, tableName := range d.TableNames {
		if c.Bindings.Has(tableName, q.Name) {
			continue
		}
		err := x.SQL("INSERT {ignore} INTO ack_binding (table_name, queue, created_at) VALUES (?, ?, {now}) {do nothing}", tableName, q.Name).Exec()
		if err != nil {
			return err
		}
	}
	if q.Name != d.Name {
		return nil // the process is older than the rename, and so are its settings
	}
	order := cmp.Or(d.Order, q.Order)
	if order == tables.Unordered {
		order = ""
	}
	if order == q.Order && d.Limits == q.Limits {
		return nil
	}
	if _, err := tables.LockQueues(x, []string{q.Name}, sqldb.WaitLock); err != nil {
		return err
	}
	c, err := tables.ReadCatalogue(x, nil) // which another start may have changed
	if err != nil {
		return err
	}
	switch was := c.Queues.Get(q.Name).Order; {
	case was == "" && order != "":
		err = move.BeginOrder(x, c, q)
	case was != "" && order == "":
		err = move.EndOrder(x, q)
	}
	if err != nil {
		return fmt.Errorf("changing the order of the backlog of queue %q: %w", q.Name, err)
	}
	return x.SQL("UPDATE ack_queue SET ordering = ?, concurrency = ?, rate = ?, rate_per = ?, rate_next_at = 0 WHERE name = ?",
		string(order), d.Concurrency, d.Rate, d.Per.Microseconds(), q.Name).Exec()
}

// Rename gives a queue a new name. Its rows and keys keep the old one, which stays its alias.
func Rename(ctx context.Context, db *sqldb.DB, from, to string) error {
	return onQueue(ctx, db, from, func(x sqldb.Session, _ tables.Catalogue, _ tables.Queue) error {
		if err := tables.CheckName("the new name", to); err != nil {
			return err
		}
		return rename(x, from, to)
	})
}

func rename(x sqldb.Session, from, to string) error {
	if err := addQueue(x, from); err != nil { // so that an old process finds its name taken
		return err
	}
	if _, err := tables.LockQueues(x, []string{from, to}, sqldb.WaitLock); err != nil {
		return err
	}
	c, err := tables.ReadCatalogue(x, nil)
	q := c.Queues.Get(from)
	if err != nil || q.Name == to {
		return err
	}
	if q.Name != from {
		return fault.Conflict.Errorf("queue %q has already been renamed to %q", from, q.Name)
	}
	taken, err := x.SQL("SELECT {name} FROM ack_queue WHERE name = ? AND renamed_to <> ?", to, from).Texts()
	if err == nil && len(taken) > 0 {
		err = fault.Conflict.Errorf("queue %q cannot be renamed to %q, which is another queue", from, to)
	}
	for _, st := range []*sqldb.Statement{
		x.SQL("DELETE FROM ack_queue WHERE name = ?", to),
		x.SQL("UPDATE ack_queue SET name = ?, keyspace = ? WHERE name = ?", to, q.Keyspace, from),
		x.SQL("INSERT INTO ack_queue (name) VALUES (?)", from),
		x.SQL("UPDATE ack_queue SET renamed_to = ? WHERE name ? AND name <> ?", to, sqldb.OneOf(c.Queues.Names(from)), to),
		x.SQL("UPDATE ack_binding SET queue = ? WHERE queue = ?", to, from),
	} {
		if err == nil {
			err = st.Exec()
		}
	}
	return err
}

// PauseQueue pauses or resumes a queue.
func PauseQueue(ctx context.Context, db *sqldb.DB, name string, paused bool) error {
	return onQueue(ctx, db, name, func(x sqldb.Session, _ tables.Catalogue, q tables.Queue) error {
		return x.SQL("UPDATE ack_queue SET paused = ? WHERE name = ?", paused, q.Name).Exec()
	})
}

// onQueue runs fn in a write transaction, if the queue exists.
func onQueue(ctx context.Context, db *sqldb.DB, name string, fn func(sqldb.Session, tables.Catalogue, tables.Queue) error) error {
	return db.Write(ctx, func(x sqldb.Session) error {
		c, err := tables.ReadCatalogue(x, nil)
		if err != nil {
			return err
		}
		q, err := tables.MustExist(x, c, name)
		if err != nil {
			return err
		}
		return fn(x, c, q)
	})
}
