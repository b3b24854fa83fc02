package admin

import (
	"context"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Age moves every stored time back by d, as if that much time had passed.
func Age(ctx context.Context, db *sqldb.DB, d time.Duration) error {
	times := []struct{ table, column string }{
		{"ack_message", "created_at"}, {"ack_message", "due_at"}, {"ack_message", "expires_at"},
		{"ack_history", "created_at"}, {"ack_history", "expires_at"}, {"ack_history", "finished_at"},
		{"ack_message", "not_before"}, {"ack_repeat", "sweep_at"}, {"ack_idempotency", "created_at"}, {"ack_unique", "window_ends_at"}, {"ack_unique", "sweep_at"},
		{"ack_binding", "created_at"}, {"ack_schedule", "last_at"}, {"ack_schedule", "next_at"}, {"ack_queue", "rate_next_at"},
	}
	return db.Write(ctx, func(x sqldb.Session) error {
		for _, t := range times {
			err := x.SQL("UPDATE "+t.table+" SET "+t.column+" = "+t.column+" - ? WHERE "+t.column+" > ? AND "+t.column+" <> ?",
				d.Microseconds(), d.Microseconds(), tables.Never).Exec()
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Redeliver gives a queue one more copy of a message that is in its history.
func Redeliver(ctx context.Context, db *sqldb.DB, queue, uid string) error {
	return db.Write(ctx, func(x sqldb.Session) error {
		return x.SQL(`INSERT INTO ack_message (uid, table_name, msg, remark, biz_key, headers, priority, created_at, queue, ack)
			SELECT uid, table_name, msg, remark, biz_key, headers, priority, created_at, queue, ack - ack % 100
			FROM ack_history WHERE uid = ? AND queue = ? ORDER BY hisid DESC LIMIT 1`, uid, queue).Exec()
	})
}

// Published lists every message of a routing key once, waiting or finished, oldest first.
func Published(ctx context.Context, db *sqldb.DB, tableName string) (messages []tables.Message, err error) {
	const from = "SELECT created_at, {uid} AS uid, {msg} AS msg, {biz_key} AS biz_key, {remark} AS remark, {headers} AS headers FROM "
	err = db.Read(ctx, func(x sqldb.Session) error {
		messages, err = sqldb.Collect(x.SQL(from+"ack_message WHERE table_name = ? UNION "+from+"ack_history WHERE table_name = ? ORDER BY 1, 2",
			tableName, tableName),
			func(m *tables.Message) []any {
				return []any{&m.CreatedAt, &m.UID, &m.Body, &m.Key, &m.Remark, &m.Headers}
			})
		return err
	})
	return messages, err
}
