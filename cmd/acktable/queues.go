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
)

// switches sets something in a queue, a lane or a schedule, by that word.
type switches map[string]func(*engine.Engine, context.Context, string) error

func (a *app) pauseCommand() *cobra.Command {
	return a.switchCommand("pause", "Stop the messages of a queue or lane, or the ticks of a schedule", true, switches{
		"queue": (*engine.Engine).PauseQueue, "lane": (*engine.Engine).PauseLane,
		"schedule": (*engine.Engine).PauseSchedule,
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.switchCommand("resume", "Undo a pause", false, switches{
		"queue": (*engine.Engine).ResumeQueue, "lane": (*engine.Engine).ResumeLane,
		"schedule": (*engine.Engine).ResumeSchedule,
	})
}

func (a *app) switchCommand(verb, short string, paused bool, apply switches) *cobra.Command {
	kinds := []string{"queue", "lane", "schedule"}
	return &cobra.Command{
		Use:               verb + " " + strings.Join(kinds, "|") + " NAME",
		Short:             short,
		Example:           fmt.Sprintf("  acktable %[1]s queue sms\n  acktable %[1]s lane retry", verb),
		Args:              kindAndName(verb, kinds...),
		ValidArgsFunction: a.completeKindAndName(kinds...),
		RunE: a.with(writes, func(ctx context.Context, t target, args []string) error {
			if err := apply[args[0]](t.Engine, ctx, args[1]); err != nil {
				return err
			}
			return a.report(record{text(args[0], args[1]), yesNo("paused", paused)},
				"The %s %q is %sd.", args[0], args[1], verb)
		}),
	}
}

// kindAndName accepts one of some words, and a name.
func kindAndName(verb string, kinds ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && args[0] == "group" && verb != "forget" {
			return fmt.Errorf("write `group %s QUEUE GROUP`", verb)
		}
		if len(args) == 0 || !slices.Contains(kinds, args[0]) {
			return fmt.Errorf("write `%s %s NAME`", verb, strings.Join(kinds, " NAME` or `"+verb+" "))
		}
		return exactly(2)(cmd, args)
	}
}

func (a *app) completeKindAndName(kinds ...string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return oneOf(kinds...)(cmd, args, typed)
		}
		return firstArgument(a.completeNames(args[0]))(cmd, args[1:], typed)
	}
}

func (a *app) renameCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "rename QUEUE NEW_NAME",
		Short:             "Give a queue a new name, with its backlog, dead letters and keys",
		Args:              exactly(2),
		ValidArgsFunction: firstArgument(a.completeNames("queue")),
		RunE: a.with(writes, func(ctx context.Context, t target, args []string) error {
			err := a.confirm(ctx, "rename queue %q to %q. "+
				"Running processes stop taking its messages until they restart", args[0], args[1])
			if err == nil {
				err = t.RenameQueue(ctx, args[0], args[1])
			}
			if err != nil {
				return err
			}
			return a.report(record{text("queue", args[1]), text("renamed_from", args[0])},
				"Renamed %q to %q.", args[0], args[1])
		}),
	}
}

func (a *app) retireCommand() *cobra.Command {
	var r engine.Retirement
	cmd := &cobra.Command{
		Use:               "retire QUEUE",
		Short:             "Stop giving a queue new messages",
		Args:              exactly(1),
		ValidArgsFunction: firstArgument(a.completeNames("queue")),
		RunE: a.with(writes, func(ctx context.Context, t target, args []string) error {
			r.Queue = args[0]
			what, backlog := fmt.Sprintf("queue %q", r.Queue), "stay for its handler"
			if r.TableName != "" {
				what = fmt.Sprintf("the binding of %s to %q", what, r.TableName)
			}
			if r.Cancel {
				backlog = "are cancelled"
			}
			if err := a.confirm(ctx, "retire %s. The waiting messages %s", what, backlog); err != nil {
				return err
			}
			n, err := withProgress(a, 0, func(func(int)) (int, error) { return t.RetireQueue(ctx, r) })
			if err != nil {
				return a.reportCount("cancelled", n, err)
			}
			return a.report(record{text("queue", r.Queue), number("cancelled", n)},
				"Retired %s, and cancelled %d.", what, n)
		}),
	}
	cmd.Flags().StringVarP(&r.TableName, "table-name", "t", "", "retire only the binding to this routing `key`")
	cmd.Flags().BoolVar(&r.Cancel, "cancel", false, "cancel the waiting messages")
	return cmd
}

func (a *app) unretireCommand() *cobra.Command {
	var tableName string
	cmd := &cobra.Command{
		Use:               "unretire QUEUE",
		Short:             "Give a retired queue new messages again",
		Args:              exactly(1),
		ValidArgsFunction: firstArgument(a.completeNames("queue")),
		RunE: a.with(writes, func(ctx context.Context, t target, args []string) error {
			err := a.confirm(ctx, "give queue %q new messages again, and its handlers run them", args[0])
			if err == nil {
				err = t.UnretireQueue(ctx, args[0], tableName)
			}
			if err != nil {
				return err
			}
			return a.report(record{text("queue", args[0]), yesNo("retired", false)},
				"Queue %q gets new messages. `acktable backfill` gives it those that it missed.", args[0])
		}),
	}
	cmd.Flags().StringVarP(&tableName, "table-name", "t", "", "bring back only the binding to this routing `key`")
	return cmd
}

func (a *app) backfillCommand() *cobra.Command {
	var (
		since  time.Time
		dryRun bool
	)
	cmd := &cobra.Command{
		Use:               "backfill QUEUE",
		Short:             "Give a queue the messages from before it was bound",
		Example:           "  acktable backfill search --since 7d --dry-run",
		Args:              exactly(1),
		ValidArgsFunction: firstArgument(a.completeNames("queue")),
		RunE: a.with(writes, func(ctx context.Context, t target, args []string) (err error) {
			backfill := func(dry bool, total int) (int, error) {
				return withProgress(a, total, func(progress func(int)) (int, error) {
					return t.Backfill(ctx, engine.Backfill{
						Queue: args[0], Since: since, DryRun: dry, Progress: progress,
					})
				})
			}
			var total int
			what := "all"
			if dryRun || a.attended && !a.yes {
				if total, err = backfill(true, 0); err != nil && total == 0 || ctx.Err() != nil {
					return err
				}
				what = fmt.Sprint(total)
			}
			if dryRun {
				return errors.Join(err, a.report(record{number("would_add", total)}, "It would add %d.", total))
			}
			const question = "give queue %q %s earlier messages, and its handlers run them"
			if err := a.confirm(ctx, question, args[0], what); err != nil {
				return err
			}
			n, err := backfill(false, total)
			return a.reportCount("added", n, err)
		}),
	}
	cmd.Flags().Var((*timeFlag)(&since), "since", "only those published from this time on, such as 7d or 2030-01-02")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only count them")
	return cmd
}
