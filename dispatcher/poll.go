package dispatcher

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
)

// The pause after a database error.
const errorPause = 250 * time.Millisecond

// poller finds due rows and claims them. One serves every [Poller], so that they share statements and commits.
type poller struct {
	d     *Dispatcher
	wake  signal
	inbox inbox

	// The rest belongs to its goroutine.
	streams   streams
	others    tables.Claims
	rounds    int
	signalled bool // runs may have new signals
	progress  int  // counts what may lead to a run: messages claimed, routed or let go, and streams set right
}

// inbox is what other goroutines have to tell the poller.
type inbox struct {
	mu        sync.Mutex
	announced map[tables.Stream]bool
	ticked    map[time.Duration]bool
}

func (in *inbox) with(fn func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	fn()
}

func newPoller(d *Dispatcher) *poller {
	p := &poller{d: d, wake: make(signal, 1)}
	p.inbox.announced, p.inbox.ticked = map[tables.Stream]bool{}, map[time.Duration]bool{}
	p.streams = streams{
		all:    map[tables.Stream]*stream{},
		timers: map[int]*pollTimer{},
		consumersOf: func(key tables.Stream) (consumers []*consumer, ordered bool) {
			queues := d.serves.Bindings.Match(key.TableName)
			d.ask(func(s *scheduler) { consumers, ordered = s.consumersOf(key, queues) })
			return consumers, ordered
		},
	}
	if !d.serves.Bindings.HasPatterns() {
		p.streams.tableNames = d.serves.Bindings.AllKeys()
	}
	for _, cfg := range d.cfg.Pollers {
		p.streams.timers[cfg.Ack] = &pollTimer{interval: cfg.Interval, at: time.Now()}
	}
	return p
}

// Tick makes the pollers with this interval look for due rows. It also hands back
// what has waited too long for a worker.
func (d *Dispatcher) Tick(interval time.Duration) {
	d.tell((*scheduler).tick)
	d.poller.inbox.with(func() { d.poller.inbox.ticked[interval] = true })
	d.poller.wake.send()
	for _, l := range d.listeners {
		l.wake.send()
	}
}

// Announce says that rows of these streams have been committed, or are being.
func (d *Dispatcher) Announce(streams []tables.Stream) {
	in := &d.poller.inbox
	in.with(func() {
		for _, key := range streams {
			if !in.announced[key] &&
				(len(d.serves.Bindings.Match(key.TableName)) > 0 || key == move.Signals && d.workflows) {
				in.announced[key] = true
				d.poller.wake.send()
			}
		}
	})
}

// readInbox leaves the streams that rest there, so that their publishers wake nobody.
func (p *poller) readInbox() {
	now := time.Now()
	p.streams.endRests(now)
	p.inbox.with(func() {
		p.signalled = p.signalled || p.inbox.announced[move.Signals] || p.d.workflows && len(p.inbox.ticked) > 0
		delete(p.inbox.announced, move.Signals)
		maps.DeleteFunc(p.inbox.announced, func(key tables.Stream, _ bool) bool { return p.streams.announce(key, now) })
		for interval := range p.inbox.ticked {
			p.streams.tick(interval, now)
		}
		clear(p.inbox.ticked)
	})
}

func (p *poller) run(ctx context.Context) {
	for ctx.Err() == nil {
		switch claimed, err := p.poll(ctx); {
		case err != nil:
			p.d.failed(ctx, "poll", err)
			sleep(ctx, nil, time.Now().Add(errorPause))
		case !claimed:
			sleep(ctx, p.wake, p.streams.wakeAt())
		}
	}
}

// poll does one round, and reports whether it found anything to claim.
func (p *poller) poll(ctx context.Context) (bool, error) {
	p.tend(ctx, p.d.conns.claim)
	p.readInbox()
	if err := p.wakeRuns(ctx); err != nil {
		return false, err
	}
	if err := p.look(ctx, p.streams.dueLook(time.Now())); err != nil {
		return false, err
	}
	if err := p.look(ctx, p.streams.lookAside(time.Now())); err != nil {
		return false, err
	}
	if err := p.advance(ctx); err != nil {
		return false, err
	}
	return p.claim(ctx)
}

func (p *poller) look(ctx context.Context, l look) error {
	wanted := len(l.pollers) > 0
	if wanted {
		p.d.ask(func(s *scheduler) { wanted = !s.stopping })
	}
	if !wanted {
		return nil
	}
	start := time.Now()
	heads, err := move.Heads(ctx, p.d.conns.claim, l.tableNames)
	if err == nil {
		p.streams.found(l, heads, start, time.Now())
		p.readInbox()
	}
	return err
}
