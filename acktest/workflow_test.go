package acktest_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/acktest"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/sandbox"
	"github.com/acktable/acktable/internal/testdb"
)

func (s shop) start(fn func(context.Context, string) (int, error)) *flow.Workflow[string, int] {
	w := flow.New(s.Engine, "w", fn)
	require.NoError(s, s.Register(w))
	require.NoError(s, w.Start(s.Context(), "A1", ""))
	return w
}

func TestFastForwardStopsAtEachDueTime(t *testing.T) {
	each(t, engine.Config{}, func(s shop) {
		var days []int
		began, failed := s.Now(), false
		w := s.start(func(ctx context.Context, _ string) (n int, err error) {
			for ; n < 30 && err == nil; n++ {
				_ = flow.Sleep(ctx, fmt.Sprint("sleep ", n), day)
				_, err = flow.Step(ctx, fmt.Sprint("remind ", n), func(context.Context) (bool, error) {
					if !failed {
						failed = true
						return false, errors.New("busy")
					}
					days = append(days, int(s.Now().Sub(began)/day))
					return true, nil
				})
			}
			return n, err
		})
		s.FastForward(3*day + time.Hour)
		require.Equal(s, []int{1, 2, 3}, days)
		s.FastForward(365 * day)
		require.Equal(s, []int{30, 30}, []int{len(days), days[29]})
		n, err := w.Result(s.Context(), "A1")
		require.Equal(s, []any{30, nil}, []any{n, err}, "it stops before retention takes the run")
	})
}

func TestSignalsGoByTheKitsClock(t *testing.T) {
	each(t, engine.Config{}, func(s shop) {
		w := s.start(func(ctx context.Context, _ string) (int, error) { return flow.Wait[int](ctx, "paid", day) })
		require.NoError(s, w.Start(s.Context(), "A2", ""))
		s.Run()
		s.Advance(23 * time.Hour)
		require.NoError(s, w.Signal(s.Context(), "A1", "paid", 1))
		s.Advance(2 * time.Hour)
		require.NoError(s, w.Signal(s.Context(), "A2", "paid", 1))
		s.Run()
		for id, want := range map[string]error{"A1": nil, "A2": flow.ErrTimeout} {
			_, err := w.Result(s.Context(), id)
			require.ErrorIs(s, err, want, id)
		}
	})
}

func TestCrashesRepeatEachStepAndNoTransaction(t *testing.T) {
	each(t, engine.Config{}, func(s shop) {
		require.NoError(s, s.db.Exec("CREATE TABLE effect (n INT)").Error)
		var calls []string
		note := func(name string) func(context.Context) (int, error) {
			return func(context.Context) (int, error) {
				calls = append(calls, name)
				return 0, nil
			}
		}
		child := flow.New(s.Engine, "child", func(ctx context.Context, _ int) (int, error) {
			return flow.Step(ctx, "work", note("child"))
		})
		require.NoError(s, s.Register(child))
		w := s.start(func(ctx context.Context, _ string) (int, error) {
			calls = append(calls, "|")
			_, _ = flow.Step(ctx, "step", note("step"))
			_, _ = flow.Tx(ctx, "tx", func(_ context.Context, tx *gorm.DB) (int, error) {
				calls = append(calls, "tx")
				return 0, tx.Exec("INSERT INTO effect VALUES (1)").Error
			})
			flow.Undo(ctx, "undo", func(ctx context.Context) error {
				_, err := note("undo")(ctx)
				return err
			})
			if _, err := flow.Call(ctx, "call", child, 0); err != nil {
				return 0, err
			}
			return 0, errors.New("sold out")
		})
		s.CrashAfterEachStep()
		for _, d := range s.Run() {
			require.True(s, d.Err == nil || handlers.OutcomeOf(d.Err).Action == handlers.ActionSnooze, d.Err)
		}
		require.Regexp(s, `^\[\| step \| step \| tx \| tx [| ]+child child [| ]+undo \| undo \|\]$`, fmt.Sprint(calls))
		require.Equal(s, []int64{1, 2}, []int64{s.count("effect"), s.count("ack_run")})
		_, err := w.Result(s.Context(), "A1")
		require.EqualError(s, err, "sold out")
	})
}

// complaints is a test that notes its errors, and does not fail.
type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

func TestCrashesFindARunThatTakesAnotherWay(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		heard, calls := &complaints{TB: t}, 0
		s := shop{TB: t, Kit: acktest.New(heard, db.Open(t), engine.Config{})}
		s.start(func(ctx context.Context, _ string) (int, error) {
			calls++ // as a name from the clock or a random id would change
			return flow.Step(ctx, fmt.Sprint("charge ", calls), func(context.Context) (int, error) { return 0, nil })
		})
		s.CrashAfterEachStep()
		s.Run()
		require.Contains(t, heard.text, `step "charge 2" when it resumed, where it had come to "charge 1"`)
	}, testdb.SQLite)
}

func BenchmarkThirtyDayWorkflow(b *testing.B) {
	for _, rounds := range []int{1, 30} {
		b.Run(fmt.Sprint(rounds, " sleeps"), func(b *testing.B) {
			db, remove := sandbox.DB()
			defer remove()
			kit, runs := acktest.New(b, db, engine.Config{Logger: slog.New(slog.DiscardHandler)}), 0
			w := flow.New(kit.Engine, "w", func(ctx context.Context, _ int) (n int, err error) {
				for ; n < rounds && err == nil; n++ {
					err = flow.Sleep(ctx, fmt.Sprint(n), 30*day/time.Duration(rounds))
				}
				return n, err
			})
			require.NoError(b, kit.Register(w))
			for b.Loop() {
				runs++
				require.NoError(b, w.Start(b.Context(), fmt.Sprint(runs), 0))
				require.Len(b, kit.FastForward(31*day), rounds+1)
			}
		})
	}
}
