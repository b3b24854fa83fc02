package move

import (
	"cmp"
	"slices"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/internal/followup"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// followUpColumns take the body from the row of history that the message's ID names. So it is never loaded, and is
// the same byte for byte, even if its size or its encoding is what it died of.
var followUpColumns = each.Map(tables.Inserted, func(c sqldb.Column[tables.Message]) sqldb.Column[tables.Message] {
	if c.Name == "msg" {
		c = sqldb.Col(c.Name, func(m *tables.Message) any { return &m.ID })
		c.Formula = "(SELECT msg FROM ack_history WHERE hisid = ?)"
	}
	return c
})

// followUp publishes a message for each new dead letter of a queue that has a DeadLetterTo.
func followUp(x sqldb.Session, f *finish) error {
	var dead []Ending
	for _, e := range f.endings {
		if e.Result.Outcome == tables.Dead {
			dead = append(dead, e)
		}
	}
	if len(dead) == 0 {
		return nil
	}
	queues, err := tables.ReadQueues(x)
	dead = slices.DeleteFunc(dead, func(e Ending) bool { return queues.Get(e.Result.Queue).DeadLetterTo == "" })
	if err != nil || len(dead) == 0 {
		return err
	}
	letters, err := lettersOf(x, dead)
	if err != nil {
		return err
	}
	lanes, laneOf, err := tables.ReadLanes(x)
	if err != nil {
		return err
	}
	var fresh []*tables.Message
	for _, letter := range letters {
		if m := followUpOf(letter, queues.Get(letter.Queue)); m != nil {
			m.Ack = lanes[laneOf[m.TableName]]
			fresh, f.Woken = append(fresh, m), withStream(f.Woken, m.Stream())
		}
	}
	return sqldb.Insert(x, "ack_message", followUpColumns, fresh)
}

// followUpOf returns nil for one that would loop.
func followUpOf(letter *tables.Message, q tables.Queue) *tables.Message {
	headers, ok := followup.Headers(followup.DeadLetter{
		Queue: q.Name, TableName: letter.TableName, UID: letter.UID, Attempts: letter.Attempts, Error: letter.Error,
	}, letter.Headers, tables.MaxHeaders)
	if !ok {
		return nil
	}
	return &tables.Message{
		ID: letter.ID, UID: tables.NewUID(), TableName: q.DeadLetterTo, Headers: headers,
		Key: letter.Key, Group: letter.Group, Remark: letter.Remark, Priority: letter.Priority,
	}
}

// lettersOf reads the rows of history that some endings have just become, without their bodies.
// A publisher may use a uid again, so those are the newest of each.
func lettersOf(x sqldb.Session, dead []Ending) ([]*tables.Message, error) {
	type letter struct{ uid, queue string }
	wanted := map[letter]int{}
	for _, e := range dead {
		wanted[letter{e.UID, e.Result.Queue}]++
	}
	st := x.SQL(`SELECT hisid, {uid}, {queue} FROM ack_history h {by uid} WHERE uid ? AND {unindexed outcome} = ?`,
		sqldb.OneOf(each.Map(dead, func(e Ending) string { return e.UID })), tables.Dead)
	found, err := sqldb.Collect(st, func(m *tables.Message) []any { return []any{&m.ID, &m.UID, &m.Queue} })
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b tables.Message) int { return cmp.Compare(b.ID, a.ID) })
	var ids []int64
	for _, m := range found {
		if l := (letter{m.UID, m.Queue}); wanted[l] > 0 {
			wanted[l]--
			ids = append(ids, m.ID)
		}
	}
	return tables.ReadRows(x, tables.HistoryTable, sqldb.NewIDs(ids), 0, sqldb.NoLock)
}
