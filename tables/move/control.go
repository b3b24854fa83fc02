package move

import (
	"context"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Control is what operators and other nodes have decided.
type Control struct {
	Queues        tables.Queues
	PausedPollers []int
	Recheck       bool      // keys wait for [Recheck]
	OutagesDue    []string  // the keyspaces that wait for [Tend]
	Gone          sqldb.IDs // of the messages that were asked about
}

// ReadControl reads it, and finds out which of some messages are no longer there.
func ReadControl(ctx context.Context, conn *sqldb.Conn, held sqldb.IDs) (control Control, err error) {
	err = conn.Read(ctx, func(x sqldb.Session) error {
		if control.Queues, err = tables.ReadQueues(x); err != nil {
			return err
		}
		for _, q := range control.Queues {
			if q.Order != "" {
				control.Recheck, err = notesDue(x)
				break
			}
		}
		if err == nil {
			control.OutagesDue, err = outagesDue(x, control.Queues)
		}
		if err != nil {
			return err
		}
		if control.PausedPollers, err = tables.PausedPollers(x); err != nil || len(held) == 0 {
			return err
		}
		found, err := tables.Present(x, held)
		control.Gone = held.Without(found)
		return err
	})
	return control, err
}
