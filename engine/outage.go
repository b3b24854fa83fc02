package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/report"
)

// An outage is a problem for this long after its last failure. After that nothing is being tried.
const outageLasts = 10 * time.Minute

// Breaker holds a queue on all nodes once its messages keep failing. It then tries one now and then, at no cost in
// attempts, and lets the rest go at a rising pace once one succeeds.
type Breaker struct {
	// Failures is how many different messages must fail in a row. [Unlimited] removes the breaker.
	Failures int
	// PerGroup gives each group a breaker of its own, so that one tenant's outage holds no other.
	PerGroup bool
}

func (b Breaker) validate() error {
	if b.PerGroup && b.Failures <= 0 {
		return errors.New("the Breaker has PerGroup but no Failures; say how many in a row hold a group")
	}
	return checkLimit("Breaker.Failures", b.Failures)
}

// Outage is a queue, or one of its groups, in which everything fails.
type Outage struct {
	Group    string    // only in QueueStats.HeldGroups
	Since    time.Time // the first of the failures
	Failures int       // in a row
	Error    string    // the commonest, up to 200 characters
	Held     bool      // by its breaker
	Stopped  bool      // the queue has paused itself, since its webhook answered 410 Gone
}

func (s *QueueStats) addOutages(q tables.Queue, all report.Outages) {
	convert := func(o *tables.Outage) Outage {
		return Outage{
			o.Scope.Group(), o.Since.Std(), o.Failures, o.Error, o.HeldAt != 0, o.Alarm == tables.Stopped && q.Paused,
		}
	}
	if q.Breaker.Failures > 0 {
		s.Breaker = Breaker(q.Breaker)
	}
	if all.Whole != nil {
		s.Outage = new(convert(all.Whole))
	}
	if s.HeldGroupCount = all.HeldGroups; all.HeldGroups > 0 {
		s.HeldGroups = each.Map(all.Groups, convert)
	}
}

// outageProblems has at most two for each queue: one for the whole of it, and one for all of its groups.
func outageProblems(survey report.Survey) (problems []Alert) {
	for _, queue := range slices.Sorted(maps.Keys(survey.Outages)) {
		all, paused := survey.Outages[queue], survey.Queues[queue].Paused
		lasts := func(o *tables.Outage) bool {
			return o != nil && o.Alarm != "" &&
				(o.Alarm == tables.Stopped && paused || !paused && all.Now.Sub(o.LastAt) < outageLasts)
		}
		if lasts(all.Whole) {
			streak := all.Whole.Streak
			if !paused {
				streak.Alarm = tables.Failing
			}
			problems = append(problems, outageAlert(move.Change{
				Kind: move.Alarmed, Queue: queue, Streak: streak, At: all.Now,
			}))
		}
		if at := slices.IndexFunc(all.Groups, lasts); at >= 0 {
			o := all.Groups[at]
			p := outageAlert(move.Change{
				Kind: move.Alarmed, Queue: queue, Scope: o.Scope, Streak: o.Streak, At: all.Now,
			})
			if all.HeldGroups > 1 {
				p.Text += fmt.Sprintf("; %d groups are held in all", all.HeldGroups)
			}
			problems = append(problems, p)
		}
	}
	return problems
}

func scopeName(queue string, scope tables.Scope) string {
	if scope == tables.WholeQueue {
		return fmt.Sprintf("queue %q", queue)
	}
	return fmt.Sprintf("group %q of queue %q", scope.Group(), queue)
}

// outageAlert gives each outage of a whole queue a subject of its own, so that none is taken for a repeat of the last.
// A queue's groups share one, since there may be thousands.
func outageAlert(c move.Change) Alert {
	alert := Alert{Kind: AlertFailing, Queue: c.Queue, Group: c.Scope.Group()}
	if c.Scope == tables.WholeQueue {
		alert.Since = c.Since.Std()
	}
	who, lasted := scopeName(c.Queue, c.Scope), c.At.Sub(c.Since).Round(time.Second)
	switch {
	case c.Kind == move.Recovered:
		alert.Kind = AlertRecovered
		alert.Text = fmt.Sprintf("%s works again, after %d failures in %v", who, c.Failures, lasted)
	case c.Alarm == tables.Stopped:
		alert.Text = fmt.Sprintf("%s has paused itself, and sends nothing until it is resumed: %q", who, c.Error)
	case c.HeldAt != 0:
		alert.Text = fmt.Sprintf("%s is held by its breaker, after %d failures in a row in %v, mostly %q",
			who, c.Failures, lasted, c.Error)
	default:
		alert.Text = fmt.Sprintf("everything in %s fails: %d failures in a row in %v, mostly %q",
			who, c.Failures, lasted, c.Error)
	}
	return alert
}

func (a *alerter) Outage(c move.Change) {
	about := []any{"queue", c.Queue}
	if c.Scope != tables.WholeQueue {
		about = append(about, "group", c.Scope.Group())
	}
	switch c.Kind {
	case move.Opened:
		a.log.Warn("the breaker has opened, and holds the messages", append(about, "error", c.Error)...)
	case move.Closed:
		a.log.Info("the breaker has closed", append(about, "held_for", c.At.Sub(c.HeldAt).Round(time.Millisecond))...)
	case move.Alarmed, move.Recovered:
		a.raise(outageAlert(c), "")
	}
}
