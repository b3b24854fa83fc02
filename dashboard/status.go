package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/acktable/acktable/engine"
)

// The overview lists this many queues and problems, and leaves the rest a click away.
const overviewQueues, overviewProblems = 12, 5

func (d *dashboard) stats(ctx context.Context, v *view) (engine.Stats, error) {
	return shared(ctx, &d.snapshots, v, "stats", d.eng.Stats)
}

// queueRow is a queue with what the rest of the snapshot says about it.
type queueRow struct {
	engine.QueueStats
	Nodes   int
	Stalled bool
}

// Unattended reports whether it gets messages that no process would run.
func (q queueRow) Unattended() bool { return q.Nodes == 0 && len(q.TableNames) > 0 && !q.Broadcast }

// urgency is coarse, so that rows keep their places while counts change.
func (q queueRow) urgency() int {
	troubles := []bool{
		q.Stalled || q.Outage != nil || q.HeldGroupCount > 0,
		q.Paused || q.PausedGroups > 0, q.Dead > 0, q.OldestDue > time.Minute, q.Retrying+q.Blocked > 0, true,
	}
	return slices.Index(troubles, true)
}

// queueRows puts the queues that need attention first.
func queueRows(stats engine.Stats) (rows []queueRow) {
	nodes, stalled := map[string]int{}, map[string]bool{}
	for _, node := range stats.Nodes {
		for _, queue := range node.Queues {
			nodes[queue]++
		}
	}
	for _, problem := range stats.Problems {
		if problem.Kind != engine.AlertStraySignal && problem.Kind != engine.AlertFailing {
			stalled[problem.Queue] = true
		}
	}
	for _, q := range stats.Queues {
		rows = append(rows, queueRow{q, nodes[q.Name], stalled[q.Name]})
	}
	slices.SortStableFunc(rows, func(a, b queueRow) int { return cmp.Compare(a.urgency(), b.urgency()) })
	return rows
}

// foremost cuts the rows down for the overview, starting with the queues that are idle.
func foremost(rows []queueRow) []queueRow {
	for i := len(rows) - 1; i >= 0 && len(rows) > overviewQueues; i-- {
		if q := rows[i]; q.Counts == (engine.Counts{}) && q.Dead == 0 && !q.Paused {
			rows = slices.Delete(rows, i, i+1)
		}
	}
	return rows[:min(len(rows), overviewQueues)]
}

// total counts waiting rows by routing key, since the unrouted ones are in no queue.
func total(stats engine.Stats) (sum engine.QueueStats) {
	for _, r := range stats.Routes {
		sum.Due, sum.Running, sum.Scheduled = sum.Due+r.Due, sum.Running+r.Running, sum.Scheduled+r.Scheduled
		sum.Retrying, sum.Blocked = sum.Retrying+r.Retrying, sum.Blocked+r.Blocked
		sum.OldestDue, sum.Estimated = max(sum.OldestDue, r.OldestDue), sum.Estimated || r.Estimated
	}
	for _, q := range stats.Queues {
		sum.Dead, sum.Estimated = sum.Dead+q.Dead, sum.Estimated || q.Estimated
	}
	return sum
}

// problemsOf adds what is paused while messages are due, which raises no alert.
func problemsOf(stats engine.Stats) []engine.Alert {
	problems := slices.Clone(stats.Problems)
	for _, lane := range stats.Lanes {
		if lane.Paused && lane.Due > 0 {
			problems = append(problems, engine.Alert{Kind: "paused_lane", Lane: lane.Name})
		}
	}
	for _, q := range stats.Queues {
		if q.Paused && q.Due > 0 {
			problems = append(problems, engine.Alert{Kind: "paused_queue", Queue: q.Name})
		}
	}
	return problems
}

func (d *dashboard) overview(ctx context.Context, v *view) error {
	stats, err := d.stats(ctx, v)
	if err != nil {
		return err
	}
	drawn, err := d.charts(ctx, v, "")
	problems := problemsOf(stats)
	shown := min(len(problems), overviewProblems)
	v.Data = struct {
		Stats                  engine.Stats
		Total                  engine.QueueStats
		Problems, MoreProblems []engine.Alert
		Queues                 []queueRow
		Charts                 charts
	}{stats, total(stats), problems[:shown], problems[shown:], foremost(queueRows(stats)), drawn}
	return err
}

// mentions reports whether any of the names has the text in it, in any case.
func mentions(text string, names ...string) bool {
	text = strings.ToLower(strings.TrimSpace(text))
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(strings.ToLower(name), text) })
}

func (d *dashboard) queues(ctx context.Context, v *view) error {
	stats, err := d.stats(ctx, v)
	filter := v.Query.Get("filter")
	v.Data = slices.DeleteFunc(queueRows(stats), func(q queueRow) bool { return !mentions(filter, q.Name) })
	return err
}

// namedQueue refuses a name that the stats lack.
func namedQueue(stats engine.Stats, name string) (queueRow, error) {
	rows := queueRows(stats)
	at := slices.IndexFunc(rows, func(q queueRow) bool { return q.Name == name })
	if at < 0 {
		return queueRow{}, refusal{http.StatusNotFound,
			"There is no such queue, or it is retired and empty.", clip(200, name)}
	}
	return rows[at], nil
}

func (d *dashboard) queue(ctx context.Context, v *view) error {
	stats, err := d.stats(ctx, v)
	if err != nil {
		return err
	}
	name := v.Query.Get("name")
	row, err := namedQueue(stats, name)
	if err != nil {
		return err
	}
	drawn, err := d.charts(ctx, v, name)
	row = v.masks.queue(row)
	v.Data = struct {
		Queue    queueRow
		Problems []engine.Alert
		Charts   charts
	}{row, slices.DeleteFunc(problemsOf(stats), func(p engine.Alert) bool { return p.Queue != name }), drawn}
	return err
}

func (d *dashboard) system(ctx context.Context, v *view) (err error) {
	v.Data, err = d.stats(ctx, v)
	return err
}

func (d *dashboard) blocked(ctx context.Context, v *view) error {
	const most = 500
	keys, err := shared(ctx, &d.snapshots, v, "blocked", d.eng.BlockedKeys)
	var held, waiting []engine.BlockedKey
	for _, key := range keys {
		switch queue := v.Query.Get("queue"); {
		case queue != "" && key.Queue != queue:
		case key.DeadLetter != 0:
			held = append(held, key)
		default:
			waiting = append(waiting, key)
		}
	}
	keys = slices.Concat(held, waiting)
	v.Data = struct {
		Keys []engine.BlockedKey
		Cut  bool
	}{keys[:min(len(keys), most)], len(keys) > most}
	return err
}
