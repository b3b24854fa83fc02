package flow_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/connect"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

const childEnv = "ACKTABLE_FLOW_CHILD"

// saga writes twice, fails if its id says so, and then undoes both writes. hook is called in each transaction.
func saga(hook func(name string)) function {
	return func(ctx context.Context, id string) (string, error) {
		for _, name := range []string{id + " debit", id + " credit"} {
			_, err := flow.Tx(ctx, name, func(_ context.Context, tx *gorm.DB) (bool, error) {
				defer hook(name)
				return true, insert(tx, name)
			})
			if hook("after " + name); err != nil {
				return "", err
			}
			flow.UndoTx(ctx, name+" undone", func(_ context.Context, tx *gorm.DB) error {
				defer hook(name + " undone")
				return insert(tx, name+" undone")
			})
		}
		return flow.Step(ctx, "ship", func(context.Context) (string, error) {
			if hook(id + " ship"); strings.HasPrefix(id, "fails") {
				return "", handlers.Reject(errBoom)
			}
			return strconv.Itoa(os.Getpid()), nil
		})
	}
}

func (r *rig) requireSagas(ids ...string) {
	r.Helper()
	var want []string
	for _, id := range ids {
		_, err := r.client().Result(r.ctx, id)
		if want = append(want, id+" debit", id+" credit"); strings.HasPrefix(id, "fails") {
			require.ErrorIs(r, err, errBoom)
			want = append(want, id+" debit undone", id+" credit undone")
		} else {
			require.NoError(r, err)
		}
	}
	require.ElementsMatch(r, want, r.effects())
}

// runChild runs sagas, and sends itself a signal at the point that its arguments name.
func runChild(url string) {
	point, signal := os.Args[1], syscall.Signal(must(strconv.Atoi(os.Args[2])))
	eng := must(engine.New(must(connect.Open(url)), engine.Config{
		Lease: shortLease, Logger: slog.New(slog.DiscardHandler),
	}))
	var once sync.Once
	w := flow.New(eng, "w", saga(func(name string) {
		if name == point {
			once.Do(func() {
				fmt.Println(name)
				_ = syscall.Kill(os.Getpid(), signal)
				time.Sleep(100 * time.Millisecond) // in which it arrives
			})
		}
	}))
	must(0, cmp.Or(eng.Register(w), eng.Start(context.Background())))
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = eng.Stop(context.Background())
	os.Exit(0)
}

// runUntil returns a process once it has come to a point. wait lets it stop.
func (r *rig) runUntil(point string, signal syscall.Signal) (process *os.Process, wait func()) {
	cmd := exec.CommandContext(r.ctx, os.Args[0], point, strconv.Itoa(int(signal)))
	cmd.Env, cmd.Stderr = append(os.Environ(), childEnv+"="+r.URL), os.Stderr
	in, out := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	require.NoError(r, cmd.Start())
	require.Equal(r, point+"\n", must(bufio.NewReader(out).ReadString('\n')))
	return cmd.Process, func() {
		_ = in.Close()
		_ = cmd.Wait()
	}
}

func TestKillsInARunAndInItsUndo(t *testing.T) {
	each(t, func(r *rig) {
		r.begin(r.client(), "fails")
		// More than the five crashes that make a dead letter, since the run gets further in between.
		for _, point := range []string{
			"fails debit", "after fails debit", "fails credit", "fails ship", "fails credit undone",
			"fails debit undone",
		} {
			_, wait := r.runUntil(point, syscall.SIGKILL)
			wait()
		}
		r.serve(engine.Config{Lease: shortLease}, saga(func(name string) {
			assert.NotContains(r, []string{"fails debit", "fails credit", "fails ship"}, name, "it went forward again")
		}))
		r.requireSagas("fails")
	})
}

func TestFrozenNodeStoresNoSecondResult(t *testing.T) {
	each(t, func(r *rig) {
		r.begin(r.client(), "A1")
		frozen, wait := r.runUntil("A1 ship", syscall.SIGSTOP)
		r.serve(engine.Config{Lease: shortLease}, saga(func(string) {}))
		own := strconv.Itoa(os.Getpid())
		require.Equal(r, own, must(r.client().Result(r.ctx, "A1")))
		require.NoError(r, frozen.Signal(syscall.SIGCONT))
		r.awaitCount(2, "ack_node")
		wait()
		status := must(r.client().Status(r.ctx, "A1"))
		require.Equal(r, strconv.Quote(own), string(status.Steps[len(status.Steps)-1].Result))
		r.requireSagas("A1")
	}, servers.Kinds...)
}

func TestConnectionsThatBreakAtAnyStatementChangeNothing(t *testing.T) {
	each(t, func(r *rig) {
		proxy := r.Proxy(r.T)
		eng := r.engineOn(proxy.DB, engine.Config{
			Retry: engine.Retry{Attempts: 1000, Backoff: time.Millisecond, MaxBackoff: time.Millisecond},
		})
		r.start(eng, flow.New(eng, "w", saga(func(string) {})))
		var (
			random = rand.New(rand.NewPCG(1, 2))
			ids    []string
		)
		proxy.Rule(func(request []byte, _ [][]byte) testdb.Fate {
			switch n := random.IntN(100); {
			case n < 1:
				return testdb.Cut
			case n < 2, n < 10 && bytes.HasSuffix(bytes.ToUpper(bytes.TrimRight(request, "\x00")), []byte("COMMIT")):
				return testdb.LoseReply
			default:
				return testdb.Pass
			}
		})
		for i := range 40 {
			ids = append(ids, fmt.Sprint([]string{"fails", "A"}[i%2], i))
			r.begin(r.client(), ids[i])
		}
		r.requireSagas(ids...)
		proxy.Rule(nil)
	}, servers.Kinds...)
}
