package flow_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

// manual registers the workflow "w" with an engine that runs it only when asked.
func (r *rig) manual(cfg engine.Config, fn function) (w *workflow, eng *engine.Engine, runDue func()) {
	eng = r.engine(cfg)
	w = flow.New(eng, "w", fn)
	require.NoError(r, eng.Register(w))
	return w, eng, func() { must(eng.RunDue(r.ctx)) }
}

func onRun(action engine.Action, id, signal, value string) engine.Request {
	return engine.Request{Action: action, Filter: engine.Filter{Queue: "w", Key: id}, Signal: signal, Value: value}
}

func TestOperatorsSignalAndCancelOneRunOnce(t *testing.T) {
	each(t, func(r *rig) {
		w, eng, runDue := r.manual(engine.Config{}, func(ctx context.Context, id string) (string, error) {
			undoWrite(ctx, "undone "+id)
			return "", cmp.Or(wait(ctx, "paid"), wait(ctx, "packed"))
		})
		r.begin(w, "A1")
		r.begin(w, "A2")
		runDue()
		propose := func(request engine.Request) string { return must(eng.Propose(r.ctx, request)).ID }
		paid, late := propose(onRun(engine.SignalAction, "A1", "paid", `"张伟"`)),
			propose(onRun(engine.SignalAction, "A2", "paid", `""`))
		require.Zero(r, r.count("ack_signal"))
		for _, id := range []string{paid, paid, propose(onRun(engine.CancelRunAction, "A2", "", ""))} {
			require.Equal(r, 1, must(eng.Confirm(r.ctx, id, nil)).Changed)
		}
		runDue()
		require.Zero(r, must(eng.Confirm(r.ctx, late, nil)).Changed)
		require.Equal(r, []string{"undone A2"}, r.effects())
		status := must(w.Status(r.ctx, "A1"))
		require.Equal(r, []any{"packed", `"A1"`, 1, true},
			[]any{status.Step, status.Message.Body, len(status.Signals), status.Signals[0].Received})

		for _, refused := range []struct {
			request engine.Request
			want    error
		}{
			{onRun(engine.SignalAction, "A1", "paid", "1"), engine.ErrConflict},
			{onRun(engine.CancelRunAction, "A2", "", ""), engine.ErrConflict},
			{onRun(engine.CancelRunAction, "A3", "", ""), flow.ErrNoRun},
			{onRun(engine.CancelRunAction, "", "", ""), engine.ErrInvalid},
			{onRun(engine.CancelRunAction, "A1", "packed", "1"), engine.ErrInvalid},
			{onRun(engine.SignalAction, "A1", "", "1"), engine.ErrInvalid},
			{onRun(engine.SignalAction, "A1", "packed", "yes"), engine.ErrInvalid},
			{onRun(engine.SignalAction, "A1", "packed", "\"\xff\""), engine.ErrInvalid},
		} {
			require.ErrorIs(r, errorOf(eng.Propose(r.ctx, refused.request)), refused.want, "%+v", refused.request)
		}
		require.Equal(r, 1, must(eng.Propose(r.ctx, onRun(engine.CancelAction, "A1", "", ""))).Runs)

		must(eng.Erase(r.ctx, "A1"))
		require.NotRegexp(r, "A1|张伟", fmt.Sprint(must(eng.Operation(r.ctx, paid)).Request))
	})
}

func TestRunsThatWaitAsPlannedAreOnlyScheduled(t *testing.T) {
	each(t, func(r *rig) {
		var tries atomic.Int32
		var w *workflow
		cfg := engine.Config{Retry: engine.Retry{Backoff: time.Hour}}
		w, eng, runDue := r.manual(cfg, func(ctx context.Context, id string) (string, error) {
			switch id {
			case "sleep":
				return "", flow.Sleep(ctx, "s", 30*day)
			case "children":
				return flow.Call(ctx, "c", w, "sleep")
			}
			_, err := flow.Step(ctx, "flaky", func(context.Context) (bool, error) {
				return true, map[bool]error{true: handlers.RetryAfter(time.Hour, errBoom)}[tries.Add(1) == 1]
			})
			return "", cmp.Or(err, errorOf(flow.Wait[string](ctx, "go", 0)))
		})
		for _, id := range []string{"sleep", "children", "signal"} {
			r.begin(w, id)
		}
		require.NoError(r, w.Start(r.ctx, "start", "", engine.WithDelay(30*day)))
		runDue()
		require.Equal(r, engine.Counts{Scheduled: 4, Retrying: 1}, must(eng.Stats(r.ctx)).Queues[0].Counts)
		require.Equal(r, 1, must(eng.RetryNow(r.ctx, engine.Filter{Queue: "w"})))
		runDue()
		r.age(20 * day)
		stats := must(eng.Stats(r.ctx))
		require.Equal(r, engine.Counts{Scheduled: 5}, stats.Queues[0].Counts)
		require.Empty(r, stats.Problems)
		for _, id := range []string{"sleep", "children", "signal", "start"} {
			status := must(w.Status(r.ctx, id))
			require.Equal(r, []any{flow.Waiting, id}, []any{status.State, status.WaitsFor})
			require.Equal(r, id == "children" || id == "signal", status.Message.DueAt.IsZero(), id)
		}
	})
}

func TestSlowRunShowsItsStepAndIsNotStuckWhileItGetsOn(t *testing.T) {
	each(t, func(r *rig) {
		next := make(chan struct{})
		w, eng := r.serve(engine.Config{}, func(ctx context.Context, _ string) (_ string, err error) {
			err = wait(ctx, "go")
			for _, name := range []string{"first", "second"} {
				_, err = flow.Step(ctx, name, func(ctx context.Context) (bool, error) {
					flow.Progress(ctx, "in "+name)
					select {
					case <-next:
					case <-r.ctx.Done():
					}
					return true, nil
				})
			}
			return "", err
		})
		r.begin(w, "A1")
		r.awaitWaiting(1, "signal")
		require.NoError(r, w.Signal(r.ctx, "A1", "go", ""))
		awaitStep := func(name string) {
			r.until(name, func() bool {
				s := must(w.Status(r.ctx, "A1"))
				return s.State == flow.Running && s.Step == name && s.Progress == "in "+name &&
					s.Steps[len(s.Steps)-1].State == "running"
			})
		}
		awaitStep("first")
		r.exec(fmt.Sprint("UPDATE ack_message SET due_at = due_at - ", day.Microseconds()))
		require.Len(r, must(eng.Stats(r.ctx)).Problems, 1)
		next <- struct{}{}
		awaitStep("second")
		require.Empty(r, must(eng.Stats(r.ctx)).Problems)
		close(next)
		must(w.Result(r.ctx, "A1"))
	})
}

func TestProgressDoesNotSaveAStepThatAlwaysPanics(t *testing.T) {
	each(t, func(r *rig) {
		var tries atomic.Int32
		cfg := engine.Config{Retry: engine.Retry{Attempts: 2, Backoff: time.Millisecond}}
		w, _ := r.serve(cfg, func(ctx context.Context, _ string) (string, error) {
			return flow.Step(ctx, "import", func(ctx context.Context) (string, error) {
				text := fmt.Sprint(tries.Add(1))
				flow.Progress(ctx, text)
				r.awaitCount(1, "ack_run WHERE progress = ?", text)
				panic(errBoom)
			})
		})
		r.begin(w, "A1")
		r.awaitCount(1, "ack_run WHERE state = 'dead'")
		require.EqualValues(r, 2, tries.Load())
	}, testdb.SQLite)
}

func TestSignalThatDoesNotDecodeCanBeSentAgain(t *testing.T) {
	each(t, func(r *rig) {
		cfg := engine.Config{Retry: engine.Retry{Attempts: 1}}
		w, eng, runDue := r.manual(cfg, func(ctx context.Context, _ string) (string, error) {
			return flow.Wait[string](ctx, "paid", time.Hour)
		})
		r.begin(w, "A1")
		runDue()
		require.NoError(r, w.Signal(r.ctx, "A1", "paid", 995))
		runDue()
		status := must(w.Status(r.ctx, "A1"))
		require.Equal(r, flow.Dead, status.State)
		require.Contains(r, status.Message.Error, "send it again")

		r.age(day)
		require.NoError(r, w.Signal(r.ctx, "A1", "paid", "995"))
		must(eng.Replay(r.ctx, engine.Filter{Key: "A1"}))
		require.Equal(r, flow.Running, must(w.Status(r.ctx, "A1")).State)
		runDue()
		require.Equal(r, "995", must(w.Result(r.ctx, "A1")))
		signals := must(w.Status(r.ctx, "A1")).Signals
		require.Equal(r, []bool{false, true}, []bool{signals[0].Received, signals[1].Received})
	})
}

func TestResultWaitsOnlyForAMessageThatCanStartItsRun(t *testing.T) {
	each(t, func(r *rig) {
		eng := r.engine(engine.Config{})
		w := flow.New(eng, "w", upper)
		require.NoError(r, eng.Register(w.On("placed")))
		must(eng.RunDue(r.ctx))
		for tableName, want := range map[string]error{
			"reminder": flow.ErrNoRun, "placed": context.DeadlineExceeded, "w": context.DeadlineExceeded,
		} {
			must(eng.Publish(r.ctx, engine.Raw(tableName, `""`), engine.WithKey(tableName)))
			limit := 300 * time.Millisecond
			if errors.Is(want, flow.ErrNoRun) {
				limit = patience
			}
			ctx, cancel := context.WithTimeout(r.ctx, limit)
			require.ErrorIs(r, errorOf(w.Result(ctx, tableName)), want, tableName)
			cancel()
		}
	})
}

func TestEraseFindsChildrenThatOutlivedTheirParent(t *testing.T) {
	each(t, func(r *rig) {
		eng := r.engine(engine.Config{Queues: map[string]engine.Queue{"child": {Retention: engine.Forever}}})
		child := flow.New(eng, "child", upper)
		w := flow.New(eng, "w", func(ctx context.Context, id string) (string, error) {
			return flow.Call(ctx, "call", child, id)
		})
		require.NoError(r, eng.Register(w, child))
		r.begin(w, "A1")
		r.begin(child, "A1/another")
		must(eng.RunDue(r.ctx))
		r.age(200 * day)
		must(eng.RunDue(r.ctx))
		require.ErrorIs(r, errorOf(w.Status(r.ctx, "A1")), flow.ErrNoRun)
		require.Equal(r, 2, must(eng.Erase(r.ctx, "A1")), "the child's run and its message")
		require.Equal(r, []int{1, 1}, []int{r.count("ack_run"), r.count("ack_history")})
		must(child.Status(r.ctx, "A1/another"))
	})
}
