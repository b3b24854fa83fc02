package move

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Settled is the result of a Settle.
type Settled struct {
	Finished
	Busy sqldb.IDs // locked by another transaction, and to be tried again
}

// Settle records the results of messages that a node holds, in one transaction that waits for no other.
// A message whose row has gone is passed over.
func Settle(ctx context.Context, conn *sqldb.Conn, node int64, endings []Ending) (s Settled, err error) {
	// Usually all are finished and free. They are then locked as they are copied, which spares a pass.
	if !slices.ContainsFunc(endings, func(e Ending) bool { return e.runsAgain() || e.Run != nil }) {
		err = conn.Write(ctx, func(x sqldb.Session) (err error) {
			s.Finished, err = record(x, node, endings, sqldb.SkipLock)
			return err
		})
		if !errors.Is(err, sqldb.ErrMissed) {
			return s, err
		}
	}
	err = conn.Write(ctx, func(x sqldb.Session) (err error) {
		var locked []Ending
		if locked, s.Busy, err = lockEndings(x, endings); err == nil {
			err = readCancels(x, locked)
		}
		if err == nil {
			s.Finished, err = record(x, node, locked, sqldb.NoLock)
		}
		return err
	})
	return s, err
}

var errVanished = errors.New("the message was removed while its handler ran, so the transaction is rolled back")

// Ack finishes a node's messages as the last step of their handler's transaction. Locking them only now keeps a slow
// handler out of the way of claims and takeovers.
func Ack(tx *sqldb.Tx, node int64, endings []Ending) (Finished, error) {
	x, err := tx.Seal()
	if err != nil {
		return Finished{}, err
	}
	for i := range endings {
		endings[i].Later = true
	}
	f, err := record(x, node, endings, sqldb.WaitLock)
	switch {
	case errors.Is(err, sqldb.ErrMissed):
		err = cmp.Or(checkClaim(x, node), errVanished)
	case !errors.Is(err, ErrSuperseded):
		err = tx.Own(err)
	}
	return f, err
}

func (e Ending) runsAgain() bool { return e.Result.Outcome == "" }

// record checks last that the rows are still the node's: once they are locked, no other can claim them.
func record(x sqldb.Session, node int64, endings []Ending, how sqldb.Locking) (Finished, error) {
	f := finish{endings: endings, node: node, how: how}
	if err := changeRuns(x, endings); err != nil {
		return Finished{}, err
	}
	if slices.ContainsFunc(endings, Ending.runsAgain) {
		var again []Ending
		again, f.endings = each.Split(endings, Ending.runsAgain)
		again = slices.DeleteFunc(again, func(e Ending) bool { return e.GoesOn })
		for _, e := range again {
			if e.Run != nil && e.Result.Delay == 0 {
				f.Woken = withStream(f.Woken, tables.Stream{
					TableName: e.TableName, Queue: e.Result.Queue, Poller: tables.PollerOf(e.Result.Ack),
					Priority: e.Priority,
				})
			}
		}
		for _, g := range groupsOf(again) {
			if err := requeue(x, g); err != nil {
				return Finished{}, err
			}
		}
	}
	if err := f.run(x); err != nil {
		return Finished{}, err
	}
	return f.Finished, checkClaim(x, node)
}

// lockEndings returns the endings whose rows it has locked. The others are gone, or busy.
func lockEndings(x sqldb.Session, endings []Ending) (locked []Ending, busy sqldb.IDs, err error) {
	ids := sqldb.NewIDs(each.Map(endings, func(e Ending) int64 { return e.ID }))
	uids := make(map[int64]string, len(ids))
	st := x.SQL("SELECT id, {uid} FROM ack_message {by id} WHERE ? {skip locked}", tables.MessageTable.Has(ids))
	err = st.Each(func(rows *sql.Rows) error {
		var (
			id  int64
			uid string
		)
		err := rows.Scan(&id, &uid)
		uids[id] = uid
		return err
	})
	var missed []int64
	for _, e := range endings {
		if e.Run != nil {
			e.Run.Stored = false // as it may be from a try that was rolled back
		}
		if uid, ok := uids[e.ID]; !ok {
			missed = append(missed, e.ID)
		} else if uid == e.UID {
			locked = append(locked, e)
		}
	}
	if err == nil && len(missed) > 0 {
		busy, err = tables.Present(x, sqldb.NewIDs(missed))
	}
	return locked, busy, err
}

// checkClaim fails if the node has been taken over.
func checkClaim(x sqldb.Session, node int64) error {
	var claims int
	err := x.SQL("SELECT COUNT(*) FROM ack_claim WHERE node = ?", node).Scan(&claims)
	if err == nil && claims == 0 {
		return ErrSuperseded
	}
	return err
}

// requeue spreads the jitter by a hash of the id, so that one statement serves a
// whole batch that failed alike.
func requeue(x sqldb.Session, g *group) error {
	const steps = 1009
	set := "queue = ?, ack = ?, attempts = ?, due_at = {now} + ? + ABS(id % 1009) * 613 % 1009 * ?, " +
		"due_set_at = {now}, waits_for = ?"
	values := []any{g.queues(), g.Ack, g.Attempts, g.delays(), g.Jitter.Microseconds() / steps}
	switch {
	case g.WaitsFor != "":
		return x.Update(tables.MessageTable, g.ids, set+", error = ''", append(values, g.WaitsFor)...)
	case g.Error == "":
		return x.Update(tables.MessageTable, g.ids, set, append(values, tables.ForSnooze)...)
	}
	reason := tables.ForRetry
	if g.Fixed {
		reason = tables.ForFixedRetry
	}
	return x.Update(tables.MessageTable, g.ids, set+", crashes = 0, error = ?", append(values, reason, g.errors())...)
}
