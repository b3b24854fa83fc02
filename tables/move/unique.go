package move

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// uniqueKey is a unique key, which belongs to its routing key.
type uniqueKey struct{ tableName, key string }

func uniqueKeyOf(m *tables.Message) uniqueKey { return uniqueKey{m.TableName, m.UniqueKey} }

// Digest stands for texts where they need only be told apart, or must not be readable.
func Digest(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return "#" + hex.EncodeToString(sum[:16])
}

var digestForm = regexp.MustCompile(`^#[0-9a-f]{32}$`)

// IsDigest reports whether a text has the form of one.
func IsDigest(text string) bool { return digestForm.MatchString(text) }

func (k uniqueKey) digest() string { return Digest(k.tableName, k.key) }

func uniqueOf(drafts []*Draft) (unique []*Draft) {
	for _, d := range drafts {
		if d.UniqueKey != "" {
			unique = append(unique, d)
		}
	}
	return unique
}

// firstOfEachKey finds the repeats within one publish. The firsts are sorted, so that all lock in one order.
func firstOfEachKey(unique []*Draft) (firsts []*Draft, repeats map[*Draft]*Draft) {
	byKey, repeats := map[uniqueKey]*Draft{}, map[*Draft]*Draft{}
	for _, d := range unique {
		d.RepeatOf = "" // as it may be from a try that lost a deadlock
		first := byKey[uniqueKeyOf(&d.Message)]
		if first == nil {
			byKey[uniqueKeyOf(&d.Message)], firsts = d, append(firsts, d)
			continue
		}
		if repeats[d] = first; first.Window == 0 {
			first.Body, first.Headers, first.TTL = d.Body, d.Headers, d.TTL
		}
	}
	slices.SortFunc(firsts, func(a, b *Draft) int {
		return cmp.Or(cmp.Compare(a.TableName, b.TableName), cmp.Compare(a.UniqueKey, b.UniqueKey))
	})
	return firsts, repeats
}

// checkWindows finds the drafts that come inside an earlier message's window, and opens the windows of the others.
// No statement fails on a repeat, so the caller's transaction stays usable.
func checkWindows(x sqldb.Session, drafts []*Draft) error {
	open := map[uniqueKey]string{}
	for chunk := range slices.Chunk(drafts, sqldb.BatchRows) {
		byTableName := map[string]sqldb.OneOf{}
		for _, d := range chunk { // Erase leaves a digest in the key's place
			byTableName[d.TableName] = append(byTableName[d.TableName], d.UniqueKey, Digest(d.UniqueKey))
		}
		for tableName, keys := range byTableName {
			rows, err := sqldb.Collect(x.SQL(`SELECT {unique_key}, {uid} FROM ack_unique
				WHERE table_name = ? AND unique_key ? AND window_ends_at > {now}`, tableName, keys),
				func(m *tables.Message) []any { return []any{&m.UniqueKey, &m.UID} })
			if err != nil {
				return err
			}
			for _, m := range rows {
				open[uniqueKey{tableName, m.UniqueKey}] = m.UID
			}
		}
	}
	for _, d := range drafts {
		d.RepeatOf = open[uniqueKey{d.TableName, Digest(d.UniqueKey)}]
		if d.RepeatOf == "" && (d.Window > 0 || open[uniqueKeyOf(&d.Message)] != "") {
			if err := takeWindow(x, d); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeWindow decides under the key's lock, since the read before it may have come from an old snapshot.
func takeWindow(x sqldb.Session, d *Draft) error {
	const which = " WHERE table_name = ? AND unique_key = ?"
	token, window := rand.Int64(), d.Window.Microseconds()
	if err := lockUnique(x, d, token); err != nil {
		return err
	}
	var (
		holder string
		taken  int64
		open   bool
	)
	err := x.SQL("SELECT {uid}, token, window_ends_at > {now} FROM ack_unique"+which+" {locked}",
		d.TableName, d.UniqueKey).
		Scan(&holder, &taken, &open)
	switch {
	case err != nil || taken == token:
		return err
	case open:
		d.RepeatOf = holder
		return nil
	}
	return x.SQL("UPDATE ack_unique SET uid = ?, biz_key = ?, token = ?, window_ends_at = {now} + ?, "+
		"sweep_at = {now} + ?, opened_at = {now}"+which,
		d.UID, d.Key, token, window, window, d.TableName, d.UniqueKey).Exec()
}

// lockUnique adds a key's row or else locks it, and waits for a transaction that has it.
func lockUnique(x sqldb.Session, d *Draft, token int64) error {
	return x.SQL(`INSERT INTO ack_unique
		(table_name, unique_key, uid, biz_key, token, opened_at, window_ends_at, sweep_at)
		VALUES (?, ?, ?, ?, ?, {now}, {now} + ?, {now} + ?) {or lock unique}`, d.TableName, d.UniqueKey, d.UID, d.Key,
		token, d.Window.Microseconds(), max(d.Window, sweepAfter).Microseconds()).Exec()
}

// LockName makes the transactions that give the same name take turns. It is a unique key of no routing key.
func LockName(x sqldb.Session, name string) error {
	return lockUnique(x, &Draft{Message: tables.Message{UniqueKey: Digest(name)}}, 0)
}

// closeWindows frees the unique keys of messages that are cancelled for all their queues.
func closeWindows(x sqldb.Session, f *finish) error {
	for _, e := range f.endings {
		if e.UniqueKey == "" || !e.everywhere || e.Result.Outcome != tables.Cancelled {
			continue
		}
		// At REPEATABLE READ, a DELETE that found no row would lock a gap.
		err := lockUnique(x, &Draft{Message: *e.Message}, 0)
		if err == nil {
			err = x.SQL("DELETE FROM ack_unique WHERE table_name = ? AND unique_key = ? AND uid = ?",
				e.TableName, e.UniqueKey, e.UID).Exec()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// PurgeUnique deletes one batch of the windows that have ended. It reports whether there may be more.
func PurgeUnique(ctx context.Context, db *sqldb.DB) (more bool, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		keys, err := sqldb.Collect(x.SQL(`SELECT {table_name}, {unique_key} FROM ack_unique
			WHERE sweep_at < {now} ORDER BY sweep_at LIMIT ? {skip locked}`, sqldb.BatchRows),
			func(k *uniqueKey) []any { return []any{&k.tableName, &k.key} })
		more = len(keys) == sqldb.BatchRows
		for _, k := range keys { // singly, since InnoDB would wait for the neighbours of a list
			if err == nil {
				err = x.SQL("DELETE FROM ack_unique WHERE table_name = ? AND unique_key = ?", k.tableName, k.key).Exec()
			}
		}
		return err
	})
	return more, err
}
