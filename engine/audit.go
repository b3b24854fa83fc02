package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/acktable/acktable/tables/admin"
	"github.com/acktable/acktable/tables/sqldb"
)

// audit returns the job that repairs what accidents have left, and says what it found.
func (e *Engine) audit(r *run) func(context.Context) {
	const runFor = 10 * time.Millisecond // and then it goes on from there the next time
	audit := r.audit
	return func(ctx context.Context) {
		limited, cancel := context.WithTimeout(ctx, sqldb.Timeout)
		defer cancel()
		for start := time.Now(); time.Since(start) < runFor; {
			damage, end, err := audit.Step(limited, e.store)
			if err == nil {
				err = damage.Repair(limited, e.store, e.cfg.Lease)
			}
			if err != nil {
				if ctx.Err() == nil {
					r.alerts.DatabaseFailed("look for damage", err)
				}
				return
			}
			for _, cause := range damage.Causes() {
				r.alerts.raise(Alert{Kind: AlertRepaired, Text: cause + "; what was lost has been rebuilt"}, cause)
				start = time.Now() // there is likely to be more
			}
			if damage.ClockBack > 0 {
				r.alerts.raise(Alert{Kind: AlertRepaired, Text: fmt.Sprintf("the database's clock was set back by %v; "+
					"the waits and windows that began under it start again",
					damage.ClockBack.Round(time.Second))}, "clock")
			}
			if end {
				return
			}
		}
	}
}

// damageFindings is the audit without its repairs, of the newest messages.
func (e *Engine) damageFindings(ctx context.Context) (findings []Finding, err error) {
	const pages = 100
	var audit admin.Audit
	for range pages {
		damage, end, err := audit.Step(ctx, e.store)
		for _, cause := range damage.Causes() {
			f := Finding{
				Check: "damage", Verdict: VerdictFailed, Text: cause,
				Fix: "start a process with a handler, which repairs it",
			}
			if !slices.Contains(findings, f) {
				findings = append(findings, f)
			}
		}
		if end || err != nil {
			return findings, err
		}
	}
	return findings, nil
}
