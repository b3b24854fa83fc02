package move

import (
	"context"
	"time"

	"github.com/acktable/acktable/tables/sqldb"
)

// A routing key that only a catch-all consumes is reported for this long.
const caughtLife = time.Hour

// noteCaught stores the claim's routing keys that only catch-alls consume, since no message of theirs stays behind to
// show that nobody else does.
func (a *admission) noteCaught() error {
	for _, pick := range a.Picks {
		if len(pick.Got) == 0 || !a.catalogue.Bindings.OnlyCaught(pick.TableName) {
			continue
		}
		var known int // an insert would wait for any other node's
		err := a.x.SQL("SELECT 1 FROM ack_caught WHERE table_name = ?", pick.TableName).Scan(&known)
		if known == 0 && err == nil {
			err = a.x.SQL("INSERT {ignore} INTO ack_caught (table_name, caught_at) VALUES (?, {now}) {do nothing}",
				pick.TableName).Exec()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// PurgeCaught forgets one batch of them.
func PurgeCaught(ctx context.Context, db *sqldb.DB) (more bool, err error) {
	err = db.Write(ctx, func(x sqldb.Session) error {
		old, err := x.SQL("SELECT {table_name} FROM ack_caught WHERE caught_at < {now} - ? LIMIT ?",
			caughtLife.Microseconds(), sqldb.BatchRows).Texts()
		if more = len(old) == sqldb.BatchRows; len(old) == 0 || err != nil {
			return err
		}
		return x.SQL("DELETE FROM ack_caught WHERE table_name ?", sqldb.OneOf(old)).Exec()
	})
	return more, err
}
