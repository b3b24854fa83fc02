package admin

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	auditPage = 1000
	// A stored time that is this far ahead of what it can be was taken from a clock that was wrong.
	clockSlack = time.Minute
)

// Audit looks for what only an accident leaves, such as a DELETE by hand, a restored dump or a wrong clock.
// It goes over the large tables a page at a time.
type Audit struct {
	Known    tables.Queues // as they were last seen
	Declared []Declaration // by this process
	Lanes    tables.Lanes  // as of its start

	clock      sqldb.Time
	below      int64  // the messages' id that it has got down to, or 0
	queue, key string // where it has got to in ack_key
}

// Damage is what one step of an audit found.
type Damage struct {
	ClockBack time.Duration // since the step before

	lostQueues []tables.Queue
	unbound    []Declaration // with the routing keys whose bindings have gone
	lostLanes  tables.Lanes
	lostNodes  sqldb.IDs           // that still have claims
	lateNodes  sqldb.IDs           // whose leases end too far ahead
	early      sqldb.IDs           // messages that were published, or began to wait, in the future
	unplaced   map[string][]string // by queue, the keys of messages that have no place in their keys' order
	stalled    map[string][]string // and those whose holders have gone
}

// Step looks at the small tables and at the next pages, and reports whether it has come to the end of those.
func (a *Audit) Step(ctx context.Context, db *sqldb.DB) (d Damage, end bool, err error) {
	err = db.Read(ctx, func(x sqldb.Session) error {
		d = Damage{unplaced: map[string][]string{}, stalled: map[string][]string{}}
		c, err := tables.ReadCatalogue(x, nil)
		if err != nil {
			return err
		}
		for _, look := range []func(sqldb.Session, tables.Catalogue, *Damage) error{
			a.queues, a.bindings, a.lanes, a.nodes, a.messages, a.keys,
		} {
			if err := look(x, c, &d); err != nil {
				return err
			}
		}
		return nil
	})
	return d, a.below == 0 && a.queue == "", err
}

func (a *Audit) queues(_ sqldb.Session, c tables.Catalogue, d *Damage) error {
	for _, name := range c.Bindings.Lost() {
		d.lostQueues = append(d.lostQueues, a.Known.Get(name))
	}
	for name, q := range a.Known {
		if _, ok := c.Queues[name]; !ok && q.RenamedTo != "" {
			d.lostQueues = append(d.lostQueues, q)
		}
	}
	if len(d.lostQueues) == 0 {
		a.Known = c.Queues
	}
	return nil
}

// bindings finds those of the process's handlers that are neither stored nor retired.
func (a *Audit) bindings(x sqldb.Session, c tables.Catalogue, d *Damage) error {
	if len(missingBindings(c, a.Declared)) == 0 {
		return nil
	}
	var err error
	c.Bindings, err = tables.ReadBindingRows(x, "true", nil)
	for _, b := range missingBindings(c, a.Declared) {
		d.unbound = append(d.unbound, Declaration{Name: b.queue, Keys: []string{b.key}})
	}
	return err
}

// lanes goes by the two that always exist, since a special one may have been forgotten on purpose.
func (a *Audit) lanes(x sqldb.Session, _ tables.Catalogue, d *Damage) error {
	always := tables.Lanes{tables.GeneralLane: 0, tables.RetryLane: tables.RetryOffset}
	stored, err := x.SQL("SELECT ack FROM ack_lane WHERE ack < ?", tables.LaneWidth).IDs()
	if len(stored) < len(always) {
		d.lostLanes = always
		maps.Copy(d.lostLanes, a.Lanes)
	}
	return err
}

func (a *Audit) nodes(x sqldb.Session, _ tables.Catalogue, d *Damage) error {
	var now sqldb.Time
	err := x.SQL(
		`SELECT c.node, n.id IS NULL, COALESCE(n.lease > 0 AND n.expires_at > {now} + n.lease + ?, false), {now}
		FROM ack_claim c LEFT JOIN ack_node n ON n.id = c.node ORDER BY c.node`, clockSlack.Microseconds()).
		Each(func(rows *sql.Rows) error {
			var (
				node       int64
				lost, late bool
			)
			err := rows.Scan(&node, &lost, &late, &now)
			if lost {
				d.lostNodes = append(d.lostNodes, node)
			} else if late {
				d.lateNodes = append(d.lateNodes, node)
			}
			return err
		})
	if now != 0 {
		if back := a.clock.Sub(now); back > clockSlack {
			d.ClockBack, a.below = back, 0
		}
		a.clock = now
	}
	return err
}

// messages goes newest first, since that is where a wrong clock shows.
func (a *Audit) messages(x sqldb.Session, c tables.Catalogue, d *Damage) error {
	type row struct {
		tables.Message
		early, waits bool
	}
	rows, err := sqldb.Collect(x.SQL(`SELECT id, {queue}, {biz_key}, due_at,
			{greatest}(created_at, due_set_at) > {now} + ?, due_at >= ? OR attempts > 0 OR waits_for <> ''
		FROM ack_message {by id} WHERE id < ? ORDER BY id DESC LIMIT ?`,
		clockSlack.Microseconds(), tables.NeverFrom, cmp.Or(a.below, math.MaxInt64), auditPage),
		func(r *row) []any { return []any{&r.ID, &r.Queue, &r.Key, &r.DueAt, &r.early, &r.waits} })
	if a.below = 0; len(rows) == auditPage {
		a.below = rows[auditPage-1].ID
	}
	ordered := map[string][]int64{}
	for _, r := range slices.Backward(rows) {
		if r.early {
			d.early = append(d.early, r.ID)
		}
		if q := c.Queues.Get(r.Queue); r.waits && r.Key != "" && (q.Order != "" || r.Parked()) {
			ordered[q.Name] = append(ordered[q.Name], r.ID)
		}
	}
	for queue, ids := range ordered {
		// One statement, so that it sees one moment. The key must be held, and the message hold it or be its waiter.
		keys, failed := x.SQL(
			`SELECT {biz_key} FROM ack_message m {by id} WHERE ? AND (due_at >= ? OR ? <> '') AND COALESCE(
			(SELECT k.message_id = m.id OR (SELECT MAX(t.id) FROM ack_turn t {by waiter}
			WHERE t.message_id = m.id) IS NOT NULL
			FROM ack_key k WHERE k.queue = ? AND k.biz_key = m.biz_key), false) = false`,
			tables.MessageTable.Has(ids), tables.NeverFrom, c.Queues.Get(queue).Order, c.Queues.Get(queue).Keyspace).
			Texts()
		if err = cmp.Or(err, failed); len(keys) > 0 {
			d.unplaced[queue] = keys
		}
	}
	return err
}

// keys finds holders that were deleted by hand, or that finished on a node which knows no ack_recheck and then died.
func (a *Audit) keys(x sqldb.Session, c tables.Catalogue, d *Damage) error {
	if a.key == "" {
		next, err := x.SQL("SELECT {queue} FROM ack_key k WHERE queue > ? ORDER BY k.queue LIMIT 1", a.queue).Texts()
		if a.queue = strings.Join(next, ""); a.queue == "" || err != nil {
			return err
		}
	}
	q := c.Queues.Get(a.queue)
	holders, err := tables.ReadHolders(x, c.Queues, q, "k.biz_key > ? ORDER BY k.biz_key LIMIT ?", a.key, auditPage)
	a.key = ""
	for _, h := range holders {
		if h.Parked() || h.Finished(q) {
			d.stalled[q.Name] = append(d.stalled[q.Name], h.Key)
		}
		if len(holders) == auditPage {
			a.key = max(a.key, h.Key)
		}
	}
	return err
}
