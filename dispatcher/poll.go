package dispatcher

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/acktable/acktable/tables/move"

	"github.com/acktable/acktable/tables"
)

const (
	// After activity a poller looks again at once, and then half as often each time.
	firstRepoll, lastRepoll = 2 * time.Millisecond, 64 * time.Millisecond
	// Ids commit out of order, so even a busy stream is read from its head this often.
	rewindEvery = time.Second
	// A peek is followed by a pause of this many times its own length, up to a second.
	peekPause = 9
	// While a poller works off a backlog, it looks for other routing keys this often.
	glanceEvery = 20 * time.Millisecond
	// The pause after a database error.
	errorPause = 250 * time.Millisecond
)

// stream is this node's place in one stream of the table.
type stream struct {
	tables.Stream
	seats   []*seat             // the queues here that may take its rows
	unbound map[*seat]time.Time // when each was last found to have lost its binding
	ready   bool                // it may have free rows after the cursor
	resting bool                // for more rows to gather
	ordered bool                // its routing key has an ordered queue, so it is sequenced and not scanned
	window  int                 // rows for the next sequencing, if more than usual

	// The cursor is only a hint, which spares a scan the rows deleted under an old
	// snapshot. Only the poll loop touches these two.
	cursor  tables.Position
	rewound time.Time
}

// stream returns nil for a stream that this node does not serve.
func (d *Dispatcher) stream(key tables.Stream) *stream {
	if s := d.streams[key]; s != nil {
		return s
	}
	p := d.poller(key.Poller)
	if p == nil {
		return nil
	}
	s := &stream{Stream: key, unbound: map[*seat]time.Time{}, cursor: tables.Before(math.MinInt64)}
	for _, queue := range d.serves.Bindings.Match(key.TableName) {
		if key.Queue == "" || d.stored.Current(key.Queue) == queue || key.Queue == queue {
			s.seats = append(s.seats, p.seats[queue])
			p.seats[queue].expect()
		}
	}
	s.ordered = key.Queue == "" && slices.ContainsFunc(s.seats, func(s *seat) bool { return s.queue.state.Order != "" })
	if len(s.seats) == 0 {
		return nil
	}
	d.streams[key] = s
	return s
}

func (d *Dispatcher) poller(ack int) *poller {
	for _, p := range d.pollers {
		if p.Ack == ack {
			return p
		}
	}
	return nil
}

// Tick makes the pollers with this interval look for due rows. It also hands back
// what has waited too long for a worker.
func (d *Dispatcher) Tick(interval time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.handBack(time.Now().Add(-maxWait))
	for _, p := range d.pollers {
		if p.Interval == interval {
			p.peekAt = time.Now()
		}
	}
	d.pollWake.send()
}

// Announce says that rows of these streams have been committed, or are being.
func (d *Dispatcher) Announce(streams []tables.Stream) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, key := range streams {
		if s := d.stream(key); s != nil {
			if s.ready = true; !s.resting { // or else the end of its rest does this
				s.seats[0].poller.hurry()
				d.pollWake.send()
			}
		}
	}
}

// hurry starts the quick re-polls, since more is likely to follow.
func (p *poller) hurry() {
	p.repoll = firstRepoll
	if soon := time.Now().Add(firstRepoll); p.peekAt.IsZero() || soon.Before(p.peekAt) {
		p.peekAt = soon
	}
}

// poll is the loop that serves all pollers, so that they share statements and commits.
func (d *Dispatcher) poll(ctx context.Context) {
	for ctx.Err() == nil {
		switch claimed, err := d.pollOnce(ctx); {
		case err != nil:
			if !errors.Is(err, move.ErrSuperseded) { // which the next heartbeat deals with
				d.failed(ctx, "poll", err)
			}
			sleep(ctx, nil, time.Now().Add(errorPause))
		case !claimed:
			sleep(ctx, d.pollWake, d.peekTime())
		}
	}
}

func (d *Dispatcher) pollOnce(ctx context.Context) (claimed bool, err error) {
	if err := d.peek(ctx); err != nil {
		return false, err
	}
	if err := d.glance(ctx); err != nil {
		return false, err
	}
	if err := d.advance(ctx); err != nil {
		return false, err
	}
	return d.claim(ctx)
}

// peekTime is when to peek next, or zero if no poller has asked.
func (d *Dispatcher) peekTime() (at time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.pollers {
		if !d.stopping && !p.peekAt.IsZero() && (at.IsZero() || p.peekAt.Before(at)) {
			at = p.peekAt
		}
	}
	if !at.IsZero() && at.Before(d.peeks.next) {
		return d.peeks.next
	}
	return at
}

// peek finds the streams with due rows, for the pollers whose time has come.
func (d *Dispatcher) peek(ctx context.Context) error {
	at, now := d.peekTime(), time.Now()
	if at.IsZero() || at.After(now) {
		return nil
	}
	return d.look(ctx, d.tableNames, d.duePollers(now), &d.peeks)
}

// glance is a peek between ticks, which leaves out the routing keys with a backlog: it is
// their deleted rows that make a peek slow.
func (d *Dispatcher) glance(ctx context.Context) error {
	if d.draining == 0 || time.Now().Before(d.glances.next.Add(glanceEvery)) {
		return nil
	}
	pollers, skip := map[int]bool{}, map[string]bool{}
	d.mu.Lock()
	for _, s := range d.streams {
		skip[s.TableName] = skip[s.TableName] || s.ready
	}
	d.mu.Unlock()
	for _, p := range d.pollers {
		pollers[p.Ack] = p.Interval <= d.draining
	}
	d.draining = 0
	tableNames := slices.DeleteFunc(slices.Clone(d.tableNames), func(name string) bool { return skip[name] })
	if len(tableNames) == 0 {
		return nil
	}
	return d.look(ctx, tableNames, pollers, &d.glances)
}

// pace keeps a repeated query from taking over a tenth of the time. One slow run is no
// reason to pause, since it has had the statistics refreshed.
type pace struct {
	took time.Duration
	next time.Time
}

func (p *pace) ran(took time.Duration) {
	p.took, p.next = took, time.Now().Add(min(peekPause*min(took, p.took), time.Second))
}

// look marks as ready those streams of some routing keys and pollers that have due rows.
func (d *Dispatcher) look(ctx context.Context, tableNames []string, pollers map[int]bool, pace *pace) error {
	start := time.Now()
	heads, err := move.Heads(ctx, d.claimConn, tableNames)
	if err != nil {
		return err
	}
	pace.ran(time.Since(start))

	d.mu.Lock()
	defer d.mu.Unlock()
	for _, head := range heads {
		s := d.stream(head.Stream)
		if s == nil || !pollers[head.Poller] {
			continue
		}
		if !s.ready || s.resting || start.Sub(s.rewound) > rewindEvery {
			s.cursor, s.rewound = tables.Before(head.DueAt), start
		}
		s.ready = true
	}
	return nil
}

// duePollers returns the pollers that want a peek, and plans their next ones.
func (d *Dispatcher) duePollers(now time.Time) map[int]bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	due := map[int]bool{}
	for _, p := range d.pollers {
		if p.peekAt.IsZero() || p.peekAt.After(now) {
			continue
		}
		due[p.Ack], p.peekAt = true, time.Time{}
		if p.repoll > 0 && p.repoll < lastRepoll {
			p.repoll *= 2
			p.peekAt = now.Add(p.repoll)
		}
	}
	return due
}
