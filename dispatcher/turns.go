package dispatcher

import (
	"math"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
)

const (
	// One search lists this many of a stream's groups.
	groupsPage = 2000
	// While some groups have a backlog, a stream is searched for others this often, and less often the more there are.
	searchEvery, searchEveryPerGroup = 40 * time.Millisecond, 100 * time.Microsecond
)

// turns is the groups that may have free rows in one stream, in the order in which they are offered a worker.
// Those that are new and those that have been served alternate, so that neither kind can starve the other.
type turns struct {
	byGroup     map[string]*turn
	new, served []*turn
	servedFirst bool

	// A lap of searches goes through all the stream's groups, by name.
	after  string    // where the lap has got to, or empty between laps
	stale  bool      // rows may have fallen due since it began
	rich   bool      // most groups of the last search were due
	idleAt time.Time // the next search, if no known group can be served
	busyAt time.Time // and if some can
}

// turn is this node's place in one group of a stream.
type turn struct {
	group   string
	cursor  tables.Position
	rewound time.Time
	beyond  int  // rows to read besides those that are wanted, to get past the ones that nodes hold
	most    int  // rows to pick, since its limits admit few; 0 for any number
	moved   bool // since the lists were last tidied
}

// named reports whether any group but the empty one is known.
func (ts *turns) named() bool {
	return len(ts.byGroup) > 1 || len(ts.byGroup) == 1 && ts.byGroup[""] == nil
}

// searchAt is when to search for more groups, or zero if there is no need.
func (ts *turns) searchAt(now time.Time, servable int) time.Time {
	switch {
	case ts.after != "" && ts.rich && servable < groupsPage/2:
		return now
	case servable > 0:
		return later(ts.busyAt, now)
	case ts.after != "" || ts.stale:
		return later(ts.idleAt, now)
	}
	return time.Time{}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// found takes in what a search found between two times.
func (ts *turns) found(heads []tables.GroupHead, start, end time.Time) {
	if ts.after == "" {
		ts.stale = false
		ts.add("", tables.Before(math.MinInt64), start)
	}
	due := 0
	for _, head := range heads {
		if head.DueAt <= head.Now {
			ts.add(head.Group, tables.Before(head.DueAt), start)
			due++
		}
	}
	if ts.after, ts.rich = "", due > groupsPage/2; len(heads) == groupsPage {
		ts.after = heads[groupsPage-1].Group
	}
	ts.idleAt = end.Add(min(4*end.Sub(start), time.Second))
	every := min(searchEvery+searchEveryPerGroup*time.Duration(len(ts.served)), time.Second)
	ts.busyAt = later(ts.idleAt, end.Add(every))
}

func (ts *turns) add(group string, head tables.Position, now time.Time) {
	t := ts.byGroup[group]
	if t == nil {
		t = &turn{group: group}
		if ts.byGroup == nil {
			ts.byGroup = map[string]*turn{}
		}
		ts.byGroup[group], ts.new = t, append(ts.new, t)
	}
	if now.Sub(t.rewound) > rewindEvery {
		t.cursor, t.rewound = head, now
	}
}

// next returns up to n of the groups that can be served.
func (ts *turns) next(n int, servable func(*turn) bool) (next []*turn) {
	lists := [2][]*turn{ts.new, ts.served}
	for i := map[bool]int{true: 1}[ts.servedFirst]; len(next) < n && len(lists[0])+len(lists[1]) > 0; i = 1 - i {
		at := slices.IndexFunc(lists[i], servable)
		if at < 0 {
			lists[i] = nil
			continue
		}
		next, lists[i] = append(next, lists[i][at]), lists[i][at+1:]
	}
	return next
}

// run returns up to n new groups that can be served and follow each other by name, for one scan to read.
func (ts *turns) run(n int, servable func(*turn) bool) (run []*turn) {
	for _, t := range ts.new {
		if len(run) > 0 && (len(run) == n || !servable(t) || t.group < run[len(run)-1].group) {
			break
		}
		if servable(t) {
			run = append(run, t)
		}
	}
	return run
}

// advance forgets the groups that have run dry, and puts those that were served last.
func (ts *turns) advance(served, dry []*turn) {
	if len(served)+len(dry) > 0 {
		ts.servedFirst = !ts.servedFirst && len(ts.served) > 0
	}
	for _, t := range slices.Concat(served, dry) {
		t.moved = true
	}
	moved := func(t *turn) bool { return t.moved }
	ts.new, ts.served = slices.DeleteFunc(ts.new, moved), slices.DeleteFunc(ts.served, moved)
	for _, t := range dry {
		delete(ts.byGroup, t.group)
	}
	for _, t := range served {
		t.moved, ts.served = false, append(ts.served, t)
	}
}

// putBack makes a group's rows from a position on available again, and returns its turn.
func (ts *turns) putBack(group string, from tables.Position, now time.Time) *turn {
	ts.add(group, from, now)
	t := ts.byGroup[group]
	if from.Compare(t.cursor) < 0 {
		t.cursor = from
	}
	return t
}

// hand is what a scan found for one group.
type hand struct {
	*turn
	stream *stream
	rows   []tables.Position // the free ones
	end    tables.Position   // of the scan
	dry    bool              // the group has no more
	enough bool              // no other group is to wait for its next rows
	dealt  int
}

// deal picks up to n rows, each from the group that has the fewest messages on this node by then, and adds them to
// loads. It stops where that would be a group whose next rows have not been read. It returns each row's hand.
func deal(hands []*hand, loads map[string]int, n int) (dealt []*hand) {
	type card struct {
		load int
		hand *hand
	}
	var cards []card
	horizon, extra := math.MaxInt, map[string]int{}
	for _, h := range hands {
		load := loads[h.group] + extra[h.group]
		for i := range h.rows {
			cards = append(cards, card{load + i, h})
		}
		if extra[h.group] += len(h.rows); !h.dry && !h.enough {
			horizon = min(horizon, load+len(h.rows))
		}
	}
	slices.SortStableFunc(cards, func(a, b card) int { return a.load - b.load })
	for _, c := range cards[:min(n, len(cards))] {
		if c.load > horizon {
			break
		}
		c.hand.dealt++
		loads[c.hand.group]++
		dealt = append(dealt, c.hand)
	}
	return dealt
}
