package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
)

const shownValue = 80 // characters in a table's cell; --json has all

func (a *app) timelineCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "timeline WORKFLOW ID",
		Short:   "Show a run's steps and signals",
		Example: "  acktable timeline checkout A123",
		Args:    exactly(2),
		RunE: a.with(reads, func(ctx context.Context, t target, args []string) error {
			status, err := flow.StatusOf(ctx, t.Engine, flow.Ref{Workflow: args[0], ID: args[1]})
			if err != nil {
				return withRunCode(err)
			}
			return a.print(statusRecord(status), timeline(status))
		}),
	}
}

// runsOf reads the runs that have a key as their id, and those that some messages carry.
func (t target) runsOf(ctx context.Context, key string, messages []engine.Message) (all []flow.Status, err error) {
	runs, err := flow.List(ctx, t.Engine, flow.Query{ID: key})
	var refs []flow.Ref
	for _, r := range runs {
		refs = append(refs, r.Ref)
	}
	for _, m := range messages {
		if ref := (flow.Ref{Workflow: m.Queue, ID: m.RunID}); ref.ID != "" && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	for _, ref := range refs {
		if status, failure := flow.StatusOf(ctx, t.Engine, ref); failure == nil {
			all = append(all, status)
		} else if !errors.Is(failure, flow.ErrNoRun) {
			return nil, failure
		}
	}
	return all, err
}

// brief is a text that a table cuts short.
func brief(name, value string) field { return text(name, value).shownAs(shorten(value, shownValue)) }

func runRecord(r flow.Run) record {
	state := string(r.State)
	if r.Undoing {
		state += " (undoing)"
	} else if r.CancelAsked && r.FinishedAt.IsZero() {
		state += " (to be cancelled)"
	}
	return record{
		text("workflow", r.Workflow), text("id", r.ID), text("state", string(r.State)).shownAs(state),
		yesNo("undoing", r.Undoing).jsonOnly(), yesNo("cancel_asked", r.CancelAsked).jsonOnly(),
		text("waits_for", r.WaitsFor), text("step", r.Step), text("progress", r.Progress).jsonOnly(),
		text("parent_workflow", r.Parent.Workflow).jsonOnly(), text("parent_id", r.Parent.ID).jsonOnly(),
		moment("started_at", r.StartedAt), moment("changed_at", r.ChangedAt),
		moment("finished_at", r.FinishedAt).jsonOnly(),
		text("result", string(r.Result)).jsonOnly(), brief("error", r.Error),
	}
}

func stepRecord(s flow.StepStatus) record {
	var took time.Duration
	if !s.FinishedAt.IsZero() {
		took = s.FinishedAt.Sub(s.StartedAt)
	}
	result := brief("result", string(s.Result))
	switch {
	case s.Children > 0:
		result = result.shownAs(strings.TrimSpace(fmt.Sprintf("(children: %d) %s", s.Children, result.text)))
	case s.State == "waiting" && !s.Until.IsZero():
		result = result.shownAs("(until " + moment("", s.Until).text + ")")
	case result.text == "null":
		result = result.shownAs("")
	}
	return record{
		text("name", s.Name).headed("STEP"), text("kind", s.Kind), text("state", s.State),
		number("attempts", s.Attempts), number("children", s.Children).jsonOnly(), moment("started_at", s.StartedAt),
		moment("until", s.Until).jsonOnly(), moment("finished_at", s.FinishedAt).jsonOnly(), span("took", took),
		result, brief("error", s.Error),
	}
}

func signalRecord(s flow.SignalStatus) record {
	return record{
		text("name", s.Name).headed("SIGNAL"), moment("sent_at", s.SentAt),
		yesNo("received", s.Received).shownAs(map[bool]string{true: "yes", false: "no"}[s.Received]),
		brief("value", s.Value),
	}
}

func statusRecord(s flow.Status) record {
	m := s.Message
	if m.State != engine.Dead && m.State != engine.Retrying {
		m.Error = ""
	}
	if m.State != engine.Retrying && m.State != engine.Scheduled {
		m.DueAt = time.Time{}
	}
	return append(runRecord(s.Run), text("input", m.Body), moment("due_at", m.DueAt), text("last_error", m.Error),
		nested("steps", records(s.Steps, stepRecord)), nested("signals", records(s.Signals, signalRecord)))
}

// timeline shows a run above its steps and signals.
func timeline(s flow.Status) string {
	var b strings.Builder
	fmt.Fprintf(&b, "run %s of %s\n", printable(s.ID), printable(s.Workflow))
	for _, f := range statusRecord(s).only("state", "waits_for", "progress", "parent_workflow", "parent_id",
		"started_at", "due_at", "finished_at", "input", "result", "error", "last_error") {
		if f.name == "error" {
			f.text = s.Error
		}
		if f.text != "" {
			fmt.Fprintf(&b, "  %-15s %s\n", strings.ToLower(f.heading), printable(shorten(f.text, shownBody)))
		}
	}
	b.WriteString((&table{indent: "    "}).format(records(s.Steps, stepRecord)))
	b.WriteString((&table{indent: "    "}).format(records(s.Signals, signalRecord)))
	return b.String()
}
