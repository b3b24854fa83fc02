package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/report"
)

// Stats is a snapshot of the whole database, not only of this process.
type Stats struct {
	Queues    []QueueStats    // by name
	Lanes     []LaneStats     // by ack
	Routes    []RouteStats    // by routing key
	Nodes     []NodeStats     // by name
	Schedules []ScheduleStats // by name: all that are declared, and the 20 others that are due first
	Problems  []Alert         // why messages wait in vain; past 100 of a kind, one has the Count of the rest

	RunTimeSchedules ScheduleCounts
}

// Counts divides waiting messages by their [State].
type Counts struct {
	Due, Running, Scheduled, Retrying, Blocked int
	// OldestDue is the age of the oldest unfinished message among those that are due, if any is Due.
	OldestDue time.Duration
	// Estimated says that there were too many to count, so a sample was used.
	Estimated bool
}

// QueueStats counts a queue's messages. One that is not yet routed counts for every
// queue that it is still to reach.
type QueueStats struct {
	Name       string
	TableNames []string // the routing keys and patterns that it is bound to; none once it is retired
	Counts
	Dead int

	Broadcast   bool
	Paused      bool
	Order       Order
	Concurrency int
	Rate        Rate

	PerGroup     Limits
	PausedGroups int // whose messages do not count towards OldestDue

	DeadLetterTo   string
	Breaker        Breaker
	Outage         *Outage  // nil unless everything in the queue fails, or its breaker holds it
	HeldGroups     []Outage // the first 100 that their own breakers hold
	HeldGroupCount int
}

// LaneStats counts the rows in a lane.
type LaneStats struct {
	Name   string
	Ack    int // the lowest in the lane
	Nodes  int // that poll it
	Paused bool
	Counts
	Dead int // by the ack that they died with
}

// RouteStats counts the rows of a routing key that is bound, is in the config or has messages waiting.
type RouteStats struct {
	TableName string
	Pattern   bool     // the TableName is one, whose messages are counted under their own keys
	Lanes     []string // the one in the config or the database and those that have rows, or else general
	Queues    []string // none if it is unrouted
	Counts
}

// NodeStats is a consuming process.
type NodeStats struct {
	Name          string // host:pid
	Queues, Lanes []string
	Outdated      bool // it runs the first release
}

// Stats takes a snapshot, in a time that does not grow with the backlog. It works whether
// or not the engine is started.
func (e *Engine) Stats(ctx context.Context) (Stats, error) {
	survey, err := report.TakeSurvey(ctx, e.store)
	if err != nil {
		return Stats{}, failure("stats", err)
	}
	census, err := report.TakeCensus(ctx, e.store, survey)
	if err != nil {
		return Stats{}, failure("stats", err)
	}
	stats := Stats{
		Queues:   queueStats(survey, census),
		Lanes:    laneStats(survey, census),
		Routes:   e.routeStats(survey, census.Tallies),
		Nodes:    nodeStats(survey),
		Problems: fold(e.problems(survey, 0), listedProblems),
	}
	stats.Schedules, stats.RunTimeSchedules, err = e.scheduleStats(ctx)
	return stats, failure("stats", err)
}

func (c Counts) plus(t report.Tally) Counts {
	switch t.State {
	case tables.Due:
		c.Due += t.Count
	case tables.Running:
		c.Running += t.Count
	case tables.Scheduled:
		c.Scheduled += t.Count
	case tables.Retrying:
		c.Retrying += t.Count
	case tables.Blocked:
		c.Blocked += t.Count
	}
	c.OldestDue, c.Estimated = max(c.OldestDue, t.Oldest), c.Estimated || t.Estimated
	return c
}

func queueStats(survey report.Survey, census report.Census) (stats []QueueStats) {
	counts, dead := map[string]Counts{}, map[string]int{}
	for _, queue := range survey.Bindings.Queues() {
		counts[queue] = Counts{}
	}
	for queue, n := range census.Dead {
		queue = survey.Queues.Current(queue)
		counts[queue], dead[queue] = Counts{Estimated: census.DeadCut}, dead[queue]+n
	}
	for _, t := range census.Tallies {
		like := tables.Message{TableName: t.TableName, Queue: t.Queue, SkipQueues: t.SkipQueues}
		for _, queue := range survey.Of(&like) {
			counts[queue] = counts[queue].plus(t)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		q, c := survey.Queues[name], counts[name]
		if survey.PausedGroups[name] > 0 {
			c.OldestDue = min(c.OldestDue, survey.OldestDue(name))
		}
		stats = append(stats, QueueStats{
			Name: name, TableNames: each.Map(survey.Bindings.Keys(name), keyText),
			Broadcast: q.Broadcast, Counts: c, Dead: dead[name],
			Paused: q.Paused, Order: q.Order, Concurrency: q.Concurrency, Rate: Rate{q.Rate, q.Per},
			PerGroup: limitsOf(q.PerGroup), PausedGroups: survey.PausedGroups[name],
			DeadLetterTo: q.DeadLetterTo,
		})
		stats[len(stats)-1].addOutages(q, survey.Outages[name])
	}
	return stats
}

func laneStats(survey report.Survey, census report.Census) (stats []LaneStats) {
	counts := map[int]Counts{0: {}, tables.RetryOffset: {}}
	for _, base := range survey.Lanes {
		counts[base] = Counts{}
	}
	dead := map[int]int{}
	for poller, n := range census.DeadByPoller {
		_, base := laneAt(survey.Lanes, poller)
		counts[base], dead[base] = Counts{Estimated: census.LanesCut}, dead[base]+n
	}
	for _, t := range census.Tallies {
		_, base := laneAt(survey.Lanes, t.Poller)
		counts[base] = counts[base].plus(t)
	}
	for _, base := range slices.Sorted(maps.Keys(counts)) {
		lane := LaneStats{Ack: base, Counts: counts[base], Dead: dead[base]}
		lane.Paused = slices.Contains(survey.PausedPollers, base)
		lane.Name, _ = laneAt(survey.Lanes, base)
		for _, node := range survey.Nodes {
			if slices.Contains(node.Serves.Pollers, base) {
				lane.Nodes++
			}
		}
		stats = append(stats, lane)
	}
	return stats
}

func (e *Engine) routeStats(survey report.Survey, tallies []report.Tally) (stats []RouteStats) {
	routes := map[string]*RouteStats{}
	route := func(tableName string) *RouteStats {
		if routes[tableName] == nil {
			routes[tableName] = &RouteStats{TableName: tableName, Queues: survey.Bindings.Match(tableName)}
			if lane := e.laneOf(survey.LaneOf, tableName); lane != tables.GeneralLane {
				routes[tableName].Lanes = []string{lane}
			}
		}
		return routes[tableName]
	}
	for _, key := range survey.Bindings.AllKeys() {
		if text, isPattern := tables.SplitKey(key); isPattern {
			routes[key] = &RouteStats{TableName: text, Pattern: true, Queues: survey.Bindings.QueuesWith(key)}
		} else {
			route(key)
		}
	}
	for _, tableName := range survey.Caught {
		route(tableName)
	}
	for tableName := range e.ownLanes {
		route(tableName)
	}
	for _, t := range tallies {
		r := route(t.TableName)
		r.Counts = r.plus(t)
		if lane, _ := laneAt(survey.Lanes, t.Poller); !slices.Contains(r.Lanes, lane) {
			r.Lanes = append(r.Lanes, lane)
		}
	}
	for _, tableName := range slices.Sorted(maps.Keys(routes)) {
		r := *routes[tableName]
		if !slices.ContainsFunc(r.Lanes, func(lane string) bool { return lane != tables.RetryLane }) {
			r.Lanes = slices.Insert(r.Lanes, 0, tables.GeneralLane)
		}
		stats = append(stats, r)
	}
	return stats
}

func nodeStats(survey report.Survey) (stats []NodeStats) {
	for _, node := range survey.Nodes {
		n := NodeStats{Name: node.Name, Queues: node.Serves.Bindings.Queues(), Outdated: node.Outdated}
		for _, poller := range node.Serves.Pollers {
			lane, _ := laneAt(survey.Lanes, poller)
			n.Lanes = slices.Compact(append(n.Lanes, lane))
		}
		stats = append(stats, n)
	}
	return stats
}

func keyText(key string) string {
	text, _ := tables.SplitKey(key)
	return text
}
