package dispatcher

import (
	"maps"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
)

const (
	// Failures are reported once no success has followed them for this long, so a busy queue that mostly works
	// reports nothing.
	streakAfter = 300 * time.Millisecond
	// A success is reported for this long, since another node may be yet to report the failures before it.
	successLasts = 1500 * time.Millisecond
)

// watch is what this node has seen of a queue's runs, and decides when the other nodes should hear of it.
type watch struct {
	whole  sighting
	groups map[tables.Scope]*sighting // only if each group has a breaker

	tripped bool // so much has failed that nothing starts until it is reported
	wanted  bool // a report, whether or not there is news
}

type sighting struct {
	move.Seen
	reported bool // its success, at least once
}

// ran takes in a success or a failure, and reports whether that is urgent.
func (w *watch) ran(b tables.Breaker, group string, run move.Run, stop bool) bool {
	guarded, ofWhole := &w.whole, run
	ofWhole.Trial = run.Trial && !b.PerGroup
	if w.whole.add(ofWhole); b.Failures > 0 && b.PerGroup {
		scope := b.ScopeOf(group)
		if guarded = w.groups[scope]; guarded == nil {
			if guarded = (&sighting{}); w.groups == nil {
				w.groups = map[tables.Scope]*sighting{}
			}
			w.groups[scope] = guarded
		}
		guarded.add(run)
	}
	if stop {
		w.whole.Stop = run.Error
	}
	w.tripped = w.tripped || stop || b.Failures > 0 && len(guarded.Failures)+guarded.More >= b.Failures
	w.wanted = w.wanted || w.tripped || run.Trial
	return w.tripped || run.Trial
}

func (s *sighting) add(run move.Run) {
	switch {
	case run.Error != "":
		s.Fail(run)
	case s.Stop == "":
		// A trial that failed has been put off for long, and comes forward only if it is reported.
		s.Failures = slices.DeleteFunc(s.Failures, func(r move.Run) bool { return !r.Trial })
		run.Trial = run.Trial || s.Success.Trial
		s.Success, s.More, s.reported = run, 0, false
	}
}

// hasNews leaves out successes while no outage is stored that they could end.
func (s *sighting) hasNews(now time.Time, troubled, all bool) bool {
	if len(s.Failures) > 0 && (all || s.Failures[0].Trial || now.Sub(s.Failures[0].Ended) >= streakAfter) {
		return true
	}
	return troubled && !s.Success.Ended.IsZero() && (!s.reported || !all && now.Sub(s.Success.Ended) < successLasts)
}

// review is called at each sync. It wants a report if there is news, or if an outage's time has come.
func (w *watch) review(now time.Time, troubled, due, all bool) {
	w.wanted = w.wanted || due || w.whole.hasNews(now, troubled, all)
	maps.DeleteFunc(w.groups, func(_ tables.Scope, s *sighting) bool {
		news := s.hasNews(now, troubled, all)
		w.wanted = w.wanted || news
		return !news && len(s.Failures) == 0 && now.Sub(s.Success.Ended) >= successLasts
	})
}

// take returns the report, and counts it as made.
func (w *watch) take(now time.Time, all bool) map[tables.Scope]move.Seen {
	report := map[tables.Scope]move.Seen{}
	add := func(scope tables.Scope, s *sighting) {
		if !s.hasNews(now, true, all || w.tripped) {
			return
		}
		report[scope] = s.Seen
		if s.Success.Trial = false; len(s.Failures) > 0 {
			s.Success = move.Run{}
		}
		s.Seen, s.reported = move.Seen{Success: s.Success}, true
	}
	add(tables.WholeQueue, &w.whole)
	for scope, s := range w.groups {
		add(scope, s)
	}
	w.wanted = false
	return report
}

// putBack takes back a report that could not be made, before what has been seen since.
func (w *watch) putBack(report map[tables.Scope]move.Seen) {
	for scope, earlier := range report {
		s := &w.whole
		if scope != tables.WholeQueue {
			if s = w.groups[scope]; s == nil {
				s = &sighting{}
				w.groups[scope] = s
			}
		}
		since, succeeded := s.Seen, s.Success.Ended.After(earlier.Success.Ended)
		if *s = (sighting{Seen: earlier}); succeeded {
			s.add(since.Success)
		}
		for _, run := range since.Failures {
			s.Fail(run)
		}
		s.More, s.Stop = s.More+since.More, max(s.Stop, since.Stop)
	}
	w.wanted = true
}
