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
	from      tables.Position // the cursor before them
	dry       bool            // the scan reached the end of the stream
	announced bool            // by this process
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
	for _, s := range streams {
		limit := want.limit(s.Crashes)
		if limit == 0 || isSuspect(s.Crashes) && r.suspect {
			continue
		}
		find, from, announced, n := p.scan, s.cursor, s.announced, 0
		if s.ordered {
			find = p.sequence
		}
		found, err := find(ctx, r, c, s, limit)
		if s.announced = false; err != nil {
			return err
		}
		for _, one := range found {
			n += len(one.Rows)
			dry := !s.ordered && len(one.Rows) < limit
			r.Picks = append(r.Picks, one)
			r.picks = append(r.picks, pick{one, c, s, from, dry, announced, want.limited})
		}
		r.rows += n
		r.promised[c.pool] += min(n, want.startable)
		r.suspect = r.suspect || n > 0 && isSuspect(s.Crashes)
		want.room, want.startable = want.room-n, max(want.startable-n, 0)
		if s.Crashes == 1 && n == limit {
			break // claiming others ahead would leave no worker free for the rest of these
		}
	}
	c.backlog = want.room == 0
	return nil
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
		if unheld > 0 && !own && p.others.Nodes > 0 && !r.readOthers {
			if p.others, err = move.Others(ctx, p.d.conns.claim, r.Node); err != nil {
				return nil, err
			}
			r.readOthers = true
		}
		rows = slices.DeleteFunc(rows, func(at tables.Position) bool { return p.others.IDs.Has(at.ID) })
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
			s.admit(pick.consumer, r.Node, pick.Got, r.Now)
		}
	})
	p.progress += r.Changed
	p.routed(r.Routed)
	p.readInbox()
	now := time.Now()
	for _, pick := range r.picks {
		if p.progress += len(pick.Got); pick.Unbound || pick.Ordered && !pick.stream.ordered {
			p.progress++
		}
		if len(pick.Got) > 0 {
			pick.consumer.served = p.rounds
		} else if !pick.Cut && !pick.Unbound && !pick.Ordered && r.Changed == 0 && p.streams.rivals > 0 {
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
