package move

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Once stores a queue's idempotency keys in a transaction, each with the uid of its
// message, and returns those that are new. It waits for a transaction that holds one.
func Once(x sqldb.Session, queue string, uids map[string]string) (fresh []string, err error) {
	if len(uids) == 0 {
		return nil, nil
	}
	token := rand.Int64()
	keys := slices.Sorted(maps.Keys(uids)) // one lock order for all
	st := x.SQL("INSERT {ignore} INTO ack_idempotency (queue, idem_key, digest, uid, token, created_at) VALUES ")
	sqldb.List(st, keys, func(key string) {
		st.Add("(?, ?, ?, ?, ?, {now})", queue, key, Digest(key), uids[key], token)
	})
	switch n, err := st.Add(" {do nothing}").Affected(); {
	case err != nil || n == 0:
		return nil, err
	case n == len(keys):
		return keys, nil
	}
	return x.SQL("SELECT {idem_key} FROM ack_idempotency WHERE queue = ? AND idem_key ? AND token = ?",
		queue, sqldb.OneOf(keys), token).Texts()
}

// PurgeKeys deletes one batch of a queue's idempotency keys that are older than keep.
// It reports whether there may be more.
func PurgeKeys(ctx context.Context, db *sqldb.DB, queue string, keep time.Duration) (more bool, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		queue, err := tables.Keyspace(x, queue)
		if err != nil {
			return err
		}
		keys, err := x.SQL(`SELECT {idem_key} FROM ack_idempotency WHERE queue = ? AND created_at < {now} - ?
			ORDER BY created_at LIMIT ? {skip locked}`, queue, keep.Microseconds(), sqldb.BatchRows).Texts()
		more = len(keys) == sqldb.BatchRows
		for _, key := range keys { // singly, since InnoDB would wait for the neighbours of a list
			if err == nil {
				err = x.SQL("DELETE FROM ack_idempotency WHERE queue = ? AND idem_key = ?", queue, key).Exec()
			}
		}
		return err
	})
	return more, err
}
