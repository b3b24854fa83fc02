package move

import (
	"fmt"
	"maps"
	"slices"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Routed is what routing has done that a node should act on.
type Routed struct {
	Woken    []tables.Stream  // where it added rows that can run
	TooLarge []tables.Message // the copies that it made dead letters instead
}

// Router gathers the writes that give messages to queues.
type Router struct {
	x       sqldb.Session
	maxBody int
	orders  map[string]*keyOrder // of the ordered queues, which the transaction has locked

	kept   map[string][]int64
	parked []int64 // of those
	copies map[string][]*tables.Message
	spent  []int64 // rows that no queue wants any more
	Routed
}

// NewRouter returns one that writes in x when it is flushed.
func NewRouter(x sqldb.Session, maxBody int) *Router {
	return &Router{
		x: x, maxBody: maxBody,
		orders: map[string]*keyOrder{}, kept: map[string][]int64{}, copies: map[string][]*tables.Message{},
	}
}

// send gives the row to one of the queues, if possible the preferred one, and each other a copy.
func (r *Router) send(m *tables.Message, queues []string, preferred string) {
	if len(queues) == 0 {
		r.spent = append(r.spent, m.ID)
		return
	}
	owner := max(slices.Index(queues, preferred), 0)
	if at := slices.IndexFunc(queues, func(queue string) bool { return r.orders[queue].heldBy(m) }); at >= 0 {
		owner = at
	}
	for i, queue := range queues {
		if i == owner {
			r.Keep(m, queue)
		} else {
			r.Copy(m, queue)
		}
	}
}

// Keep makes the row itself a message of the queue.
func (r *Router) Keep(m *tables.Message, queue string) {
	if r.kept[queue] = append(r.kept[queue], m.ID); !r.orders[queue].join(m) {
		r.parked = append(r.parked, m.ID)
		return
	}
	stream := m.Stream()
	stream.Queue = queue
	r.Woken = withStream(r.Woken, stream)
}

// Copy adds a row for the queue. A body over the limit was not loaded, and is a dead letter.
func (r *Router) Copy(m *tables.Message, queue string) {
	c := m.CopyFor(queue)
	if m.Size > r.maxBody {
		r.TooLarge = append(r.TooLarge, *c)
		c.ID = 0
		r.orders[queue].join(c)
		return
	}
	if c.ID = 0; r.orders[queue].join(c) {
		r.Woken = withStream(r.Woken, c.Stream())
	} else {
		parkNew(c, tables.ForOrder, tables.Never)
	}
	r.copies[queue] = append(r.copies[queue], c)
}

// Flush writes what the router has gathered.
func (r *Router) Flush() (Routed, error) {
	var dead finish
	for _, m := range r.TooLarge {
		m.Hold = tables.Hold{} // as a dead letter it keeps its key
		result := Result{
			Queue: m.Queue, Outcome: tables.Dead, Ack: m.Ack, Error: tables.TooLarge(m.Size, r.maxBody).Error(),
		}
		dead.endings = append(dead.endings, Ending{Message: &m, Result: result, stays: true})
	}
	err := dead.run(r.x)
	r.Woken = withStream(r.Woken, dead.Woken...)
	for _, queue := range slices.Sorted(maps.Keys(r.copies)) {
		if err == nil {
			err = insertCopies(r.x, r.copies[queue], r.orders[queue] != nil)
		}
	}
	for queue, ids := range r.kept {
		if err == nil {
			err = updateAll(r.x, sqldb.NewIDs(ids), "queue = ?", queue)
		}
	}
	for _, o := range r.orders {
		if err == nil {
			err = o.save(r.x)
		}
	}
	if err == nil {
		err = park(r.x, sqldb.NewIDs(r.parked), tables.ForOrder, tables.Never)
	}
	if err == nil {
		_, err = r.x.Remove(tables.MessageTable, sqldb.NewIDs(r.spent))
	}
	return r.Routed, err
}

// insertCopies inserts one queue's copies, and can learn their ids. MySQL has no RETURNING, but
// under the queue's lock no other new row can be that queue's.
func insertCopies(x sqldb.Session, copies []*tables.Message, numbered bool) error {
	var before int64
	if numbered {
		if err := x.SQL("SELECT COALESCE(MAX(id), 0) FROM ack_message").Scan(&before); err != nil {
			return err
		}
	}
	if err := sqldb.Insert(x, "ack_message", tables.Inserted, copies); err != nil || !numbered {
		return err
	}
	ids, err := x.SQL("SELECT id FROM ack_message {by id} WHERE id > ? AND queue = ?", before, copies[0].Queue).IDs()
	if err != nil {
		return err
	}
	if len(ids) != len(copies) {
		return fmt.Errorf("queue %q got %d new rows where the engine added %d", copies[0].Queue, len(ids), len(copies))
	}
	for i, id := range ids {
		copies[i].ID = id
	}
	return nil
}

// fillUIDs fixes the uid of rows that plain SQL gave an empty one.
func fillUIDs(x sqldb.Session, messages []*tables.Message) error {
	for _, m := range messages {
		if m.UID != "" {
			continue
		}
		m.UID = tables.NewUID()
		if err := x.Update(tables.MessageTable, sqldb.IDs{m.ID}, "uid = ?", m.UID); err != nil {
			return err
		}
	}
	return nil
}
