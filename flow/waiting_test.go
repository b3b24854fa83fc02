package flow_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
)

func TestSignalIsReceivedOnceWheneverItComes(t *testing.T) {
	each(t, func(r *rig) {
		fn := func(ctx context.Context, _ string) (string, error) { return flow.Wait[string](ctx, "paid", day) }
		w, _ := r.serve(engine.Config{}, fn)
		r.serve(engine.Config{}, fn)
		require.NoError(r, cmp.Or(w.Signal(r.ctx, "early", "paid", "first"),
			w.Signal(r.ctx, "early", "paid", "second")))
		r.begin(w, "early")
		require.Equal(r, "first", must(w.Result(r.ctx, "early")))

		// These race the start, the first delivery and the commit in which the run parks.
		var callers sync.WaitGroup
		for i := range 60 {
			id := fmt.Sprint(i)
			callers.Go(func() { assert.NoError(r, w.Start(r.ctx, id, "")) })
			callers.Go(func() {
				time.Sleep(time.Duration(i) * time.Millisecond)
				if i%2 == 0 {
					assert.NoError(r, r.client().Signal(r.ctx, id, "paid", id))
				} else {
					assert.NoError(r, r.sql.Transaction(func(tx *gorm.DB) error {
						return w.SignalTx(r.ctx, tx, id, "paid", id)
					}))
				}
			})
		}
		callers.Wait()
		for i := range 60 {
			require.Equal(r, fmt.Sprint(i), must(w.Result(r.ctx, fmt.Sprint(i))))
		}
	})
}

func TestSignalBeforeTheStartCommits(t *testing.T) {
	each(t, func(r *rig) {
		w, _ := r.serve(engine.Config{}, func(ctx context.Context, _ string) (string, error) {
			return flow.Wait[string](ctx, "paid", day)
		})
		require.NoError(r, r.sql.Transaction(func(tx *gorm.DB) error {
			err := cmp.Or(w.StartTx(r.ctx, tx, "A1", ""), w.Signal(r.ctx, "A1", "paid", "early"))
			r.awaitCount(0, "ack_signal WHERE seen = 0")
			return err
		}))
		require.Equal(r, "early", must(w.Result(r.ctx, "A1")))
	}, servers.Kinds...)
}

func TestSignalOrTimeoutWinsByWhenItWasSentAndForGood(t *testing.T) {
	each(t, func(r *rig) {
		var winners log
		fn := func(ctx context.Context, id string) (string, error) {
			payment, err := flow.Wait[string](ctx, "paid", time.Hour)
			if errors.Is(err, flow.ErrTimeout) {
				payment = "timeout"
			} else if err != nil {
				return "", err
			}
			winners.add(id + " " + payment)
			return payment, flow.Sleep(ctx, "rest", day)
		}
		w, eng := r.serve(engine.Config{}, fn)
		for _, id := range []string{"in time", "late", "backdated"} {
			r.begin(w, id)
		}
		r.awaitWaiting(3, "signal")
		require.NoError(r, eng.Stop(r.ctx)) // so that none is looked at until after its timeout
		require.NoError(r, w.Signal(r.ctx, "in time", "paid", "signal"))
		r.age(2 * time.Hour)
		require.NoError(r, w.Signal(r.ctx, "late", "paid", "signal"))
		require.NoError(r, eng.Start(r.ctx))
		r.awaitWaiting(3, "sleep")

		// It was sent in time, but committed only after the timeout had won.
		r.exec(
			`INSERT INTO ack_signal (workflow, run_key, name, body, created_at)
			VALUES ('w', 'backdated', 'paid', '"signal"', 1)`)
		stats := must(eng.Stats(r.ctx))
		require.Empty(r, stats.Problems)
		require.Equal(r, 3, stats.Queues[0].Scheduled)
		r.age(day)
		r.awaitCount(3, "ack_run WHERE state = 'done'")
		require.ElementsMatch(r, slices.Repeat([]string{"in time signal", "late timeout", "backdated timeout"}, 2),
			winners.all())
	})
}

// family starts a process that runs the workflow "child" and, as "w", a parent with a child for each word of its input.
func (r *rig) family(cfg engine.Config, child function, resumes *log) *workflow {
	eng := r.engine(cfg)
	c := flow.New(eng, "child", child)
	w := flow.New(eng, "w", func(ctx context.Context, input string) (string, error) {
		resumes.add("resume")
		resumes.undo(ctx, "undo parent")
		results, err := flow.Each(ctx, "all", c, strings.Fields(input))
		return strings.Join(results, " "), err
	})
	r.start(eng, w, c)
	return w
}

func upper(_ context.Context, word string) (string, error) { return strings.ToUpper(word), nil }

func TestManyChildrenWakeTheirParentOnce(t *testing.T) {
	each(t, func(r *rig) {
		var (
			resumes log
			words   []string
		)
		for i := range map[bool]int{false: 1100, true: 10_000}[*long] {
			words = append(words, fmt.Sprintf("a%060d", i)) // too much for the parent's step to keep
		}
		w := r.family(engine.Config{}, upper, &resumes)
		r.family(engine.Config{}, upper, &resumes)
		require.NoError(r, w.Start(r.ctx, "A1", strings.Join(words, " ")))
		require.Equal(r, strings.ToUpper(strings.Join(words, " ")), must(w.Result(r.ctx, "A1")))
		require.Equal(r, []string{"resume", "resume"}, resumes.all())
	})
}

func TestMoreParentsThanWorkers(t *testing.T) {
	each(t, func(r *rig) {
		w := r.family(engine.Config{Workers: 2}, upper, &log{})
		for i := range 20 {
			r.begin(w, fmt.Sprint("a ", i))
		}
		require.NoError(r, w.Start(r.ctx, "none", ""))
		require.Empty(r, must(w.Result(r.ctx, "none")))
		for i := range 20 {
			require.Equal(r, fmt.Sprint("A ", i), must(w.Result(r.ctx, fmt.Sprint("a ", i))))
		}
		require.Len(r, must(flow.List(r.ctx, r.eng, flow.Query{Parent: flow.Ref{Workflow: "w", ID: "a 7"}})), 2)
		listed := 0
		for q := (flow.Query{State: flow.Done, Limit: 7}); ; {
			page := must(flow.List(r.ctx, r.eng, q))
			if listed += len(page); len(page) == 0 {
				break
			}
			q.Before = page[len(page)-1].ChangedAt
		}
		require.Equal(r, 61, listed)
	})
}

func TestParentIsToldHoweverItsChildEnds(t *testing.T) {
	each(t, func(r *rig) {
		eng := r.engine(engine.Config{Retry: engine.Retry{Attempts: 1}})
		child := flow.New(eng, "child", func(ctx context.Context, fate string) (string, error) {
			switch fate {
			case "fails":
				return "", errBoom
			case "discarded":
				panic("oops")
			}
			return "", wait(ctx, "never")
		})
		w := flow.New(eng, "w", func(ctx context.Context, fate string) (string, error) {
			return flow.Call(ctx, "call",
				child, fate, engine.WithExpiry(map[string]time.Duration{"expired": time.Nanosecond}[fate]))
		})
		r.start(eng, w, child)
		for _, fate := range []string{"fails", "discarded", "expired", "cancelled"} {
			r.begin(w, fate)
		}
		r.awaitWaiting(1, "signal")
		r.awaitCount(1, "ack_run WHERE state = 'dead'")
		r.awaitCount(2, "ack_run WHERE workflow = 'w' AND state = 'failed'")
		must(eng.Discard(r.ctx, engine.Filter{Queue: "child"}))
		must(eng.Cancel(r.ctx, engine.Filter{Queue: "child"}))
		require.ErrorIs(r, errorOf(w.Result(r.ctx, "fails")), errBoom)
		require.ErrorIs(r, errorOf(w.Result(r.ctx, "cancelled")), flow.ErrCancelled)
		for _, fate := range []string{"discarded", "expired"} {
			require.ErrorContains(r, errorOf(w.Result(r.ctx, fate)), fmt.Sprintf("message ended as %q", fate))
		}
	})
}

func TestCancelReachesChildrenAndThenUndoes(t *testing.T) {
	each(t, func(r *rig) {
		var ran log
		w := r.family(engine.Config{}, func(ctx context.Context, word string) (string, error) {
			ran.undo(ctx, "undo child")
			if word == "retries" {
				return flow.Step(ctx, "try", func(context.Context) (string, error) {
					return "", handlers.RetryAfter(day, errBoom)
				})
			}
			_ = flow.Sleep(ctx, "long", day)
			ran.undo(ctx, "undo what never happened")
			return "", ran.step(ctx, "go on regardless")
		}, &ran)
		r.begin(w, "sleeps retries")
		r.awaitWaiting(1, "sleep")
		r.awaitWaiting(1, "fixed_retry")
		require.NoError(r, r.client().Cancel(r.ctx, "sleeps retries"))
		require.ErrorIs(r, errorOf(w.Result(r.ctx, "sleeps retries")), flow.ErrCancelled)
		undos := slices.DeleteFunc(ran.all(), func(line string) bool { return line == "resume" })
		require.Equal(r, []string{"undo child", "undo child", "undo parent"}, undos)
		require.Equal(r, 3, r.count("ack_run WHERE state = 'cancelled'"))
	})
}

func TestCancelAndDeadlineTakeEffectBetweenSteps(t *testing.T) {
	each(t, func(r *rig) {
		w, _ := r.serve(engine.Config{}, func(ctx context.Context, id string) (string, error) {
			_, err := flow.Step(ctx, "charge", func(ctx context.Context) (bool, error) {
				if id == "cancelled" {
					return true, cmp.Or(r.client().Cancel(ctx, id), ctx.Err())
				}
				return true, nil
			})
			if undoWrite(ctx, id+" refund"); id == "late" {
				err = wait(ctx, "never")
			}
			return "", cmp.Or(err, write(ctx, id+" ship"))
		}, flow.Deadline(time.Hour))
		r.begin(w, "cancelled")
		r.begin(w, "late")
		require.ErrorIs(r, errorOf(w.Result(r.ctx, "cancelled")), flow.ErrCancelled)
		r.awaitWaiting(1, "signal")
		r.age(time.Hour)
		require.ErrorIs(r, errorOf(w.Result(r.ctx, "late")), flow.ErrDeadline)
		require.Equal(r, []string{"cancelled refund", "late refund"}, r.effects())
	})
}

func TestUndoThatGivesUpIsADeadLetterAndGoesOnFromThere(t *testing.T) {
	each(t, func(r *rig) {
		var (
			ran, alerts log
			mended      atomic.Bool
		)
		cfg := engine.Config{OnAlert: func(a engine.Alert) { alerts.add(a.Text) }}
		w, eng := r.serve(cfg, func(ctx context.Context, _ string) (string, error) {
			ran.undo(ctx, "first")
			flow.Undo(ctx, "refund", func(context.Context) error {
				ran.add("refund")
				return map[bool]error{false: errBoom}[mended.Load()]
			}, flow.Attempts(2))
			ran.undo(ctx, "last")
			if mended.Load() {
				return "", ran.step(ctx, "forward")
			}
			return "", errors.New("out of stock")
		})
		r.begin(w, "A1")
		r.until("an alert", func() bool { return strings.Contains(fmt.Sprint(alerts.all()), "refund") })
		status := must(w.Status(r.ctx, "A1"))
		require.Equal(r, []any{flow.Dead, true, "out of stock"}, []any{status.State, status.Undoing, status.Error})
		mended.Store(true)
		must(eng.Replay(r.ctx, engine.Filter{Key: "A1"}))
		require.EqualError(r, errorOf(w.Result(r.ctx, "A1")), "out of stock")
		require.Equal(r, []string{"last", "refund", "refund", "refund", "first"}, ran.all())
	})
}

func TestSleepingRunOutlivesHousekeepingOrEndsWithAnOutcome(t *testing.T) {
	each(t, func(r *rig) {
		deploy := func(name string, cfg engine.Config) (*workflow, *engine.Engine) {
			eng := r.engine(cfg)
			child := flow.New(eng, "child", upper)
			w := flow.New(eng, name, func(ctx context.Context, id string) (string, error) {
				// Which is read again at each resume.
				result, err := flow.Call(ctx, "call", child, strings.Repeat(id, 20_000))
				if err = cmp.Or(err, write(ctx, id)); err != nil {
					return "", err
				}
				return result[:4], errorOf(flow.Wait[string](ctx, "go", 0))
			})
			require.NoError(r, eng.Register(w, child))
			must(eng.RunDue(r.ctx))
			return w, eng
		}
		w, eng := deploy("w", engine.Config{})
		for _, id := range []string{"kept", "erased", "retired"} {
			r.begin(w, id)
		}
		require.NoError(r, w.Signal(r.ctx, "nobody", "go", ""))
		must(eng.RunDue(r.ctx))
		require.Equal(r, 3, r.count("ack_message WHERE waits_for = 'signal'"))
		r.age(time.Hour)
		problems := fmt.Sprint(must(eng.Stats(r.ctx)).Problems)
		require.Contains(r, problems, `1 signals to workflow "w" have no run`)
		require.NotContains(r, problems, "nobody", "a business key stays out of logs")
		r.age(200 * day)
		must(eng.RunDue(r.ctx))
		must(eng.Purge(r.ctx, engine.Filter{All: true}))
		must(eng.Erase(r.ctx, "erased"))
		require.Equal(r, []int{4, 0}, []int{r.count("ack_run"), r.count("ack_signal")})
		require.Equal(r, 2, r.count("(SELECT DISTINCT run_id FROM ack_step) runs"))

		w, eng = deploy("renamed", engine.Config{Queues: map[string]engine.Queue{"renamed": {RenamedFrom: "w"}}})
		r.exec(`INSERT INTO ack_signal (workflow, run_key, name, body) VALUES ('renamed', 'kept', 'go', '""')`)
		must(eng.RunDue(r.ctx))
		require.Equal(r, "KEPT", must(w.Result(r.ctx, "kept")))
		must(eng.RetireQueue(r.ctx, engine.Retirement{Queue: "renamed", Cancel: true}))
		require.ErrorIs(r, errorOf(w.Result(r.ctx, "retired")), flow.ErrCancelled)
		require.Equal(r, []string{"erased", "kept", "retired"}, r.effects())

		r.age(200 * day)
		for range 2 { // parents, and then their children
			must(eng.RunDue(r.ctx))
		}
		require.Zero(r, r.count("ack_run")+r.count("ack_step")+r.count("ack_signal"))
	})
}
