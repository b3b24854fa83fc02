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
			Name: "deadline", Formula: "COALESCE({now} + NULLIF(?, 0), 0)", Optional: true,
			Fields: []sqldb.Field[Draft]{func(d *Draft) any { return &d.Longest }},
		},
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
	deadline    sqldb.Time
}

// readRepeats returns the rows of ack_repeat that a test and an order choose.
func readRepeats(x sqldb.Session, choice string, values ...any) ([]repeat, error) {
	return sqldb.Collect(x.SQL(`SELECT r.id, COALESCE(m.id, 0), {digest}, COALESCE(m.queue = '', false), r.deadline
		FROM (SELECT id, digest, uid, biz_key, deadline FROM ack_repeat WHERE `+choice+`) r
		LEFT JOIN ack_message m {by message} ON m.uid = r.uid AND m.biz_key = r.biz_key`, values...),
		func(r *repeat) []any { return []any{&r.id, &r.message, &r.digest, &r.unrouted, &r.deadline} })
}

// page is the oldest repeats of some keys, as many as one transaction deals with.
type page struct {
	byKey map[string][]repeat // by digest, without those that are finished
	cutAt string              // the first digest that may have more, if any may
}

func (p page) hasAll(digest string) bool { return p.cutAt == "" || digest < p.cutAt }

// repeatsOf finds the repeats of some keys, and forgets those that are finished.
func repeatsOf(x sqldb.Session, digests []string) (page, error) {
	limit := 2*len(digests) + mostRepeats
	rows, err := readRepeats(x, "digest ? ORDER BY digest, id LIMIT ?", sqldb.OneOf(digests), limit)
	if err != nil {
		return page{}, err
	}
	p := page{byKey: map[string][]repeat{}}
	for _, r := range rows {
		if r.message != 0 {
			p.byKey[r.digest] = append(p.byKey[r.digest], r)
		}
	}
	if len(sqldb.NewIDs(each.Map(rows, func(r repeat) int64 { return r.id }))) == limit {
		p.cutAt = slices.Max(each.Map(rows, func(r repeat) string { return r.digest }))
	}
	return p, forgetFinished(x, rows)
}

// forgetFinished deletes the rows of ack_repeat that have no message left.
func forgetFinished(x sqldb.Session, rows []repeat) error {
	ids := func(some []repeat) sqldb.IDs {
		return sqldb.NewIDs(each.Map(some, func(r repeat) int64 { return r.id }))
	}
	finished, waiting := each.Split(rows, func(r repeat) bool { return r.message == 0 })
	locked, err := x.Lock(repeatTable, ids(finished).Without(ids(waiting)))
	if err == nil {
		_, err = x.Remove(repeatTable, locked)
	}
	return err
}

// joinWaiting gives each draft's body to the last message with its key, if no queue has taken that yet and it is
// due no later. A claim always routes a message with a unique key, so an unrouted one has not started.
//
// Debounced messages are left to [collapse]. If their publishers locked rows, enough of them could keep a claim
// from ever reaching all of a key's repeats.
func joinWaiting(x sqldb.Session, drafts []*Draft) error {
	drafts = slices.DeleteFunc(slices.Clone(drafts), func(d *Draft) bool { return d.Window+d.Longest > 0 })
	if len(drafts) == 0 {
		return nil
	}
	now, err := x.Now()
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(drafts, sqldb.BatchRows) {
		digests := each.Map(chunk, func(d *Draft) string { return uniqueKeyOf(&d.Message).digest() })
		p, err := repeatsOf(x, digests)
		if err != nil {
			return err
		}
		last := map[*Draft]int64{}
		for i, d := range chunk {
			repeats := p.byKey[digests[i]]
			if len(repeats) == 0 || !p.hasAll(digests[i]) {
				continue
			}
			if r := slices.MaxFunc(repeats, func(a, b repeat) int { return cmp.Compare(a.id, b.id) }); r.deadline == 0 {
				last[d] = r.message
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
