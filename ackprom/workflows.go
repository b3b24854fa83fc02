package ackprom

import (
	"context"
	"regexp"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/acktable/acktable/internal/observe"
)

// workflows is the part of [Deliveries] that counts the runs and steps of workflows.
type workflows struct {
	runs, steps               *prometheus.CounterVec
	runDuration, stepDuration *prometheus.HistogramVec

	mu        sync.Mutex
	stepNames map[string]map[string]int // by workflow, each with its place among them
}

func newWorkflows() *workflows {
	const hour, day = 60 * 60, 24 * 60 * 60
	return &workflows{
		runs: prometheus.NewCounterVec(prometheus.CounterOpts{
			Namespace: namespace, Name: "runs_total", Help: "Runs of workflows that have ended, by state.",
		}, []string{"workflow", "state"}),
		runDuration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Namespace: namespace, Name: "run_duration_seconds", Help: "How long runs took, with their waits.",
			Buckets: []float64{.025, .1, 1, 10, 60, 600, hour, 6 * hour, day, 7 * day, 30 * day},
		}, []string{"workflow"}),
		steps: prometheus.NewCounterVec(prometheus.CounterOpts{
			Namespace: namespace, Name: "steps_total", Help: "Tries of steps, and waits that are over, by result.",
		}, []string{"workflow", "step", "kind", "result"}),
		stepDuration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Namespace: namespace, Name: "step_duration_seconds", Help: "How long tries of steps and undos took.",
			Buckets: handlerBuckets,
		}, []string{"workflow", "step"}),
		stepNames: map[string]map[string]int{},
	}
}

func (w *workflows) prepare(workflow string) {
	w.runDuration.WithLabelValues(workflow)
	for _, state := range []string{"done", "failed", "cancelled"} {
		w.runs.WithLabelValues(workflow, state)
	}
}

func (w *workflows) watcher(workflow string) observe.Watcher {
	return observe.Watcher{
		Step: func(ctx context.Context, s observe.Step) (context.Context, func(observe.Result)) {
			step := w.label(workflow, s.Name) // which is known no sooner
			for _, result := range observe.Results {
				if isTry := s.Attempt > 0; isTry || result == observe.Failed {
					w.steps.WithLabelValues(workflow, step, s.Kind, string(result))
				}
			}
			return ctx, func(result observe.Result) {
				w.steps.WithLabelValues(workflow, step, s.Kind, string(result)).Inc()
				if s.Attempt > 0 {
					w.stepDuration.WithLabelValues(workflow, step).Observe(time.Since(s.Began).Seconds())
				}
			}
		},
		End: func(state string, age time.Duration) {
			w.runs.WithLabelValues(workflow, state).Inc()
			w.runDuration.WithLabelValues(workflow).Observe(age.Seconds())
		},
	}
}

var digits = regexp.MustCompile(`[0-9]+`)

// label gives the steps of a loop one name, and bounds what is left.
func (w *workflows) label(workflow, step string) string {
	step = digits.ReplaceAllLiteralString(step, "*")
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stepNames[workflow] == nil {
		w.stepNames[workflow] = map[string]int{}
	}
	names := w.stepNames[workflow]
	i, known := names[step]
	if !known {
		if i = len(names); i < maxNames {
			names[step] = i
		}
	}
	return bounded(i, step)
}
