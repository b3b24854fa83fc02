// Package ackprom gives Prometheus the state of the queues and this process's deliveries.
// It registers nothing by itself. Example alert rules are in rules.yml.
package ackprom

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/acktable/acktable/engine"
)

// statsTimeout is half of Prometheus's default, so that a stalled database is reported.
const statsTimeout = 5 * time.Second

var (
	up       = newGauge("up", "Whether this scrape could read the database.", add)
	nodes    = newGauge("nodes", "Consuming processes.", add)
	problems = newGauge("problems", "Reasons why messages wait in vain.", add, "kind")
	unrouted = newGauge("unrouted_messages", "Messages whose routing key no queue is bound to.",
		add, "table_name")
	deadLetters = newGauge("queue_dead_letters", "Dead letters that are neither replayed nor discarded.",
		add, "queue")
	pausedGroups   = newGauge("queue_paused_groups", "Groups that are paused in the queue.", add, "queue")
	failing        = newGauge("queue_failing", "Whether everything in the queue fails.", highest, "queue")
	held           = newGauge("queue_held", "Whether its breaker holds the queue.", highest, "queue")
	heldGroups     = newGauge("queue_held_groups", "Groups that their breakers hold.", add, "queue")
	scheduleNextAt = newGauge("schedule_next_timestamp_seconds", "When the schedule's next tick is due.",
		lowest, "schedule")
	schedulePaused   = newGauge("schedule_paused", "Whether the declared schedule is paused.", lowest, "schedule")
	runTimeSchedules = newGauge("run_time_schedules", "Schedules that were set at run time.", add, "state")
	queues, lanes    = newBacklog("queue"), newBacklog("lane")
)

// backlog is the gauges that queues and lanes both have.
type backlog struct{ messages, oldestDue, estimated, paused, nodes *gauge }

func newBacklog(of string) backlog {
	return backlog{
		messages:  newGauge(of+"_messages", "Unfinished messages, by state.", add, of, "state"),
		oldestDue: newGauge(of+"_oldest_due_seconds", "Age of the oldest message that is due.", highest, of),
		estimated: newGauge(of+"_estimated", "Whether the counts come from a sample.", highest, of),
		paused:    newGauge(of+"_paused", "Whether the "+of+" is paused.", lowest, of),
		nodes:     newGauge(of+"_nodes", "Processes that serve the "+of+".", lowest, of),
	}
}

func (b backlog) gauges() []*gauge {
	return []*gauge{b.messages, b.oldestDue, b.estimated, b.paused, b.nodes}
}

func (b backlog) record(s scrape, name string, c engine.Counts, paused bool, nodes int) {
	for state, n := range byState(c) {
		s.record(b.messages, float64(n), name, state)
	}
	s.record(b.oldestDue, c.OldestDue.Seconds(), name)
	s.record(b.estimated, oneIf(c.Estimated), name)
	s.record(b.paused, oneIf(paused), name)
	s.record(b.nodes, float64(nodes), name)
}

func byState(c engine.Counts) map[string]int {
	return map[string]int{
		"due": c.Due, "running": c.Running, "scheduled": c.Scheduled, "retrying": c.Retrying, "blocked": c.Blocked,
	}
}

// NewCollector returns gauges of the whole database, so every process reports the same
// values. A scrape makes one call of Stats. If that fails or takes over 5 s, the scrape
// has only acktable_up, at 0.
func NewCollector(eng *engine.Engine) prometheus.Collector { return collector{eng} }

type collector struct{ eng *engine.Engine }

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, g := range slices.Concat([]*gauge{up, nodes, problems, unrouted, deadLetters, scheduleNextAt},
		[]*gauge{pausedGroups, failing, held, heldGroups, schedulePaused, runTimeSchedules},
		queues.gauges(), lanes.gauges()) {
		out <- g.desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), statsTimeout)
	defer cancel()
	stats, err := c.eng.Stats(ctx)
	s := scrape{}
	s.record(up, oneIf(err == nil))
	if err == nil {
		s.recordStats(stats)
	}
	s.send(out)
}

func (s scrape) recordStats(stats engine.Stats) {
	s.record(nodes, float64(len(stats.Nodes)))
	consumers := map[string]int{}
	for _, node := range stats.Nodes {
		for _, queue := range node.Queues {
			consumers[queue]++
		}
	}
	for i, q := range stats.Queues {
		queues.record(s, bounded(i, q.Name), q.Counts, q.Paused, consumers[q.Name])
		s.record(pausedGroups, float64(q.PausedGroups), bounded(i, q.Name))
		s.record(deadLetters, float64(q.Dead), bounded(i, q.Name))
		s.record(failing, oneIf(q.Outage != nil), bounded(i, q.Name))
		s.record(held, oneIf(q.Outage != nil && q.Outage.Held), bounded(i, q.Name))
		s.record(heldGroups, float64(q.HeldGroupCount), bounded(i, q.Name))
	}
	for i, lane := range stats.Lanes {
		lanes.record(s, bounded(i, lane.Name), lane.Counts, lane.Paused, lane.Nodes)
	}
	for i, route := range slices.DeleteFunc(stats.Routes, func(r engine.RouteStats) bool { return len(r.Queues) > 0 }) {
		for _, n := range byState(route.Counts) {
			s.record(unrouted, float64(n), bounded(i, route.TableName))
		}
	}
	s.recordSchedules(stats)
	for _, kind := range []engine.AlertKind{
		engine.AlertUnrouted, engine.AlertNoConsumer, engine.AlertUnpolledLane, engine.AlertStuck, engine.AlertRetired,
		engine.AlertStraySignal, engine.AlertCatchAll, engine.AlertFailing,
		engine.AlertDatabase,
	} {
		s.record(problems, 0, string(kind))
	}
	for _, p := range stats.Problems {
		s.record(problems, float64(max(p.Count, 1)), string(p.Kind))
	}
}

// recordSchedules gives those that were set at run time one label, since there may be one for each customer.
func (s scrape) recordSchedules(stats engine.Stats) {
	declared := 0
	for _, schedule := range stats.Schedules {
		name := "(run time)"
		if schedule.Declared {
			name, declared = bounded(declared, schedule.Name), declared+1
			s.record(schedulePaused, oneIf(schedule.Paused), name)
		}
		if !schedule.Paused {
			s.record(scheduleNextAt, float64(schedule.Next.Unix()), name)
		}
	}
	s.record(runTimeSchedules, float64(stats.RunTimeSchedules.Active), "active")
	s.record(runTimeSchedules, float64(stats.RunTimeSchedules.Paused), "paused")
}
