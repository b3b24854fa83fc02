package move

import (
	"context"
	"math"
	"slices"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Sequencing takes the place of a scan for a routing key that has an ordered queue.
//
// Such rows are routed only here, oldest first over all the routing keys, lanes and
// priorities that share an ordered queue. So each gets its place after every message
// that had committed before it was published.
type Sequencing struct {
	tables.Stream                             // an unrouted one that has due rows
	For           string                      // the queue that wants messages
	Handles       func(tableName string) bool // the node, for that queue
	Want          int
	Asked         []tables.Position // the rows to take if they can run, most wanted first; by default the oldest
	Window        int               // how many rows to look at
	Node          int64
	Held          sqldb.IDs // by the node, or picked for it
	MaxBody       int

	Sequenced
}

// Sequenced is the result of a Sequencing.
type Sequenced struct {
	Picks []*Pick // holders of keys that need no routing, and are left for a claim
	Routed
	Moved     int  // rows that were routed
	More      bool // there may be rows that were not dealt with
	Full      bool // there may be rows beyond the window
	Busy      bool // another transaction is at work on these queues
	Unordered bool // the routing key has no ordered queue any more
}

// Sequence runs one.
func Sequence(ctx context.Context, conn *sqldb.Conn, s *Sequencing) error {
	return conn.Write(ctx, func(x sqldb.Session) error { return SequenceIn(x, s) })
}

// SequenceIn runs one in a transaction of the engine's.
func SequenceIn(x sqldb.Session, s *Sequencing) error {
	s.Sequenced = Sequenced{}
	before, err := tables.ReadCatalogue(x, nil)
	if err != nil {
		return err
	}
	tableNames, queues := before.Linked(s.TableName)
	if s.Unordered = len(queues) == 0; s.Unordered {
		return nil
	}
	locked, err := tables.LockQueues(x, queues, sqldb.SkipLock)
	if s.Busy = !locked; s.Busy || err != nil {
		return err
	}
	window, err := settledWindow(x, s, tableNames)
	if err != nil || len(window) == 0 {
		return err
	}
	inline := 0 // bodies are needed only for copies
	if slices.ContainsFunc(tableNames, func(name string) bool { return len(before.Bindings.Match(name)) > 1 }) {
		inline = s.MaxBody
	}
	rows, stuck, err := lockWindow(x, window, inline)
	if err != nil {
		return err
	}
	c, err := tables.ReadCatalogue(x, nil) // after the rows, as in route
	nowNames, nowQueues := c.Linked(s.TableName)
	changed := func(name string) bool { return !slices.Equal(c.Bindings.Match(name), before.Bindings.Match(name)) }
	s.Busy = !slices.Equal(nowNames, tableNames) || !slices.Equal(nowQueues, queues) ||
		slices.ContainsFunc(tableNames, changed)
	if s.Busy || err != nil {
		return err
	}
	r := NewRouter(x, s.MaxBody)
	// Here, or else each repeat would get a place in a line, and one that is put off would hold its key meanwhile.
	repeats := collapse{x: x, catalogue: c, maxBody: s.MaxBody, node: s.Node, held: s.Held}
	if err := repeats.run(rows); err != nil {
		return err
	}
	rows = slices.DeleteFunc(rows, func(m *tables.Message) bool { return repeats.ended[m.ID] })
	r.Woken, s.Moved = repeats.woken, len(repeats.ended)
	for _, queue := range queues {
		if r.orders[queue], err = readOrder(x, c.Queues.Get(queue), rows); err == nil {
			err = r.orders[queue].readOrphans(x, rows)
		}
		if err != nil {
			return err
		}
	}
	s.route(c, r, rows, stuck)
	s.More = (s.More || s.Full) && s.Moved+len(s.Picks) > 0
	s.Routed, err = r.Flush()
	return err
}

// settledWindow reads the window twice, and keeps the start of the second that the first
// had too. A transaction may commit between the statements of one reading, which then has
// its later rows but not its earlier ones. The second reading has them all.
func settledWindow(x sqldb.Session, s *Sequencing, tableNames []string) ([]tables.Position, error) {
	first, err := oldestUnrouted(x, s, tableNames)
	if err != nil || len(first) == 0 {
		return nil, err
	}
	second, err := oldestUnrouted(x, s, tableNames)
	n := 0
	for n < min(len(first), len(second)) && first[n] == second[n] {
		n++
	}
	s.More = n < len(second)
	return second[:n], err
}

// oldestUnrouted merges the unrouted streams from their heads, with no cursor. It keeps to
// rows that were due before the first read, so it misses none that committed before them.
func oldestUnrouted(x sqldb.Session, s *Sequencing, tableNames []string) (window []tables.Position, err error) {
	heads, err := tables.DueHeads(x, tableNames)
	if err != nil {
		return nil, err
	}
	others, _, err := tables.ReadClaims(x, s.Node)
	if err != nil {
		return nil, err
	}
	free := func(at tables.Position) bool {
		return at.DueAt <= heads[0].Now && !s.Held.Has(at.ID) && !others.IDs.Has(at.ID)
	}
	taken := func(at tables.Position) bool { return !free(at) }
	// Fewer rows have fewer predecessors.
	for n := len(s.Asked); n > 0 && len(heads) > 0; n /= 16 {
		some := slices.SortedFunc(slices.Values(s.Asked[:n]), tables.Position.Compare)
		window, err = withPredecessors(x, some, tableNames)
		if len(window) > 0 || err != nil {
			return slices.DeleteFunc(window, taken), err
		}
	}
	var asked []tables.Position
	for _, head := range heads {
		found, after := 0, tables.Before(math.MinInt64)
		for page := s.Window + len(s.Held); head.Queue == "" && found < s.Window; page *= 2 {
			rows, err := scan(x, head.Stream, after, page)
			if err != nil {
				return nil, err
			}
			for _, at := range rows {
				if after = at; free(at) {
					window, found = append(window, at), found+1
				}
			}
			if len(rows) < page || after.DueAt > head.Now {
				break
			}
		}
		if head.Stream == s.Stream && s.For != "" {
			asked = slices.Clone(window[len(window)-found:][:min(found, s.Want)])
		}
	}
	slices.SortFunc(window, tables.Position.Compare)
	if s.Full = len(window) >= s.Window; !s.Full {
		return window, nil
	}
	if window = window[:s.Window]; len(asked) == 0 || asked[0].Compare(window[s.Window-1]) <= 0 {
		return window, nil
	}
	express, err := withPredecessors(x, asked, tableNames)
	if express = slices.DeleteFunc(express, taken); len(express) == 0 {
		return window, err
	}
	return express, err
}

// withPredecessors adds to some rows all the unrouted ones before them with the same keys. That
// lets a priority, lane or group pass the backlog of other keys. It returns nothing if there are too many.
func withPredecessors(x sqldb.Session, rows []tables.Position, tableNames []string) ([]tables.Position, error) {
	most := 2000 + 4*len(rows)
	keys, err := x.SQL("SELECT {biz_key} FROM ack_message {by id} WHERE ? AND biz_key <> ''",
		tables.MessageTable.Has(tables.IDsAt(rows))).Texts()
	if err != nil || len(keys) == 0 {
		return rows, err
	}
	last := rows[len(rows)-1]
	earlier, err := sqldb.Collect(x.SQL(`SELECT due_at, id FROM ack_message {by key} WHERE biz_key ? AND biz_key <> ''
		AND queue = '' AND table_name ? LIMIT ?`, sqldb.OneOf(keys), sqldb.OneOf(tableNames), most),
		func(p *tables.Position) []any { return []any{&p.DueAt, &p.ID} })
	if err != nil || len(earlier) == most {
		return nil, err
	}
	// Not in the query, whose limit would then not bound what it reads.
	earlier = slices.DeleteFunc(earlier, func(at tables.Position) bool { return at.DueAt > last.DueAt })
	rows = slices.Concat(rows, earlier)
	slices.SortFunc(rows, tables.Position.Compare)
	return slices.Compact(rows), nil
}

// lockWindow returns the window's rows in order, up to ClaimBytes of bodies, and the keys of
// those that another transaction holds.
func lockWindow(
	x sqldb.Session, window []tables.Position, maxBody int,
) (rows []*tables.Message, stuck map[string]bool, err error) {
	ids := tables.IDsAt(window)
	byID, err := tables.LockRows(x, ids, maxBody, sqldb.SkipLock)
	if err != nil {
		return nil, nil, err
	}
	stuck = map[string]bool{}
	if missed := slices.DeleteFunc(ids, func(id int64) bool { return byID[id] != nil }); len(missed) > 0 {
		keys, err := x.SQL("SELECT {biz_key} FROM ack_message {by id} WHERE ? AND biz_key <> ''",
			tables.MessageTable.Has(missed)).Texts()
		if err != nil {
			return nil, nil, err
		}
		for _, key := range keys {
			stuck[key] = true
		}
	}
	for _, at := range window {
		if m := byID[at.ID]; m != nil && m.Queue == "" && m.DueAt == at.DueAt {
			rows = append(rows, m)
		}
	}
	if rows, err = tables.LoadSome(x, rows, maxBody); err == nil {
		err = fillUIDs(x, rows)
	}
	return rows, stuck, err
}

// route gives rows to queues until the queue has what it wants.
//
// A key's holder that only this queue gets is left as it is, for the claim. A row behind it is left
// too while the window has plenty of those, since its key will be free before long. That
// spares most messages of a busy queue any write.
func (s *Sequencing) route(c tables.Catalogue, r *Router, rows []*tables.Message, stuck map[string]bool) {
	o, free := r.orders[s.For], map[string]bool{}
	for _, m := range rows {
		if o.admits(m) {
			free[m.Key] = true
		}
	}
	patient, got := 8*len(free) >= s.Window && len(rows) == s.Window && s.Asked == nil, 0
	for _, m := range rows {
		if got == s.Want || stuck[m.Key] {
			s.More = true
			continue
		}
		queues := c.Of(m)
		runs := slices.Contains(queues, s.For) && o.admits(m)
		if runs && m.Priority >= s.Priority && tables.PollerOf(m.Ack) == s.Poller {
			got++
		}
		switch direct := s.mayPick(c, m); {
		case direct && runs:
			o.join(m)
			s.pick(m)
		case direct && patient:
			stuck[m.Key], s.More = true, true
		default:
			r.send(m, queues, s.For)
			s.Moved++
		}
	}
}

func (s *Sequencing) mayPick(c tables.Catalogue, m *tables.Message) bool {
	stream := m.Stream()
	stream.TableName = s.TableName
	return stream == s.Stream && m.SkipQueues == "" && s.For != "" && s.Handles(m.TableName) &&
		slices.Equal(c.Bindings.Match(m.TableName), []string{s.For})
}

func (s *Sequencing) pick(m *tables.Message) {
	at := slices.IndexFunc(s.Picks, func(p *Pick) bool { return p.TableName == m.TableName })
	if at < 0 {
		at, s.Picks = len(s.Picks), append(s.Picks, &Pick{Stream: m.Stream(), For: s.For, Sequenced: true})
	}
	s.Picks[at].Rows = append(s.Picks[at].Rows, tables.Position{DueAt: m.DueAt, ID: m.ID})
}
