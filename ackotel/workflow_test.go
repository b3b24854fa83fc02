package ackotel_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
)

func TestARunAndItsChildrenAreOneTrace(t *testing.T) {
	each(t, engine.Config{}, func(t *testing.T, r rig) {
		label := flow.New(r.Engine, "label", func(ctx context.Context, _ string) (string, error) {
			return flow.Step(ctx, "print", func(ctx context.Context) (string, error) {
				_, span := r.tracer.Start(ctx, "printer")
				span.End()
				return "secret", nil
			})
		})
		checkout := flow.New(r.Engine, "checkout", func(ctx context.Context, _ string) (string, error) {
			_, _ = flow.Tx(ctx, "reserve", func(context.Context, *gorm.DB) (string, error) { return "secret", nil })
			flow.Undo(ctx, "release", func(context.Context) error { return nil })
			_ = flow.Sleep(ctx, "cool off", 24*time.Hour)
			_, _ = flow.Each(ctx, "labels", label, []string{"a", "b"})
			return flow.Step(ctx, "ship", func(context.Context) (string, error) {
				return "", errors.New("secret")
			}, flow.Attempts(2))
		})
		require.NoError(t, r.Register(checkout, label))
		ctx, request := r.tracer.Start(t.Context(), "request")
		require.NoError(t, checkout.Start(ctx, "secret", "secret"))
		require.NoError(t, r.db.Exec(`INSERT INTO ack_message (table_name, msg) VALUES ('checkout', '""')`).Error)
		r.FastForward(48 * time.Hour)

		traces := map[trace.TraceID][]string{}
		for _, span := range r.spans.Ended() {
			a, id := attributes(span), span.SpanContext().TraceID()
			require.NotContains(t, fmt.Sprint(a, span.Status(), span.Events()), "secret")
			steps := traces[id]
			if what := a["acktable.step.result"] + a["acktable.run.state"]; what != "" {
				steps = append(steps, fmt.Sprint(span.Name(), " ", a["acktable.step.attempt"], " ", what))
				require.Equal(t, what == "failed", span.Status().Code == codes.Error, span.Name())
			}
			traces[id] = steps
		}
		require.Len(t, traces, 2, "a run that plain SQL started has a trace too")
		require.Contains(t, traces, request.SpanContext().TraceID())
		for _, steps := range traces {
			require.ElementsMatch(t, []string{
				"tx reserve 1 done", "sleep cool off  done", "step print 1 done", "step print 1 done",
				"process label  done", "process label  done", "children labels  done",
				"step ship 1 failed", "step ship 2 failed", "undo release 1 done", "process checkout  failed",
			}, steps)
		}
		sleep := r.named("sleep cool off")[0]
		require.WithinDuration(t, sleep.StartTime().Add(24*time.Hour), sleep.EndTime(), time.Hour)
		require.Equal(t, r.named("step print")[0].SpanContext(), r.named("printer")[0].Parent())
	})
}
