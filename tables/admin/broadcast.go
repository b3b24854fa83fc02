package admin

import (
	"context"
	"slices"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Broadcast does for the due messages of a broadcast queue what its nodes would, while it has none. They are not
// dropped, since a process that has only lost its lease still wants them.
func Broadcast(ctx context.Context, db *sqldb.DB, f tables.Filter, maxBody int) error {
	w := walk{Filter: f, test: " AND due_at <= {now}", maxBody: maxBody}
	return w.run(ctx, db, func(x sqldb.Session, s step) error {
		q := s.catalogue.Queues.Get(w.Queue)
		if _, err := tables.LockQueues(x, []string{q.Name}, sqldb.WaitLock); err != nil {
			return err
		}
		claims, _, err := tables.ReadClaims(x, 0)
		if err != nil {
			return err
		}
		now, err := x.Now()
		if err != nil {
			return err
		}
		var (
			fit   []*tables.Message
			unfit []move.Withdrawal
		)
		for _, m := range s.rows {
			switch {
			case claims.IDs.Has(m.ID) || !slices.Contains(s.catalogue.Of(m), q.Name):
			case m.Fit(now, maxBody):
				fit = append(fit, m)
			default:
				unfit = append(unfit, move.Withdrawal{Message: m, Queues: []string{q.Name}})
			}
		}
		if _, err = move.Withdraw(x, s.catalogue, unfit, tables.Expired); err == nil {
			_, err = move.Broadcast(x, s.catalogue, q, fit)
		}
		return err
	}, func() {})
}
