package admin

import (
	"context"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Mark is a moment in a test: its time, and the last ids of ack_message and ack_signal.
type Mark struct {
	at         sqldb.Time
	id, signal int64
}

// Now returns the present mark.
func Now(ctx context.Context, db *sqldb.DB) (m Mark, err error) {
	err = db.Read(ctx, func(x sqldb.Session) error {
		return x.SQL(`SELECT {now}, COALESCE(MAX(id), 0), (SELECT COALESCE(MAX(id), 0) FROM ack_signal)
			FROM ack_message`).Scan(&m.at, &m.id, &m.signal)
	})
	return m, err
}

// NextDue returns how long it is until the first message that is due after a mark, if there is one.
func NextDue(ctx context.Context, db *sqldb.DB, after Mark) (wait time.Duration, found bool, err error) {
	err = db.Read(ctx, func(x sqldb.Session) error {
		var now, due sqldb.Time
		err := x.SQL("SELECT {now}, COALESCE(MIN(due_at), 0) FROM ack_message WHERE due_at > ? AND due_at < ?",
			after.at, tables.NeverFrom).Scan(&now, &due)
		wait, found = max(due.Sub(now), 0), due != 0
		return err
	})
	return wait, found, err
}

// CatchUp moves the signals that were sent since a mark, and the messages that plain SQL has published, to a test's
// clock, which is ahead of theirs.
func CatchUp(ctx context.Context, db *sqldb.DB, since Mark, ahead time.Duration) error {
	by := ahead.Microseconds()
	return db.Write(ctx, func(x sqldb.Session) error {
		err := x.SQL("UPDATE ack_signal SET created_at = created_at + ? WHERE id > ? AND created_at < ?",
			by, since.signal, since.at).Exec()
		if err != nil {
			return err
		}
		return x.SQL(`UPDATE ack_message SET created_at = created_at + ?, due_at = due_at + ?,
			expires_at = COALESCE(NULLIF(expires_at, 0) + ?, 0) WHERE id > ? AND queue = '' AND created_at < ?`,
			by, by, by, since.id, since.at).Exec()
	})
}

// Redeliver gives a queue one more copy of a message that is in its history.
func Redeliver(ctx context.Context, db *sqldb.DB, queue, uid string) error {
	return db.Write(ctx, func(x sqldb.Session) error {
		const same = "uid, table_name, msg, remark, biz_key, group_key, headers, priority, created_at, queue"
		return x.SQL("INSERT INTO ack_message ("+same+", ack, due_at) SELECT "+same+`, ack - ack % 100, {now}
			FROM ack_history WHERE uid = ? AND queue = ? ORDER BY hisid DESC LIMIT 1`, uid, queue).Exec()
	})
}

// Published lists every message of a routing key once, waiting or finished, oldest first.
func Published(ctx context.Context, db *sqldb.DB, tableName string) (messages []tables.Message, err error) {
	const from = `SELECT created_at, {uid} AS uid, {msg} AS msg, {biz_key} AS biz_key, {remark} AS remark,
		{headers} AS headers, {group_key} AS group_key FROM `
	err = db.Read(ctx, func(x sqldb.Session) error {
		st := x.SQL(from+"ack_message WHERE table_name = ? UNION "+from+
			"ack_history WHERE table_name = ? ORDER BY 1, 2",
			tableName, tableName)
		messages, err = sqldb.Collect(st, func(m *tables.Message) []any {
			return []any{&m.CreatedAt, &m.UID, &m.Body, &m.Key, &m.Remark, &m.Headers, &m.Group}
		})
		return err
	})
	return messages, err
}
