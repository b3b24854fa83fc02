package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/acktable/acktable/internal/strictyaml"
)

func (a *app) forgetCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "forget schedule|lane NAME",
		Short:             "Delete a schedule or a lane that no process declares any more",
		Args:              kindAndName("forget", "schedule", "lane"),
		ValidArgsFunction: a.completeKindAndName("schedule", "lane"),
		RunE: a.with(writes, func(ctx context.Context, t target, args []string) error {
			forget := t.ForgetSchedule
			if args[0] == "lane" {
				forget = t.ForgetLane
			}
			err := a.confirm(ctx, "forget %s %q", args[0], args[1])
			if err == nil {
				err = forget(ctx, args[1])
			}
			if err != nil {
				return err
			}
			return a.report(record{text(args[0], args[1]), yesNo("forgotten", true)}, "Forgot %s %q.", args[0], args[1])
		}),
	}
}

func (a *app) environmentCommand() *cobra.Command {
	var unpin bool
	show := func(name string) error {
		if name == "" {
			return a.report(record{text("environment", "")}, "The database is not pinned.")
		}
		return a.report(record{text("environment", name)}, "The database is pinned to %q.", name)
	}
	read := a.with(examines, func(ctx context.Context, t target, _ []string) error {
		name, err := t.Environment(ctx)
		if err != nil {
			return err
		}
		return show(name)
	})
	change := a.with(writes, func(ctx context.Context, t target, args []string) error {
		name, what := "", "unpin the database, so that any process may write to it"
		if !unpin {
			name = args[0]
			what = fmt.Sprintf("pin the database to %q, so that no process starts on it without that name", name)
		}
		err := a.confirm(ctx, "%s", what)
		if err == nil {
			err = t.ChangeEnvironment(ctx, name)
		}
		if err != nil {
			return err
		}
		return show(name)
	})
	cmd := &cobra.Command{
		Use:     "environment [NEW_NAME]",
		Short:   "Show or change the name that the database is pinned to",
		Example: "  acktable environment staging --environment production   # on a copy of production",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0 && !unpin:
				return read(cmd, args)
			case len(args) > 0 && (unpin || args[0] == ""):
				return exitUsage.errorf("give either a new name or --unpin")
			case len(args) > 0 && strictyaml.Unexpanded(args[0]):
				return exitUsage.errorf("the new name is %q, a variable that nothing has expanded", args[0])
			default:
				return change(cmd, args)
			}
		},
	}
	cmd.Flags().BoolVar(&unpin, "unpin", false, "leave the database with no name")
	return cmd
}
