package flow_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
)

// gauge counts what is under way, and the most that ever was.
type gauge struct{ now, most atomic.Int64 }

func (g *gauge) enter() (leave func()) {
	for n, most := g.now.Add(1), g.most.Load(); n > most && !g.most.CompareAndSwap(most, n); {
		most = g.most.Load()
	}
	return func() { g.now.Add(-1) }
}

func TestCommitsServeMoreRunsThanThereAreWorkers(t *testing.T) {
	each(t, func(r *rig) {
		const count, workers = 100, 2
		var (
			runs, steps gauge
			calls       atomic.Int64
		)
		for i := range count {
			r.begin(r.client(), fmt.Sprint(i))
		}
		r.serve(engine.Config{Workers: workers}, func(ctx context.Context, id string) (_ string, err error) {
			defer runs.enter()()
			for i := 0; i < 2 && err == nil; i++ {
				_, err = flow.Step(ctx, fmt.Sprint(i), func(context.Context) (int64, error) {
					defer steps.enter()()
					return calls.Add(1), r.sql.Exec("SELECT 1").Error
				})
			}
			return id, err
		})
		r.awaitCount(count, "ack_run WHERE state = 'done'")
		require.EqualValues(r, 2*count, calls.Load())
		require.LessOrEqual(r, steps.most.Load(), int64(workers))
		require.Greater(r, runs.most.Load(), int64(workers))
	})
}
