package flow_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/internal/servers"
)

func TestSplitterGetsNoReadOfARunToMove(t *testing.T) {
	each(t, func(r *rig) {
		splitter := r.Splitter(r.T)
		eng := r.engineOn(splitter.DB, engine.Config{})
		child := flow.New(eng, "child", upper)
		w := flow.New(eng, "w", func(ctx context.Context, _ string) (string, error) {
			if err := write(ctx, "reserve"); err != nil {
				return "", err
			}
			undoWrite(ctx, "release")
			word, err := flow.Wait[string](ctx, "paid", day)
			if err != nil {
				return "", err
			}
			results, err := flow.Each(ctx, "all", child, []string{word})
			if err != nil {
				return "", err
			}
			return results[0], nil
		})
		r.start(eng, w, child)
		r.begin(w, "paid")
		r.begin(w, "cancelled")
		r.awaitCount(2, "ack_run WHERE step = 'paid'")

		require.NoError(r, w.Signal(r.ctx, "paid", "paid", "yes"))
		require.Equal(r, "YES", must(w.Result(r.ctx, "paid")))
		require.NoError(r, w.Cancel(r.ctx, "cancelled"))
		r.awaitCount(3, "ack_run WHERE finished_at > 0")
		require.Equal(r, []string{"release", "reserve", "reserve"}, r.effects())
		require.Empty(r, splitter.Moved())
	}, servers.Kinds...)
}
