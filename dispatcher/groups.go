package dispatcher

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
)

// One scan reads this many groups apart, and one pick makes this many scans of a stream.
const groupsPerScan, scansPerPick = 32, 6

// findGroups reports whether a consumer must choose between the groups of some streams. While it keeps up with all
// of them it need not, and takes rows as they fall due.
func (p *poller) findGroups(ctx context.Context, c *consumer, streams []*stream, holds bool) (bool, error) {
	if !holds && !slices.ContainsFunc(streams, func(s *stream) bool { return s.grouped || s.turns.named() }) {
		return false, nil
	}
	choose := holds
	for _, s := range streams {
		if holds || c.backlog || s.turns.named() || s.turns.idleAt.IsZero() {
			if err := p.search(ctx, c, s); err != nil {
				return false, err
			}
		}
		choose = choose || s.turns.named()
	}
	return choose, nil
}

// search goes on with a stream's lap, if it is time.
func (p *poller) search(ctx context.Context, c *consumer, s *stream) (err error) {
	var heads []tables.GroupHead
	start := time.Now()
	if !s.turns.searchAt(start, p.servable(c, s, groupsPage/2)).Equal(start) {
		return nil
	}
	if s.grouped {
		heads, err = move.Groups(ctx, p.d.conns.claim, s.Stream, s.turns.after, groupsPage)
	}
	if err == nil {
		s.turns.found(heads, start, time.Now())
	}
	return err
}

// servable counts, up to a number, the groups of a stream that are not held.
func (p *poller) servable(c *consumer, s *stream, most int) (n int) {
	p.d.ask(func(sc *scheduler) {
		n = len(s.turns.next(most, func(t *turn) bool { return !sc.holdsGroup(c.queue, t.group) }))
	})
	return n
}

// choice is one pick between groups in the making.
type choice struct {
	*poller
	round    *round
	consumer *consumer
	left     int
	loads    map[string]int // each group's messages on this node
	full     map[*turn]bool // with all the rows that its limits are likely to admit
	picks    map[*stream]*pick
}

// byGroup shares some room between the groups of streams that have one priority.
func (p *poller) byGroup(ctx context.Context, r *round, c *consumer, streams []*stream, limit int) ([]pick, error) {
	ch := &choice{poller: p, round: r, consumer: c, left: limit, full: map[*turn]bool{}, picks: map[*stream]*pick{}}
	p.d.ask(func(s *scheduler) { ch.loads = s.loads(c.queue) })
	for scan, small := 0, false; scan < scansPerPick && ch.left > 0; scan++ {
		var hands []*hand
		for _, s := range streams {
			more, err := ch.read(ctx, s, max(groupsPerScan/len(streams), 2), small)
			if err != nil {
				return nil, err
			}
			hands = append(hands, more...)
		}
		if len(hands) == 0 {
			break
		}
		small = ch.take(hands, scan == scansPerPick-1) >= len(hands)/2
	}
	var picks []pick
	for _, s := range streams {
		found, err := ch.picksOf(ctx, s)
		if err != nil {
			return nil, err
		}
		picks = append(picks, found...)
		servable := p.servable(c, s, groupsPage/2)
		s.searchAt = s.turns.searchAt(time.Now(), servable)
		s.ready = len(s.turns.byGroup) > 0 || !s.searchAt.IsZero()
		if ch.left > 0 && (servable > 0 || s.turns.after != "") {
			p.progress++
			s.searchAt = earlier(s.searchAt, time.Now().Add(firstRepoll))
		}
	}
	return picks, nil
}

// read scans the next few groups of a stream. While groups turn out to be small, it scans a run of many instead.
func (ch *choice) read(ctx context.Context, s *stream, few int, small bool) ([]*hand, error) {
	var next, run []*turn
	ch.d.ask(func(sc *scheduler) {
		servable := func(t *turn) bool { return !ch.full[t] && !sc.holdsGroup(ch.consumer.queue, t.group) }
		if next = s.turns.next(few, servable); small {
			run = s.turns.run(ch.left, servable)
		}
	})
	var spans []move.Span
	if len(run) > groupsPerScan {
		next, spans = run, []move.Span{{Group: run[0].group, Last: run[len(run)-1].group, Limit: max(ch.left, 256)}}
	} else {
		for _, t := range next {
			wanted := min(ch.left, ch.left/len(next)+8)
			if t.most > 0 {
				wanted = min(wanted, t.most)
			}
			spans = append(spans, move.Span{Group: t.group, After: t.cursor, Limit: wanted + 8 + t.beyond})
		}
	}
	if len(spans) == 0 {
		return nil, nil
	}
	rows, err := move.ScanGroups(ctx, ch.d.conns.claim, s.Stream, spans)
	if err != nil {
		return nil, err
	}
	hands := handsOf(s, next, spans, rows)
	free, err := ch.freeTest(ctx, ch.round, len(rows) > 0)
	ch.d.ask(func(sc *scheduler) {
		for _, h := range hands {
			read := len(h.rows)
			h.rows = slices.DeleteFunc(h.rows, func(at tables.Position) bool { return sc.holds(at.ID) || !free(at) })
			h.beyond = min(4*(read-len(h.rows)), 4*claimRows)
		}
	})
	return hands, err
}

// handsOf sorts what a scan found by group. It leaves out the groups that a run did not reach.
func handsOf(s *stream, turns []*turn, spans []move.Span, rows []move.GroupRow) (hands []*hand) {
	byGroup := make(map[string][]tables.Position, len(turns))
	for _, row := range rows {
		if row.Due {
			byGroup[row.Group] = append(byGroup[row.Group], row.Position)
		}
	}
	for i, t := range turns {
		h := &hand{turn: t, stream: s, rows: byGroup[t.group], end: t.cursor}
		if len(h.rows) > 0 {
			h.end = h.rows[len(h.rows)-1]
		}
		switch {
		case spans[0].Last == "":
			h.dry = len(h.rows) < spans[i].Limit
		case len(rows) < spans[0].Limit || t.group < rows[len(rows)-1].Group:
			h.dry = true
		case t.group == rows[len(rows)-1].Group:
			h.dry, h.enough = !rows[len(rows)-1].Due, true
		default:
			return hands
		}
		hands = append(hands, h)
	}
	return hands
}

// take deals rows from hands to the picks, and moves the cursors. It returns how many groups have run dry.
func (ch *choice) take(hands []*hand, last bool) (ranDry int) {
	for _, h := range hands {
		if h.enough = h.enough || last; h.most > 0 && len(h.rows) >= h.most {
			h.dry = h.dry && len(h.rows) == h.most
			h.rows, h.end, h.enough, ch.full[h.turn] = h.rows[:h.most], h.rows[h.most-1], true, true
		}
	}
	next := map[*hand]int{}
	for _, h := range deal(hands, ch.loads, ch.left) {
		one := ch.picks[h.stream]
		if one == nil {
			one = &pick{Pick: &move.Pick{Stream: h.stream.Stream, For: ch.consumer.queue.Name}, stream: h.stream}
			one.from, one.groups, ch.picks[h.stream] = h.stream.cursor, map[string]tables.Position{}, one
		}
		if _, seen := one.groups[h.group]; !seen {
			one.groups[h.group] = h.cursor
		}
		one.Rows = append(one.Rows, h.rows[next[h]])
		next[h]++
		ch.left--
	}
	served, dry := map[*stream][]*turn{}, map[*stream][]*turn{}
	for _, h := range hands {
		if h.dealt == len(h.rows) {
			h.cursor = h.end
		} else if h.dry = false; h.dealt > 0 {
			h.cursor = h.rows[h.dealt-1]
		}
		if h.dry {
			dry[h.stream], ranDry = append(dry[h.stream], h.turn), ranDry+1
		} else if h.dealt > 0 {
			served[h.stream] = append(served[h.stream], h.turn)
		}
	}
	for i, h := range hands {
		if i == 0 || h.stream != hands[i-1].stream {
			h.stream.turns.advance(served[h.stream], dry[h.stream])
		}
	}
	return ranDry
}

// picksOf returns what was chosen from a stream, once it has its place in any order.
func (ch *choice) picksOf(ctx context.Context, s *stream) (picks []pick, err error) {
	one := ch.picks[s]
	if one == nil {
		return nil, nil
	}
	if one.dry = ch.left > 0; !s.ordered {
		return []pick{*one}, nil
	}
	step, err := ch.runSequence(ctx, ch.round, ch.consumer, s, len(one.Rows), one.Rows)
	one.putBack(time.Now()) // since it may have taken their predecessors instead
	for _, sequenced := range step.Picks {
		one.Pick = sequenced
		picks = append(picks, *one)
	}
	return picks, err
}

// putBack has all the groups of a pick read again.
func (p pick) putBack(now time.Time) {
	for group, from := range p.groups {
		p.stream.turns.putBack(group, from, now)
	}
}

// held takes in which groups a claim has refused. Next time each gets a little more than it was just admitted.
func (p pick) held(now time.Time) {
	if len(p.groups)+len(p.Held) == 0 {
		return
	}
	got := map[string]int{}
	for _, m := range p.Got {
		got[m.Group]++
	}
	for group := range p.groups {
		if t := p.stream.turns.byGroup[group]; t != nil && t.most > 0 && got[group] == t.most {
			t.most *= 2
		}
	}
	for group := range p.Held {
		from, chosen := p.groups[group]
		if !chosen {
			from, p.stream.turns.stale = tables.Before(math.MinInt64), true
		}
		p.stream.turns.putBack(group, from, now).most = got[group] + 2
		p.stream.ready = true
	}
}
