package dispatcher

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"

	"github.com/acktable/acktable/tables"
)

const (
	claimRows = 2000 // the most in one claim
	// While more than this waits to be settled, queues with a backlog claim nothing.
	// From twice as much, no queue does.
	maxUnsettledRows, maxUnsettledBytes = 3 * settleRows, 3 * settleBytes
	// A queue that lost its binding leaves the stream to others for this long.
	recheckBinding = time.Second
	// When messages arrive as fast as claims commit, a stream rests this long between claims.
	// Otherwise tiny claims and settles would take most of the commits from its publishers.
	// From heavy rows in a claim, which is thousands a second, it rests twice as long.
	rest, heavy = 8 * time.Millisecond, 32
)

// round is one claim in the making.
type round struct {
	move.Claim
	sources  []source // of each pick
	rows     int
	promised map[*poller]int // free workers that earlier picks will take
	suspect  bool
}

type source struct {
	seat   *seat
	stream *stream
	from   tables.Position
	dry    bool // the scan reached the end of the stream
}

// claim picks rows for the queues that have room, and claims them in one
// transaction. It reports whether there was anything to pick.
func (d *Dispatcher) claim(ctx context.Context) (bool, error) {
	d.rounds++
	r := &round{promised: map[*poller]int{}}
	seats, streams := d.hungry(r)
	if len(seats) > 0 && d.others.Nodes > 0 {
		var err error
		if d.others, err = move.Others(ctx, d.claimConn, r.Node); err != nil {
			return false, err
		}
	}
	for _, seat := range seats {
		if err := d.pick(ctx, r, seat, streams[seat]); err != nil {
			return false, err
		}
	}
	if !d.seal(r) {
		return false, nil
	}
	if err := move.Take(ctx, d.claimConn, &r.Claim); err != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.flush = true // the claim may have landed
		return false, err
	}
	d.others = r.Others
	d.admit(r)
	return len(r.Picks) > 0, nil
}

// hungry returns the seats with room and with ready streams, longest unserved first.
func (d *Dispatcher) hungry(r *round) ([]*seat, map[*seat][]*stream) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r.Node, r.MaxBody = d.lease.node, d.cfg.MaxBody
	congestion := max(d.settler.rows/maxUnsettledRows, d.settler.bytes/maxUnsettledBytes)
	if d.stopping || !d.lease.holds(time.Now()) || congestion > 1 {
		return nil, nil
	}
	streams := map[*seat][]*stream{}
	for _, s := range d.streams {
		if s.ready && !s.resting && d.mayClaim(s.Crashes) {
			for _, seat := range s.seats {
				if time.Since(s.unbound[seat]) > recheckBinding && !seat.paused() {
					streams[seat] = append(streams[seat], s)
				}
			}
		}
	}
	maps.DeleteFunc(streams, func(s *seat, _ []*stream) bool {
		return s.behind && congestion > 0 || d.room(s, d.startable(s, 0)) == 0
	})
	return slices.SortedFunc(maps.Keys(streams), func(a, b *seat) int { return a.served - b.served }), streams
}

// pick fills a seat's room from its streams: by priority, then the survivors of a
// crash, then those whose turn has come in an ordered queue, then the longest due.
func (d *Dispatcher) pick(ctx context.Context, r *round, seat *seat, streams []*stream) error {
	slices.SortFunc(streams, func(a, b *stream) int {
		return cmp.Or(b.Priority-a.Priority, b.Crashes-a.Crashes, cmp.Compare(a.place(), b.place()))
	})
	d.mu.Lock()
	startable := d.startable(seat, r.promised[seat.poller])
	room := min(d.room(seat, startable), claimRows-r.rows)
	d.mu.Unlock()
	if room == 0 {
		return nil
	}

	for _, s := range streams {
		limit := room
		switch {
		case isSuspect(s.Crashes) && r.suspect:
			limit = 0
		case isSuspect(s.Crashes):
			limit = min(room, 1)
		case s.Crashes > 0: // no prefetch, so that a second crash makes few suspects
			limit = min(room, max(startable, 1))
		}
		if limit == 0 {
			continue
		}
		from := s.cursor
		picks, err := d.find(ctx, r, seat, s, limit)
		if err != nil {
			return err
		}
		n := 0
		for _, pick := range picks {
			n += len(pick.Rows)
			r.Picks, r.sources = append(r.Picks, pick), append(r.sources, source{seat, s, from, !s.ordered && len(pick.Rows) < limit})
		}
		if n == 0 {
			continue
		}
		r.rows += n
		r.promised[seat.poller] += min(n, startable)
		r.suspect = r.suspect || isSuspect(s.Crashes)
		room, startable = room-n, max(startable-n, 0)
		if s.Crashes == 1 && n == limit {
			break // prefetching others would leave no worker free for the rest of these
		}
	}
	seat.behind = room == 0
	return nil
}

func (s *stream) place() sqldb.Time {
	if s.ordered {
		return math.MaxInt64
	}
	return s.cursor.DueAt
}

func (d *Dispatcher) find(ctx context.Context, r *round, seat *seat, s *stream, limit int) ([]*move.Pick, error) {
	if s.ordered {
		return d.sequence(ctx, r, seat, s, limit)
	}
	rows, err := d.scan(ctx, s, limit)
	if len(rows) == 0 {
		return nil, err
	}
	return []*move.Pick{{Stream: s.Stream, For: seat.queue.Name, Rows: rows}}, nil
}

// scan moves a stream's cursor over up to limit rows that nobody is known to hold.
func (d *Dispatcher) scan(ctx context.Context, s *stream, limit int) (free []tables.Position, err error) {
	d.mu.Lock()
	more := s.ready
	s.ready = false // before the read, so that no announcement is lost
	d.mu.Unlock()

	for page := max(limit+1, 64); more && len(free) < limit; page = min(4*page, 4*claimRows) {
		rows, err := move.Scan(ctx, d.claimConn, s.Stream, s.cursor, page)
		if err != nil {
			return nil, err
		}
		more = len(rows) == page
		d.mu.Lock()
		for _, at := range rows {
			if len(free) == limit {
				more = true
				break
			}
			s.cursor = at
			if d.held[at.ID] == nil && !d.others.IDs.Has(at.ID) && !d.ran[at.ID] {
				free = append(free, at)
			}
		}
		s.ready = s.ready || more && len(free) == limit
		d.mu.Unlock()
	}
	return free, nil
}

// seal adds what the node already holds, and reports whether there is anything to write.
func (d *Dispatcher) seal(r *round) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r.Node != d.lease.node || len(r.Picks) == 0 && !d.flush {
		return false
	}
	d.stale, d.flush = false, false
	r.Held, r.Shares = d.heldIDs(anyJob), d.shares()
	return true
}

func (d *Dispatcher) routed(r move.Routed) {
	d.Announce(r.Woken)
	for _, m := range r.TooLarge {
		d.cfg.Observer.DeadLetters(m.Queue, 1, m.UID, tables.TooLarge(m.Size, d.cfg.MaxBody).Error())
	}
}

// admit queues what a claim got for the workers.
func (d *Dispatcher) admit(r *round) {
	d.routed(r.Routed)
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	d.progress += len(r.Woken) + r.Changed
	if d.stopping || r.Node != d.lease.node || !d.lease.holds(now) {
		d.flush = d.flush || len(r.Picks) > 0
		d.pollWake.send()
		return
	}
	for i, pick := range r.Picks {
		src := r.sources[i]
		if src.dry && src.stream.ready && pick.Queue == "" && !src.seat.queue.limited() && !d.cfg.Manual {
			d.rest(src.stream, len(pick.Rows))
		}
		if pick.Cut || pick.Unbound || pick.Ordered {
			src.stream.cursor, src.stream.ready = src.from, true
		}
		if pick.Ordered && !src.stream.ordered {
			src.stream.ordered = true
			d.progress++
		}
		if pick.Wait > 0 {
			d.throttle(src.seat.queue, pick.Wait)
		}
		if pick.Unbound {
			src.stream.unbound[src.seat] = now
			d.progress++
		}
		if len(pick.Got) == 0 {
			continue
		}
		src.seat.served = d.rounds
		if src.stream.ready && !src.dry {
			d.draining = max(d.draining, src.seat.poller.Interval)
		} else {
			src.seat.poller.hurry()
		}
		for _, m := range pick.Got {
			j := &job{d: d, Message: m, seat: src.seat, node: r.Node, claimed: now, overdue: r.Now - max(m.DueAt, r.Now-longestWait)}
			if m.ExpiresAt > 0 {
				j.expires = now.Add(m.ExpiresAt.Sub(r.Now))
			}
			d.hold(j)
		}
		if src.seat.paused() {
			d.handBackFrom(src.seat, now)
		}
	}
	d.startWorkers(now)
}

func (d *Dispatcher) rest(s *stream, claimed int) {
	pause := rest
	if claimed >= heavy {
		pause *= 2
	}
	s.resting = true
	time.AfterFunc(pause, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		s.resting = false
		s.seats[0].poller.hurry()
		d.pollWake.send()
	})
}
