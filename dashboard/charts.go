package dashboard

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/acktable/acktable/engine"
)

// A chart is drawn one unit wide for each point and this high, and is stretched to fit.
const chartHeight = 100

var spans = []span{{"15m", 15 * time.Minute}, {"1h", time.Hour}, {"6h", 6 * time.Hour}, {"24h", 24 * time.Hour}}

type span struct {
	Name   string
	Length time.Duration
}

type charts struct {
	Spans  []span
	Span   span
	Charts []chart
}

type chart struct {
	Title       phrase
	Tone        string
	Figure      string // for the whole span
	Top         string // of the scale
	Line, Area  string
	Points      []point
	From, Until time.Time
}

type point struct {
	At    time.Time
	Value string
}

func (d *dashboard) charts(ctx context.Context, v *view, queue string) (charts, error) {
	chosen := spans[max(0, slices.IndexFunc(spans, func(s span) bool { return s.Name == v.Query.Get("span") }))]
	name := "activity " + chosen.Name + " " + queue
	steps, err := shared(ctx, &d.snapshots, v, name, func(ctx context.Context) ([]engine.Activity, error) {
		return d.eng.Activity(ctx, queue, chosen.Length)
	})
	if err != nil {
		return charts{}, err
	}
	var done, failed int
	var waited float64
	for _, a := range steps {
		done, failed, waited = done+a.Done, failed+a.Failed, waited+float64(a.Wait)*float64(a.Done+a.Failed)
	}
	l := v.Language
	rate := func(x float64) string { return l.say("%s/min", decimal(x)) }
	wait := func(x float64) string { return l.duration(time.Duration(x * float64(time.Second))) }
	steps = steps[:len(steps)-1] // the last is still growing, and would look like a collapse
	return charts{spans, chosen, []chart{
		chart{Title: "Throughput", Tone: "done", Figure: l.say("%s done", number(done))}.
			draw(steps, rate, func(a engine.Activity) float64 { return float64(a.Done) / a.Span.Minutes() }),
		chart{Title: "Failures", Tone: "dead", Figure: l.say("%s failed", number(failed))}.
			draw(steps, rate, func(a engine.Activity) float64 { return float64(a.Failed) / a.Span.Minutes() }),
		chart{Title: "Waiting time", Tone: "due",
			Figure: l.say("%s on average", l.duration(time.Duration(waited/float64(max(done+failed, 1)))))}.
			draw(steps, wait, func(a engine.Activity) float64 { return a.Wait.Seconds() }),
	}}, nil
}

func (c chart) draw(steps []engine.Activity, format func(float64) string, value func(engine.Activity) float64) chart {
	var highest float64
	for _, a := range steps {
		highest = max(highest, value(a))
	}
	top := roundUp(highest)
	var line strings.Builder
	for i, a := range steps {
		fmt.Fprintf(&line, "%d.5,%.1f ", i, chartHeight*(1-value(a)/top))
		c.Points = append(c.Points, point{a.At, format(value(a))})
	}
	last := steps[len(steps)-1]
	c.Top, c.From, c.Until = format(top), steps[0].At, last.At.Add(last.Span)
	c.Line = line.String()
	c.Area = fmt.Sprintf("0.5,%d %s%d.5,%[1]d", chartHeight, c.Line, len(steps)-1)
	return c
}

// roundUp returns a round number for the top of a scale.
func roundUp(x float64) float64 {
	if x <= 0 {
		return 1
	}
	unit := math.Pow(10, math.Floor(math.Log10(x)))
	return math.Ceil(x/unit) * unit
}
