package flow_test

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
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
)

func TestStartIsOncePerIDAndCommitsWithItsTransaction(t *testing.T) {
	each(t, func(r *rig) {
		client := r.client()
		for _, commits := range []bool{false, true} {
			_ = r.sql.Transaction(func(tx *gorm.DB) error {
				require.NoError(r, client.StartTx(r.ctx, tx, fmt.Sprint(commits), "in a transaction"))
				return map[bool]error{false: errBoom}[commits]
			})
		}
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() { assert.NoError(r, client.Start(r.ctx, "A1", "first")) })
		}
		callers.Wait()
		require.Equal(r, 2, r.count("ack_message"))

		r.serve(engine.Config{}, func(ctx context.Context, input string) (string, error) {
			return input, write(ctx, "credit")
		})
		require.Equal(r, "first", must(client.Result(r.ctx, "A1")))
		require.Equal(r, "in a transaction", must(client.Result(r.ctx, "true")))
		require.ErrorIs(r, errorOf(client.Result(r.ctx, "false")), flow.ErrNoRun)
		require.ErrorIs(r, client.Cancel(r.ctx, "false"), flow.ErrNoRun)
		require.NoError(r, client.Start(r.ctx, "A1", "again"))
		require.Equal(r, []int{0, 2}, []int{r.count("ack_message"), len(r.effects())})

		require.ErrorIs(r, client.Start(r.ctx, "", ""), engine.ErrInvalid)
		require.ErrorIs(r, client.Start(r.ctx, "A2", strings.Repeat("x", 5<<20)), engine.ErrTooLarge)
		require.ErrorIs(r, client.StartTx(r.ctx, r.sql, "A2", ""), engine.ErrNotInTransaction)
		require.ErrorIs(r, client.SignalTx(r.ctx, nil, "A2", "paid", ""), engine.ErrNotInTransaction)
	})
}

func TestOtherWaysToStartAndSignal(t *testing.T) {
	each(t, func(r *rig) {
		eng := r.engine(engine.Config{
			Schedules: []engine.Schedule{{Name: "tick", TableName: "w", Every: time.Second, Body: `"tick"`}},
		})
		w := flow.New(eng, "w", func(ctx context.Context, input string) (string, error) {
			if input == "tick" {
				return input, nil
			}
			payment, err := flow.Wait[string](ctx, "paid", 0)
			return input + payment, err
		})
		r.start(eng, w, w.On("orderPlaced"),
			handlers.Raw("audit", "orderPlaced", func(context.Context, *handlers.Message) error { return nil }))
		for range 2 {
			r.exec(`INSERT INTO ack_message (table_name, biz_key, msg) VALUES ('w', 'A1', '"by SQL"')`)
		}
		must(r.eng.Publish(r.ctx, engine.Raw("orderPlaced", `"published"`), engine.WithKey("A2")))
		r.awaitWaiting(2, "signal")
		r.exec(`INSERT INTO ack_signal (workflow, run_key, name, body) VALUES ('w', 'A1', 'paid', '"!"')`)
		require.NoError(r, r.sql.Transaction(func(tx *gorm.DB) error {
			return r.client().SignalTx(r.ctx, tx, "A2", "paid", "?")
		}))
		require.Equal(r, []string{"by SQL!", "published?"}, []string{
			must(w.Result(r.ctx, "A1")), must(w.Result(r.ctx, "A2")),
		})
		r.awaitCount(1, "ack_history WHERE outcome = 'duplicate'")
		r.until("a run for each tick", func() bool {
			return r.count("ack_run WHERE run_key LIKE 'tick@%' AND state = 'done'") >= 2
		})
	})
}

type stockError struct{ sku string }

func (e stockError) Error() string { return "no " + e.sku }

func TestFailingStepsHaveTheirOwnAttemptsAndTheSameErrorOnEachRerun(t *testing.T) {
	each(t, func(r *rig) {
		var tries, answers log
		failing := func(ctx context.Context, name string, times int, err error, opts ...flow.StepOption) error {
			return errorOf(flow.Step(ctx, name, func(ctx context.Context) (int, error) {
				tries.add(name + " " + flow.Key(ctx))
				if times > len(slices.DeleteFunc(tries.all(), func(t string) bool {
					return !strings.HasPrefix(t, name)
				}))-1 {
					return 0, err
				}
				return 1, nil
			}, opts...))
		}
		cfg := engine.Config{Retry: engine.Retry{Attempts: 3, Backoff: 10 * time.Millisecond}}
		w, _ := r.serve(cfg, func(ctx context.Context, _ string) (string, error) {
			err := cmp.Or(failing(ctx, "a", 2, errBoom), failing(ctx, "b", 4, errBoom, flow.Attempts(5)))
			if err != nil {
				return "", err
			}
			err = failing(ctx, "c", 9, fmt.Errorf("reserving: %w", stockError{"tea"}))
			if failure, ok := errors.AsType[*flow.Error](err); ok {
				answers.add(fmt.Sprint(failure.Step, errors.Is(err, stockError{"tea"}),
					errors.Is(err, stockError{"milk"}), errors.Is(err, errBoom)))
			}
			if err := wait(ctx, "rerun"); err != nil {
				return "", err
			}
			return "", failing(ctx, "d", 9, handlers.Reject(errBoom))
		})
		r.begin(w, "A1")
		r.awaitWaiting(1, "signal")
		require.NoError(r, w.Signal(r.ctx, "A1", "rerun", ""))
		_, err := w.Result(r.ctx, "A1")
		require.ErrorIs(r, err, errBoom)
		require.EqualError(r, err, `step "d": boom`)
		require.Equal(r, []string{"ctrue false false", "ctrue false false"}, answers.all())
		require.Len(r, tries.all(), 3+5+3+1)
		keys := map[string]bool{}
		for _, try := range tries.all() {
			keys[try[2:]] = true
		}
		require.Len(r, keys, 4, "one key for each step")

		var steps []string
		for _, s := range must(r.client().Status(r.ctx, "A1")).Steps {
			steps = append(steps, fmt.Sprint(s.Name, " ", s.State, " ", s.Attempts))
		}
		require.Equal(r, []string{"a done 3", "b done 5", "c failed 3", "rerun done 0", "d failed 1"}, steps)
	})
}

func TestTimeoutBoundsAStepAndNotTheRun(t *testing.T) {
	each(t, func(r *rig) {
		const timeout = 300 * time.Millisecond
		w, _ := r.serve(engine.Config{Timeout: timeout}, func(ctx context.Context, _ string) (string, error) {
			outlast := func(ctx context.Context) (bool, error) {
				time.Sleep(2 * timeout)
				return true, ctx.Err()
			}
			if _, err := flow.Step(ctx, "own", outlast, flow.Timeout(patience)); err != nil {
				return "", err
			}
			return "", errorOf(flow.Step(ctx, "queue's", outlast, flow.Attempts(1)))
		})
		r.begin(w, "A1")
		_, err := w.Result(r.ctx, "A1")
		require.ErrorIs(r, err, context.DeadlineExceeded)
		require.ErrorContains(r, err, `step "queue's": timed out after 300ms`)
	})
}

func TestFirstRunSeesWhatARerunWill(t *testing.T) {
	type value struct {
		At     time.Time
		Any    any
		hidden int
	}
	each(t, func(r *rig) {
		var seen log
		w, _ := r.serve(engine.Config{}, func(ctx context.Context, _ string) (string, error) {
			v, err := flow.Step(ctx, "read", func(context.Context) (value, error) {
				return value{time.Now().In(time.FixedZone("上海", 8*3600)), int64(1<<62 + 1), 7}, nil
			})
			seen.add(fmt.Sprintf("%v %T %v %d", v.At, v.Any, v.Any, v.hidden))
			return "", cmp.Or(err, wait(ctx, "rerun"))
		})
		r.begin(w, "A1")
		r.awaitWaiting(1, "signal")
		require.NoError(r, w.Signal(r.ctx, "A1", "rerun", ""))
		must(w.Result(r.ctx, "A1"))
		require.Equal(r, seen.all()[0], seen.all()[1])
		require.Contains(r, seen.all()[0], "4611686018427387905 0")
	})
}

func TestMisuseIsADeadLetterThatLosesNothing(t *testing.T) {
	each(t, func(r *rig) {
		var (
			mended atomic.Bool
			ran    log
		)
		misuses := map[string]func(context.Context){
			"is used for two steps": func(ctx context.Context) { _ = write(ctx, "first") },
			"panic: oops":           func(context.Context) { panic("oops") },
			"does not decode": func(ctx context.Context) {
				_, _ = flow.Step(ctx, "number", func(context.Context) (float64, error) { return 1.5, nil })
				_, _ = flow.Wait[int](ctx, "text", 0)
			},
			"inside another step": func(ctx context.Context) {
				_, _ = flow.Step(ctx, "outer", func(ctx context.Context) (int, error) {
					return 0, ran.step(ctx, "inner")
				})
			},
			"beside it on another goroutine": func(ctx context.Context) {
				var both sync.WaitGroup
				refused := make(chan struct{})
				for _, name := range []string{"left", "right"} {
					both.Go(func() {
						_, err := flow.Step(ctx, name, func(context.Context) (int, error) { <-refused; return 0, nil })
						if strings.Contains(err.Error(), strconv.Quote(name)) {
							close(refused)
						}
					})
				}
				both.Wait()
			},
		}
		w, eng := r.serve(engine.Config{Retry: engine.Retry{Attempts: 2}},
			func(ctx context.Context, misuse string) (string, error) {
				undoWrite(ctx, "undone")
				if _ = write(ctx, "first"); !mended.Load() {
					misuses[misuse](ctx)
				}
				return "", write(ctx, "last") // whatever came before
			})
		for misuse := range misuses {
			require.NoError(r, w.Signal(r.ctx, misuse, "text", "not a number"))
			r.begin(w, misuse)
		}
		r.awaitCount(len(misuses), "ack_run WHERE state = 'dead'")
		for misuse := range misuses {
			require.Contains(r, must(eng.Search(r.ctx, engine.Search{Key: misuse})).Messages[0].Error, misuse)
		}
		require.Equal(r, slices.Repeat([]string{"first"}, len(misuses)), r.effects())

		mended.Store(true)
		must(eng.Replay(r.ctx, engine.Filter{All: true}))
		r.awaitCount(len(misuses), "ack_run WHERE state = 'done'")
		require.Len(r, r.effects(), 2*len(misuses))
		require.Empty(r, ran.all())
	})
}

func TestChangedCodeRunsNoStoredStepAgain(t *testing.T) {
	each(t, func(r *rig) {
		steps := func(names ...string) function {
			return func(ctx context.Context, id string) (string, error) {
				for _, name := range names { // with no look at any error
					if name == "wait" {
						_ = wait(ctx, name)
					} else if undo, ok := strings.CutPrefix(name, "undo "); ok {
						undoWrite(ctx, id+" undo "+undo)
					} else {
						_ = write(ctx, id+" "+name)
					}
				}
				return "", nil
			}
		}
		w, old := r.serve(engine.Config{}, steps("a", "b", "undo b", "removed", "wait", "z"))
		r.begin(w, "1")
		r.begin(w, "2")
		r.awaitWaiting(2, "signal")
		require.NoError(r, old.Stop(r.ctx))
		require.NoError(r, cmp.Or(w.Signal(r.ctx, "1", "wait", ""), w.Cancel(r.ctx, "2")))

		r.serve(engine.Config{}, steps("added", "b", "undo b", "a", "wait", "z"))
		must(w.Result(r.ctx, "1"))
		require.ErrorIs(r, errorOf(w.Result(r.ctx, "2")), flow.ErrCancelled)
		require.Equal(r, []string{
			"1 a", "1 added", "1 b", "1 removed", "1 z", "2 a", "2 added", "2 b", "2 removed", "2 undo b",
		}, r.effects())
	})
}

func TestStopInAStepIsNoFailureAndNoCancel(t *testing.T) {
	each(t, func(r *rig) {
		var ran log
		fn := func(ctx context.Context, _ string) (string, error) {
			ran.undo(ctx, "undo")
			return flow.Step(ctx, "ship", func(ctx context.Context) (string, error) {
				if ran.add("try"); len(ran.all()) == 1 {
					flow.Progress(ctx, "half way")
					<-ctx.Done()
				}
				return "shipped", ctx.Err()
			}, flow.Attempts(1))
		}
		w, old := r.serve(engine.Config{StopGrace: time.Millisecond}, fn)
		r.begin(w, "A1")
		r.until("progress", func() bool { return must(w.Status(r.ctx, "A1")).Progress == "half way" })
		_ = old.Stop(r.ctx)
		r.serve(engine.Config{}, fn)
		require.Equal(r, "shipped", must(w.Result(r.ctx, "A1")))
		require.Equal(r, []string{"try", "try"}, ran.all())
	})
}

func TestLoopOfStepsIsReadOnceAndHasALimit(t *testing.T) {
	each(t, func(r *rig) {
		var deliveries atomic.Int32
		steps := map[bool]int{false: 300, true: 10_000}[*long]
		w, _ := r.serve(engine.Config{Retry: engine.Retry{Attempts: 1}},
			func(ctx context.Context, id string) (string, error) {
				if id == "too many" {
					for i := 0; flow.Sleep(ctx, fmt.Sprint(i), 0) == nil; i++ {
						continue
					}
					return "", nil
				}
				deliveries.Add(1)
				for i := range steps {
					_, _ = flow.Step(ctx, fmt.Sprint(i), func(context.Context) (int, error) { return i, nil })
				}
				return "", nil
			})
		r.begin(w, "loop")
		must(w.Result(r.ctx, "loop"))
		require.Equal(r, []int{1, steps}, []int{int(deliveries.Load()), r.count("ack_step")})
		r.begin(w, "too many")
		r.awaitCount(1, "ack_history WHERE outcome = 'dead' AND error LIKE '%limit of 50000%'")
	})
}

func TestSQLStepsWriteOnceAndAreUndone(t *testing.T) {
	each(t, func(r *rig) {
		var triedToCommit atomic.Bool
		w, _ := r.serve(engine.Config{}, func(ctx context.Context, _ string) (string, error) {
			written, err := flow.SQLTx(ctx, "write", func(ctx context.Context, tx *sql.Tx) (int64, error) {
				result, err := tx.ExecContext(ctx, "INSERT INTO effect VALUES ('write')")
				if err != nil || !triedToCommit.Swap(true) {
					return 0, errors.Join(err, tx.Commit())
				}
				return result.RowsAffected()
			})
			if err != nil {
				return "", err
			}
			flow.UndoSQLTx(ctx, "undo", func(ctx context.Context, tx *sql.Tx) error {
				_, err := tx.ExecContext(ctx, "INSERT INTO effect VALUES ('undo')")
				return err
			})
			return "", fmt.Errorf("wrote %d", written)
		})
		r.begin(w, "A1")
		require.ErrorContains(r, errorOf(w.Result(r.ctx, "A1")), "wrote 1")
		require.Equal(r, []string{"undo", "write"}, r.effects())
	})
}
