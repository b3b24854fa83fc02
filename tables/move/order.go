package move

import (
	"slices"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// In an ordered queue each business key has a line. Its head is in ack_key, and may run. The rest are in ack_turn,
// and are parked. Only a transaction that holds the queue's row in ack_queue changes its lines.
var turnTable = sqldb.Table{Name: "ack_turn", ID: "id"}

// lines is some of one queue's lines, and what a transaction adds to them. It is nil for a queue with no order.
type lines struct {
	keyspace string
	heads    map[string]int64 // the message id of each, by key; 0 if it has none yet

	newHeads, waiters []*tables.Message
}

// openLines reads the heads of the messages' keys.
func openLines(x sqldb.Session, q tables.Queue, messages []*tables.Message) (*lines, error) {
	l := &lines{keyspace: q.Keyspace, heads: map[string]int64{}}
	for keys := range slices.Chunk(tables.KeysOf(messages), mostKeys) {
		st := x.SQL("SELECT {biz_key}, message_id FROM ack_key WHERE queue = ? AND biz_key ?",
			q.Keyspace, sqldb.OneOf(keys))
		heads, err := sqldb.Collect(st, func(m *tables.Message) []any { return []any{&m.Key, &m.ID} })
		if err != nil {
			return nil, err
		}
		for _, h := range heads {
			l.heads[h.Key] = h.ID
		}
	}
	return l, nil
}

// Open prepares the router to add messages to a queue, which may be ordered.
func (r *Router) Open(q tables.Queue, messages []*tables.Message) (err error) {
	if q.Order == "" {
		return nil
	}
	if _, err = tables.LockQueues(r.x, []string{q.Name}, sqldb.WaitLock); err == nil {
		r.lines[q.Name], err = openLines(r.x, q, messages)
	}
	return err
}

// Replay copies dead letters to their queue. One that holds its key goes back to the head of the line, and
// any other to the end.
func (r *Router) Replay(c tables.Catalogue, q tables.Queue, letters []*tables.Message) error {
	if err := r.Open(q, letters); err != nil {
		return err
	}
	if l := r.lines[q.Name]; l != nil {
		heads, err := tables.ReadHolders(r.x, c.Queues, q, "k.biz_key ?", sqldb.OneOf(tables.KeysOf(letters)))
		if err != nil {
			return err
		}
		for _, h := range heads {
			at := slices.IndexFunc(letters, func(m *tables.Message) bool { return m.UID == h.UID && m.Key == h.Key })
			if h.Live || at < 0 {
				continue
			}
			err := r.x.SQL("DELETE FROM ack_key WHERE queue = ? AND biz_key = ?", q.Keyspace, h.Key).Exec()
			if err != nil {
				return err
			}
			delete(l.heads, h.Key)
			r.Copy(letters[at], q.Name)
			letters = slices.Delete(letters, at, at+1)
		}
	}
	for _, m := range letters {
		r.Copy(m, q.Name)
	}
	return nil
}

func (l *lines) headedBy(m *tables.Message) bool {
	return l != nil && m.ID != 0 && l.heads[m.Key] == m.ID
}

// admits reports whether m would be able to run.
func (l *lines) admits(m *tables.Message) bool {
	if l == nil || m.Key == "" {
		return true
	}
	_, taken := l.heads[m.Key]
	return !taken || l.headedBy(m)
}

// join puts m at the end of its key's line, and reports whether it can run.
func (l *lines) join(m *tables.Message) bool {
	switch {
	case !l.admits(m):
		l.waiters = append(l.waiters, m)
		return false
	case l != nil && m.Key != "" && !l.headedBy(m):
		l.heads[m.Key], l.newHeads = m.ID, append(l.newHeads, m)
	}
	return true
}

// save keeps the order of the waiters, which numbers their turns.
func (l *lines) save(x sqldb.Session) error {
	columns := []sqldb.Column[tables.Message]{
		sqldb.Col("queue", func(*tables.Message) any { return &l.keyspace }),
		sqldb.Col("biz_key", func(m *tables.Message) any { return &m.Key }),
		sqldb.Col("uid", func(m *tables.Message) any { return &m.UID }),
		sqldb.Col("message_id", func(m *tables.Message) any { return &m.ID }),
	}
	if err := sqldb.Insert(x, "ack_key", columns, l.newHeads); err != nil {
		return err
	}
	return sqldb.Insert(x, "ack_turn", columns, l.waiters)
}
