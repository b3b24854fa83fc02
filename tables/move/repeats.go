package move

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Messages with one unique key are repeats of each other. ack_repeat finds them by that key, oldest first, since a
// further index on ack_message would slow every other message on MySQL.
var repeatTable = sqldb.Table{Name: "ack_repeat", ID: "id"}

const (
	// A row of ack_repeat is looked at for purging after this long, and this often while its message waits.
	sweepAfter = 10 * time.Minute
	// One transaction collapses about this many repeats.
	mostRepeats = 2000
)

func indexRepeats(x sqldb.Session, drafts []*Draft) error {
	return sqldb.Insert(x, repeatTable.Name, []sqldb.Column[Draft]{
		sqldb.Col("digest", func(d *Draft) any { return new(uniqueKeyOf(&d.Message).digest()) }),
		sqldb.Col("uid", func(d *Draft) any { return &d.UID }),
		sqldb.Col("biz_key", func(d *Draft) any { return &d.Key }),
		{
			Name: "sweep_at", Formula: "{now} + ?",
			Fields: []sqldb.Field[Draft]{func(*Draft) any { return new(sweepAfter) }},
		},
	}, drafts)
}

// repeat is a row of ack_repeat, with one of its message's rows or with 0 if that has none left.
type repeat struct {
	id, message int64
	digest      string
	unrouted    bool
}

// readRepeats returns the rows of ack_repeat that a test and an order choose.
func readRepeats(x sqldb.Session, choice string, values ...any) ([]repeat, error) {
	return sqldb.Collect(x.SQL(`SELECT r.id, COALESCE(m.id, 0), {digest}, COALESCE(m.queue = '', false)
		FROM (SELECT id, digest, uid, biz_key FROM ack_repeat WHERE `+choice+`) r
		LEFT JOIN ack_message m {by message} ON m.uid = r.uid AND m.biz_key = r.biz_key`, values...),
		func(r *repeat) []any { return []any{&r.id, &r.message, &r.digest, &r.unrouted} })
}

// repeatsOf finds the oldest repeats of some messages by digest, forgets those that are finished, and
// reports whether there are more.
func repeatsOf(x sqldb.Session, messages []*tables.Message) (byKey map[string][]repeat, more bool, err error) {
	digests := each.Map(messages, func(m *tables.Message) string { return uniqueKeyOf(m).digest() })
	limit := 2*len(digests) + mostRepeats
	rows, err := readRepeats(x, "digest ? ORDER BY digest, id LIMIT ?", sqldb.OneOf(digests), limit)
	if err != nil {
		return nil, false, err
	}
	byKey = map[string][]repeat{}
	for _, r := range rows {
		if r.message != 0 {
			byKey[r.digest] = append(byKey[r.digest], r)
		}
	}
	more = len(sqldb.NewIDs(each.Map(rows, func(r repeat) int64 { return r.id }))) == limit
	return byKey, more, forgetFinished(x, rows)
}

func forgetFinished(x sqldb.Session, rows []repeat) error {
	var finished []int64
	for _, r := range rows {
		if r.message == 0 {
			finished = append(finished, r.id)
		}
	}
	locked, err := x.Lock(repeatTable, sqldb.NewIDs(finished))
	if err == nil {
		_, err = x.Remove(repeatTable, locked)
	}
	return err
}

// joinWaiting gives each draft's body to the last message with its key, if no queue has taken that yet and it is
// due no later. A claim always routes a message with a unique key, so an unrouted one has not started.
func joinWaiting(x sqldb.Session, drafts []*Draft) error {
	now, err := x.Now()
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(drafts, sqldb.BatchRows) {
		byKey, more, err := repeatsOf(x, each.Map(chunk, func(d *Draft) *tables.Message { return &d.Message }))
		if err != nil || more {
			return err
		}
		last := map[*Draft]int64{}
		for _, d := range chunk {
			if repeats := byKey[uniqueKeyOf(&d.Message).digest()]; len(repeats) > 0 && d.Window == 0 {
				last[d] = slices.MaxFunc(repeats, func(a, b repeat) int { return cmp.Compare(a.id, b.id) }).message
			}
		}
		rows, err := tables.LockRows(x, sqldb.NewIDs(slices.Collect(maps.Values(last))), math.MaxInt, sqldb.SkipLock)
		if err != nil {
			return err
		}
		for d, id := range last {
			m := rows[id]
			if m == nil || m.Queue+m.SkipQueues != "" || uniqueKeyOf(m) != uniqueKeyOf(&d.Message) ||
				m.DueAt > max(d.DueAt, now.Add(d.Delay)) || m.Priority < d.Priority || m.Ack != d.Ack {
				continue
			}
			newest := d.Message
			if d.RepeatOf, newest.Size = m.UID, len(d.Body); d.TTL != 0 {
				newest.ExpiresAt = now.Add(d.TTL)
			}
			if err := takeBody(x, m, &newest); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeBody lets a locked message stand for a newer one.
func takeBody(x sqldb.Session, m, newest *tables.Message) error {
	if m.Size == newest.Size && m.Body == newest.Body && m.Headers == newest.Headers &&
		m.ExpiresAt == newest.ExpiresAt {
		return nil
	}
	m.Body, m.Size, m.Headers, m.ExpiresAt = newest.Body, newest.Size, newest.Headers, newest.ExpiresAt
	return x.Update(tables.MessageTable, sqldb.IDs{m.ID}, "msg = ?, headers = ?, expires_at = ?",
		m.Body, m.Headers, m.ExpiresAt)
}

// PurgeRepeats looks at one batch of ack_repeat for messages that are finished. It reports whether there may be more.
func PurgeRepeats(ctx context.Context, db *sqldb.DB) (more bool, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		rows, err := readRepeats(x, "sweep_at < {now} ORDER BY sweep_at LIMIT ?", sqldb.BatchRows)
		if err != nil {
			return err
		}
		locked, err := x.Lock(repeatTable, sqldb.NewIDs(each.Map(rows, func(r repeat) int64 { return r.id })))
		if more = len(locked) == sqldb.BatchRows; err == nil {
			err = x.Update(repeatTable, locked, "sweep_at = {now} + ?", sweepAfter.Microseconds())
		}
		if err != nil {
			return err
		}
		return forgetFinished(x, rows)
	})
	return more, err
}

// ForgetRepeats deletes the rows of ack_repeat that have a business key and whose messages are finished.
func ForgetRepeats(x sqldb.Session, key string) error {
	rows, err := readRepeats(x, "biz_key = ?", key)
	if err != nil {
		return err
	}
	return forgetFinished(x, rows)
}
