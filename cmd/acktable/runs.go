package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
)

var runStates = func() (names []string) {
	for _, s := range flow.States() {
		names = append(names, string(s))
	}
	return names
}()

func (a *app) workflowCommands() []*cobra.Command {
	runs := a.listCommand("runs [WORKFLOW]", "List runs of workflows, those that changed last first",
		func(q *flow.Query, args []string) { q.Workflow = append(args, "")[0] })
	runs.Args = cobra.MatchAll(runs.Args, cobra.MaximumNArgs(1))
	runs.Example = "  acktable runs checkout --state waiting --until 2d"
	children := a.listCommand("children WORKFLOW ID", "List the children of a run",
		func(q *flow.Query, args []string) { q.Parent = flow.Ref{Workflow: args[0], ID: args[1]} })
	children.Args = cobra.MatchAll(children.Args, exactly(2))

	all := []*cobra.Command{runs, a.timelineCommand(), children, a.signalCommand(), a.cancelRunCommand()}
	for _, cmd := range all {
		cmd.ValidArgsFunction = firstArgument(a.completeNames("queue"))
	}
	return all
}

func (a *app) listCommand(use, short string, choose func(q *flow.Query, args []string)) *cobra.Command {
	var (
		q     flow.Query
		limit = limitFlag(50)
	)
	cmd := &cobra.Command{
		Use: use, Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if q.State != "" && !slices.Contains(flow.States(), q.State) {
				return fmt.Errorf("--state is %q; use one of %v", q.State, runStates)
			}
			return exactly(len(args))(cmd, args)
		},
		RunE: a.with(reads, func(ctx context.Context, t target, args []string) error {
			choose(&q, args)
			runs, next, err := t.collectRuns(ctx, q, int(limit))
			if err != nil {
				return err
			}
			if !next.IsZero() && !a.json {
				defer a.note("There may be more: add --until %s", next.Format(time.RFC3339Nano))
			}
			rows := records(runs, runRecord)
			return a.print(record{nested("runs", rows), moment("next", next)}, tableOf("runs", rows))
		}),
	}
	cmd.Flags().StringVarP((*string)(&q.State), "state", "s", "", fmt.Sprint("one of ", runStates))
	cmd.Flags().Var((*timeFlag)(&q.Before), "until", "only those that last changed before this time, such as 2h or 7d")
	cmd.Flags().VarP(&limit, "limit", "n", "how many to list")
	_ = cmd.RegisterFlagCompletionFunc("state", oneOf(runStates...)) // which fails only for a flag that is missing
	return cmd
}

// collectRuns joins pages until it has enough. next is where to go on, or zero at the end.
func (t target) collectRuns(ctx context.Context, q flow.Query, want int) (all []flow.Run, next time.Time, err error) {
	for len(all) < want {
		q.Limit = min(want-len(all), largestPage)
		page, err := flow.List(ctx, t.Engine, q)
		if all = append(all, page...); err != nil || len(page) < q.Limit {
			return all, time.Time{}, err
		}
		q.Before = page[len(page)-1].ChangedAt
	}
	return all, q.Before, nil
}

func (a *app) signalCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "signal WORKFLOW ID NAME JSON",
		Short:   "Send a signal to a run that is under way",
		Example: `  acktable signal checkout A123 paid '{"Cents":995}'`,
		Args:    exactly(4),
		RunE: a.with(writes, func(ctx context.Context, t target, args []string) error {
			r := engine.Request{Action: engine.SignalAction, Signal: args[2], Value: args[3]}
			what := fmt.Sprintf("send the signal %q with the value %s to run %q of %q, which then acts on it",
				r.Signal, shorten(r.Value, shownBody), args[1], args[0])
			return a.steer(ctx, t, r, args, what, "signalled")
		}),
	}
}

func (a *app) cancelRunCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel-run WORKFLOW ID",
		Short: "Have a run stop before its next step, cancel its children and undo",
		Args:  exactly(2),
		RunE: a.with(writes, func(ctx context.Context, t target, args []string) error {
			what := fmt.Sprintf("cancel run %q of %q and its children, and have them undo their steps",
				args[1], args[0])
			return a.steer(ctx, t, engine.Request{Action: engine.CancelRunAction}, args, what, "cancelled")
		}),
	}
}

// steer carries out a request on the run that the first two arguments name.
func (a *app) steer(ctx context.Context, t target, r engine.Request, args []string, what, past string) error {
	r.By, r.Filter, r.Unasked = "command line", engine.Filter{Queue: args[0], Key: args[1]}, a.yes
	op, err := t.Propose(ctx, r)
	if err == nil {
		err = a.confirm(ctx, "%s", what)
	}
	if err == nil {
		op, err = t.Confirm(ctx, op.ID, nil)
	}
	if err == nil && op.Changed == 0 {
		return exitTooLate.errorf("the run has meanwhile gone past that, so nothing was changed")
	}
	return withRunCode(a.reportCount(past, op.Changed, err))
}

func withRunCode(err error) error {
	switch {
	case errors.Is(err, engine.ErrNoRun):
		return exitError{err, exitNoMatch}
	case errors.Is(err, engine.ErrConflict):
		return exitError{err, exitTooLate}
	}
	return err
}
