package ackprom_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/acktable/acktable/ackprom"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/sandbox"
)

func Example() {
	deliveries := ackprom.NewDeliveries()
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{Middleware: []handlers.Middleware{deliveries.Middleware}})
	defer remove()
	deliveries.Expect(eng)

	registry := prometheus.NewRegistry()
	registry.MustRegister(ackprom.NewCollector(eng), deliveries)
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{}) // mount it at /metrics

	check(eng.Register(handlers.Raw("sms", "orderPaid", func(context.Context, *handlers.Message) error {
		return handlers.Reject(errors.New("no phone"))
	})))
	must(eng.Publish(ctx, engine.Raw("orderPaid", "{}")))
	must(eng.RunDue(ctx))

	reply := httptest.NewRecorder()
	metrics.ServeHTTP(reply, httptest.NewRequestWithContext(ctx, http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(reply.Body.String()) {
		if strings.HasPrefix(line, "acktable_deliveries_total") ||
			strings.HasPrefix(line, "acktable_queue_dead_letters") {
			fmt.Print(line)
		}
	}
	// Output:
	// acktable_deliveries_total{queue="sms",result="done",table_name="orderPaid"} 0
	// acktable_deliveries_total{queue="sms",result="duplicate",table_name="orderPaid"} 0
	// acktable_deliveries_total{queue="sms",result="failed",table_name="orderPaid"} 0
	// acktable_deliveries_total{queue="sms",result="panicked",table_name="orderPaid"} 0
	// acktable_deliveries_total{queue="sms",result="rejected",table_name="orderPaid"} 1
	// acktable_deliveries_total{queue="sms",result="snoozed",table_name="orderPaid"} 0
	// acktable_queue_dead_letters{queue="sms"} 1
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
