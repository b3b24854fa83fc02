package ackprom

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/observe"
)

// Deliveries is a collector of this process's handler runs, and of the runs and steps of its workflows. Its labels are
// the names of registered handlers and at most 200 steps of each, so messages cannot add series without end.
type Deliveries struct {
	total     *prometheus.CounterVec
	running   *prometheus.GaugeVec
	duration  *prometheus.HistogramVec
	workflows *workflows
}

var handlerBuckets = []float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 60, 300}

// NewDeliveries returns a collector. Register it, and put its Middleware in the engine's config.
func NewDeliveries() *Deliveries {
	return &Deliveries{
		total: prometheus.NewCounterVec(prometheus.CounterOpts{
			Namespace: namespace, Name: "deliveries_total", Help: "Handler runs that have ended, by result.",
		}, []string{"queue", "table_name", "result"}),
		running: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Namespace: namespace, Name: "deliveries_running", Help: "Handlers that are running.",
		}, []string{"queue"}),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Namespace: namespace, Name: "delivery_duration_seconds", Help: "How long handlers ran.",
			Buckets: handlerBuckets,
		}, []string{"queue"}),
		workflows: newWorkflows(),
	}
}

// Middleware is the [handlers.Middleware] that counts and times each run.
func (d *Deliveries) Middleware(next handlers.HandleFunc) handlers.HandleFunc {
	return observe.Runs(d.begin)(next)
}

func (d *Deliveries) begin(ctx context.Context, m *handlers.Message) (context.Context, func(observe.Result)) {
	queue, tableName, start := m.Queue, m.TableName, time.Now()
	running := d.running.WithLabelValues(queue)
	running.Inc()
	if observe.IsWorkflow(ctx) {
		ctx = observe.Watch(ctx, d.workflows.watcher(queue))
	}
	return ctx, func(result observe.Result) {
		running.Dec()
		d.duration.WithLabelValues(queue).Observe(time.Since(start).Seconds())
		d.total.WithLabelValues(queue, tableName, string(result)).Inc()
	}
}

func (d *Deliveries) parts() []prometheus.Collector {
	w := d.workflows
	return []prometheus.Collector{d.total, d.running, d.duration, w.runs, w.runDuration, w.steps, w.stepDuration}
}

// Describe implements [prometheus.Collector].
func (d *Deliveries) Describe(out chan<- *prometheus.Desc) {
	for _, part := range d.parts() {
		part.Describe(out)
	}
}

// Collect implements [prometheus.Collector].
func (d *Deliveries) Collect(out chan<- prometheus.Metric) {
	for _, part := range d.parts() {
		part.Collect(out)
	}
}
