// Package admin changes messages and queues for operators.
//
// It is internal to acktable, and nothing here is kept compatible between releases.
package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Cancellation is what a cancel found. It counts a message once for each of its queues.
type Cancellation struct {
	// Cancelled messages have moved to history, and are not retried.
	Cancelled int
	// Running is how many a node had already taken, even one that has died since. Their contexts are cancelled
	// within a second. A transactional handler then commits nothing; any other may have had its effect.
	Running int
	// Done is how many had already succeeded, if the filter names a uid or a key. It is about the messages that were
	// still waiting in some queue or, if there were none, about the last one that matches.
	Done int
}

// TooLate reports whether a handler has run, or may have.
func (c Cancellation) TooLate() bool { return c.Running+c.Done > 0 }

// canceller is a cancel under way.
type canceller struct {
	Cancellation
	step Cancellation    // of the last step, which may not have committed
	uids map[string]bool // of the messages that it has found
}

// Cancel moves waiting and running messages to history. A node sees that a row has gone,
// and cancels its handler.
func Cancel(ctx context.Context, db *sqldb.DB, f tables.Filter) (Cancellation, error) {
	if err := f.CheckForChange(); err != nil {
		return Cancellation{}, err
	}
	c := canceller{uids: map[string]bool{}}
	// Parked messages go first, or cancelling the holder of their key would let them run.
	passes := []walk{{Filter: f, test: fmt.Sprint(" AND due_at >= ", int64(tables.NeverFrom))}, {Filter: f}}
	if f.Limit > 0 {
		passes = passes[1:]
	}
	for _, w := range passes {
		w.Progress = func(int) { f.Report(c.Cancelled) }
		err := w.run(ctx, db, func(x sqldb.Session, s step) error { return c.cancel(x, &w, s) }, c.count)
		if err != nil {
			return c.Cancellation, err
		}
	}
	err := db.Read(ctx, func(x sqldb.Session) error { return c.countDone(x, f) })
	return c.Cancellation, err
}

// CancelIn is Cancel in a caller's transaction, which may read from an old snapshot. It
// takes one row at a time, so that at REPEATABLE READ it locks no gaps.
func CancelIn(x sqldb.Session, f tables.Filter) (Cancellation, error) {
	if err := f.CheckForChange(); err != nil {
		return Cancellation{}, err
	}
	// Cancels of one key take turns, so that each sees what the one before published in its place.
	if err := move.LockName(x, cmp.Or(f.Key, f.UID, f.TableName, f.Queue)); err != nil {
		return Cancellation{}, err
	}
	latest, err := x.Latest()
	if err != nil {
		return Cancellation{}, err
	}
	defer latest.Close()
	c, w := canceller{uids: map[string]bool{}}, walk{Filter: f, latest: &latest}
	for {
		s, err := w.next(x, 1)
		if err == nil && len(s.rows) < len(s.found) {
			err = checkGone(x, latest, s.found[0])
		}
		if err == nil {
			err = c.cancel(x, &w, s)
		}
		if err != nil {
			return c.Cancellation, err
		}
		if c.count(); !w.passed(s) {
			break
		}
	}
	err = latest.Read(func(x sqldb.Session) error { return c.countDone(x, f) })
	return c.Cancellation, err
}

// checkGone fails if a row that could not be locked is only hidden by the snapshot, as on PostgreSQL it can be.
func checkGone(x sqldb.Session, latest sqldb.Latest, m *tables.Message) error {
	var there, cancelledHere int
	err := latest.Read(func(x sqldb.Session) error {
		return x.SQL("SELECT COUNT(*) FROM ack_message WHERE id = ?", m.ID).Latest().Scan(&there)
	})
	if err == nil && there > 0 {
		err = x.SQL("SELECT COUNT(*) FROM ack_history h {by uid} WHERE uid = ? AND {unindexed outcome} = ?",
			m.UID, tables.Cancelled).Scan(&cancelledHere)
	}
	if err == nil && there > 0 && cancelledHere == 0 {
		err = x.FailStale(errors.New("a matching message is newer than the transaction's snapshot"))
	}
	return err
}

func (c *canceller) count() {
	c.Cancelled, c.Running, c.step = c.Cancelled+c.step.Cancelled, c.Running+c.step.Running, Cancellation{}
}

// cancel ends a step's rows for the filter's queue, or for all if it names none.
func (c *canceller) cancel(x sqldb.Session, w *walk, s step) error {
	c.step = Cancellation{}
	if w.UID+w.Key != "" {
		for _, m := range s.found {
			c.uids[m.UID] = true
		}
	}
	if len(s.rows) == 0 {
		return nil
	}
	var (
		claims tables.Claims
		now    sqldb.Time
	)
	err := w.read(x, func(x sqldb.Session) (err error) { // after the rows, as in a claim
		claims, now, err = tables.ReadClaims(x, 0)
		return err
	})
	if err != nil {
		return err
	}
	var all []move.Withdrawal
	for _, m := range s.rows {
		// A claim may still name a message whose retry it has recorded.
		running := claims.IDs.Has(m.ID) && (m.DueAt <= now || m.Parked())
		queues := queuesOf(s.catalogue, m)
		one := move.Withdrawal{Message: m, Later: running || w.latest != nil}
		for _, queue := range queues {
			if reaches(w.Filter, s.catalogue, m, queue) {
				one.Queues = append(one.Queues, queue)
			}
		}
		partly := len(one.Queues) < len(queues)
		one.Everywhere = w.Queue == "" && !partly || len(s.catalogue.Bindings.Match(m.TableName)) <= 1
		switch {
		case len(one.Queues) == 0 && (partly || w.Queue != ""):
			continue
		case partly && running: // for a queue that was the only one then, and may not be this one
			c.step.Running++
			continue
		}
		if c.step.Cancelled += len(one.Queues); running || m.Crashes > 0 {
			c.step.Running += len(one.Queues)
			one.Error = "it was cancelled after a node had taken it, so its handler may have run"
		}
		all = append(all, one)
	}
	_, err = move.Withdraw(x, s.catalogue, all, tables.Cancelled)
	return err
}

// countDone counts the successes of the messages that a filter names by uid or key.
func (c *canceller) countDone(x sqldb.Session, f tables.Filter) error {
	if f.UID == "" && f.Key == "" {
		return nil
	}
	f = tables.Filter{Queue: f.Queue, TableName: f.TableName, UID: f.UID, Key: f.Key}
	catalogue, err := tables.Resolve(x, &f)
	if err != nil {
		return err
	}
	st := x.SQL("SELECT {uid}, {outcome} FROM ack_history h WHERE {unindexed outcome} <> ?", tables.Duplicate)
	finished, err := sqldb.Collect(tables.Where(st, tables.HistoryTable, catalogue, f).
		Add(" ORDER BY created_at, hisid + 0").Latest(),
		func(m *tables.Message) []any { return []any{&m.UID, &m.Outcome} })
	if len(c.uids) == 0 && len(finished) > 0 {
		c.uids[finished[len(finished)-1].UID] = true
	}
	c.Done = 0
	for _, m := range finished {
		if m.Outcome == tables.Done && c.uids[m.UID] {
			c.Done++
		}
	}
	return err
}
