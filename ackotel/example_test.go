package ackotel_test

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/acktable/acktable/ackotel"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/sandbox"
)

// A request, its publish and the handler's run are one trace.
func ExampleInstrument() {
	recorder := tracetest.NewSpanRecorder() // in place of your exporter
	provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))

	ctx := context.Background()
	eng, _, remove := sandbox.Engine(ackotel.Instrument(engine.Config{}, provider))
	defer remove()

	check(eng.Register(handlers.Raw("points", "orderPaid", func(context.Context, *handlers.Message) error {
		return nil
	})))

	request, checkout := provider.Tracer("shop").Start(ctx, "checkout")
	must(eng.Publish(request, engine.Raw("orderPaid", "{}")))
	checkout.End()
	must(eng.RunDue(ctx))

	for _, span := range recorder.Ended() {
		if span.SpanContext().TraceID() == checkout.SpanContext().TraceID() {
			fmt.Printf("%s (%s)\n", span.Name(), span.SpanKind())
		}
	}
	// Output:
	// publish orderPaid (producer)
	// checkout (internal)
	// process orderPaid (consumer)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func ExampleWithBodySize() {
	for _, opts := range [][]ackotel.Option{nil, {ackotel.WithBodySize()}} {
		spans := tracetest.NewSpanRecorder()
		provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(spans))
		eng, _, remove := sandbox.Engine(ackotel.Instrument(engine.Config{}, provider, opts...))
		check(eng.Register(handlers.Raw("sms", "text", func(context.Context, *handlers.Message) error { return nil })))
		must(eng.Publish(context.Background(), engine.Raw("text", "hello")))
		must(eng.RunDue(context.Background()))
		remove()

		attributes := attribute.NewSet(spans.Ended()[1].Attributes()...)
		size, ok := attributes.Value("messaging.message.body.size")
		fmt.Println(ok, size.AsInt64())
	}
	// Output:
	// false 0
	// true 5
}
