package admin

import (
	"context"
	"strings"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Erase deletes every message with a business key, and returns the number of rows. The unique and idempotency keys
// that are its messages', or that have it in their text, are replaced by digests, which still find a resend.
func Erase(ctx context.Context, db *sqldb.DB, key string) (n int, err error) {
	f := tables.Filter{Key: key}
	if err := f.CheckForChange(); err != nil {
		return 0, err
	}
	err = db.Write(ctx, func(x sqldb.Session) error { return eraseWindows(x, key) })
	if err != nil { // before a cancel ends them
		return 0, err
	}
	if _, err := Cancel(ctx, db, f); err != nil {
		return 0, err
	}
	if _, err := Discard(ctx, db, f); err != nil { // which frees the key in ordered queues
		return 0, err
	}
	if err := eraseIdempotency(ctx, db, key); err != nil {
		return 0, err
	}
	if err := db.Write(ctx, func(x sqldb.Session) error { return move.ForgetRepeats(x, key) }); err != nil {
		return 0, err
	}
	if err := db.Write(ctx, func(x sqldb.Session) error { return eraseOperations(x, key) }); err != nil {
		return 0, err
	}
	err = db.Write(ctx, func(x sqldb.Session) error {
		return x.SQL("DELETE FROM ack_broadcast WHERE biz_key = ?", key).Exec()
	})
	if err != nil {
		return 0, err
	}
	return eraseFinished(ctx, db, key)
}

// eraseFinished deletes a key's runs and history, and then those of the runs' children.
func eraseFinished(ctx context.Context, db *sqldb.DB, key string) (n int, err error) {
	runs, children, err := eraseRuns(ctx, db, key)
	if err == nil {
		n, err = Purge(ctx, db, tables.Filter{Key: key}, true)
		n += runs
	}
	for _, child := range children {
		var more int
		if err == nil {
			_, err = Cancel(ctx, db, tables.Filter{Key: child})
		}
		if err == nil {
			more, err = eraseFinished(ctx, db, child)
		}
		n += more
	}
	return n, err
}

// holding is a pattern for LIKE ... ESCAPE '!' that finds a text anywhere.
func holding(text string) string {
	return "%" + strings.NewReplacer("%", "!%", "_", "!_", "!", "!!").Replace(text) + "%"
}

func eraseWindows(x sqldb.Session, key string) error {
	windows, err := sqldb.Collect(x.SQL(`SELECT {table_name}, {unique_key} FROM ack_unique
		WHERE biz_key = ? OR unique_key LIKE ? ESCAPE '!'`, key, holding(key)),
		func(m *tables.Message) []any { return []any{&m.TableName, &m.UniqueKey} })
	for _, m := range windows {
		const which = " WHERE table_name = ? AND unique_key = ?"
		if err != nil || move.IsDigest(m.UniqueKey) {
			continue
		}
		digest := move.Digest(m.UniqueKey)
		if err = x.SQL("DELETE FROM ack_unique"+which, m.TableName, digest).Exec(); err == nil {
			err = x.SQL("UPDATE ack_unique SET unique_key = ?, biz_key = ''"+which, digest, m.TableName, m.UniqueKey).
				Exec()
		}
	}
	return err
}

// eraseIdempotency reads the whole table, a page at a time, since no index finds a key by a part of it.
func eraseIdempotency(ctx context.Context, db *sqldb.DB, key string) error {
	const page = 20_000
	type row struct{ queue, key, uid string }
	uids := map[string]bool{}
	err := db.Read(ctx, func(x sqldb.Session) error {
		found, err := x.SQL("SELECT {uid} FROM ack_history WHERE biz_key = ? AND biz_key <> ''", key).Texts()
		for _, uid := range found {
			uids[uid] = true
		}
		return err
	})
	if err != nil {
		return err
	}
	var last row
	return sqldb.InBatches(ctx, func(ctx context.Context) (more bool, err error) {
		var rows []row
		err = db.Write(ctx, func(x sqldb.Session) error {
			const read = "SELECT {queue}, {idem_key}, {uid} FROM ack_idempotency i WHERE "
			fields := func(r *row) []any { return []any{&r.queue, &r.key, &r.uid} }
			rows, err = sqldb.Collect(x.SQL(read+"queue = ? AND idem_key > ? ORDER BY i.idem_key LIMIT ?",
				last.queue, last.key, page), fields)
			if err == nil && len(rows) == 0 {
				rows, err = sqldb.Collect(x.SQL(read+"queue > ? ORDER BY i.queue, i.idem_key LIMIT ?",
					last.queue, page), fields)
			}
			for _, r := range rows {
				if err == nil && (uids[r.uid] || strings.Contains(r.key, key)) && !move.IsDigest(r.key) {
					err = x.SQL("UPDATE ack_idempotency SET idem_key = ?, digest = ?, "+
						"uid = '' WHERE queue = ? AND idem_key = ?",
						move.Digest(r.key), move.Digest(r.key), r.queue, r.key).Exec()
				}
			}
			return err
		})
		if more = len(rows) > 0; more {
			last = rows[len(rows)-1]
		}
		return more, err
	})
}
