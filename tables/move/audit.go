package move

import (
	"context"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Audit looks over the keys of ordered queues, a page at a time, for any that nothing will move on. Only an accident
// leaves one, such as a message that was deleted by hand, or the crash of a node that knows no ack_recheck.
type Audit struct {
	queue, key string // where it has got to
}

// Step looks at the next page of keys, and reports whether there are more.
func (a *Audit) Step(ctx context.Context, db *sqldb.DB) (more bool, err error) {
	const page = 1000
	var (
		q       tables.Queue
		stalled []departure
	)
	err = db.Read(ctx, func(x sqldb.Session) error {
		test := "queue >= ?"
		if a.key == "" {
			test = "queue > ?"
		}
		keyspaces, err := x.SQL("SELECT {queue} FROM ack_key WHERE "+test+" ORDER BY ack_key.queue LIMIT 1", a.queue).Texts()
		if more = len(keyspaces) > 0; !more || err != nil {
			*a = Audit{}
			return err
		}
		if keyspaces[0] != a.queue {
			*a = Audit{queue: keyspaces[0]}
		}
		queues, err := tables.ReadQueues(x)
		if err != nil {
			return err
		}
		q = queues.Get(a.queue)
		holders, err := tables.ReadHolders(x, queues, q, "k.biz_key > ? ORDER BY k.biz_key LIMIT ?", a.key, page)
		a.key = ""
		for _, h := range holders {
			if h.Parked() || h.Finished(q) {
				stalled = append(stalled, departure{Key: h.Key})
			}
			if len(holders) == page {
				a.key = max(a.key, h.Key)
			}
		}
		return err
	})
	if err != nil || len(stalled) == 0 {
		return more, err
	}
	return more, db.Write(ctx, func(x sqldb.Session) error { return noteDepartures(x, q.Name, 0, stalled) })
}
