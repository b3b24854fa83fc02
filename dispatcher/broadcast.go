package dispatcher

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"time"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
)

// A listener keeps at most this many failed messages, and bytes of them, for a retry.
const maxRetryRows, maxRetryBytes = 10_000, 24 << 20

// listener runs all the messages of one broadcast queue in this process, one at a time. The database knows nothing of
// it, so a process that has gone leaves nothing behind.
type listener struct {
	d        *Dispatcher
	consumer *consumer // which the scheduler does not know
	keyspace string
	wake     signal

	after   int64  // the seq of the last message that it has run
	retries []*job // by their start, which is to come
	kept    load
}

// subscribe has each broadcast queue begin after the messages that have been sent so far.
func (d *Dispatcher) subscribe(ctx context.Context) (err error) {
	d.listeners = map[string]*listener{}
	for _, q := range d.scheduler.queues {
		if q.Broadcast && err == nil {
			l := &listener{d: d, consumer: &consumer{queue: q}, keyspace: q.stored.Keyspace, wake: make(signal, 1)}
			d.listeners[q.Name] = l
			l.after, err = move.LastBroadcast(ctx, d.conns.any(), l.keyspace)
		}
	}
	return err
}

func (d *Dispatcher) listen() {
	var ctx context.Context
	ctx, d.stopListeners = context.WithCancelCause(work.WithStopping(context.Background(), d.stopping))
	for _, l := range d.listeners {
		if !d.cfg.Manual {
			d.listening.Add(1)
			go l.run(ctx)
		}
	}
}

func (l *listener) run(ctx context.Context) {
	defer l.d.listening.Add(-1)
	for {
		_, err := l.catchUp(ctx)
		l.d.failed(ctx, "read broadcasts", err)
		var retry <-chan time.Time
		if len(l.retries) > 0 {
			retry = time.After(max(time.Until(l.retries[0].started), firstRepoll))
		}
		select {
		case <-l.wake:
		case <-retry:
		case <-l.d.stopping:
			return
		}
	}
}

func (l *listener) stopping() bool {
	select {
	case <-l.d.stopping:
		return true
	default:
		return false
	}
}

// catchUp runs the retries that are due and all new messages, and returns how many.
func (l *listener) catchUp(ctx context.Context) (ran int, err error) {
	for !l.stopping() {
		for now := time.Now(); len(l.retries) > 0 && l.retries[0].started.Before(now) && !l.stopping(); ran++ {
			j := l.retries[0]
			l.retries = l.retries[1:]
			l.kept.add(j, -1)
			l.deliver(ctx, j)
		}
		next, err := move.NextBroadcasts(ctx, l.d.conns.any(), l.keyspace, l.after)
		if len(next) == 0 || err != nil {
			return ran, err
		}
		for _, m := range next {
			if l.after, m.Size = m.ID, len(m.Body); l.consumer.queue.Handles(m.TableName) && !l.stopping() {
				l.deliver(ctx, &job{Message: &m, consumer: l.consumer})
				ran++
			}
		}
	}
	return ran, nil
}

func (l *listener) deliver(ctx context.Context, j *job) {
	j.claimed, j.started = time.Now(), time.Now()
	end := l.call(ctx, j)
	r := j.result(end)
	if r.Outcome == "" && (l.kept.rows >= maxRetryRows || l.kept.bytes >= maxRetryBytes) {
		r.Outcome, r.Error = tables.Dead, "too many wait for a retry; "+r.Error
	}
	l.d.ask(func(*scheduler) { j.count(r) })
	if end != nil && ctx.Err() == nil {
		l.d.logFailure(j, false, end, r)
	}
	if r.Outcome == "" {
		j.Attempts, j.Ack, j.started = r.Attempts, r.Ack, time.Now().Add(r.Delay)
		at, _ := slices.BinarySearchFunc(l.retries, j, func(a, b *job) int { return a.started.Compare(b.started) })
		l.retries = slices.Insert(l.retries, at, j)
		l.kept.add(j, +1)
	}
}

// call runs the handler on a goroutine of its own, which it may end or never give back.
func (l *listener) call(ctx context.Context, j *job) *ending {
	q, acks := l.consumer.queue, &localAcks{}
	m, locked := l.d.message(j, acks)
	if locked != nil {
		return endingOf(locked)
	}
	if j.Headers != "" && json.Unmarshal([]byte(j.Headers), &m.Headers) != nil {
		return &ending{unrun: tables.Dead, text: badHeaders}
	}
	limited, cancel := context.WithTimeout(ctx, q.Policy.Timeout)
	defer cancel()
	done := make(chan *ending, 1)
	go func() {
		end := endingOf(errGoexit)
		defer func() { done <- end }()
		err := guarded(func() error { return q.handler(j.TableName)(limited, m) })
		end = endingOf(acks.over(noteTimeout(limited, q.Policy.Timeout, err)))
	}()
	hung := time.NewTimer(q.Policy.Timeout + l.d.cfg.Lease)
	defer hung.Stop()
	select {
	case end := <-done:
		return end
	case <-hung.C:
		l.d.cfg.Observer.Hung(q.Name, j.UID, time.Since(j.started))
		return &ending{unrun: tables.Dead, text: "the handler ignored its timeout"}
	}
}

// localAcks is the [handlers.Acknowledger] of a broadcast, which has nothing to store.
type localAcks struct{ first atomic.Pointer[error] }

func (a *localAcks) Ack() error { return a.decide(nil) }

func (a *localAcks) Nack(reason error) error { return a.decide(cmp.Or(reason, handlers.ErrNotAcked)) }

func (a *localAcks) decide(result error) error {
	if a.first.CompareAndSwap(nil, &result) || result == nil && *a.first.Load() == nil {
		return nil
	}
	return errDecided
}

// over returns what was decided, or else what the handler returned.
func (a *localAcks) over(returned error) error {
	a.first.CompareAndSwap(nil, &returned)
	return *a.first.Load()
}
