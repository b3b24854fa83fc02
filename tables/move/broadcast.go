package move

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// A process can read a broadcast for this long.
const broadcastLife = time.Hour

// In ack_broadcast, a message's Queue is the queue's first name and its ID is its seq.
var broadcastColumns = sqldb.Columns[tables.Message]{
	sqldb.Col("queue", func(m *tables.Message) any { return &m.Queue }),
	sqldb.Col("seq", func(m *tables.Message) any { return &m.ID }),
	sqldb.Col("uid", func(m *tables.Message) any { return &m.UID }),
	sqldb.Col("table_name", func(m *tables.Message) any { return &m.TableName }),
	sqldb.Col("msg", func(m *tables.Message) any { return &m.Body }),
	sqldb.Col("remark", func(m *tables.Message) any { return &m.Remark }),
	sqldb.Col("biz_key", func(m *tables.Message) any { return &m.Key }),
	sqldb.Col("group_key", func(m *tables.Message) any { return &m.Group }),
	sqldb.Col("headers", func(m *tables.Message) any { return &m.Headers }),
	sqldb.Col("created_at", func(m *tables.Message) any { return &m.CreatedAt }),
}

// broadcast takes the messages of broadcast queues out of a claim. It leaves those that cannot run, for the node to
// end as it would any others.
func (a *admission) broadcast() error {
	for _, pick := range a.Picks {
		if !pick.Broadcast || len(pick.Got) == 0 {
			continue
		}
		fit, others := each.Split(pick.Got, func(m *tables.Message) bool {
			_, parked := a.parked[m]
			return !parked && m.Fit(a.Now, a.MaxBody)
		})
		q := a.catalogue.Queues.Get(pick.For)
		locked, err := tables.LockQueues(a.x, []string{q.Name}, sqldb.SkipLock)
		if pick.Got = others; err != nil {
			return err
		} else if !locked {
			pick.Cut, pick.Wait = true, lockWait
			continue
		}
		for _, m := range fit {
			m.Queue = q.Name // as routing has left its row
		}
		woken, err := Broadcast(a.x, a.catalogue, q, fit)
		if err != nil {
			return err
		}
		a.Woken, a.Changed, pick.Sent = withStream(a.Woken, woken...), a.Changed+len(fit), len(fit)
	}
	return nil
}

// Broadcast finishes locked messages in a queue, and adds them to what its processes read. The caller has the queue's
// lock, so they commit in the order of seq, and a reader needs only to remember the last that it saw.
func Broadcast(x sqldb.Session, c tables.Catalogue, q tables.Queue, all []*tables.Message) ([]tables.Stream, error) {
	var seq int64
	err := x.SQL("SELECT {greatest}(COALESCE(MAX(seq), 0), {now}) FROM ack_broadcast WHERE queue = ?", q.Keyspace).
		Scan(&seq)
	if err == nil {
		_, err = broadcastColumns.InsertNew(x, "ack_broadcast", each.Map(all, func(m *tables.Message) *tables.Message {
			entry := *m
			seq++
			entry.Queue, entry.ID = q.Keyspace, seq
			return &entry
		}))
	}
	if err != nil {
		return nil, err
	}
	return Withdraw(x, c, each.Map(all, func(m *tables.Message) Withdrawal {
		return Withdrawal{Message: m, Queues: []string{q.Name}}
	}), tables.Done)
}

// LastBroadcast returns the seq after which a process that starts now reads.
func LastBroadcast(ctx context.Context, conn *sqldb.Conn, keyspace string) (seq int64, err error) {
	err = conn.Read(ctx, func(x sqldb.Session) error {
		return x.SQL("SELECT COALESCE(MAX(seq), 0) FROM ack_broadcast WHERE queue = ?", keyspace).Scan(&seq)
	})
	return seq, err
}

// NextBroadcasts reads some of those after a seq, which each has as its ID.
func NextBroadcasts(
	ctx context.Context, conn *sqldb.Conn, keyspace string, after int64,
) (next []tables.Message, err error) {
	const most, from = 500, "ack_broadcast {by id} WHERE queue = ? AND seq > ?"
	err = conn.Read(ctx, func(x sqldb.Session) error {
		sizes, err := sqldb.Collect(x.SQL("SELECT seq, octet_length(msg) FROM "+from+" ORDER BY seq LIMIT ?",
			keyspace, after, most), func(m *tables.Message) []any { return []any{&m.ID, &m.Size} })
		if len(sizes) == 0 || err != nil {
			return err
		}
		some := tables.WithinBytes(each.Pointer(sizes), math.MaxInt)
		next, err = broadcastColumns.Select(x, from+" AND seq <= ? ORDER BY seq", keyspace, after, some[len(some)-1].ID)
		return err
	})
	return next, err
}

// PurgeBroadcasts deletes one batch of the old ones.
func PurgeBroadcasts(ctx context.Context, db *sqldb.DB) (more bool, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		old, err := x.SQL("SELECT seq FROM ack_broadcast WHERE seq < {now} - ? ORDER BY seq LIMIT ?",
			broadcastLife.Microseconds(), sqldb.BatchRows).IDs()
		if more = len(old) == sqldb.BatchRows; len(old) == 0 || err != nil {
			return err
		}
		return x.SQL("DELETE FROM ack_broadcast WHERE seq <= ?", slices.Max(old)).Exec()
	})
	return more, err
}
