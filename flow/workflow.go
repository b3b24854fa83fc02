// Package flow runs durable workflows on an engine's database.
//
// A workflow is a Go function. It is run again from the top whenever it resumes, and each step that has a stored result
// returns that result. So all that it does outside its steps must come out the same each time. Steps are found by name,
// never by position. A run travels as a message of the workflow's queue, so leases, retries, limits, pausing, alerts
// and dead letters are the engine's own.
package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/internal/seal"
	"github.com/acktable/acktable/internal/together"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Workflow is a function whose runs survive crashes and deploys. Register it with the engine in the processes that
// are to run it. Any process can start, signal, cancel and await its runs.
type Workflow[In, Out any] struct {
	*workflow
}

// workflow is a Workflow whose values are JSON.
type workflow struct {
	eng      *engine.Engine
	host     host
	name     string
	deadline time.Duration
	fault    error // for Register to report
	// fn decodes the input, and returns what calls the function with it.
	fn func(input []byte) (func(context.Context) (encoder, error), error)

	starts            together.Group[*move.Start]
	loads, firstLoads together.Group[*load]
	waiters           waiters
}

// host is what workflows need of an engine.
type host interface {
	Store() *sqldb.DB
	MaxBody() int
	Keys() seal.Keys
	Join(ctx context.Context, tx *gorm.DB) (sqldb.Executor, error)
	Keyspace(ctx context.Context, tx sqldb.Executor, queue string) (string, error)
	Draft(ctx context.Context, tx sqldb.Executor, p handlers.Payload, opts []engine.Option,
		store func(*move.Draft) error) error
	Announce(tx sqldb.Executor, streams []tables.Stream)
}

// Option sets something on a workflow.
type Option func(*workflow)

// Deadline undoes each run that has not ended this long after its start. It then fails with [ErrDeadline].
// Like a cancel, it takes effect between steps.
func Deadline(d time.Duration) Option { return func(w *workflow) { w.deadline = d } }

// New makes a workflow. Its name is that of its queue, and the routing key of its runs' messages. Its input and
// result travel as JSON.
//
// If fn returns an error, the run is undone and fails. A panic is retried, so that the next deploy can mend it.
// A process that does not register the workflow may pass nil.
func New[In, Out any](
	eng *engine.Engine, name string, fn func(ctx context.Context, input In) (Out, error), opts ...Option,
) *Workflow[In, Out] {
	w := &workflow{eng: eng, host: eng.Internal(), name: name}
	w.fault = tables.CheckName("the name of the workflow", name)
	for _, opt := range opts {
		opt(w)
	}
	if w.deadline != 0 && w.deadline < time.Millisecond {
		w.fault = fmt.Errorf("the workflow's Deadline is %v; it must be at least 1ms", w.deadline)
	}
	if fn == nil {
		return &Workflow[In, Out]{w}
	}
	w.fn = func(body []byte) (func(context.Context) (encoder, error), error) {
		input, err := decode[In](string(body))
		return func(ctx context.Context) (encoder, error) { return encoding(fn(ctx, input)) }, err
	}
	return &Workflow[In, Out]{w}
}

// Queue implements [handlers.Handler].
func (w *workflow) Queue() string { return w.name }

// TableName implements [handlers.Handler].
func (w *workflow) TableName() string { return w.name }

// Validate is called by Register.
func (w *workflow) Validate() error {
	if w.fn == nil {
		return errors.New("the workflow's function is nil")
	}
	return w.fault
}

// RunsWorkflow tells the engine that the queue's timeout bounds a step, and not a delivery.
func (w *workflow) RunsWorkflow() bool { return true }

// On returns a handler that starts a run for each message with another routing key, with its body as the input.
// The run's id is the message's business key or, if it has none, its uid.
func (w *workflow) On(tableName string) handlers.Handler { return trigger{w, tableName} }

type trigger struct {
	*workflow
	tableName string
}

func (t trigger) TableName() string { return t.tableName }

// Start begins the run with this id, which is also its message's business key. If the workflow has had such a run and
// still keeps it, Start stores nothing and returns no error. With the context of a transactional handler or step, it
// joins that transaction.
func (w *Workflow[In, Out]) Start(ctx context.Context, id string, input In, opts ...engine.Option) error {
	return w.failed("start", id, w.start(ctx, nil, id, encoderOf(input), opts))
}

// StartTx is Start in the caller's transaction, so the run exists if and only if that commits.
func (w *Workflow[In, Out]) StartTx(
	ctx context.Context, tx *gorm.DB, id string, input In, opts ...engine.Option,
) error {
	return w.failed("start", id, w.start(ctx, cmp.Or(tx, noTransaction), id, encoderOf(input), opts))
}

// noTransaction is refused, where nil would mean none is wanted.
var noTransaction = &gorm.DB{}

// enter returns the transaction to write in, or nil for one of the engine's own, and the run's name.
func (w *workflow) enter(
	ctx context.Context, tx *gorm.DB, id string,
) (conn sqldb.Executor, ref tables.RunRef, err error) {
	if id == "" {
		return nil, ref, fault.Invalid.Errorf("the run's id is empty")
	}
	if err := cmp.Or(w.fault, tables.CheckText("the run's id", id, tables.MaxKey)); err != nil {
		return nil, ref, fault.Invalid.Mark(err)
	}
	if conn, err = w.host.Join(ctx, tx); err == nil {
		ref.Key = id
		ref.Workflow, err = w.host.Keyspace(ctx, conn, w.name)
	}
	return conn, ref, err
}

func (w *workflow) start(ctx context.Context, tx *gorm.DB, id string, input encoder, opts []engine.Option) error {
	conn, ref, err := w.enter(ctx, tx, id)
	if err != nil {
		return err
	}
	return w.draft(ctx, conn, ref, input, opts, func(s *move.Start) error {
		if conn == nil {
			w.waiters.expect(id)
			err := w.starts.Do(ctx, s, w.startAll)
			if err != nil || !s.Fresh {
				w.waiters.doubt(id)
			}
			return err
		}
		if tx != nil && tx.DryRun {
			return nil
		}
		err := move.StartRuns(w.host.Store().In(ctx, conn), []*move.Start{s})
		if err == nil {
			w.host.Announce(conn, []tables.Stream{s.Message.Stream()})
		}
		return err
	})
}

// draft passes a run that is ready to be stored to store. Its message goes to the workflow's queue alone.
func (w *workflow) draft(ctx context.Context, conn sqldb.Executor, ref tables.RunRef, input encoder,
	opts []engine.Option,
	store func(*move.Start) error) error {
	body, err := input("the input", w.host.MaxBody())
	if err != nil {
		return err
	}
	return w.host.Draft(ctx, conn, engine.Raw(w.name, body),
		append(slices.Clip(opts), engine.WithKey(ref.Key)), func(d *move.Draft) error {
			if d.Queue = w.name; d.UniqueKey != "" {
				return fault.Invalid.Errorf("a run takes no unique key, since its id is one")
			}
			s := &move.Start{Run: tables.Run{RunRef: ref}, Message: d}
			if d.Delay > 0 || d.DueAt != 0 {
				s.State, s.WaitsFor = tables.RunWaiting, tables.ForStart
			}
			return store(s)
		})
}

func (w *workflow) startAll(starts []*move.Start) error {
	ctx, cancel := context.WithTimeout(context.Background(), sqldb.Timeout)
	defer cancel()
	err := w.host.Store().Write(ctx, func(x sqldb.Session) error { return move.StartRuns(x, starts) })
	if err == nil {
		w.host.Announce(nil, streamsOf(starts))
	}
	return err
}

func streamsOf(starts []*move.Start) []tables.Stream {
	return slices.Compact(each.Map(starts, func(s *move.Start) tables.Stream { return s.Message.Stream() }))
}

// Signal gives a value to the run's [Wait] with this name. A signal that comes early is kept, even from before the
// run's start. Of several with one name the first counts, unless it does not decode.
func (w *workflow) Signal(ctx context.Context, id, name string, value any) error {
	return w.failed("signal", id, w.signal(ctx, nil, id, name, value))
}

// SignalTx is Signal in the caller's transaction.
func (w *workflow) SignalTx(ctx context.Context, tx *gorm.DB, id, name string, value any) error {
	return w.failed("signal", id, w.signal(ctx, cmp.Or(tx, noTransaction), id, name, value))
}

func (w *workflow) signal(ctx context.Context, tx *gorm.DB, id, name string, value any) error {
	body, err := encoderOf(value)("the signal", w.host.MaxBody())
	if err = cmp.Or(checkName(name), err); err != nil {
		return err
	}
	conn, ref, err := w.enter(ctx, tx, id)
	if err != nil || tx != nil && tx.DryRun {
		return err
	}
	s, woken := tables.Signal{RunRef: ref, Name: name, Body: w.host.Keys().Seal(body)}, []tables.Stream{move.Signals}
	if conn == nil {
		woken, err = move.Send(ctx, w.host.Store(), s)
	} else {
		err = move.SendIn(w.host.Store().In(ctx, conn), s)
	}
	if err == nil {
		w.host.Announce(conn, woken)
	}
	return err
}

// Cancel asks a run to stop before its next step. It then cancels its children, waits for them, and undoes. A run that
// needs no further step ends as it would have, which Result tells. If there is no such run, the error is [ErrNoRun].
func (w *workflow) Cancel(ctx context.Context, id string) error {
	conn, ref, err := w.enter(ctx, nil, id)
	cancel := func(x sqldb.Session) error {
		runs, err := tables.ReadRuns(x, []tables.RunRef{ref})
		if err == nil && runs[ref] == nil {
			err = ErrNoRun
		}
		if err != nil || runs[ref].State.Final() {
			return err
		}
		return move.CancelRuns(x, []tables.RunRef{ref})
	}
	if err == nil && conn != nil {
		err = cancel(w.host.Store().In(ctx, conn))
	} else if err == nil {
		err = w.host.Store().Write(ctx, cancel)
	}
	if err == nil {
		w.host.Announce(conn, []tables.Stream{move.Signals})
	}
	return w.failed("cancel", id, err)
}

func (w *workflow) failed(operation, id string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("acktable: %s run %.191q of %.100q: %w", operation, id, w.name, err)
}
