package move

import (
	"cmp"
	"slices"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// BeginOrder orders the rows that a locked queue got while it had no order.
func BeginOrder(x sqldb.Session, c tables.Catalogue, q tables.Queue) error {
	tableNames := c.Bindings.TableNames(q.Name)
	if len(tableNames) == 0 {
		return nil
	}
	if err := placeRunning(x, c, q, func(*tables.Message) bool { return true }); err != nil {
		return err
	}
	return placeAll(x, c, q, "table_name ?", sqldb.OneOf(tableNames))
}

// placeRunning gives some of a queue's running messages their keys, ahead of those that wait.
func placeRunning(x sqldb.Session, c tables.Catalogue, q tables.Queue, which func(*tables.Message) bool) error {
	claims, _, err := tables.ReadClaims(x, 0)
	if err != nil {
		return err
	}
	running, err := tables.ReadRows(x, tables.MessageTable, claims.IDs, 0, sqldb.NoLock)
	if err != nil {
		return err
	}
	running = slices.DeleteFunc(running, func(m *tables.Message) bool {
		return !which(m) || !slices.Contains(c.Of(m), q.Name)
	})
	o, err := readOrder(x, q, running)
	if err != nil {
		return err
	}
	for _, m := range running {
		if m.Queue == "" && o.admits(m) { // unrouted, since this was its only queue
			o.join(m)
		}
	}
	if err := o.save(x); err != nil {
		return err
	}
	// Their nodes may not know that they hold keys.
	return noteDepartures(x, q.Name, 0, each.Map(running, func(m *tables.Message) departure {
		return departure{Key: m.Key, ID: m.ID, Unsure: true}
	}))
}

// RestoreOrder gives a place to each message with one of the keys that a locked queue has and that lacks one.
// If the queue has no order, it lets them run.
func RestoreOrder(x sqldb.Session, c tables.Catalogue, q tables.Queue, keys []string) error {
	if q.Order == "" {
		ids, err := x.SQL("SELECT id FROM ack_message WHERE biz_key ? AND biz_key <> '' AND queue ? AND due_at >= ?",
			sqldb.OneOf(keys), sqldb.OneOf(c.Queues.Names(q.Name)), tables.NeverFrom).IDs()
		if err == nil {
			_, _, err = release(x, ids, sqldb.SkipLock)
		}
		return err
	}
	if err := placeRunning(x, c, q, func(m *tables.Message) bool { return slices.Contains(keys, m.Key) }); err != nil {
		return err
	}
	return placeAll(x, c, q, "biz_key ?", sqldb.OneOf(keys))
}

// placed is a message of an ordered queue.
type placed struct {
	tables.Message
	isWaiter bool
}

// since orders the messages that get their places together. A delayed one counts from its due time.
func (m *placed) since() sqldb.Time {
	if m.Parked() || m.Attempts > 0 || m.WaitsFor != "" {
		return m.CreatedAt
	}
	return m.DueAt
}

func placeAll(x sqldb.Session, c tables.Catalogue, q tables.Queue, test string, value sqldb.OneOf) error {
	now, err := x.Now()
	if err != nil {
		return err
	}
	rows, err := sqldb.Collect(x.SQL(`SELECT id, {uid}, {biz_key}, created_at, due_at, attempts, {waits_for},
			(SELECT MAX(t.id) FROM ack_turn t WHERE t.message_id = m.id AND t.uid = m.uid) IS NOT NULL
		FROM ack_message m WHERE `+test+` AND biz_key <> '' AND queue ?
			AND (due_at <= ? OR due_at >= ? OR attempts > 0 OR waits_for <> '')`,
		value, sqldb.OneOf(c.Queues.Names(q.Name)), now, tables.NeverFrom), func(m *placed) []any {
		return []any{&m.ID, &m.UID, &m.Key, &m.CreatedAt, &m.DueAt, &m.Attempts, &m.WaitsFor, &m.isWaiter}
	})
	if err != nil {
		return err
	}
	slices.SortFunc(rows, func(a, b placed) int {
		return cmp.Or(cmp.Compare(a.since(), b.since()), cmp.Compare(a.ID, b.ID))
	})
	ready, parked := each.Split(each.Pointer(rows), func(m *placed) bool { return !m.Parked() && !m.isWaiter })
	o, err := readOrder(x, q, each.Map(each.Pointer(rows), func(m *placed) *tables.Message { return &m.Message }))
	if err != nil {
		return err
	}
	var (
		toPark, delayed []int64
		toAdvance       []string
	)
	for _, m := range append(ready, parked...) {
		if _, held := o.holders[m.Key]; !held && (m.isWaiter || m.Parked()) {
			holder := &tables.Message{Key: m.Key} // a dead letter, or else one that has gone, for the next to follow
			err := x.SQL(
				`SELECT {uid} FROM ack_history h WHERE biz_key = ? AND biz_key <> '' AND {unindexed outcome} = ?
				AND queue ? ORDER BY hisid + 0 DESC LIMIT 1`, m.Key, tables.Dead, sqldb.OneOf(c.Queues.Names(q.Name))).
				Scan(&holder.UID)
			if err != nil {
				return err
			}
			o.join(holder)
			toAdvance = append(toAdvance, m.Key)
		}
		if o.heldBy(&m.Message) || !m.isWaiter && o.join(&m.Message) || m.Parked() {
			continue
		}
		if toPark = append(toPark, m.ID); m.DueAt > now {
			delayed = append(delayed, m.ID)
		}
	}
	err = keepDueTime(x, sqldb.NewIDs(delayed))
	if err == nil {
		err = park(x, sqldb.NewIDs(toPark), tables.ForOrder, tables.Never)
	}
	if err == nil {
		err = o.save(x)
	}
	if err == nil {
		err = RecheckKeys(x, q.Name, toAdvance)
	}
	return err
}

// EndOrder lets all of a locked queue's rows run.
func EndOrder(x sqldb.Session, q tables.Queue) error {
	ids, err := x.SQL(`SELECT m.id FROM ack_message m JOIN (SELECT message_id FROM ack_turn WHERE queue = ?
		UNION SELECT message_id FROM ack_key WHERE queue = ?) o ON o.message_id = m.id WHERE m.due_at >= ?`,
		q.Keyspace, q.Keyspace, tables.NeverFrom).IDs()
	for chunk := range slices.Chunk(ids, mostKeys) {
		if err == nil {
			_, _, err = release(x, chunk, sqldb.WaitLock)
		}
	}
	for _, table := range []string{"ack_turn", "ack_key"} {
		if err == nil {
			err = x.SQL("DELETE FROM "+table+" WHERE queue = ?", q.Keyspace).Exec()
		}
	}
	return err
}
