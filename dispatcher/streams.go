package dispatcher

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// After activity a poller looks again at once, and then half as often each time.
	firstRepoll, lastRepoll = 2 * time.Millisecond, 64 * time.Millisecond
	// Ids commit out of order, so even a busy stream is read from its head this often.
	rewindEvery = time.Second
	// While a poller works off a backlog, it looks for other routing keys this often.
	lookAsideEvery = 20 * time.Millisecond
	// A node with patterns that knows many streams forgets those that have been empty for a while.
	manyStreams, forgetAfter = 100, 10 * time.Second
	// A queue that lost its binding leaves the stream to others for this long.
	recheckBinding = time.Second
	// When messages arrive as fast as claims commit, a stream rests this long between claims.
	// Otherwise tiny claims and settles would take most of the commits from its publishers.
	// From heavy rows in a claim, which is thousands a second, it rests twice as long.
	rest, heavy = 8 * time.Millisecond, 32
)

// streams decides when to look for due rows, and where to claim them. Only the poller's goroutine touches it.
type streams struct {
	tableNames  []string // nil for all, since the node has patterns
	consumersOf func(tables.Stream) (consumers []*consumer, ordered bool)

	all           map[tables.Stream]*stream
	timers        map[int]*pollTimer // by the poller's ack
	rivals        int                // other nodes
	looks, asides pace
	draining      time.Duration // the longest interval of the pollers with a backlog since the last look aside
}

// stream is this node's place in one stream of the table.
type stream struct {
	tables.Stream
	timer     *pollTimer
	consumers []*consumer             // the queues here that may take its rows
	unbound   map[*consumer]time.Time // when each was last found to have lost its binding
	ready     bool                    // it may have free rows after the cursor
	restUntil time.Time               // zero unless it rests
	ordered   bool                    // its routing key has an ordered queue, so it is sequenced and not scanned
	window    int                     // rows for the next sequencing, if more than usual

	grouped  bool // some rows had a group at the last look
	turns    turns
	searchAt time.Time // zero unless it waits to search for more groups

	// These spare the database when many nodes are after the same rows. An announcement overrides them.
	announced bool          // since the last scan
	taken     bool          // the last scan found only what other nodes hold, so looks keep the cursor for a while
	backoff   time.Duration // it grows with each claim that other nodes win
	notBefore time.Time

	// The cursor is only a hint, which spares a scan the rows deleted under an old snapshot.
	cursor  tables.Position
	rewound time.Time
}

// pollTimer is when one [Poller] next looks for due rows.
type pollTimer struct {
	interval time.Duration
	at       time.Time // zero until a tick or activity asks for a look
	repoll   time.Duration
}

// hurry starts the quick re-polls, since more is likely to follow.
func (t *pollTimer) hurry(now time.Time) {
	t.repoll, t.at = firstRepoll, earlier(t.at, now.Add(firstRepoll))
}

// pace keeps a repeated query from taking over a tenth of the time. One slow run is no
// reason to pause, since it has had the statistics refreshed.
type pace struct {
	took time.Duration
	next time.Time
}

func (p *pace) ran(start, end time.Time) {
	took := end.Sub(start)
	p.took, p.next = took, end.Add(min(9*min(took, p.took), time.Second))
}

// get returns nil for a stream that this node does not serve.
func (ss *streams) get(key tables.Stream) *stream {
	if s := ss.all[key]; s != nil {
		return s
	}
	consumers, ordered := ss.consumersOf(key)
	if len(consumers) == 0 {
		return nil
	}
	ss.all[key] = &stream{Stream: key, timer: ss.timers[key.Poller], consumers: consumers, ordered: ordered,
		unbound: map[*consumer]time.Time{}, cursor: tables.Before(math.MinInt64)}
	return ss.all[key]
}

func (ss *streams) tick(interval time.Duration, now time.Time) {
	for _, t := range ss.timers {
		if t.interval == interval {
			t.at = now
		}
	}
}

// announce takes in that rows of a stream are being committed. It reports false for one that rests.
func (ss *streams) announce(key tables.Stream, now time.Time) bool {
	s := ss.get(key)
	if s == nil || !s.restUntil.IsZero() {
		return s == nil
	}
	s.ready, s.announced, s.taken, s.notBefore = true, true, false, time.Time{}
	s.turns.stale = true
	s.timer.hurry(now)
	return true
}

// endRests ends the rests and back-offs that are over.
func (ss *streams) endRests(now time.Time) {
	for _, s := range ss.all {
		if !s.restUntil.IsZero() && !now.Before(s.restUntil) {
			s.restUntil = time.Time{}
			s.timer.hurry(now)
		}
		if !now.Before(s.notBefore) {
			s.notBefore = time.Time{}
		}
		if !now.Before(s.searchAt) {
			s.searchAt = time.Time{}
		}
	}
}

// stagger is how seldom this node may do something to a stream, if all nodes together are still to do it a few times
// in each poll interval.
func (ss *streams) stagger(s *stream) time.Duration {
	return min(min(s.timer.interval, rewindEvery)*time.Duration(ss.rivals)/3, rewindEvery)
}

// wakeAt is when there is next something to do, or zero if nothing is planned.
func (ss *streams) wakeAt() (at time.Time) {
	for _, t := range ss.timers {
		at = earlier(at, t.at)
	}
	if !at.IsZero() && at.Before(ss.looks.next) {
		at = ss.looks.next
	}
	for _, s := range ss.all {
		at = earlier(earlier(at, s.searchAt), earlier(s.restUntil, s.notBefore))
	}
	return at
}

// look is a search for the streams of some routing keys and pollers that have due rows.
type look struct {
	tableNames []string
	pollers    []int
	pace       *pace
}

// dueLook is for the pollers whose time has come. It plans their next looks.
func (ss *streams) dueLook(now time.Time) look {
	l := look{tableNames: ss.tableNames, pace: &ss.looks}
	for ack, t := range ss.timers {
		if t.at.IsZero() || t.at.After(now) || ss.looks.next.After(now) {
			continue
		}
		l.pollers, t.at = append(l.pollers, ack), time.Time{}
		if t.repoll > 0 && t.repoll < lastRepoll {
			t.repoll *= 2
			t.at = now.Add(t.repoll)
		}
	}
	return l
}

// lookAside is a look between ticks, while a backlog is worked off. It leaves out the routing keys that have
// one: it is their deleted rows that make a look slow.
func (ss *streams) lookAside(now time.Time) (l look) {
	if ss.draining == 0 || now.Before(ss.asides.next.Add(lookAsideEvery)) {
		return l
	}
	skip := map[string]bool{}
	for _, s := range ss.all {
		skip[s.TableName] = skip[s.TableName] || s.ready
	}
	if l.tableNames = slices.Clone(ss.tableNames); l.tableNames == nil {
		l.tableNames = slices.Collect(maps.Keys(skip)) // the others are found at the next tick
	}
	l.tableNames = slices.DeleteFunc(l.tableNames, func(name string) bool { return skip[name] })
	for ack, t := range ss.timers {
		if t.interval <= ss.draining && len(l.tableNames) > 0 {
			l.pollers = append(l.pollers, ack)
		}
	}
	ss.draining, l.pace = 0, &ss.asides
	return l
}

// found takes in what a look found between two times.
func (ss *streams) found(l look, heads []tables.Head, start, end time.Time) {
	l.pace.ran(start, end)
	if l.tableNames == nil && len(ss.all) > manyStreams { // a pattern may meet any number of routing keys
		maps.DeleteFunc(ss.all, func(_ tables.Stream, s *stream) bool {
			return !s.ready && s.restUntil.IsZero() && start.Sub(s.rewound) > forgetAfter
		})
	}
	for _, head := range heads {
		s := ss.get(head.Stream)
		if s == nil || !slices.Contains(l.pollers, head.Poller) {
			continue
		}
		age, idle := start.Sub(s.rewound), !s.ready || !s.restUntil.IsZero()
		if age > rewindEvery || idle && (!s.taken || age >= ss.stagger(s)) {
			s.cursor, s.rewound, s.taken = tables.Before(head.DueAt), start, false
		}
		s.ready, s.grouped, s.turns.stale = true, head.Grouped, true
	}
}

// offers returns the ready streams of each consumer in the order to claim from them: by priority, then the
// survivors of a crash, then those whose key has come free in an ordered queue, then the longest due.
func (ss *streams) offers(now time.Time) map[*consumer][]*stream {
	offers := map[*consumer][]*stream{}
	for _, s := range ss.all {
		for _, c := range s.consumers {
			if s.ready && s.restUntil.IsZero() && s.notBefore.IsZero() && now.Sub(s.unbound[c]) > recheckBinding {
				offers[c] = append(offers[c], s)
			}
		}
	}
	for offered := range maps.Values(offers) {
		slices.SortFunc(offered, func(a, b *stream) int {
			return cmp.Or(b.Priority-a.Priority, b.Crashes-a.Crashes, cmp.Compare(a.dueAt(), b.dueAt()))
		})
	}
	return offers
}

func (s *stream) dueAt() sqldb.Time {
	if s.ordered {
		return math.MaxInt64
	}
	return s.cursor.DueAt
}

// claimed takes in what a claim made of a pick. Streams rest only if mayRest is set.
func (ss *streams) claimed(p pick, now time.Time, mayRest bool) {
	s := p.stream
	if mayRest && p.dry && s.ready && p.Queue == "" && !p.limited { // more was announced meanwhile
		if s.restUntil = now.Add(rest); len(p.Rows) >= heavy {
			s.restUntil = now.Add(2 * rest)
		}
	}
	if p.Cut || p.Unbound || p.Ordered {
		s.cursor, s.ready, s.ordered = p.from, true, s.ordered || p.Ordered
		p.putBack(now)
	}
	p.held(now)
	if p.Unbound {
		s.unbound[p.consumer] = now
	}
	switch {
	case len(p.Got) == 0:
	case s.ready && !p.dry:
		ss.draining, s.backoff = max(ss.draining, s.timer.interval), s.backoff/2
	default:
		s.timer.hurry(now)
		if !p.announced {
			s.backoff /= 2
		}
	}
}

// lost takes in that other nodes got all the rows of a pick. They have room and are at work on the stream, so it
// costs its messages little if this node stays away, for longer each time.
func (ss *streams) lost(s *stream, now time.Time) {
	s.backoff = min(max(4*s.backoff, 4*rest), ss.stagger(s))
	s.notBefore, s.timer.repoll = now.Add(s.backoff/2+rand.N(s.backoff/2+1)), 0
}
