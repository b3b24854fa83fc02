package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
)

// checkLanesExist keeps a misspelt name in the config from becoming a lane that nobody polls.
func (t target) checkLanesExist(ctx context.Context) error {
	if len(t.cfg.Lanes) == 0 {
		return nil
	}
	stats, err := t.Stats(ctx)
	var special []string
	for _, lane := range stats.Lanes {
		if lane.Ack >= 100 {
			special = append(special, lane.Name)
		}
	}
	for _, lane := range t.cfg.Lanes {
		if err == nil && lane.Name != "general" && !slices.Contains(special, lane.Name) {
			err = fmt.Errorf("the config has lane %q, but the database's special lanes are %q; to add it, "+
				"run migrate with this config", lane.Name, special)
		}
	}
	return err
}

func (a *app) assignCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "assign ROUTING_KEY LANE",
		Short:             "Have every process publish a routing key into a lane",
		Example:           "  acktable assign invoiceDue billing\n  acktable assign invoiceDue general",
		Args:              exactly(2),
		ValidArgsFunction: firstArgument(a.completeNames("routing key")),
		RunE: a.with(writes, func(ctx context.Context, t target, args []string) error {
			if err := t.AssignLane(ctx, args[0], args[1]); err != nil {
				return err
			}
			return a.report(record{routingKey(args[0]), text("lane", args[1])},
				"New %q messages go into lane %q.", args[0], args[1])
		}),
	}
}
