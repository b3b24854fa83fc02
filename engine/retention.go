package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/tables/admin"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/report"
	"github.com/acktable/acktable/tables/sqldb"
)

// purges lists the jobs that delete what is no longer kept. A process purges only the
// history of its own queues, since it may not know the settings of others.
func (e *Engine) purges(r *run) (jobs []job) {
	add := func(what string, keep time.Duration, batch func(context.Context) (bool, error)) {
		every := min(max(keep, time.Second), time.Minute)
		jobs = append(jobs, job{every: every, atOnce: true, run: func(ctx context.Context) {
			if err := sqldb.InBatches(ctx, batch); err != nil && ctx.Err() == nil {
				r.alerts.DatabaseFailed("purge "+what, err)
			}
		}})
	}
	for what, purge := range map[string]func(context.Context, *sqldb.DB) (bool, error){
		"unique keys": move.PurgeUnique, "repeats": move.PurgeRepeats, "activity": report.PurgeActivity,
		"operations": admin.PurgeOperations, "groups": admin.PurgeGroups,
		"broadcasts": move.PurgeBroadcasts, "caught routing keys": move.PurgeCaught,
	} {
		add(what, time.Minute, func(ctx context.Context) (bool, error) { return purge(ctx, e.store) })
	}
	for name, q := range e.cfg.Queues {
		if q.IdempotencyRetention > 0 {
			add("idempotency keys", q.IdempotencyRetention, func(ctx context.Context) (bool, error) {
				return move.PurgeKeys(ctx, e.store, name, q.IdempotencyRetention)
			})
		}
	}
	byRetention := map[time.Duration][]string{}
	if e.cfg.Retention != Forever && r.node != nil {
		byRetention[e.cfg.Retention] = []string{""} // messages that were cancelled while unrouted
	}
	for _, name := range e.registry.Names() {
		if keep := e.cfg.queue(name).Retention; keep != Forever && r.node != nil {
			byRetention[keep] = append(byRetention[keep], r.audit.Known.Names(name)...)
			if slices.ContainsFunc(slices.Collect(maps.Values(e.registry[name])), work.IsWorkflow) {
				add("runs", keep, func(ctx context.Context) (bool, error) {
					return admin.PurgeRuns(ctx, e.store, r.audit.Known.Names(name), keep)
				})
			}
		}
	}
	for keep, queues := range byRetention {
		add("history", keep, func(ctx context.Context) (bool, error) {
			return admin.PurgeOld(ctx, e.store, queues, keep)
		})
	}
	return jobs
}
