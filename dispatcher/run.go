package dispatcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
)

const badHeaders = "the headers are not a JSON object of strings"

var errGoexit = errors.New("the handler called runtime.Goexit")

// work is a worker. It lives for as long as there are jobs that may start.
func (d *Dispatcher) work(j *job) {
	defer func() {
		if j != nil {
			if j = d.finish(j, endingOf(errGoexit)); j != nil {
				go d.work(j)
			}
		}
	}()
	for j != nil {
		j = d.finish(j, d.run(j))
	}
}

// run delivers a message, and returns how that ended: nil for a success.
func (d *Dispatcher) run(j *job) *ending {
	v, q := &j.delivery, j.consumer.queue
	v.d, v.job, v.deadline = d, j, j.started.Add(q.Policy.Timeout)
	if q.Workflow {
		v.deadline = j.started.Add(endless)
	}
	defer v.endContext()
	m, unfit := d.unpack(j)
	if unfit != nil || v.current() == cancelled {
		return unfit
	}
	err := guarded(func() error { return q.handler(j.TableName)(v, m) })
	if err != nil && v.batchCall.Load() == nil { // a batch has a timeout of its own
		err = noteTimeout(v, q.Policy.Timeout, err)
	}
	return endingOf(err)
}

// guarded turns a panic into an error.
func guarded(fn func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return fn()
}

func noteTimeout(ctx context.Context, timeout time.Duration, err error) error {
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("timed out after %v: %w", timeout, err)
	}
	return err
}

// message is what a handler sees, but for the headers. It has no body if that cannot be decrypted.
func (d *Dispatcher) message(j *job, acks handlers.Acknowledger) (*handlers.Message, error) {
	body, err := d.cfg.Keys.Open(j.Body)
	if err != nil {
		err = fmt.Errorf("the body: %w", err)
	}
	return &handlers.Message{
		UID: j.UID, TableName: j.TableName, Queue: j.consumer.queue.Name, Body: []byte(body), Key: j.Key,
		Group: j.Group, Remark: j.Remark, AckValue: j.Ack, Attempt: j.attempts() + 1, PublishedAt: j.CreatedAt.Std(),
		LastAttempt: j.lastAttempt(), Acknowledger: acks,
	}, err
}

// unpack builds what the handler sees, or says why the message must not run.
func (d *Dispatcher) unpack(j *job) (*handlers.Message, *ending) {
	m, locked := d.message(j, acknowledger{&j.delivery})
	j.Body = "" // so that it is not kept while the result waits to be settled
	outcome, why := tables.Dead, ""
	switch {
	case j.Crashes >= maxCrashes:
		why = fmt.Sprintf("%d processes died while they held this message", j.Crashes)
	case !j.expires.IsZero() && j.started.After(j.expires):
		outcome, why = tables.Expired, "it expired before it could run"
	case j.Size > d.cfg.MaxBody:
		why = tables.TooLarge(j.Size, d.cfg.MaxBody).Error()
	case !utf8.Valid(m.Body):
		why = "the body is not valid UTF-8"
	case j.Headers != "" && json.Unmarshal([]byte(j.Headers), &m.Headers) != nil:
		why = badHeaders
	default:
		return m, endingOf(locked)
	}
	return nil, &ending{unrun: outcome, text: why}
}

// finish passes a job's result to the settler, and returns the worker's next job.
// The worker does not wait for the commit.
func (d *Dispatcher) finish(j *job, end *ending) *job {
	decided := j.delivery.close()
	if decided.kind == nacked {
		end = decided.reason
	}
	// A handler that the node cancelled has not failed.
	interrupted := end != nil && j.lease.Err() != nil
	result, settle := move.Result{}, false
	var change *move.RunChange
	switch {
	case decided.kind == cancelled:
		result.Outcome = tables.Cancelled
	case decided.kind == acked && (decided.recorded == nil || decided.recorded() == nil):
		result.Outcome = tables.Done
	case decided.kind != acked && !interrupted && j.delivery.exit != nil:
		result, settle, change = j.resultOfRun(end, j.delivery.exit), true, j.delivery.exit.Change
	case decided.kind != acked && !interrupted:
		result, settle = j.result(end), true
	}
	next := d.step(func(s *scheduler) {
		s.returned(j, result, settle)
		s.observe(j, end, result)
	})
	if settle {
		d.settler.add(entry{job: j, result: result, run: change})
	}
	if end != nil && !interrupted {
		d.logFailure(j, decided.kind == acked, end, result)
	}
	return next
}

func (d *Dispatcher) logFailure(j *job, acked bool, end *ending, r move.Result) {
	queue := j.consumer.queue.Name
	write := func(level slog.Level, line string, more ...any) {
		if d.failures.admits(time.Now(), failureKind{queue: queue, level: level, line: line}, end.text) {
			about := []any{"queue", queue, "table_name", j.TableName, "uid", j.UID}
			d.cfg.Log.Log(context.Background(), level, line, slices.Concat(about, more, []any{"error", end.text})...)
		}
	}
	if end.locked {
		d.cfg.Observer.Undecryptable(queue, j.UID, end.text)
	}
	switch {
	case acked && end.text != handlers.ErrNotAcked.Error() && end.action != handlers.ActionDuplicate:
		write(slog.LevelError, "handler failed after its ack, so it is not retried")
	case r.Error == "": // no failure, or a snooze
	case r.Outcome == "":
		write(slog.LevelWarn, "handler failed", "attempt", r.Attempts, "ack", r.Ack, "retry_in", r.Delay)
	default:
		write(slog.LevelWarn, "message given up", "outcome", r.Outcome, "attempts", r.Attempts)
	}
}
