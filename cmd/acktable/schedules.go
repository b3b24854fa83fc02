package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/acktable/acktable/engine"
)

func scheduleRecord(s engine.ScheduleStats) record {
	return record{text("name", s.Name).headed("SCHEDULE"), routingKey(s.TableName), text("cron", s.Cron),
		text("zone", s.Zone), span("every", s.Every), moment("last_at", s.Last), moment("next_at", s.Next),
		text("group", s.Group), yesNo("paused", s.Paused), yesNo("declared", s.Declared),
		yesNo("skip_missed", s.SkipMissed).jsonOnly(), text("body", s.Body).jsonOnly()}
}

func (a *app) schedulesCommand() *cobra.Command {
	q := engine.ScheduleSearch{Limit: 1000}
	cmd := &cobra.Command{
		Use:   "schedules [START_OF_NAME]",
		Short: "List the schedules, with their last and next ticks",
		Args:  cobra.MaximumNArgs(1),
		RunE: a.with(reads, func(ctx context.Context, t target, args []string) error {
			if len(args) > 0 {
				q.Prefix = args[0]
			}
			page, err := t.Schedules(ctx, q)
			if err != nil {
				return err
			}
			if len(page) == q.Limit {
				defer a.note("There may be more. Go on with --after %q.", page[len(page)-1].Name)
			}
			return a.list("schedules", records(page, scheduleRecord))
		}),
	}
	cmd.Flags().StringVar(&q.Group, "group", "", "only those of this group")
	cmd.Flags().StringVar(&q.After, "after", "", "only those whose names come after this `name`")
	cmd.Flags().VarP((*limitFlag)(&q.Limit), "limit", "n", "at most this many, up to 1000")
	return cmd
}

func (a *app) scheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule set|run|delete NAME",
		Short: "Create or change a schedule, publish its message now, or delete it",
		Args: func(*cobra.Command, []string) error {
			return errors.New("write `schedule set NAME`, `schedule run NAME` or `schedule delete NAME`")
		},
		Run: func(*cobra.Command, []string) {}, // without which cobra would not check the arguments
	}
	cmd.AddCommand(a.setScheduleCommand(), &cobra.Command{
		Use:   "run NAME",
		Short: "Publish a schedule's message now, and print its uid",
		RunE: a.with(writes, func(ctx context.Context, t target, args []string) error {
			uid, err := t.RunSchedule(ctx, args[0])
			if err != nil {
				return err
			}
			return a.report(record{text("schedule", args[0]), text("uid", uid)}, "%s", uid)
		}),
	}, &cobra.Command{
		Use:   "delete NAME",
		Short: "Delete a schedule that was set at run time",
		RunE: a.with(writes, func(ctx context.Context, t target, args []string) error {
			err := a.confirm(ctx, "delete schedule %q", args[0])
			if err == nil {
				err = t.DeleteSchedule(ctx, args[0])
			}
			if err != nil {
				return err
			}
			return a.report(record{text("schedule", args[0]), yesNo("deleted", true)}, "Deleted schedule %q.", args[0])
		}),
	})
	for _, below := range cmd.Commands() {
		below.Args, below.ValidArgsFunction = exactly(1), firstArgument(a.completeNames("schedule"))
	}
	return cmd
}

func (a *app) setScheduleCommand() *cobra.Command {
	var s engine.Schedule
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Create a schedule, or replace the whole definition of one",
		Example: `  acktable schedule set billing:42 --cron '0 9 15 * *' --zone Asia/Shanghai \
    --table-name billDue --body '{"Customer":42}' --group tenant42`,
		RunE: a.with(writes, func(ctx context.Context, t target, args []string) error {
			s.Name = args[0]
			if err := t.SetSchedule(ctx, s); err != nil {
				return err
			}
			stored, err := t.Schedule(ctx, s.Name)
			if err != nil {
				return err
			}
			row := scheduleRecord(stored)
			return a.print(row, tableOf("schedules", []record{row}))
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&s.Cron, "cron", "", "a cron `expression`")
	flags.StringVar(&s.Zone, "zone", "", "its time `zone`, such as Asia/Shanghai")
	flags.DurationVar(&s.Every, "every", 0, "an interval, in place of --cron")
	flags.StringVarP(&s.TableName, "table-name", "t", "", "the routing `key` of its messages (default NAME)")
	flags.StringVar(&s.Body, "body", "", "their body (default the time of the tick, as JSON)")
	flags.StringVar(&s.Group, "group", "", "their group")
	flags.BoolVar(&s.SkipMissed, "skip-missed", false, "drop a tick that is over a minute late")
	return cmd
}
