// Package ackotel makes OpenTelemetry spans for publishes, deliveries and workflows' steps, and joins them
// through the W3C trace headers of each message.
//
// Spans follow the messaging semantic conventions. They hold no body, remark, business key
// or header, and no error's text, which may quote those.
package ackotel

import (
	"context"
	"maps"
	"slices"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.44.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/observe"
)

const (
	scope = "github.com/acktable/acktable/ackotel"
	// W3C lets a longer tracestate be cut. It would crowd traceparent out of the headers.
	maxTraceState = 512

	attemptKey = attribute.Key("messaging.acktable.attempt")
	resultKey  = attribute.Key("messaging.acktable.result")
)

var (
	system = semconv.MessagingSystemKey.String("acktable")
	// Not the global propagator, which by default does nothing, and may carry baggage
	// that would be stored with the message.
	w3c propagation.TraceContext
)

// Instrument returns cfg with tracing added, outside any middleware and publish hook that
// it has. A nil provider means the global one.
func Instrument(cfg engine.Config, provider trace.TracerProvider, opts ...Option) engine.Config {
	if provider == nil {
		provider = otel.GetTracerProvider()
	}
	t := tracer{Tracer: provider.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL)), inner: cfg.OnPublish}
	for _, opt := range opts {
		opt(&t)
	}
	cfg.OnPublish = t.publish
	cfg.Middleware = slices.Concat([]handlers.Middleware{observe.Runs(t.deliver)}, cfg.Middleware)
	return cfg
}

type tracer struct {
	trace.Tracer
	inner    engine.PublishHook
	bodySize bool
}

// Option adds an attribute that the conventions leave to the user.
type Option func(*tracer)

// WithBodySize adds messaging.message.body.size to the span of each delivery.
func WithBodySize() Option { return func(t *tracer) { t.bodySize = true } }

func (t tracer) publish(ctx context.Context, tableNames []string) (map[string]string, func([]string, error)) {
	name, attrs := "publish", []attribute.KeyValue{
		system, semconv.MessagingOperationTypeSend, semconv.MessagingOperationName("publish"),
	}
	if first := tableNames[0]; !slices.ContainsFunc(tableNames, func(other string) bool { return other != first }) {
		name, attrs = name+" "+first, append(attrs, semconv.MessagingDestinationName(first))
	}
	if len(tableNames) > 1 {
		attrs = append(attrs, semconv.MessagingBatchMessageCount(len(tableNames)))
	}
	ctx, span := t.Start(ctx, name, trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(attrs...))

	headers := propagation.MapCarrier{}
	var innerDone func([]string, error)
	if t.inner != nil {
		var theirs map[string]string
		theirs, innerDone = t.inner(ctx, tableNames)
		maps.Copy(headers, theirs)
	}
	if w3c.Inject(ctx, headers); len(headers["tracestate"]) > maxTraceState {
		delete(headers, "tracestate")
	}
	return headers, func(uids []string, err error) {
		defer span.End()
		if err != nil {
			span.SetAttributes(semconv.ErrorTypeOther)
			span.SetStatus(codes.Error, "")
		} else if len(uids) == 1 {
			span.SetAttributes(semconv.MessagingMessageID(uids[0]))
		}
		if innerDone != nil {
			innerDone(uids, err)
		}
	}
}

// deliver starts a span that is both a child of the publish and linked to it.
func (t tracer) deliver(ctx context.Context, m *handlers.Message) (context.Context, func(observe.Result)) {
	ctx = w3c.Extract(trace.ContextWithSpanContext(ctx, trace.SpanContext{}), propagation.MapCarrier(m.Headers))
	opts := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
		system, semconv.MessagingOperationTypeProcess, semconv.MessagingOperationName("process"),
		semconv.MessagingDestinationName(m.TableName), semconv.MessagingConsumerGroupName(m.Queue),
		semconv.MessagingMessageID(m.UID), attemptKey.Int(m.Attempt),
	)}
	if t.bodySize {
		opts = append(opts, trace.WithAttributes(semconv.MessagingMessageBodySize(len(m.Body))))
	}
	if publish := trace.LinkFromContext(ctx); publish.SpanContext.IsValid() {
		opts = append(opts, trace.WithLinks(publish))
	}
	isRun := observe.IsWorkflow(ctx)
	if isRun {
		ctx = inOneTrace(ctx, m)
	}
	ctx, span := t.Start(ctx, "process "+m.TableName, opts...)
	if isRun {
		ctx = observe.Watch(ctx, t.watcher(m.Queue, span))
	}
	return ctx, ending(span, resultKey)
}

// ending returns what ends a span, with its result under a key.
func ending(span trace.Span, key attribute.Key) func(observe.Result) {
	return func(result observe.Result) {
		span.SetAttributes(key.String(string(result)))
		if result == observe.Failed || result == observe.Rejected || result == observe.Panicked {
			markFailed(span, string(result))
		}
		span.End()
	}
}

func markFailed(span trace.Span, how string) {
	span.SetAttributes(semconv.ErrorTypeKey.String(how))
	span.SetStatus(codes.Error, "")
}
