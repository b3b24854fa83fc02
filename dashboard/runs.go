package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/internal/each"
)

// A timeline shows this many steps at once, and this many signals.
const shownSteps, shownSignals = 200, 50

// tag is a word, and the class that colours it.
type tag struct {
	Text phrase
	Tone string
}

// tags has the states of runs and steps, and what runs wait for.
var tags = map[string]tag{
	"running":   {phrase("running"), "running"},
	"done":      {phrase("done"), "done"},
	"failed":    {phrase("failed"), "dead"},
	"dead":      {phrase("dead"), "dead"},
	"cancelled": {phrase("cancelled"), "cancelled"},

	"waiting":   {phrase("waits"), "scheduled"},
	"retrying":  {phrase("retrying"), "retrying"},
	"armed":     {phrase("if needed"), ""},
	"abandoned": {phrase("abandoned"), ""},

	"start":    {phrase("not started"), "scheduled"},
	"sleep":    {phrase("asleep"), "scheduled"},
	"signal":   {phrase("awaits a signal"), "scheduled"},
	"children": {phrase("awaits children"), "scheduled"},
	"snooze":   {phrase("snoozed"), "scheduled"},
	"retry":    {phrase("retrying"), "retrying"},
}

var stepKinds = map[string]phrase{
	"step": phrase("step"), "tx": phrase("transaction"), "undo": phrase("undo"),
	"sleep": phrase("sleep"), "wait": phrase("signal"), "children": phrase("children"),
}

// tagOf takes a word of a later release as it is.
func tagOf(state string) tag { return cmp.Or(tags[state], tag{Text: phrase(state)}) }

func tagOfRun(r flow.Run) tag { return tagOf(cmp.Or(r.WaitsFor, string(r.State))) }

func kindOf(s flow.StepStatus) phrase { return cmp.Or(stepKinds[s.Kind], phrase(s.Kind)) }

// Ages are the choices for how long a run has not changed.
func (*view) Ages() []time.Duration {
	return []time.Duration{time.Minute, time.Hour, 24 * time.Hour, 7 * 24 * time.Hour, 30 * 24 * time.Hour}
}

func parseRunQuery(values url.Values) (q flow.Query, err error) {
	q = flow.Query{
		Workflow: values.Get("workflow"), ID: values.Get("id"), State: flow.State(values.Get("state")), Limit: pageSize,
		Parent: flow.Ref{Workflow: values.Get("parent_workflow"), ID: values.Get("parent_id")},
	}
	if q.Before, err = parseTime(values.Get("cursor")); !q.Before.IsZero() || err != nil || values.Get("age") == "" {
		return q, err
	}
	age, err := time.ParseDuration(values.Get("age"))
	if err != nil || age < 0 {
		return q, invalid(fmt.Errorf("the age is %.40q; write it like 90m", values.Get("age")))
	}
	q.Before = time.Now().Add(-age)
	return q, nil
}

func (d *dashboard) runs(ctx context.Context, v *view) error {
	v.AsOf = time.Now()
	q, err := parseRunQuery(v.Query)
	if err != nil {
		return err
	}
	found, err := flow.List(ctx, d.eng, q)
	var next string
	if len(found) >= pageSize {
		next = instant(found[len(found)-1].ChangedAt)
	}
	v.Data = struct {
		flow.Query
		Runs []flow.Run
		Next string
	}{q, each.Map(found, v.masks.run), next}
	return err
}

// runsWithKey finds those that belong above the first page of a search.
func (d *dashboard) runsWithKey(ctx context.Context, s engine.Search, typed string) ([]flow.Run, error) {
	id := cmp.Or(typed, s.Key)
	if id == "" || s.Cursor != "" {
		return nil, nil
	}
	return flow.List(ctx, d.eng, flow.Query{Workflow: s.Queue, ID: id})
}

// timeline is a run with one page of its steps.
type timeline struct {
	flow.Status
	Earlier, OtherSignals int // left out
	Input, Output         string
}

// Steerable reports whether a signal or a cancel could change the run.
func (t timeline) Steerable() bool { return t.FinishedAt.IsZero() && !t.Undoing && !t.CancelAsked }

// timelineOf ends the page before the step with an index, or with the last step.
func timelineOf(s flow.Status, end int) timeline {
	if end <= 0 || end > len(s.Steps) {
		end = len(s.Steps)
	}
	t := timeline{Status: s, Earlier: max(end-shownSteps, 0), OtherSignals: max(len(s.Signals)-shownSignals, 0)}
	t.Steps, t.Signals = s.Steps[t.Earlier:end], s.Signals[t.OtherSignals:]
	t.Input, t.Output = contentOf(s.Message, false).Body, indent(clip(shownBody, string(s.Result)))
	return t
}

func (d *dashboard) run(ctx context.Context, v *view) error {
	ref := flow.Ref{Workflow: v.Query.Get("workflow"), ID: v.Query.Get("id")}
	if ref.Workflow == "" || ref.ID == "" {
		return refusal{http.StatusBadRequest, "The address lacks a parameter.", "workflow, id"}
	}
	status, err := current(ctx, d, v, link("run", "workflow", ref.Workflow, "id", ref.ID),
		func(ctx context.Context) (flow.Status, error) {
			status, err := flow.StatusOf(ctx, d.eng, ref)
			if errors.Is(err, flow.ErrNoRun) { // which is no outage
				err = nil
			}
			return status, err
		})
	if err == nil && status.ID == "" {
		return refusal{http.StatusNotFound, "There is no such run. It may have been deleted.", ref.ID}
	}
	end, _ := strconv.Atoi(v.Query.Get("cursor"))
	v.Data, v.Live = timelineOf(v.masks.status(status), end), status.FinishedAt.IsZero()
	return err
}
