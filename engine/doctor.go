package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/acktable/acktable/tables/report"
	"github.com/acktable/acktable/tables/sqldb"
)

// Verdict is how a check of [Engine.Doctor] came out.
type Verdict string

// The verdicts.
const (
	VerdictOK      Verdict = "ok"
	VerdictWarning Verdict = "warning" // it works, but at a risk, or something waits for a person
	VerdictFailed  Verdict = "failed"  // the engine cannot run, or messages wait in vain
)

// Finding is the result of one check.
type Finding struct {
	Check   string // such as "schema", a server setting or an [AlertKind]
	Verdict Verdict
	Text    string
	Fix     string // empty if it passed
}

// Doctor checks the server's settings, this account's grants, the schema and the environment,
// and then whether anything waits in vain. It changes no data.
func (e *Engine) Doctor(ctx context.Context) ([]Finding, error) {
	ctx, cancel := context.WithTimeout(ctx, sqldb.Timeout)
	defer cancel()
	examined, readable, err := e.store.Examine(ctx, e.cfg.MaxBodyBytes)
	var findings []Finding
	for _, f := range examined {
		verdict := VerdictOK
		if f.Fatal {
			verdict = VerdictFailed
		} else if f.Fix != "" {
			verdict = VerdictWarning
		}
		findings = append(findings, Finding{f.Check, verdict, f.Text, f.Fix})
	}
	if err != nil || !readable {
		return findings, failure("doctor", err)
	}
	pinned, err := e.store.Environment(ctx)
	if err != nil {
		return findings, failure("doctor", err)
	}
	stats, err := e.Stats(ctx)
	if err != nil {
		return findings, err
	}
	if slices.ContainsFunc(findings, refusesWrites) { // so no node can renew its lease, and all look dead
		stats.Problems = slices.DeleteFunc(stats.Problems, func(p Alert) bool { return p.Kind == AlertNoConsumer })
	}
	damage, err := e.damageFindings(ctx)
	if err != nil {
		return findings, failure("doctor", err)
	}
	_, now, err := report.SchedulesNamed(ctx, e.store)
	if slices.ContainsFunc(findings, func(f Finding) bool { return f.Verdict == VerdictFailed }) ||
		slices.ContainsFunc(stats.Problems, func(p Alert) bool { return p.Kind == AlertDatabase }) {
		stats.Schedules = nil // which are late for that reason
	}
	traffic := slices.Concat(damage, problemFindings(stats.Problems), heldFindings(stats),
		scheduleFindings(stats.Schedules, now.Std()))
	if len(traffic) == 0 {
		traffic = []Finding{
			{Check: "messages", Verdict: VerdictOK, Text: "none is unrouted, unpolled, stuck, paused or dead"},
		}
	}
	findings = append(findings, e.environmentFinding(pinned))
	return slices.Concat(findings, releaseFindings(stats.Nodes), traffic), failure("doctor", err)
}

func releaseFindings(nodes []NodeStats) (findings []Finding) {
	for _, n := range nodes {
		if n.Outdated {
			findings = append(findings, Finding{
				"release", VerdictWarning, fmt.Sprintf("node %q runs the first release", n.Name),
				"replace it before you use what the changelog holds back, such as workflows",
			})
		}
	}
	return findings
}

func refusesWrites(f Finding) bool {
	return f.Verdict == VerdictFailed && strings.HasSuffix(f.Check, "read_only")
}

// warnOfRisks logs what Doctor would say about the way that this process connects.
func (e *Engine) warnOfRisks(ctx context.Context, transactional bool) error {
	ctx, cancel := context.WithTimeout(ctx, sqldb.Timeout)
	defer cancel()
	risks, err := e.store.Risks(ctx, transactional)
	for _, risk := range risks {
		e.cfg.Logger.WarnContext(ctx, "acktable: "+risk.Text+"; "+risk.Fix)
	}
	return err
}

func (e *Engine) environmentFinding(pinned string) Finding {
	f := Finding{Check: "environment", Verdict: VerdictOK, Text: fmt.Sprintf("the database is pinned to %q", pinned)}
	switch {
	case pinned == "":
		f.Text = "the database is not pinned"
	case e.cfg.Environment == "":
		f.Verdict, f.Fix = VerdictWarning, "give that name to whatever writes; with none it is refused"
	case e.cfg.Environment != pinned:
		f.Verdict, f.Text, f.Fix = VerdictFailed, fmt.Sprintf("%s, not %q",
			f.Text, e.cfg.Environment), "use another database, or correct the name"
	}
	return f
}

var remedies = map[AlertKind]string{
	AlertUnrouted:   "deploy a handler for the routing key, or correct the publisher and `acktable cancel` these",
	AlertNoConsumer: "start a process with the handler, or `acktable retire` the queue",
	AlertUnpolledLane: "declare the lane in a process with the handler and check its only_lanes, " +
		"or correct the rows' ack",
	AlertCatchAll:    "correct the publisher's routing key, or give it a handler or a pattern that names it",
	AlertStraySignal: "start the run, or correct the sender and `acktable erase` the id",
	AlertRetired:     "`acktable unretire` the queue, or remove its handler",
	AlertDatabase:    "connect to the primary, or make it writable",
	AlertStuck: "add workers or raise the queue's limits, or find the slow handler with `acktable search " +
		"--state running`",
}

func problemFindings(problems []Alert) (findings []Finding) {
	for _, p := range fold(problems, alertedProblems) {
		findings = append(findings, Finding{string(p.Kind), VerdictFailed, p.Text, remedies[p.Kind]})
	}
	return findings
}

// heldFindings lists what waits for a person's decision.
func heldFindings(stats Stats) (findings []Finding) {
	for _, q := range stats.Queues {
		if q.Paused {
			findings = append(findings, Finding{
				"paused", VerdictWarning, fmt.Sprintf("queue %q is paused", q.Name),
				"`acktable resume queue` lets it run",
			})
		}
		if q.Dead > 0 {
			text := fmt.Sprintf("queue %q has dead letters: %d", q.Name, q.Dead)
			if q.Order == ByKey {
				text += ", and they hold their keys"
			}
			findings = append(findings, Finding{
				string(AlertDeadLetter), VerdictWarning, text,
				"see `acktable errors`, then `acktable replay` or `acktable discard` them",
			})
		}
	}
	for _, lane := range stats.Lanes {
		if lane.Paused {
			findings = append(findings, Finding{
				"paused", VerdictWarning, fmt.Sprintf("lane %q is paused", lane.Name),
				"`acktable resume lane` lets it run",
			})
		}
	}
	return findings
}

func scheduleFindings(schedules []ScheduleStats, now time.Time) (findings []Finding) {
	for _, s := range schedules {
		fix := "start a process of this release, or see in its log why it cannot publish the tick"
		if s.Declared {
			fix = "start a process that declares it, or `acktable forget schedule` it"
		}
		if late := now.Sub(s.Next); late > missedAfter && !s.Paused {
			findings = append(findings, Finding{"schedule", VerdictWarning,
				fmt.Sprintf("schedule %q is %v late", s.Name, late.Round(time.Second)), fix})
		}
	}
	return findings
}
