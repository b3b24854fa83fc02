package move

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables/sqldb"
)

// ack_recheck has the keys that a finish could not free in its own commit, so that no crash can lose them.
var recheckTable = sqldb.Table{Name: "ack_recheck", ID: "id"}

// Other nodes leave a node's own notes to it for this long, since only it knows when their handlers return.
const ownNotes = time.Second

func noteDepartures(x sqldb.Session, queue string, node int64, all []departure) error {
	for departures := range slices.Chunk(all, mostKeys) {
		text, err := json.Marshal(departures)
		if err == nil {
			err = x.SQL("INSERT INTO ack_recheck (queue, departures, node, due_at) VALUES (?, ?, ?, {now} + ?)",
				queue, string(text), node, min(node, 1)*ownNotes.Microseconds()).Exec()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// notesDue reports whether any node should call Recheck. The second test is for a clock that was ahead.
func notesDue(x sqldb.Session) (due bool, err error) {
	err = x.SQL("SELECT true FROM ack_recheck WHERE " + noteIsDue + " LIMIT 1").Scan(&due)
	return due, err
}

const noteIsDue = "(due_at <= {now} OR due_at > {now} + 60000000)"

// Recheck frees the keys that finishes have left to it. held is what the node still runs. Its result says
// whether to call it again soon.
func Recheck(ctx context.Context, conn *sqldb.Conn, node int64, held sqldb.IDs) (f Finished, err error) {
	type note struct {
		id         int64
		queue      string
		departures []byte
	}
	err = conn.Write(ctx, func(x sqldb.Session) error {
		f = Finished{}
		notes, err := sqldb.Collect(x.SQL("SELECT id, {queue}, {departures} FROM ack_recheck WHERE node = ? OR "+
			noteIsDue+
			" ORDER BY id LIMIT ? {skip locked}", node, sqldb.BatchRows),
			func(n *note) []any { return []any{&n.id, &n.queue, &n.departures} })
		if err != nil || len(notes) == 0 {
			return err
		}
		byQueue, ids := map[string][]departure{}, map[string][]int64{}
		for _, n := range notes {
			var departures []departure
			_ = json.Unmarshal(n.departures, &departures) // the audit finds the keys of a damaged one
			byQueue[n.queue], ids[n.queue] = append(byQueue[n.queue], departures...), append(ids[n.queue], n.id)
		}
		a, err := newAdvance(x, node, held)
		if err != nil {
			return err
		}
		f.Recheck = len(notes) == sqldb.BatchRows
		for queue, departures := range byQueue {
			again, busy, err := a.run(queue, departures)
			if f.Recheck = f.Recheck || busy; err == nil && !busy {
				if _, err = x.Remove(recheckTable, sqldb.NewIDs(ids[queue])); err == nil {
					err = noteDepartures(x, queue, 0, again)
				}
			}
			if err != nil {
				return err
			}
		}
		f.Woken = a.woken
		return nil
	})
	return f, err
}

// RecheckKeys has a node look at some keys of a queue.
func RecheckKeys(x sqldb.Session, queue string, keys []string) error {
	return noteDepartures(x, queue, 0, each.Map(keys, func(key string) departure { return departure{Key: key} }))
}
