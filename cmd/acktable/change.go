package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/acktable/acktable/engine"
)

// change is an operation on the messages that a filter selects.
type change struct {
	action            engine.Action
	past, what, short string
	effect            string // said when asking; a change with none does not ask
}

var changes = []change{
	{engine.ReplayAction, "replayed", "dead letters", "Give dead letters back to their queues",
		"Their handlers run again"},
	{engine.DiscardAction, "discarded", "dead letters", "Give up on dead letters",
		"They can then no longer be replayed"},
	{engine.RetryAction, "retried", "retrying messages",
		"End the wait of messages that have failed; a snooze or a delay stays", ""},
	{engine.CancelAction, "cancelled", "waiting or running messages", "Cancel waiting and running messages",
		"They are never delivered"},
	{engine.PurgeAction, "purged", "history rows", "Delete history ahead of its retention, but no dead letter",
		"They are deleted for good"},
}

func (a *app) changeCommands() (commands []*cobra.Command) {
	for _, c := range changes {
		var f filter
		cmd := &cobra.Command{
			Use:   string(c.action),
			Short: c.short,
			Example: fmt.Sprintf("  acktable %[1]s --key A123\n  acktable %[1]s --queue sms --until 7d --yes",
				c.action),
			Args: cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
				if !f.All && len(f.conditions()) == 0 {
					return fmt.Errorf("say which %s with a filter such as --queue or --key, or give --all", c.what)
				}
				return nil
			}),
			RunE: a.with(writes, func(ctx context.Context, t target, _ []string) error {
				return a.change(ctx, t, c, f)
			}),
		}
		f.addFlags(cmd.Flags())
		cmd.Flags().Int64SliceVar(&f.IDs, "id", nil, "only the "+c.what+" with these `ids`")
		cmd.Flags().BoolVar(&f.All, "all", false, "allow an empty filter")
		cmd.Flags().VarP((*limitFlag)(&f.Limit), "limit", "n", "at most this many, lowest ids first")
		commands = append(commands, cmd)
	}
	return commands
}

func (a *app) change(ctx context.Context, t target, c change, f filter) error {
	op, err := t.Propose(ctx, engine.Request{
		Action: c.action, By: "command line", Filter: f.Filter, Unasked: a.yes || c.effect == "",
	})
	if err == nil && !op.Unasked && (op.Count > 0 || !a.attended) {
		err = a.confirm(ctx, "%s %s. %s", c.action, c.describe(f, op), c.effect)
	}
	if err != nil {
		return err
	}
	op, err = withProgress(a, op.Count, func(progress func(int)) (engine.Operation, error) {
		return t.Confirm(ctx, op.ID, progress)
	})
	var (
		more    record
		verdict error
	)
	if c.action == engine.CancelAction {
		more = record{number("running", op.Running), number("done", op.Done)}
	}
	if op.Running+op.Done > 0 {
		verdict = exitTooLate.errorf("too late for some: %d had succeeded, "+
			"and %d were running and may have had their effect", op.Done, op.Running)
	} else if op.Changed == 0 {
		verdict = exitNoMatch.errorf("no %s match", c.what)
	}
	return cmp.Or(a.reportCount(c.past, op.Changed, err, more...), verdict)
}

// describe says which messages an operation covers.
func (c change) describe(f filter, op engine.Operation) string {
	what := fmt.Sprint(op.Count, " ", c.what)
	if conditions := f.conditions(); len(conditions) > 0 {
		what += " (" + strings.Join(conditions, ", ") + ")"
	}
	if len(op.Errors) > 1 {
		var counts []string
		for _, e := range op.Errors {
			counts = append(counts, fmt.Sprintf("%d with %.80q", e.Count, e.Error))
		}
		what += ", among them " + strings.Join(counts, ", ")
	}
	if op.Runs > 0 && c.action != engine.ReplayAction {
		what += fmt.Sprintf(". Of these, %d are runs of workflows, which then end with nothing undone; "+
			"cancel-run has a run undo", op.Runs)
	}
	if op.More {
		what += ". More match, and are left for another run"
	}
	return what
}

// reportCount says how far an operation got, even if it then failed.
func (a *app) reportCount(past string, n int, failure error, more ...field) error {
	if failure != nil && n == 0 {
		return failure
	}
	return errors.Join(failure,
		a.report(append(record{number(past, n)}, more...), "%s%s %d.", strings.ToUpper(past[:1]), past[1:], n))
}

func (a *app) eraseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "erase KEY",
		Short: "Delete every message and run with a business key, for personal data",
		Args:  exactly(1),
		RunE: a.with(writes, func(ctx context.Context, t target, args []string) error {
			const what = "delete every message and run with key %q for good, whether waiting, finished or dead"
			if err := a.confirm(ctx, what, args[0]); err != nil {
				return err
			}
			n, err := withProgress(a, 0, func(func(int)) (int, error) { return t.Erase(ctx, args[0]) })
			if err = a.reportCount("erased", n, err); err == nil && n == 0 {
				return exitNoMatch.errorf("no message has that key")
			}
			return err
		}),
	}
}
