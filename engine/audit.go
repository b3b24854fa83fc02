package engine

import (
	"context"
	"time"

	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// audit returns the job that looks for what accidents have left. Each run goes on from where the last one ended.
func (e *Engine) audit(r *run) func(context.Context) {
	const runFor = 20 * time.Millisecond
	var audit move.Audit
	return func(ctx context.Context) {
		limited, cancel := context.WithTimeout(ctx, sqldb.Timeout)
		defer cancel()
		for start, more := time.Now(), true; more && time.Since(start) < runFor; {
			var err error
			if more, err = audit.Step(limited, e.store); err != nil && ctx.Err() == nil {
				r.alerts.DatabaseFailed("look for stalled keys", err)
				return
			}
		}
	}
}
