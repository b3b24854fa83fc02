package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/acktable/acktable/engine"
)

const completionPatience = 2 * time.Second

// addCompletions completes each flag by its name, whichever command has it.
func (a *app) addCompletions(root *cobra.Command) {
	byFlag := map[string]cobra.CompletionFunc{
		"queue": a.completeNames("queue"), "lane": a.completeNames("lane"),
		"table-name": a.completeNames("routing key"),
		"state":      oneOf(states...), "print": oneOf("mysql", "mariadb", "postgres", "sqlite"),
	}
	for _, cmd := range root.Commands() {
		for name, complete := range byFlag {
			_ = cmd.RegisterFlagCompletionFunc(name, complete) // it fails if the command has no such flag
		}
		if cmd.ValidArgsFunction == nil {
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
}

// oneOf leaves out names that a shell would have to be trusted to quote.
func oneOf(all ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return slices.DeleteFunc(slices.Clone(all), func(name string) bool {
			return !strings.HasPrefix(name, typed) || printable(name) != name ||
				strings.ContainsAny(name, "$`\\\"';&|<>(){}*?!")
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func firstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// completeNames asks the database for each "queue", "lane", "schedule" or "routing key". On an error it has none.
func (a *app) completeNames(kind string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
		defer cancel()
		cmd.SetContext(ctx)
		byKind := map[string][]string{}
		_ = a.with(reads, func(ctx context.Context, t target, _ []string) error {
			if kind == "schedule" {
				page, err := t.Schedules(ctx, engine.ScheduleSearch{Prefix: typed})
				for _, s := range page {
					byKind[kind] = append(byKind[kind], s.Name)
				}
				return err
			}
			stats, err := t.Stats(ctx)
			for _, q := range stats.Queues {
				byKind["queue"] = append(byKind["queue"], q.Name)
			}
			for _, l := range stats.Lanes {
				byKind["lane"] = append(byKind["lane"], l.Name)
			}
			for _, r := range stats.Routes {
				byKind["routing key"] = append(byKind["routing key"], r.TableName)
			}
			return err
		})(cmd, args)
		return oneOf(byKind[kind]...)(cmd, args, typed)
	}
}
