package engine

import (
	"context"
	"time"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables/report"
)

const activityPoints = 120

// Activity is what the handlers of all nodes did in one stretch of time.
type Activity struct {
	At   time.Time // its start
	Span time.Duration

	Done   int // runs that succeeded, or were duplicates
	Failed int // runs that failed, whether or not a retry followed
	Dead   int // of those, the ones that made a dead letter
	// Wait is the mean time from a message falling due until it started.
	Wait time.Duration
}

// Activity returns up to 120 points over the last span, oldest first, for a queue or, if that
// is empty, for all. Nodes report every few seconds, in steps of 10 s that are kept for a day.
// The last point is still growing.
func (e *Engine) Activity(ctx context.Context, queue string, span time.Duration) ([]Activity, error) {
	if span < report.ActivityStep || span > report.ActivityKept {
		return nil, failure("activity", fault.Invalid.Errorf("the span is %v; it must be from %v to %v",
			span, report.ActivityStep, report.ActivityKept))
	}
	steps, now, err := report.ReadActivity(ctx, e.store, queue, span)
	if err != nil {
		return nil, failure("activity", err)
	}
	width := (span/activityPoints + report.ActivityStep - 1).Truncate(report.ActivityStep)
	sums := make([]report.Activity, span/width)
	first := now.Std().Truncate(width).Add(-time.Duration(len(sums)-1) * width)
	for at, a := range steps {
		if i := int(at.Std().Sub(first) / width); !at.Std().Before(first) && i < len(sums) {
			sums[i].Add(a)
		}
	}
	points := make([]Activity, len(sums))
	for i, a := range sums {
		wait := time.Duration(a.Waited/max(a.Runs, 1)) * time.Microsecond
		points[i] = Activity{first.Add(time.Duration(i) * width), width, int(a.Done), int(a.Failed), int(a.Dead), wait}
	}
	return points, nil
}
