package dispatcher

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
)

const claimRows = 2000 // the most in one claim

// round is one claim in the making.
type round struct {
	move.Claim
	picks      []pick
	rows       int
	promised   map[*pool]int // free workers that earlier picks will take
	suspect    bool          // one has been picked
	readOthers bool
}

// pick is rows of one stream that are wanted for one consumer.
type pick struct {
	*move.Pick
	consumer  *consumer
	stream    *stream
	from      tables.Position            // the cursor before them
	groups    map[string]tables.Position // the same for each group, if they were chosen by group
	dry       bool                       // the scan reached the end of the stream
	announced bool                       // by this process
	limited   bool
}

// claim picks rows for the consumers that have room, longest unserved first, and claims them in one
// transaction. It reports whether there was anything to pick.
func (p *poller) claim(ctx context.Context) (bool, error) {
	p.rounds++
	r := &round{Claim: move.Claim{MaxBody: p.d.cfg.MaxBody}, promised: map[*pool]int{}}
	offers := p.streams.offers(time.Now())
	p.d.ask(func(s *scheduler) {
		r.Node = s.lease.node
		maps.DeleteFunc(offers, func(c *consumer, _ []*stream) bool { return s.demand(c, 0).room == 0 })
	})
	byWait := func(a, b *consumer) int { return a.served - b.served }
	for _, c := range slices.SortedFunc(maps.Keys(offers), byWait) {
		if err := p.pick(ctx, r, c, offers[c]); err != nil {
			return false, err
		}
	}

	var write bool
	p.d.ask(func(s *scheduler) {
		if write = r.Node == s.lease.node && (len(r.picks) > 0 || s.claim == claimBlocking); write {
			s.claim, r.Held, r.Shares = claimCurrent, s.heldIDs(anyJob), s.shares()
		}
	})
	if !write {
		return false, nil
	}
	if err := move.Take(ctx, p.d.conns.claim, &r.Claim); err != nil {
		p.d.tell((*scheduler).rewriteClaim) // it may have landed
		return false, err
	}
	if p.others = r.Others; !p.d.cfg.Manual {
		p.streams.rivals = r.Others.Nodes
	}
	p.admit(r)
	return len(r.picks) > 0, nil
}

// pick fills a consumer's room from its streams.
func (p *poller) pick(ctx context.Context, r *round, c *consumer, streams []*stream) error {
	var want demand
	p.d.ask(func(s *scheduler) { want = s.demand(c, r.promised[c.pool]) })
	if want.room = min(want.room, claimRows-r.rows); want.room == 0 {
		return nil
	}
	var err error
	for len(streams) > 0 && want.room > 0 && err == nil {
		first := streams[0]
		n := slices.IndexFunc(streams, func(s *stream) bool {
			return s.Priority != first.Priority || s.Crashes != first.Crashes
		})
		if n < 0 {
			n = len(streams)
		}
		var more bool
		if more, err = p.pickAmong(ctx, r, c, streams[:n], &want); !more {
			break
		}
		streams = streams[n:]
	}
	c.backlog = want.room == 0
	return err
}

// pickAmong takes from streams of one rank. It reports whether those of lower ranks may have what is left.
func (p *poller) pickAmong(ctx context.Context, r *round, c *consumer, streams []*stream, want *demand) (bool, error) {
	crashes, together, find := streams[0].Crashes, 1, p.byAge
	if grouped, err := p.findGroups(ctx, c, streams, want.holds); err != nil {
		return false, err
	} else if grouped {
		together, find = len(streams), p.byGroup
	}
	for some := range slices.Chunk(streams, together) {
		limit, n := want.limit(crashes), 0
		if limit == 0 || isSuspect(crashes) && r.suspect {
			break
		}
		found, err := find(ctx, r, c, some, limit)
		if err != nil {
			return false, err
		}
		for _, one := range found {
			n += len(one.Rows)
			one.consumer, one.announced, one.Broadcast = c, one.stream.announced, c.queue.Broadcast
			one.limited = want.limited || one.groups != nil
			r.Picks, r.picks = append(r.Picks, one.Pick), append(r.picks, one)
		}
		for _, s := range some {
			s.announced = false
		}
		r.rows += n
		r.promised[c.pool] += min(n, want.startable)
		r.suspect = r.suspect || n > 0 && isSuspect(crashes)
		want.room, want.startable = want.room-n, max(want.startable-n, 0)
		if crashes == 1 && n == limit {
			return false, nil // claiming others ahead would leave no worker free for the rest of these
		}
	}
	return true, nil
}

// byAge takes the rows of one stream that have been due the longest.
func (p *poller) byAge(ctx context.Context, r *round, c *consumer, one []*stream, limit int) (picks []pick, err error) {
	s, find := one[0], p.scan
	if s.ordered {
		find = p.sequence
	}
	from := s.cursor
	found, err := find(ctx, r, c, s, limit)
	for _, rows := range found {
		picks = append(picks, pick{Pick: rows, stream: s, from: from, dry: !s.ordered && len(rows.Rows) < limit})
	}
	return picks, err
}

// freeTest tells the rows that no other node is known to hold. If it matters, it finds out once in a round.
func (p *poller) freeTest(ctx context.Context, r *round, matters bool) (free func(tables.Position) bool, err error) {
	if matters && p.others.Nodes > 0 && !r.readOthers {
		p.others, err = move.Others(ctx, p.d.conns.claim, r.Node)
		r.readOthers = true
	}
	return func(at tables.Position) bool { return !p.others.IDs.Has(at.ID) }, err
}

// scan moves a stream's cursor over up to limit rows that nobody is known to hold.
func (p *poller) scan(ctx context.Context, r *round, c *consumer, s *stream, limit int) ([]*move.Pick, error) {
	var free []tables.Position
	for page := max(limit+1, 64); s.ready && len(free) < limit; page = min(4*page, 4*claimRows) {
		rows, err := move.Scan(ctx, p.d.conns.claim, s.Stream, s.cursor, page)
		if err != nil {
			return nil, err
		}
		if s.ready = len(rows) == page; len(rows) == 0 {
			break
		}
		end := rows[len(rows)-1]
		p.d.ask(func(s *scheduler) {
			rows = slices.DeleteFunc(rows, func(at tables.Position) bool { return s.holds(at.ID) })
		})
		unheld := len(rows)
		own := unheld == 1 && s.announced // what this process has just published
		isFree, err := p.freeTest(ctx, r, unheld > 0 && !own)
		if err != nil {
			return nil, err
		}
		rows = slices.DeleteFunc(rows, func(at tables.Position) bool { return !isFree(at) })
		if need := limit - len(free); len(rows) > need {
			rows, end, s.ready = rows[:need], rows[need-1], true
		}
		free, s.cursor = append(free, rows...), end
		s.taken = len(free) == 0 && (s.taken || unheld > 0)
	}
	if len(free) == 0 {
		return nil, nil
	}
	return []*move.Pick{{Stream: s.Stream, For: c.queue.Name, Rows: free}}, nil
}

// admit gives what a claim got to the scheduler.
func (p *poller) admit(r *round) {
	p.d.tell(func(s *scheduler) {
		for _, pick := range r.picks {
			if pick.Wait > 0 {
				s.throttle(pick.consumer.queue, pick.Wait)
			}
			s.holdGroups(pick.consumer.queue, pick.Picked)
			s.admit(pick.consumer, r.Node, pick.Got, r.Now)
		}
	})
	p.progress += r.Changed
	p.routed(r.Routed)
	p.readInbox()
	now := time.Now()
	for _, pick := range r.picks {
		if p.progress += len(pick.Got) + len(pick.Held); pick.Unbound || pick.Ordered && !pick.stream.ordered {
			p.progress++
		}
		if pick.Sent > 0 {
			p.d.listeners[pick.For].wake.send()
			pick.stream.timer.hurry(now)
		}
		if len(pick.Got)+pick.Sent > 0 {
			pick.consumer.served = p.rounds
		} else if !pick.Cut && !pick.Unbound && !pick.Ordered && r.Changed+len(pick.Held) == 0 && p.streams.rivals > 0 {
			p.streams.lost(pick.stream, now)
		}
		p.streams.claimed(pick, now, !p.d.cfg.Manual)
	}
}

func (p *poller) routed(r move.Routed) {
	p.progress += len(r.Woken)
	p.d.Announce(r.Woken)
	for _, m := range r.TooLarge {
		p.d.cfg.Observer.DeadLetters(m.Queue, 1, m.UID, tables.TooLarge(m.Size, p.d.cfg.MaxBody).Error())
	}
}
