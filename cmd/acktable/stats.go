package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/acktable/acktable/engine"
)

// statsParts are the sections of `stats`, each of which is a command too.
var statsParts = []struct {
	name, short string
	rows        func(engine.Stats) []record
}{
	{"queues", "List the queues, with their counts, limits and routing keys",
		func(s engine.Stats) []record { return records(s.Queues, queueRecord) }},
	{"outages", "List the queues in which everything fails, and the groups that breakers hold", outageRecords},
	{"lanes", "List the lanes, with their ack values and counts",
		func(s engine.Stats) []record { return records(s.Lanes, laneRecord) }},
	{"routes", "List the routing keys, and the lanes and queues that they lead to",
		func(s engine.Stats) []record { return records(s.Routes, routeRecord) }},
	{"nodes", "List the consuming processes", func(s engine.Stats) []record { return records(s.Nodes, nodeRecord) }},
}

func (a *app) statsCommands() []*cobra.Command {
	command := func(name, short string, show func(engine.Stats) error) *cobra.Command {
		return &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs,
			RunE: a.with(reads, func(ctx context.Context, t target, _ []string) error {
				stats, err := t.Stats(ctx)
				if err != nil {
					return err
				}
				return show(stats)
			})}
	}
	commands := []*cobra.Command{command("stats", "Count the messages in each queue and lane, and say what is stuck",
		a.printStats)}
	for _, part := range statsParts {
		commands = append(commands,
			command(part.name, part.short, func(s engine.Stats) error { return a.list(part.name, part.rows(s)) }))
	}
	return append(commands, a.groupsCommand(), a.schedulesCommand())
}

func (a *app) printStats(stats engine.Stats) error {
	var (
		whole  record
		tables []string
	)
	add := func(name string, rows []record) {
		if whole = append(whole, nested(name, rows)); len(rows) > 0 {
			tables = append(tables, tableOf(name, rows))
		}
	}
	for _, part := range statsParts {
		add(part.name, part.rows(stats))
	}
	add("schedules", records(stats.Schedules, scheduleRecord))
	set := stats.RunTimeSchedules
	counts := record{number("active", set.Active).headed("ACTIVE RUN-TIME SCHEDULES"), number("paused", set.Paused),
		yesNo("more", set.More)}
	if whole = append(whole, newField("run_time_schedules", counts, "")); set != (engine.ScheduleCounts{}) {
		tables = append(tables, tableOf("schedules", []record{counts}))
	}
	add("problems", records(stats.Problems, func(p engine.Alert) record {
		return record{text("kind", string(p.Kind)).headed("PROBLEM"), text("text", p.Text),
			text("queue", p.Queue).jsonOnly(), text("table_name", p.TableName).jsonOnly(),
			text("lane", p.Lane).jsonOnly()}
	}))
	return a.print(whole, strings.Join(tables, "\n"))
}

// count has a tilde in a table if it is estimated.
func count(name string, n int, estimated bool) field {
	if estimated {
		return number(name, n).shownAs(fmt.Sprint("~", n))
	}
	return number(name, n)
}

func countsRecord(name field, c engine.Counts, more ...field) record {
	return slices.Concat(record{name,
		count("due", c.Due, c.Estimated), number("running", c.Running), count("scheduled", c.Scheduled, c.Estimated),
		count("retrying", c.Retrying, c.Estimated), count("blocked", c.Blocked, c.Estimated),
		span("oldest_due", c.OldestDue), yesNo("estimated", c.Estimated).jsonOnly(),
	}, more)
}

func queueRecord(q engine.QueueStats) record {
	var rules []string
	if q.Outage != nil {
		rules = append(rules, strings.ToUpper(outageState(*q.Outage)))
	}
	if q.Broadcast {
		rules = append(rules, "broadcast")
	}
	if q.Order != "" {
		rules = append(rules, string(q.Order))
	}
	rules = append(rules, limitWords(engine.Limits{Concurrency: q.Concurrency, Rate: q.Rate})...)
	for _, limit := range limitWords(q.PerGroup) {
		rules = append(rules, limit+" for each group")
	}
	if q.PausedGroups > 0 {
		rules = append(rules, fmt.Sprint("groups paused: ", q.PausedGroups))
	}
	if q.Breaker.Failures > 0 {
		rules = append(rules, breakerRule(q.Breaker))
	}
	if q.DeadLetterTo != "" {
		rules = append(rules, "dead letters to "+q.DeadLetterTo)
	}
	return countsRecord(text("name", q.Name).headed("QUEUE"), q.Counts, count("dead", q.Dead, q.Estimated),
		yesNo("paused", q.Paused),
		text("order", string(q.Order)).headed("RULES").shownAs(strings.Join(rules, ", ")),
		number("concurrency", q.Concurrency).jsonOnly(),
		number("rate", q.Rate.Count).jsonOnly(), span("rate_per", q.Rate.Per).jsonOnly(),
		newField("per_group", limitsRecord(q.PerGroup), "").jsonOnly(),
		number("paused_groups", q.PausedGroups).jsonOnly(),
		yesNo("held", q.Outage != nil && q.Outage.Held).jsonOnly(), number("held_groups", q.HeldGroupCount).jsonOnly(),
		number("breaker", q.Breaker.Failures).jsonOnly(), yesNo("breaker_per_group", q.Breaker.PerGroup).jsonOnly(),
		yesNo("broadcast", q.Broadcast).jsonOnly(), text("dead_letter_to", q.DeadLetterTo).jsonOnly(),
		names("table_names", q.TableNames).headed("ROUTING KEYS"))
}

func laneRecord(l engine.LaneStats) record {
	return countsRecord(text("name", l.Name).headed("LANE"), l.Counts, count("dead", l.Dead, l.Estimated),
		number("ack", l.Ack), number("nodes", l.Nodes), yesNo("paused", l.Paused))
}

func routeRecord(r engine.RouteStats) record {
	queues := names("queues", r.Queues)
	return countsRecord(routingKey(r.TableName), r.Counts, names("lanes", r.Lanes),
		yesNo("pattern", r.Pattern).jsonOnly(), queues.shownAs(cmp.Or(queues.text, "UNROUTED")))
}

func routingKey(tableName string) field { return text("table_name", tableName).headed("ROUTING KEY") }

func nodeRecord(n engine.NodeStats) record {
	return record{text("name", n.Name).headed("NODE"), names("lanes", n.Lanes), names("queues", n.Queues)}
}

func (a *app) activityCommand() *cobra.Command {
	var (
		queue string
		last  time.Duration
	)
	cmd := &cobra.Command{
		Use:   "activity",
		Short: "Show successes, failures and waiting time, step by step",
		Args:  cobra.NoArgs,
		RunE: a.with(reads, func(ctx context.Context, t target, _ []string) error {
			points, err := t.Activity(ctx, queue, last)
			if err != nil {
				return err
			}
			return a.list("activity", records(points, func(p engine.Activity) record {
				return record{moment("at", p.At), span("span", p.Span).jsonOnly(), number("done", p.Done),
					number("failed", p.Failed), number("dead", p.Dead), span("wait", p.Wait)}
			}))
		}),
	}
	cmd.Flags().StringVarP(&queue, "queue", "q", "", "only this queue")
	cmd.Flags().DurationVar(&last, "last", 5*time.Minute, "how far back, up to 24h")
	return cmd
}

func (a *app) blockedCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "blocked",
		Short: "List the keys that wait in ordered queues, up to 100 for each",
		Args:  cobra.NoArgs,
		RunE: a.with(reads, func(ctx context.Context, t target, _ []string) error {
			keys, err := t.BlockedKeys(ctx)
			if err != nil {
				return err
			}
			return a.list("blocked keys", records(keys, func(k engine.BlockedKey) record {
				dead := newField("dead_letter_id", nil, "")
				if k.DeadLetter != 0 {
					dead = rowID(dead.name, k.DeadLetter)
				}
				return record{text("queue", k.Queue), text("key", k.Key), number("waiting", k.Waiting),
					text("uid", k.UID).headed("HELD BY"), dead}
			}))
		}),
	}
}
