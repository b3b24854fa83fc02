package move

import (
	"slices"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// In an ordered queue one message holds each business key, and may run. It is in ack_key. The key's other messages
// are its waiters, which are parked and listed in ack_turn. Changing either takes the queue's row in ack_queue.
var waiterTable = sqldb.Table{Name: "ack_turn", ID: "id"}

// keyOrder is some of one queue's keys, and what a transaction adds to them. It is nil for a queue with no order.
type keyOrder struct {
	keyspace string
	holders  map[string]int64 // the message id of each, by key; 0 if it has none yet

	newHolders, waiters []*tables.Message
}

// readOrder reads the holders of the messages' keys.
func readOrder(x sqldb.Session, q tables.Queue, messages []*tables.Message) (*keyOrder, error) {
	o := &keyOrder{keyspace: q.Keyspace, holders: map[string]int64{}}
	for keys := range slices.Chunk(tables.KeysOf(messages), mostKeys) {
		st := x.SQL("SELECT {biz_key}, message_id FROM ack_key WHERE queue = ? AND biz_key ?",
			q.Keyspace, sqldb.OneOf(keys))
		holders, err := sqldb.Collect(st, func(m *tables.Message) []any { return []any{&m.Key, &m.ID} })
		if err != nil {
			return nil, err
		}
		for _, h := range holders {
			o.holders[h.Key] = h.ID
		}
	}
	return o, nil
}

// readOrphans takes keys that have waiters and no holder as held, so that new messages go behind those until an audit
// repairs them. Only a DELETE by hand leaves any.
func (o *keyOrder) readOrphans(x sqldb.Session, messages []*tables.Message) error {
	free := slices.DeleteFunc(tables.KeysOf(messages), func(key string) bool { return o.holders[key] != 0 })
	for keys := range slices.Chunk(free, mostKeys) {
		orphans, err := x.SQL("SELECT {biz_key} FROM ack_turn {by waited key} WHERE queue = ? AND biz_key ?",
			o.keyspace, sqldb.OneOf(keys)).Texts()
		if err != nil {
			return err
		}
		for _, key := range orphans {
			o.holders[key] = 0
		}
	}
	return nil
}

// Open prepares the router to add messages to a queue, which may be ordered.
func (r *Router) Open(q tables.Queue, messages []*tables.Message) (err error) {
	if q.Order == "" {
		return nil
	}
	if _, err = tables.LockQueues(r.x, []string{q.Name}, sqldb.WaitLock); err == nil {
		r.orders[q.Name], err = readOrder(r.x, q, messages)
	}
	return err
}

// Replay copies dead letters to their queue. One that holds its key runs first, and any other last.
func (r *Router) Replay(c tables.Catalogue, q tables.Queue, letters []*tables.Message) error {
	if err := r.Open(q, letters); err != nil {
		return err
	}
	if o := r.orders[q.Name]; o != nil {
		holders, err := tables.ReadHolders(r.x, c.Queues, q, "k.biz_key ?", sqldb.OneOf(tables.KeysOf(letters)))
		if err != nil {
			return err
		}
		for _, h := range holders {
			at := slices.IndexFunc(letters, func(m *tables.Message) bool { return m.UID == h.UID && m.Key == h.Key })
			if h.Live || at < 0 {
				continue
			}
			err := r.x.SQL("DELETE FROM ack_key WHERE queue = ? AND biz_key = ?", q.Keyspace, h.Key).Exec()
			if err != nil {
				return err
			}
			delete(o.holders, h.Key)
			r.Copy(letters[at], q.Name)
			letters = slices.Delete(letters, at, at+1)
		}
	}
	for _, m := range letters {
		r.Copy(m, q.Name)
	}
	return nil
}

func (o *keyOrder) heldBy(m *tables.Message) bool {
	return o != nil && m.ID != 0 && o.holders[m.Key] == m.ID
}

// admits reports whether m would be able to run.
func (o *keyOrder) admits(m *tables.Message) bool {
	if o == nil || m.Key == "" {
		return true
	}
	_, taken := o.holders[m.Key]
	return !taken || o.heldBy(m)
}

// join puts m after the other messages of its key, and reports whether it can run.
func (o *keyOrder) join(m *tables.Message) bool {
	switch {
	case !o.admits(m):
		o.waiters = append(o.waiters, m)
		return false
	case o != nil && m.Key != "" && !o.heldBy(m):
		o.holders[m.Key], o.newHolders = m.ID, append(o.newHolders, m)
	}
	return true
}

// save keeps the order of the waiters, by which their rows are numbered.
func (o *keyOrder) save(x sqldb.Session) error {
	columns := []sqldb.Column[tables.Message]{
		sqldb.Col("queue", func(*tables.Message) any { return &o.keyspace }),
		sqldb.Col("biz_key", func(m *tables.Message) any { return &m.Key }),
		sqldb.Col("uid", func(m *tables.Message) any { return &m.UID }),
		sqldb.Col("message_id", func(m *tables.Message) any { return &m.ID }),
	}
	if err := sqldb.Insert(x, "ack_key", columns, o.newHolders); err != nil {
		return err
	}
	return sqldb.Insert(x, "ack_turn", columns, o.waiters)
}
