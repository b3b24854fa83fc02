package flow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/internal/together"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// How often the runs that are awaited are read, all in one statement. A run that ends in this process is not waited
// for.
const resultPoll = 100 * time.Millisecond

// Result waits for a run to end, wherever it runs, and returns what its function returned. If it failed or was
// cancelled, the error is an [*Error]. If there is no such run and no message to start it, the error is [ErrNoRun].
func (w *Workflow[In, Out]) Result(ctx context.Context, id string) (result Out, err error) {
	ended, err := w.await(ctx, id)
	if err != nil {
		return result, w.failed("await", id, err)
	}
	if err := errorOfRun(ended); err != nil {
		return result, err
	}
	result, err = resultOf[Out](w.host.Keys(), ended)
	return result, w.failed("decode the result of", id, err)
}

// waiters is the callers of Result.
type waiters struct {
	looks together.Group[*look]

	mu    sync.Mutex
	byKey map[string][]chan *tables.Run
	// The runs that this process has just started and has not seen end. Result need not look at them at once.
	started map[string]time.Time
	swept   time.Time
}

type look struct {
	ref     tables.RunRef
	run     *tables.Run
	pending bool // the run has not ended, or there is a message that may start it
}

func (w *workflow) await(ctx context.Context, id string) (*tables.Run, error) {
	conn, ref, err := w.enter(ctx, nil, id)
	if err == nil && conn != nil {
		err = errors.New("it would wait inside a handler's transaction")
	}
	if err != nil {
		return nil, err
	}
	ended, underWay, forget := w.waiters.add(id)
	defer forget()
	for ; ; underWay = true {
		if underWay {
			select {
			case run := <-ended:
				return run, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-time.After(resultPoll - time.Since(epoch)%resultPoll): // in step with the other waiters
			}
		}
		l := &look{ref: ref}
		switch err := w.waiters.looks.Do(ctx, l, w.lookAll); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil: // the run outlives an outage, and so does the wait
		case l.run == nil && !l.pending:
			return nil, ErrNoRun
		case l.run != nil && l.run.State.Final():
			return l.run, nil
		}
	}
}

var epoch = time.Now()

func (w *workflow) lookAll(looks []*look) error {
	return w.read(context.Background(), func(x sqldb.Session) error {
		refOf := func(l *look) tables.RunRef { return l.ref }
		live, err := tables.LiveRuns(x, each.Map(looks, refOf))
		if err != nil {
			return err
		}
		others := slices.DeleteFunc(slices.Clone(looks), func(l *look) bool {
			l.pending = live[l.ref]
			return l.pending
		})
		runs, err := tables.ReadRuns(x, each.Map(others, refOf))
		for _, l := range others {
			if l.run = runs[l.ref]; l.run == nil && err == nil {
				// One statement, since the message may meanwhile get its run and end.
				err = x.SQL(`SELECT true FROM ack_message m WHERE biz_key = ? AND biz_key <> ''
					AND (NULLIF(m.queue, '') = ? OR NULLIF(m.queue, '') IS NULL AND (NULLIF(m.table_name, '') = ? OR
						(SELECT 1 FROM ack_binding b WHERE b.table_name = m.table_name AND b.queue = ?) IS NOT NULL))
					UNION ALL SELECT true FROM ack_run WHERE run_key = ? AND workflow = ? LIMIT 1`,
					l.ref.Key, w.name, w.name, w.name, l.ref.Key, l.ref.Workflow).Scan(&l.pending)
			}
		}
		return err
	})
}

// expect comes before the commit of a start, and so before its run can end.
func (ws *waiters) expect(key string) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	now := time.Now()
	if ws.started == nil {
		ws.started = map[string]time.Time{}
	} else if now.Sub(ws.swept) > resultPoll {
		ws.swept = now
		maps.DeleteFunc(ws.started, func(_ string, at time.Time) bool { return now.Sub(at) > resultPoll })
	}
	ws.started[key] = now
}

// doubt follows a start that may have stored no run.
func (ws *waiters) doubt(key string) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	delete(ws.started, key)
}

func (ws *waiters) add(key string) (ended chan *tables.Run, underWay bool, forget func()) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ended = make(chan *tables.Run, 1); ws.byKey == nil {
		ws.byKey = map[string][]chan *tables.Run{}
	}
	ws.byKey[key] = append(ws.byKey[key], ended)
	return ended, time.Since(ws.started[key]) < resultPoll, func() {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		ws.byKey[key] = slices.DeleteFunc(ws.byKey[key], func(c chan *tables.Run) bool { return c == ended })
		if len(ws.byKey[key]) == 0 {
			delete(ws.byKey, key)
		}
	}
}

func (ws *waiters) tell(run *tables.Run) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, ended := range ws.byKey[run.Key] {
		ended <- run
	}
	delete(ws.byKey, run.Key)
	delete(ws.started, run.Key)
}
