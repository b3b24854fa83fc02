package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/sandbox"
)

func Example_errors() {
	ctx := context.Background()
	eng, db, remove := sandbox.Engine(engine.Config{MaxBodyBytes: 16})
	defer remove()

	_, err := eng.Publish(ctx, engine.Raw("note", "a body that is too long"))
	if errors.Is(err, engine.ErrTooLarge) {
		fmt.Println(err)
	}
	_, err = eng.PublishTx(ctx, db, engine.Raw("note", "short"))
	fmt.Println(errors.Is(err, engine.ErrNotInTransaction))
	fmt.Println(errors.Is(eng.PauseQueue(ctx, "sms"), engine.ErrNoQueue))
	// Output:
	// acktable: publish: "note": the body has 23 bytes, over the limit of 16 (MaxBodyBytes)
	// true
	// true
}

func errorOf[T any](_ T, err error) error { return err }

func TestErrorsHaveTheirKindAndNoOther(t *testing.T) {
	each(t, func(r *rig) {
		ctx := r.Context()
		n := r.start(lanes(engine.Lane{Name: "billing"}), on("points", succeed), on("sms", succeed))
		require.NoError(r, r.node(engine.Config{Environment: "staging"}).Migrate(ctx))
		smallPool, _ := r.limitedPool(2)
		byKind := map[error][]error{
			engine.ErrInvalid: {
				errorOf(engine.New(nil, engine.Config{})), errorOf(engine.New(r.sql, engine.Config{Workers: -1})),
				errorOf(engine.New(r.sql, engine.Config{Prefix: "A"})),
				errorOf(engine.ParseConfig([]byte("wrokers: 1"))),
				r.pub.Register(nil), errorOf(n.Publish(ctx, nil)), n.PauseQueue(ctx, ""),
				errorOf(n.Publish(ctx, OrderPaid{}, engine.WithPriority(10))), errorOf(n.Erase(ctx, "")),
				errorOf(n.PublishMany(ctx, orders(2), engine.WithUnique("k", 0))), errorOf(n.Activity(ctx, "", 0)),
				errorOf(n.Search(ctx, engine.Search{State: "lost"})), errorOf(n.Search(ctx, engine.Search{Limit: -1})),
				errorOf(n.Replay(ctx, engine.Filter{All: true, Limit: -1})),
				errorOf(n.Publish(ctx, OrderPaid{}, engine.WithDebounce("", time.Second, time.Second))),
				n.SetSchedule(ctx, engine.Schedule{Name: "close", Cron: "0 9 * * *"}), n.PauseSchedule(ctx, ""),
				n.RenameQueue(ctx, "sms", ""), n.AssignLane(ctx, "", "billing"),
				n.SetGroupLimits(ctx, "sms", "a", engine.Limits{Concurrency: -5}),
				errorOf(n.Propose(ctx, engine.Request{Action: "burn"})), errorOf(engine.DDL("oracle", "", 0)),
				errorOf(n.Search(ctx, engine.Search{Cursor: "?"})), errorOf(n.Backfill(ctx, engine.Backfill{})),
				r.nodeOn(smallPool, engine.Config{}, on("fax", succeed)).Start(ctx),
			},
			engine.ErrTooLarge: {
				errorOf(n.Publish(ctx, engine.Raw("k", strings.Repeat("x", 5<<20)))),
				errorOf(n.Publish(ctx, OrderPaid{}, engine.WithKey(strings.Repeat("k", 192)))),
			},
			engine.ErrEmptyFilter: {
				errorOf(n.Cancel(ctx, engine.Filter{})), errorOf(n.Discard(ctx, engine.Filter{})),
			},
			engine.ErrNotInTransaction: {
				errorOf(n.PublishTx(ctx, r.sql, OrderPaid{})), errorOf(n.Once(ctx, nil, "s", "k")),
			},
			engine.ErrNoSchema:         {errorOf(r.node(engine.Config{Prefix: "other_"}).Stats(ctx))},
			engine.ErrWrongEnvironment: {r.node(engine.Config{}).Start(ctx)},
			engine.ErrNoQueue: {
				n.PauseQueue(ctx, "fax"), errorOf(n.Search(ctx, engine.Search{Queue: "fax"})),
				errorOf(n.RetireQueue(ctx, engine.Retirement{Queue: "sms", TableName: "receipt"})),
				n.UnretireQueue(ctx, "fax", ""), n.RenameQueue(ctx, "fax", "mail"), n.PauseGroup(ctx, "fax", "a"),
				errorOf(n.Backfill(ctx, engine.Backfill{Queue: "fax"})), errorOf(n.Activity(ctx, "fax", time.Hour)),
				errorOf(n.Cancel(ctx, engine.Filter{Queue: "fax"})),
			},
			engine.ErrNoLane: {
				n.PauseLane(ctx, "x"), errorOf(n.Publish(ctx, OrderPaid{}, engine.WithLane("x"))),
				n.ForgetLane(ctx, "x"),
			},
			engine.ErrConflict: {n.RenameQueue(ctx, "points", "sms")},
			engine.ErrNoSchedule: {
				n.ForgetSchedule(ctx, "x"), n.DeleteSchedule(ctx, "x"), errorOf(n.RunSchedule(ctx, "x")),
			},
			engine.ErrNoOperation: {errorOf(n.Confirm(ctx, "x", nil)), errorOf(n.Operation(ctx, "x"))},
			engine.ErrRunning:     {n.Start(ctx), errorOf(n.RunDue(ctx)), n.Register(on("fax", succeed))},
		}
		for kind, errs := range byKind {
			implied := errors.Is(kind, engine.ErrTooLarge) || errors.Is(kind, engine.ErrEmptyFilter)
			for i, err := range errs {
				for other := range byKind {
					want := errors.Is(kind, other) || implied && errors.Is(other, engine.ErrInvalid)
					assert.Equal(r, want, errors.Is(err, other), "%v %d: is %q %q", kind, i, err, other)
				}
			}
		}
	})
}

func TestHandlerLearnsWhyItWasCancelled(t *testing.T) {
	each(t, func(r *rig) {
		var (
			in     inbox
			causes recorder[error]
		)
		held := r.gate()
		n := r.start(engine.Config{StopGrace: time.Millisecond},
			on("points", in.then(func(ctx context.Context, m *handlers.Message) error {
				<-ctx.Done()
				causes.add(context.Cause(ctx))
				return held.wait(ctx, m)
			})))
		first := r.publishMany(orders(2))[0]
		r.awaitDeliveries(&in, 2)
		r.cancel(engine.Filter{UID: first})
		r.until("the cancel", func() bool { return causes.len() == 1 })
		require.ErrorIs(r, n.Stop(r.Context()), engine.ErrUnfinished)
		r.until("the stop", func() bool { return causes.len() == 2 })
		require.ErrorIs(r, causes.all()[0], engine.ErrCancelled)
		require.ErrorIs(r, causes.all()[1], engine.ErrStopped)
	})
}
