package tables

import (
	"github.com/acktable/acktable/tables/sqldb"
)

// Holder is the message that holds a business key in an ordered queue, and what has become of it.
type Holder struct {
	Message       // its key, id and uid; and its due time if it is live
	Live    bool  // it is in ack_message
	Dead    int64 // or this is its hisid as a dead letter
	Next    int64 // its first waiter's id in ack_turn, or 0
}

// Finished reports whether the message no longer holds its key, claims aside.
func (h Holder) Finished(q Queue) bool { return !h.Live && (h.Dead == 0 || q.Order == ByKeyCarryOn) }

// ReadHolders reads the keys of a queue that meet a condition on k, their row of ack_key.
func ReadHolders(x sqldb.Session, all Queues, q Queue, condition string, values ...any) ([]Holder, error) {
	// Scalar subqueries, since PostgreSQL may answer an EXISTS by hashing a whole table.
	st := x.SQL(`SELECT {biz_key}, message_id, {uid}, due_at IS NOT NULL,
			COALESCE(due_at, 0), COALESCE(dead, 0), COALESCE(next, 0)
		FROM (SELECT k.biz_key, k.message_id, k.uid,
			(SELECT m.due_at FROM ack_message m {by id} WHERE m.id = k.message_id AND m.uid = k.uid) AS due_at,
			(SELECT MAX(h.hisid + 0) FROM ack_history h {by uid}
				WHERE h.uid = k.uid AND h.biz_key = k.biz_key AND {unindexed outcome} = 'dead' AND h.queue ?) AS dead,
			(SELECT t.id FROM ack_turn t {by waited key}
				WHERE t.queue = k.queue AND {same key} ORDER BY t.biz_key, t.id LIMIT 1) AS next
		FROM ack_key k WHERE k.queue = ? AND `, sqldb.OneOf(all.Names(q.Name)), q.Keyspace)
	return sqldb.Collect(st.Add(condition, values...).Add(") holders"),
		func(h *Holder) []any { return []any{&h.Key, &h.ID, &h.UID, &h.Live, &h.DueAt, &h.Dead, &h.Next} })
}
