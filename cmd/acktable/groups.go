package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/days"
)

func limitWords(l engine.Limits) (words []string) {
	switch {
	case l.Concurrency > 0:
		words = append(words, fmt.Sprint(l.Concurrency, " at once"))
	case l.Concurrency < 0:
		words = append(words, "any number at once")
	}
	switch {
	case l.Rate.Count > 0:
		words = append(words, fmt.Sprint(l.Rate.Count, "/", l.Rate.Per))
	case l.Rate.Count < 0:
		words = append(words, "any rate")
	}
	return words
}

func limitsRecord(l engine.Limits) record {
	return record{number("concurrency", l.Concurrency), number("rate", l.Rate.Count), span("rate_per", l.Rate.Per)}
}

func groupRecord(g engine.GroupStats) record {
	waiting := number("waiting", g.Waiting)
	if g.AtLeast {
		waiting = waiting.shownAs(fmt.Sprint(g.Waiting, "+"))
	}
	return record{
		text("name", g.Name).headed("GROUP"), waiting, yesNo("at_least", g.AtLeast).jsonOnly(),
		number("due", g.Due), span("oldest_due", g.OldestDue), yesNo("paused", g.Paused),
		newField("limits", limitsRecord(g.Limits), strings.Join(limitWords(g.Limits), ", ")).headed("OWN LIMITS"),
	}
}

func (a *app) groupsCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "groups QUEUE",
		Short:             "List a queue's largest and oldest groups, and those that are paused or limited",
		Args:              exactly(1),
		ValidArgsFunction: firstArgument(a.completeNames("queue")),
		RunE: a.with(reads, func(ctx context.Context, t target, args []string) error {
			groups, more, err := t.Groups(ctx, args[0])
			if err != nil {
				return err
			}
			if more {
				defer a.note("There are other groups.")
			}
			return a.list("groups", records(groups, groupRecord))
		}),
	}
}

func (a *app) groupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "group pause|resume|limit QUEUE GROUP",
		Short: "Pause, resume or limit one tenant or other group of a queue",
		Args: func(*cobra.Command, []string) error {
			return errors.New("write `group pause`, `group resume` or `group limit`, and then QUEUE GROUP")
		},
		Run: func(*cobra.Command, []string) {}, // without which cobra would not check the arguments
	}
	add := func(verb, short, done string, change func(context.Context, target, string, string) error) *cobra.Command {
		sub := &cobra.Command{
			Use: verb + " QUEUE GROUP", Short: short, Args: exactly(2),
			ValidArgsFunction: firstArgument(a.completeNames("queue")),
			RunE: a.with(writes, func(ctx context.Context, t target, args []string) error {
				if err := change(ctx, t, args[0], args[1]); err != nil {
					return err
				}
				return a.report(record{text("queue", args[0]), text("group", args[1])},
					"The group %q of queue %q %s.", args[1], args[0], done)
			}),
		}
		cmd.AddCommand(sub)
		return sub
	}
	add("pause", "Stop its messages", "is paused", func(ctx context.Context, t target, queue, group string) error {
		return t.PauseGroup(ctx, queue, group)
	})
	add("resume", "Undo a pause", "is resumed", func(ctx context.Context, t target, queue, group string) error {
		return t.ResumeGroup(ctx, queue, group)
	})
	var concurrency, rate string
	limit := add("limit", "Replace its own limits; one that is left out follows the queue's per_group",
		"has its new limits", func(ctx context.Context, t target, queue, group string) error {
			limits, err := parseLimits(concurrency, rate)
			if err != nil {
				return exitError{err, exitUsage}
			}
			return t.SetGroupLimits(ctx, queue, group, limits)
		})
	limit.Example = "  acktable group limit export tenant42 --concurrency 10 --rate none"
	limit.Flags().StringVar(&concurrency, "concurrency", "", "how many of its messages run at once, or none")
	limit.Flags().StringVar(&rate, "rate", "", "how often they start, such as 10/s, or none")
	return cmd
}

func parseLimits(concurrency, rate string) (l engine.Limits, err error) {
	var badRate error
	if strings.EqualFold(rate, "none") {
		l.Rate.Count = engine.Unlimited
	} else if rate != "" {
		l.Rate.Count, l.Rate.Per, badRate = days.ParseRate(rate)
	}
	if strings.EqualFold(concurrency, "none") {
		l.Concurrency = engine.Unlimited
	} else if l.Concurrency, _ = strconv.Atoi(concurrency); concurrency != "" && l.Concurrency < 1 {
		err = fmt.Errorf("concurrency is %q; write a whole number above 0, or none", concurrency)
	}
	return l, cmp.Or(err, badRate)
}
