package report

import (
	"context"
	"slices"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// BlockedKey is a business key that a dead letter holds, or that has messages waiting.
type BlockedKey struct {
	Queue, Key string
	UID        string // of the message that holds it
	DeadLetter int64  // that message's ID, if it is a dead letter
	Waiting    int
}

// BlockedKeys lists up to limit of each ordered queue, those held by dead letters first.
func BlockedKeys(ctx context.Context, db *sqldb.DB, limit int) (blocked []BlockedKey, err error) {
	err = db.Read(ctx, func(x sqldb.Session) error {
		c, err := tables.ReadCatalogue(x, nil)
		if err != nil {
			return err
		}
		// Scalar subqueries, so that each queue costs two seeks.
		names, err := x.SQL(`SELECT {name} FROM ack_queue q WHERE (ordering <> '' OR renamed_to <> '') AND COALESCE(
			(SELECT 1 FROM ack_turn {by waited key} WHERE queue = COALESCE(NULLIF(q.keyspace, ''), q.name) LIMIT 1),
			(SELECT 1 FROM ack_history {by outcome} WHERE outcome = 'dead' AND queue = q.name LIMIT 1), 0) = 1`).Texts()
		for _, name := range c.Ordered(
			slices.Compact(slices.Sorted(slices.Values(each.Map(names, c.Queues.Current))))) {
			var some []BlockedKey
			if err == nil {
				some, err = blockedKeys(x, c, c.Queues.Get(name), limit)
			}
			blocked = append(blocked, some...)
		}
		return err
	})
	return blocked, err
}

func blockedKeys(x sqldb.Session, c tables.Catalogue, q tables.Queue, limit int) (blocked []BlockedKey, err error) {
	keys, err := x.SQL(`SELECT {biz_key} FROM (SELECT biz_key FROM ack_history {by outcome}
			WHERE outcome = 'dead' AND queue ? LIMIT ?) dead
		UNION SELECT {biz_key} FROM (SELECT DISTINCT biz_key FROM ack_turn WHERE queue = ? LIMIT ?) waiting`,
		sqldb.OneOf(c.Queues.Names(q.Name)), limit, q.Keyspace, limit).Texts()
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	heads, err := tables.ReadHolders(x, c.Queues, q, "k.biz_key ? ORDER BY k.biz_key", sqldb.OneOf(keys))
	if err != nil {
		return nil, err
	}
	st := x.SQL(`SELECT {biz_key}, n FROM (SELECT biz_key, COUNT(*) AS n FROM ack_turn
		WHERE queue = ? AND biz_key ? GROUP BY biz_key) g`, q.Keyspace, sqldb.OneOf(keys))
	counts, err := sqldb.Collect(st, func(b *BlockedKey) []any { return []any{&b.Key, &b.Waiting} })
	for _, h := range heads {
		b := BlockedKey{Queue: q.Name, Key: h.Key, UID: h.UID}
		if at := slices.IndexFunc(counts, func(c BlockedKey) bool { return c.Key == h.Key }); at >= 0 {
			b.Waiting = counts[at].Waiting
		}
		if !h.Live && !h.Finished(q) {
			b.DeadLetter = h.Dead
		}
		if b.Waiting > 0 || b.DeadLetter != 0 {
			blocked = append(blocked, b)
		}
	}
	slices.SortStableFunc(blocked, func(a, b BlockedKey) int {
		return int(min(b.DeadLetter, 1) - min(a.DeadLetter, 1))
	})
	return blocked[:min(len(blocked), limit)], err
}
