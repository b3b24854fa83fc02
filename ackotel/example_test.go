package ackotel_test

import (
	"context"
	"fmt"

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
