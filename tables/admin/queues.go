package admin

import (
	"context"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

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
	// So that an old process finds its name taken.
	if err := x.SQL("INSERT {ignore} INTO ack_queue (name) VALUES (?) {do nothing}", from).Exec(); err != nil {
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
		x.SQL("UPDATE ack_queue SET renamed_to = ? WHERE name ? AND name <> ?",
			to, sqldb.OneOf(c.Queues.Names(from)), to),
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
func onQueue(
	ctx context.Context, db *sqldb.DB, name string, fn func(sqldb.Session, tables.Catalogue, tables.Queue) error,
) error {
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
