package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
)

const shownBody = 2000 // characters; --json has all

func (a *app) traceCommand() *cobra.Command {
	limit := limitFlag(100)
	cmd := &cobra.Command{
		Use:     "trace KEY",
		Short:   "Show what became of the messages and runs with a business key, or else that uid",
		Example: "  acktable trace A123",
		Args:    exactly(1),
		RunE: a.with(reads, func(ctx context.Context, t target, args []string) error {
			page, err := t.collect(ctx, engine.Search{Key: args[0], Limit: int(limit)})
			if err == nil && len(page.Messages) == 0 {
				page, err = t.collect(ctx, engine.Search{UID: args[0], Limit: int(limit)})
			}
			var runs []flow.Status
			if err == nil {
				runs, err = t.runsOf(ctx, args[0], page.Messages)
			}
			if err != nil {
				return err
			}
			slices.SortStableFunc(page.Messages, func(a, b engine.Message) int {
				return cmp.Or(a.PublishedAt.Compare(b.PublishedAt), cmp.Compare(a.UID, b.UID),
					cmp.Compare(a.Queue, b.Queue))
			})
			parts := []string{story(page.Messages)}
			for _, run := range runs {
				parts = append(parts, timeline(run))
			}
			err = a.print(record{nested("messages", records(page.Messages, messageRecord)),
				nested("runs", records(runs, statusRecord)), yesNo("more", page.Next != "")},
				strings.TrimPrefix(strings.Join(parts, "\n"), "\n"))
			if page.Next != "" && !a.json {
				a.note("There are more: raise --limit.")
			}
			if err == nil && len(page.Messages)+len(runs) == 0 {
				err = exitNoMatch.errorf("no message has the key or uid %q; it was never published, "+
					"or its history is purged", args[0])
			}
			return err
		}),
	}
	cmd.Flags().VarP(&limit, "limit", "n", "how many rows to read, one for each message and queue")
	return cmd
}

// exactly wants n arguments, none of them empty.
func exactly(n int) cobra.PositionalArgs {
	return cobra.MatchAll(cobra.ExactArgs(n), func(_ *cobra.Command, args []string) error {
		if slices.Contains(args, "") {
			return errors.New("an argument is empty")
		}
		return nil
	})
}

// story shows each message once, above its state in each queue.
func story(rows []engine.Message) string {
	type identity struct{ uid, tableName, body string } // a publisher may use a uid twice
	var order []identity
	byMessage := map[identity][]record{}
	for _, m := range rows {
		id := identity{m.UID, m.TableName, m.Body}
		if byMessage[id] == nil {
			order = append(order, id)
		}
		byMessage[id] = append(byMessage[id], messageRecord(m))
	}
	var b strings.Builder
	for _, id := range order {
		fmt.Fprintf(&b, "\n%s  %s\n", printable(id.tableName), printable(id.uid))
		shared := byMessage[id][0].only("key", "group", "published_at", "expires_at", "remark", "headers", "msg")
		for _, f := range shared {
			if f.text != "" {
				fmt.Fprintf(&b, "  %-13s %s\n", strings.ToLower(f.heading), printable(shorten(f.text, shownBody)))
			}
		}
		b.WriteString((&table{indent: "    "}).format(records(byMessage[id], func(r record) record {
			return r.only("queue", "state", "attempts", "ack", "due_at", "finished_at", "error")
		})))
	}
	return strings.TrimPrefix(b.String(), "\n")
}
