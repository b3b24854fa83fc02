package ackotel

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/observe"
)

const (
	workflowKey    = attribute.Key("acktable.workflow.name")
	stateKey       = attribute.Key("acktable.run.state")
	stepKey        = attribute.Key("acktable.step.name")
	stepKindKey    = attribute.Key("acktable.step.kind")
	stepAttemptKey = attribute.Key("acktable.step.attempt")
	stepResultKey  = attribute.Key("acktable.step.result")
)

// inOneTrace gives a run whose message has no trace the same one on every resume. It names no parent span, so the
// sampler decides as it does for any root.
func inOneTrace(ctx context.Context, m *handlers.Message) context.Context {
	if trace.SpanContextFromContext(ctx).IsValid() {
		return ctx
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", m.TableName, m.UID, m.Key))
	return trace.ContextWithSpanContext(ctx, trace.SpanContext{}.WithTraceID(trace.TraceID(sum[:16])))
}

// watcher makes the spans of a run's steps, and marks the span of the delivery in which the run ends.
func (t tracer) watcher(workflow string, delivery trace.Span) observe.Watcher {
	return observe.Watcher{
		Step: func(ctx context.Context, s observe.Step) (context.Context, func(observe.Result)) {
			ctx, span := t.Start(ctx, s.Kind+" "+s.Name, trace.WithTimestamp(s.Began), trace.WithAttributes(
				workflowKey.String(workflow), stepKey.String(s.Name), stepKindKey.String(s.Kind)))
			if s.Attempt > 0 {
				span.SetAttributes(stepAttemptKey.Int(s.Attempt))
			}
			return ctx, ending(span, stepResultKey)
		},
		End: func(state string, _ time.Duration) {
			if delivery.SetAttributes(stateKey.String(state)); state == "failed" {
				markFailed(delivery, state)
			}
		},
	}
}
