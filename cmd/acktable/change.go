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
	verb, past, what, short string
	effect                  string // said when asking; a change with none does not ask
	apply                   operation[outcome]
	inQueue                 func(engine.QueueStats) int // how many of a queue's it would take, if the stats tell
}

// outcome is what a change did.
type outcome struct {
	changed int
	more    record
	verdict error // replaces "nothing matched"
}

// operation has the shape of a method of the engine.
type operation[T any] func(*engine.Engine, context.Context, engine.Filter) (T, error)

func counted(apply operation[int]) operation[outcome] {
	return func(eng *engine.Engine, ctx context.Context, f engine.Filter) (outcome, error) {
		n, err := apply(eng, ctx, f)
		return outcome{changed: n}, err
	}
}

func deadIn(q engine.QueueStats) int { return q.Dead }

var changes = []change{
	{"replay", "replayed", "dead letters", "Give dead letters back to their queues",
		"Their handlers run again", counted((*engine.Engine).Replay), deadIn},
	{"discard", "discarded", "dead letters", "Give up on dead letters",
		"They can then no longer be replayed", counted((*engine.Engine).Discard), deadIn},
	{"retry", "retried", "retrying messages", "End the wait of messages that have failed; a snooze or a delay stays",
		"", counted((*engine.Engine).RetryNow), func(q engine.QueueStats) int { return q.Retrying }},
	{"cancel", "cancelled", "waiting or running messages", "Cancel waiting and running messages",
		"They are never delivered", cancelMessages,
		func(q engine.QueueStats) int { return q.Due + q.Running + q.Scheduled + q.Retrying + q.Blocked }},
	{"purge", "purged", "history rows", "Delete history ahead of its retention, but no dead letter",
		"They are deleted for good", counted((*engine.Engine).Purge), nil},
}

var cancelMessages operation[outcome] = func(
	eng *engine.Engine, ctx context.Context, f engine.Filter,
) (outcome, error) {
	c, err := eng.Cancel(ctx, f)
	o := outcome{changed: c.Cancelled, more: record{number("running", c.Running), number("done", c.Done)}}
	if c.TooLate() {
		o.verdict = exitTooLate.errorf("too late for some: %d had succeeded, "+
			"and %d were running and may have had their effect", c.Done, c.Running)
	}
	return o, err
}

func (a *app) changeCommands() (commands []*cobra.Command) {
	for _, c := range changes {
		var f filter
		cmd := &cobra.Command{
			Use:     c.verb,
			Short:   c.short,
			Example: fmt.Sprintf("  acktable %[1]s --key A123\n  acktable %[1]s --queue sms --until 7d --yes", c.verb),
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
	var total int
	if a.watched {
		total = c.estimate(ctx, t, f)
	}
	if c.effect != "" {
		if err := a.confirm(ctx, "%s %s. %s", c.verb, c.describe(f, total), c.effect); err != nil {
			return err
		}
	}
	o, err := withProgress(a, total, func(progress func(int)) (outcome, error) {
		f.Progress = progress
		return c.apply(t.Engine, ctx, f.Filter)
	})
	if o.changed == 0 {
		o.verdict = cmp.Or(o.verdict, exitNoMatch.errorf("no %s match", c.what))
	}
	return cmp.Or(a.reportCount(c.past, o.changed, err, o.more...), o.verdict)
}

func (c change) describe(f filter, total int) string {
	what := "all " + c.what
	if f.Limit > 0 {
		what = fmt.Sprint("up to ", f.Limit, " ", c.what)
	}
	if conditions := f.conditions(); len(conditions) > 0 {
		what += " (" + strings.Join(conditions, ", ") + ")"
	}
	if total > 0 {
		what += fmt.Sprint(", about ", total)
	}
	return what
}

// estimate returns 0 unless the filter is of whole queues, which the stats count.
func (c change) estimate(ctx context.Context, t target, f filter) (total int) {
	queue := f.Queue
	if f.Queue = ""; c.inQueue == nil || len(f.conditions()) > 0 {
		return 0
	}
	stats, _ := t.Stats(ctx) // the change itself meets the same error
	for _, q := range stats.Queues {
		if queue == "" || q.Name == queue {
			total += c.inQueue(q)
		}
	}
	return min(total, cmp.Or(f.Limit, total))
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
		Short: "Delete every message with a business key, for personal data",
		Args:  exactly(1),
		RunE: a.with(writes, func(ctx context.Context, t target, args []string) error {
			const what = "delete every message with key %q for good, whether waiting, finished or dead"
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
