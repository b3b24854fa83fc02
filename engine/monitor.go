package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/admin"
	"github.com/acktable/acktable/tables/report"
	"github.com/acktable/acktable/tables/sqldb"
)

// This many problems of each kind are listed in the stats, and this many are alerted and shown
// by Doctor, in case routing keys are being made up.
const listedProblems, alertedProblems = 100, 5

func (e *Engine) monitorEvery() time.Duration { return e.cfg.Lease / 2 }

// monitor raises an alert for whatever waits in vain.
func (e *Engine) monitor(ctx context.Context, alerts *alerter) {
	limited, cancel := context.WithTimeout(ctx, sqldb.Timeout)
	defer cancel()
	survey, err := report.TakeSurvey(limited, e.store)
	if err != nil {
		if ctx.Err() == nil {
			alerts.DatabaseFailed("look for stuck messages", err)
		}
		return
	}
	alerts.sender.sendLeftOver()
	if node := e.node.Load(); node != nil && !node.HoldsLease() {
		return // so every node may look dead, as on a read-only server; the database alert has the cause
	}
	if err := e.sendUnheard(ctx, survey); err != nil && ctx.Err() == nil {
		alerts.DatabaseFailed("send broadcasts", err)
	}
	// The grace spares an alert for the moment between two processes of a deploy.
	for _, problem := range fold(e.problems(survey, e.monitorEvery()/2), alertedProblems) {
		alerts.raise(problem, "")
	}
}

// problems explains each stream that has been due for longer than grace and should
// not have been.
func (e *Engine) problems(survey report.Survey, grace time.Duration) (problems []Alert) {
	seen := map[subject]bool{}
	for _, head := range survey.Streams {
		if head.Age() < grace {
			continue
		}
		for _, p := range e.diagnose(survey, head) {
			if about := subjectOf(p, ""); !seen[about] {
				seen[about] = true
				problems = append(problems, p)
			}
		}
	}
	if survey.ReadOnly && len(problems) > 0 { // which is also why no node can hold a lease
		return []Alert{{Kind: AlertDatabase, Text: "messages wait, since the database server is read-only"}}
	}
	for _, key := range survey.Caught {
		text := fmt.Sprintf("only a catch-all pattern consumes the routing key %q, in %q",
			key, survey.Bindings.Match(key))
		problems = append(problems, Alert{Kind: AlertCatchAll, TableName: key, Text: text})
	}
	for _, s := range survey.Strays {
		if s.Oldest > e.cfg.StuckAfter.Microseconds() {
			text := fmt.Sprintf("%d signals to workflow %q have no run, such as the one with id %d in the signal table",
				s.Count, s.Workflow, s.ID)
			problems = append(problems, Alert{Kind: AlertStraySignal, Queue: s.Workflow, Count: s.Count, Text: text})
		}
	}
	return slices.Concat(problems, outageProblems(survey), deafHandlers(survey))
}

// deafHandlers finds those that were deployed after their bindings were retired, and have nothing left to drain.
func deafHandlers(survey report.Survey) (problems []Alert) {
	for _, queue := range survey.Redeployed.Queues() {
		for _, key := range survey.Redeployed.Keys(queue) {
			handles := func(n tables.Node) bool { return n.Serves.Bindings.Stores(key, queue) }
			drains := func(h tables.Head) bool {
				return tables.Matches(key, h.TableName) && survey.Queues.Current(h.Queue) == queue
			}
			if slices.ContainsFunc(survey.Nodes, handles) && !slices.ContainsFunc(survey.Streams, drains) {
				p := Alert{Kind: AlertRetired, Queue: queue, TableName: keyText(key)}
				p.Text = fmt.Sprintf("the handler of queue %q gets no %q messages, since it is retired",
					queue, p.TableName)
				problems = append(problems, p)
			}
		}
	}
	return problems
}

// sendUnheard keeps the broadcast queues that no process serves from growing a backlog.
func (e *Engine) sendUnheard(ctx context.Context, survey report.Survey) error {
	for _, head := range survey.Streams {
		for _, queue := range survey.QueuesOf(head.Stream) {
			q := survey.Queues[queue]
			handles := func(n tables.Node) bool { return n.Serves.Bindings.Has(head.TableName, queue) }
			if !q.Broadcast || q.Paused || head.Age() < 0 || slices.ContainsFunc(survey.Nodes, handles) {
				continue
			}
			f := tables.Filter{Queue: queue, TableName: head.TableName}
			if err := admin.Broadcast(ctx, e.store, f, e.cfg.MaxBodyBytes); err != nil {
				return err
			}
		}
	}
	return nil
}

// fold sorts problems by kind, and replaces those past the first few of a kind with one that
// counts them. Unrouted keys come last, since there may be any number of them.
func fold(problems []Alert, few int) (folded []Alert) {
	kinds := []AlertKind{
		AlertDatabase, AlertNoConsumer, AlertUnpolledLane, AlertFailing, AlertStuck, AlertRetired, AlertStraySignal,
		AlertCatchAll, AlertUnrouted,
	}
	for _, kind := range kinds {
		listed, more := 0, 0
		for _, p := range problems {
			switch {
			case p.Kind != kind:
			case listed < few:
				folded, listed = append(folded, p), listed+1
			default:
				more += max(p.Count, 1)
			}
		}
		if more > 0 {
			text := fmt.Sprintf("and %d more of the kind %q", more, kind)
			folded = append(folded, Alert{Kind: kind, Count: more, Text: text})
		}
	}
	return folded
}

func (e *Engine) diagnose(survey report.Survey, head tables.Head) (problems []Alert) {
	key := head.TableName
	queues := survey.QueuesOf(head.Stream)
	if len(queues) == 0 {
		return []Alert{{Kind: AlertUnrouted, TableName: key,
			Text: fmt.Sprintf("messages with routing key %q wait, since no queue is bound to it", key)}}
	}
	lane, _ := laneAt(survey.Lanes, head.Poller)
	for _, queue := range queues {
		var handled, polled bool
		for _, node := range survey.Nodes {
			if node.Serves.Bindings.Has(key, queue) { // not under a former name, which it no longer serves
				handled, polled = true, polled || slices.Contains(node.Serves.Pollers, head.Poller)
			}
		}
		p, head := Alert{Queue: queue, TableName: key, Lane: lane}, survey.HeadFor(head, queue)
		switch {
		case head.Age() < 0 || survey.Queues[queue].Paused || slices.Contains(survey.PausedPollers, head.Poller):
			continue
		case !handled && survey.Queues[queue].Broadcast:
			continue
		case !handled:
			p.Kind, p.Lane = AlertNoConsumer, ""
			p.Text = fmt.Sprintf("%q messages wait, since no running process handles them for queue %q", key, queue)
		case !polled:
			p.Kind = AlertUnpolledLane
			p.Text = fmt.Sprintf("%q messages wait in lane %q, which no process with queue %q polls", key, lane, queue)
		case head.Age() > e.cfg.StuckAfter && !survey.Queues[queue].BreaksWhole():
			p.Kind = AlertStuck
			p.Text = fmt.Sprintf("a %q message of queue %q has been due for %v and is not finished",
				key, queue, head.Age().Round(time.Second))
		default:
			continue
		}
		problems = append(problems, p)
	}
	return problems
}
