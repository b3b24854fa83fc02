package ackprom

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/observe"
	"github.com/acktable/acktable/internal/work"
)

// Deliveries is a collector of this process's handler runs, and of the runs and steps of its workflows. Its labels are
// the names of registered handlers and at most 200 steps of each, so messages cannot add series without end.
type Deliveries struct {
	total     *prometheus.CounterVec
	running   *prometheus.GaugeVec
	duration  *prometheus.HistogramVec
	workflows *workflows

	engines  sync.Map // those given to Expect, as keys
	prepared sync.Map // the handlers whose series exist, as keys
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

// Expect gives each of an engine's handlers its series, at 0, before it first runs. Prometheus's rate() misses the
// event that creates a series. Handlers may be registered afterwards.
func (d *Deliveries) Expect(eng *engine.Engine) { d.engines.Store(eng, true) }

// prepare creates the series of one handler.
func (d *Deliveries) prepare(queue, tableName string, isWorkflow bool) {
	if _, done := d.prepared.Load([2]string{queue, tableName}); done {
		return
	}
	d.running.WithLabelValues(queue)
	d.duration.WithLabelValues(queue)
	for _, result := range observe.Results {
		d.total.WithLabelValues(queue, tableName, string(result))
	}
	if isWorkflow {
		d.workflows.prepare(queue)
	}
	d.prepared.Store([2]string{queue, tableName}, true)
}

// Middleware is the [handlers.Middleware] that counts and times each run.
func (d *Deliveries) Middleware(next handlers.HandleFunc) handlers.HandleFunc {
	return observe.Runs(d.begin)(next)
}

func (d *Deliveries) begin(ctx context.Context, m *handlers.Message) (context.Context, func(observe.Result)) {
	queue, tableName, start := m.Queue, cmp.Or(work.Pattern(ctx), m.TableName), time.Now()
	d.prepare(queue, tableName, observe.IsWorkflow(ctx))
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
	for key := range d.engines.Range {
		for _, h := range key.(*engine.Engine).Internal().Handlers() {
			d.prepare(h.Queue(), h.TableName(), work.IsWorkflow(h))
		}
	}
	for _, part := range d.parts() {
		part.Collect(out)
	}
}
