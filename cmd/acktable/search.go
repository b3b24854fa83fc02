package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/acktable/acktable/engine"
)

const (
	largestPage  = 1000
	listedErrors = 5 // of each group
	// A search for something rare stops after this long, and says where to go on.
	searchPatience = 2 * time.Second
)

var states = []string{
	string(engine.Waiting), string(engine.Due), string(engine.Running), string(engine.Scheduled),
	string(engine.Retrying), string(engine.Blocked),
	string(engine.Finished), string(engine.Done), string(engine.Duplicate), string(engine.Dead),
	string(engine.Expired), string(engine.Cancelled), string(engine.Discarded),
}

func messageRecord(m engine.Message) record {
	body := text("msg", m.Body)
	if m.MissingKey != "" {
		body = newField("msg", nil, fmt.Sprintf("(needs the key %s; give it with --config)", m.MissingKey))
	} else if m.Body == "" && m.Size > 0 {
		body = newField("msg", nil, fmt.Sprintf("(%d bytes, too large for this page)", m.Size))
	}
	headers := map[string]string{}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		headers[name], pairs = m.Headers[name], append(pairs, name+"="+m.Headers[name])
	}
	return record{
		rowID("id", m.ID), text("uid", m.UID), routingKey(m.TableName), text("key", m.Key), text("queue", m.Queue),
		text("state", string(m.State)), text("run_id", m.RunID).jsonOnly(),
		number("attempts", m.Attempts), number("ack", m.Ack).jsonOnly(), number("priority", m.Priority).jsonOnly(),
		moment("published_at", m.PublishedAt).jsonOnly(), moment("due_at", m.DueAt),
		moment("expires_at", m.ExpiresAt).jsonOnly(), moment("finished_at", m.FinishedAt),
		text("error", m.Error), text("group", m.Group).jsonOnly(), text("remark", m.Remark).jsonOnly(),
		newField("headers", headers, strings.Join(pairs, ", ")).jsonOnly(),
		number("size", m.Size).jsonOnly(), body.jsonOnly(),
	}
}

// collect joins pages until it has s.Limit messages, there are no more, or it runs out of patience.
func (t target) collect(ctx context.Context, s engine.Search) (all engine.Page, err error) {
	for want, start := s.Limit, time.Now(); ; s.Cursor = all.Next {
		s.Limit = min(want-len(all.Messages), largestPage)
		page, err := t.Search(ctx, s)
		all = engine.Page{Messages: append(all.Messages, page.Messages...), Next: page.Next}
		if err != nil || page.Next == "" || len(all.Messages) >= want ||
			len(page.Messages) < s.Limit && time.Since(start) > searchPatience {
			return all, err
		}
	}
}

// pageCommand lists the messages in a state, page by page.
func (a *app) pageCommand(use, short string, state *string) *cobra.Command {
	var (
		f      filter
		cursor string
		limit  = limitFlag(50)
	)
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs,
		RunE: a.with(reads, func(ctx context.Context, t target, _ []string) error {
			s := f.search(engine.State(*state))
			s.Limit, s.Cursor = int(limit), cursor
			page, err := t.collect(ctx, s)
			if err != nil {
				return err
			}
			if page.Next != "" && !a.json {
				defer a.note("There may be more: add --cursor %s", page.Next)
			}
			what := strings.TrimSpace(*state + " messages")
			if s.State == "" && s.Key == "" && s.UID == "" {
				what = "finished messages; add --state waiting for the others"
			}
			rows := records(page.Messages, messageRecord)
			return a.print(record{nested("messages", rows), text("next", page.Next)}, tableOf(what, rows))
		})}
	f.addFlags(cmd.Flags())
	cmd.Flags().VarP(&limit, "limit", "n", "how many to list")
	cmd.Flags().StringVar(&cursor, "cursor", "", "go on where an earlier page ended")
	return cmd
}

func (a *app) searchCommand() *cobra.Command {
	var state string
	cmd := a.pageCommand("search", "Find messages by key, uid, routing key, queue, state, error or time", &state)
	cmd.Example = "  acktable search --queue sms --state retrying\n" +
		"  acktable search --table-name orderPaid --since 2h --json"
	cmd.Flags().StringVarP(&state, "state", "s", "",
		"one of "+strings.Join(states, ", ")+" (default finished, or any with --key or --uid)")
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error {
		if state != "" && !slices.Contains(states, state) {
			return fmt.Errorf("--state is %q; use one of %s", state, strings.Join(states, ", "))
		}
		return nil
	})
	return cmd
}

func (a *app) deadCommand() *cobra.Command {
	return a.pageCommand("dead", "List dead letters, newest first", new(string(engine.Dead)))
}

func (a *app) errorsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "errors",
		Short: "Group dead letters by queue and error, with each group's exact errors",
		Args:  cobra.NoArgs,
		RunE: a.with(reads, func(ctx context.Context, t target, _ []string) error {
			groups, more, err := t.ErrorGroups(ctx)
			if err != nil {
				return err
			}
			if more && !a.json {
				defer a.note("These are the largest groups among the latest dead letters. There are more.")
			}
			var lines []record
			for _, g := range groups {
				lines = append(append(lines, errorGroupRecord(g)), exactErrorLines(g)...)
			}
			all := record{nested("groups", records(groups, errorGroupRecord)), yesNo("more", more)}
			return a.print(all, tableOf("dead letters", lines))
		}),
	}
}

func errorGroupRecord(g engine.ErrorGroup) record {
	exact := records(g.Errors, func(e engine.ErrorCount) record {
		return record{number("count", e.Count), text("error", e.Error)}
	})
	return record{text("queue", g.Queue), number("count", g.Count), moment("last_at", g.Last), text("error", g.Error),
		nested("errors", exact).jsonOnly()}
}

// exactErrorLines follow a group in the table, if its errors differ.
func exactErrorLines(g engine.ErrorGroup) (lines []record) {
	if len(g.Errors) == 1 {
		return nil
	}
	line := func(count int, what string) {
		blank := func(name string) field { return newField(name, nil, " ") }
		lines = append(lines, record{
			blank("queue"), number("count", count), blank("last_at"), text("error", "  "+what),
		})
	}
	rest := g.Count
	for _, e := range g.Errors[:min(len(g.Errors), listedErrors)] {
		line(e.Count, e.Error)
		rest -= e.Count
	}
	if rest > 0 {
		line(rest, fmt.Sprintf("(%d other errors, which --json lists)", len(g.Errors)-listedErrors))
	}
	return lines
}
