package tables

import (
	"cmp"
	"database/sql"
	"maps"
	"slices"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// ClaimBytes is how much body text one claim loads, unless one body is larger.
	ClaimBytes = 8 << 20
	// Bodies up to this size come with their rows, before the total is known.
	smallBody = 8 << 10
)

// ReadRows reads whole rows in the order of their ids, and no body over maxBody.
func ReadRows(x sqldb.Session, t sqldb.Table, ids sqldb.IDs, maxBody int, how sqldb.Locking) ([]*Message, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	which, s := t.Has(ids), wholeRow[t]
	if how == sqldb.WaitLock {
		which = t.HasExactly(ids)
	}
	st := x.SQL("SELECT "+s.list+" FROM "+t.Name+" {by id} WHERE ?"+string(how), maxBody, which)
	found, err := sqldb.AppendRows(make([]Message, 0, len(ids)), st, s.fields)
	rows := each.Pointer(found)
	slices.SortFunc(rows, func(a, b *Message) int { return cmp.Compare(a.ID, b.ID) })
	return rows, err
}

// LockRows locks and reads messages, with their bodies if those are small. [LoadBodies] gets the rest.
func LockRows(x sqldb.Session, ids sqldb.IDs, maxBody int, how sqldb.Locking) (map[int64]*Message, error) {
	found, err := ReadRows(x, MessageTable, ids, min(smallBody, maxBody), how)
	rows := make(map[int64]*Message, len(found))
	for _, m := range found {
		rows[m.ID] = m
	}
	return rows, err
}

// Unloaded reports whether LockRows left out a body that is within the limit.
func (m *Message) Unloaded(maxBody int) bool { return m.Size > smallBody && m.Size <= maxBody }

// WithinBytes returns the first messages whose bodies one transaction may load.
func WithinBytes(messages []*Message, maxBody int) []*Message {
	bytes := 0
	for i, m := range messages {
		if m.Size > maxBody {
			continue
		}
		if bytes += m.Size; bytes > max(ClaimBytes, m.Size) {
			return messages[:i]
		}
	}
	return messages
}

// LoadSome loads the bodies of the first messages, and returns those.
func LoadSome(x sqldb.Session, messages []*Message, maxBody int) ([]*Message, error) {
	messages = WithinBytes(messages, maxBody)
	return messages, LoadBodies(x, messages, maxBody)
}

// LoadBodies loads the bodies that LockRows left out.
func LoadBodies(x sqldb.Session, messages []*Message, maxBody int) error {
	byID := map[int64]*Message{}
	for _, m := range messages {
		if m.Unloaded(maxBody) {
			byID[m.ID] = m
		}
	}
	if len(byID) == 0 {
		return nil
	}
	st := x.SQL("SELECT id, {msg} FROM ack_message {by id} WHERE ?", MessageTable.Has(slices.Sorted(maps.Keys(byID))))
	return st.Each(func(rows *sql.Rows) error {
		var m Message
		if err := rows.Scan(&m.ID, &m.Body); err != nil {
			return err
		}
		byID[m.ID].Body = m.Body
		return nil
	})
}

// IDsOf returns the messages' ids.
func IDsOf(messages []*Message) sqldb.IDs {
	return sqldb.NewIDs(each.Map(messages, func(m *Message) int64 { return m.ID }))
}

// Present returns those of the messages that exist, locked or not.
func Present(x sqldb.Session, ids sqldb.IDs) (sqldb.IDs, error) {
	return x.SQL("SELECT id FROM ack_message {by id} WHERE ?", MessageTable.Has(ids)).IDs()
}

// KeysOf returns the messages' business keys, in order and each once.
func KeysOf(messages []*Message) []string {
	keys := map[string]bool{}
	for _, m := range messages {
		keys[m.Key] = true
	}
	return slices.Sorted(maps.Keys(keys))
}
