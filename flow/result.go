package flow

import (
	"context"
	"errors"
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
	result, err = decode[Out](ended.Result)
	return result, w.failed("decode the result of", id, err)
}

// waiters is the callers of Result.
type waiters struct {
	looks together.Group[*look]

	mu    sync.Mutex
	byKey map[string][]chan *tables.Run
}

type look struct {
	ref     tables.RunRef
	run     *tables.Run
	pending bool // there is no run, but a message that may start it
}

func (w *workflow) await(ctx context.Context, id string) (*tables.Run, error) {
	conn, ref, err := w.enter(ctx, nil, id)
	if err == nil && conn != nil {
		err = errors.New("it would wait inside a handler's transaction")
	}
	if err != nil {
		return nil, err
	}
	ended, forget := w.waiters.add(id)
	defer forget()
	for {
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
		select {
		case run := <-ended:
			return run, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(resultPoll - time.Since(epoch)%resultPoll): // in step with the other waiters
		}
	}
}

var epoch = time.Now()

func (w *workflow) lookAll(looks []*look) error {
	return w.read(context.Background(), func(x sqldb.Session) error {
		refs := each.Map(looks, func(l *look) tables.RunRef { return l.ref })
		runs, err := tables.ReadRuns(x, refs)
		for _, l := range looks {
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

func (ws *waiters) add(key string) (ended chan *tables.Run, forget func()) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ended = make(chan *tables.Run, 1); ws.byKey == nil {
		ws.byKey = map[string][]chan *tables.Run{}
	}
	ws.byKey[key] = append(ws.byKey[key], ended)
	return ended, func() {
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
}
