package dispatcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/tables"
)

var errGoexit = errors.New("the handler called runtime.Goexit")

// job is a claimed message on its way through this node.
type job struct {
	*tables.Message
	d    *Dispatcher
	seat *seat
	node int64           // the lease that it was claimed under
	ctx  context.Context // that lease's, from the start of the run

	claimed, started time.Time
	expires          time.Time  // zero for never
	overdue          sqldb.Time // how long it had been due when it was claimed

	returned    bool
	transacting bool         // the handler waits for the transaction that will ack it
	inBatch     bool         // it has given its worker back, for a batch
	batched     bool         // and that has begun to run
	acked       bool         // the handler called Ack, or its transaction committed
	awaitAck    func() error // returns the result of Ack
	nacked      error        // the handler called Nack with this
	unsettled   bool         // a result is on its way to the database
	gone        bool         // the row has moved to history
	missed      bool         // a Sync found it gone
	succeeded   bool
	released    bool

	timeout     timeout
	cancelled   atomic.Bool // by an operator
	cancelBatch atomic.Pointer[context.CancelFunc]
}

func (j *job) running() bool { return !j.started.IsZero() && !j.returned }

// gathering reports whether the job is in a batch that has not begun to run.
func (j *job) gathering() bool { return j.inBatch && !j.batched }

// work is a worker. It lives for as long as there are jobs that may start.
func (d *Dispatcher) work(j *job) {
	defer func() {
		if j != nil {
			if j = d.finish(j, errGoexit); j != nil {
				go d.work(j)
			}
		}
	}()
	for j != nil {
		j = d.finish(j, d.run(j))
	}
}

// run delivers a message, and returns what its handler returned.
func (d *Dispatcher) run(j *job) (err error) {
	m, err := d.unpack(j)
	if err != nil {
		return err
	}
	ctx, timeout := &j.timeout, j.seat.queue.Policy.Timeout
	ctx.lease, ctx.deadline = j.ctx, j.started.Add(timeout)
	defer ctx.end()
	if j.cancelled.Load() {
		return errCancelled
	}
	defer recoverAs(&err)
	if err = j.seat.queue.Handlers[j.TableName](work.With[*handlers.Message](ctx, j), m); err == nil {
		return nil
	}
	if !j.inBatch { // a batch has a timeout of its own
		err = noteTimeout(ctx, timeout, err)
	}
	return flatten(err)
}

func noteTimeout(ctx context.Context, timeout time.Duration, err error) error {
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("timed out after %v: %w", timeout, err)
	}
	return err
}

// recoverAs is deferred, and turns a panic into an error.
func recoverAs(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
	}
}

// unpack builds what the handler sees, or says why the message must not run.
func (d *Dispatcher) unpack(j *job) (*handlers.Message, error) {
	m := &handlers.Message{
		UID: j.UID, TableName: j.TableName, Queue: j.seat.queue.Name, Body: []byte(j.Body), Key: j.Key, Remark: j.Remark,
		AckValue: j.Ack, Attempt: j.attempts() + 1, PublishedAt: j.CreatedAt.Std(), Acknowledger: acknowledger{j},
	}
	j.Body = "" // so that it is not kept while the result waits to be settled
	switch {
	case j.Crashes >= maxCrashes:
		return nil, unfit{tables.Dead, fmt.Errorf("%d processes died while they held this message", j.Crashes)}
	case !j.expires.IsZero() && j.started.After(j.expires):
		return nil, unfit{tables.Expired, errors.New("it expired before it could run")}
	case j.Size > d.cfg.MaxBody:
		return nil, unfit{tables.Dead, tables.TooLarge(j.Size, d.cfg.MaxBody)}
	case !utf8.Valid(m.Body):
		return nil, unfit{tables.Dead, errors.New("the body is not valid UTF-8")}
	case j.Headers != "" && json.Unmarshal([]byte(j.Headers), &m.Headers) != nil:
		return nil, unfit{tables.Dead, errors.New("the headers are not a JSON object of strings")}
	}
	return m, nil
}

// finish passes a job's result to the settler, and returns the worker's next job.
// The worker does not wait for the commit.
func (d *Dispatcher) finish(j *job, err error) *job {
	now := time.Now()
	d.mu.Lock()
	if j.nacked != nil {
		err = j.nacked
	}
	acked := j.acked
	// A handler that the node cancelled has not failed.
	interrupted := err != nil && j.ctx.Err() != nil || j.cancelled.Load()
	j.returned, j.gone = true, j.gone || j.cancelled.Load()
	if q := j.seat.queue; q.state.Concurrency > 0 { // its share is free, for this node or another
		d.flush, q.notBefore = true, time.Time{}
		d.pollWake.send()
	}
	var result move.Result
	if !acked && !interrupted {
		result = j.result(err)
		d.record(entry{job: j, result: result})
	}
	j.succeeded = acked || result.Outcome == tables.Done || result.Outcome == tables.Duplicate
	j.count(result)
	d.release(j)
	if j.inBatch {
		j.seat.inBatch.add(j.Message, -1)
		d.inBatch--
	} else {
		d.occupy(j.seat, -1)
		j.seat.cost = average(j.seat.cost, now.Sub(j.started))
	}
	next := d.next(now)
	d.startWorkers(now)
	d.askForMore(j.seat)
	d.mu.Unlock()

	if err != nil && !interrupted {
		d.logFailure(j, acked, result, err)
	}
	return next
}

func (d *Dispatcher) logFailure(j *job, acked bool, r move.Result, err error) {
	about := []any{"queue", j.seat.queue.Name, "table_name", j.TableName, "uid", j.UID}
	switch {
	case acked && !errors.Is(err, handlers.ErrNotAcked) && j.result(err).Outcome != tables.Duplicate:
		d.cfg.Log.Error("handler failed after its ack, so it is not retried", append(about, "error", err)...)
	case acked || r.Error == "": // no failure, or a snooze
	case r.Outcome == "":
		d.cfg.Log.Warn("handler failed", append(about, "attempt", r.Attempts, "ack", r.Ack, "retry_in", r.Delay, "error", r.Error)...)
	default:
		d.cfg.Log.Warn("message given up", append(about, "outcome", r.Outcome, "attempts", r.Attempts, "error", r.Error)...)
	}
}
