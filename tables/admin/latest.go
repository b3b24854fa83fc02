package admin

import (
	"cmp"
	"errors"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// runIn is run in a caller's transaction, which may read from an old snapshot. It takes one row at a time, so that
// at REPEATABLE READ it locks no gaps. At the end it calls last where that sees the latest commits.
func (w *walk) runIn(x sqldb.Session, fn func(step) error, last func(sqldb.Session) error) error {
	if err := w.CheckForChange(); err != nil {
		return err
	}
	// Changes to one key take turns, so that each sees what the one before published in its place.
	if err := move.LockName(x, cmp.Or(w.Key, w.UID, w.TableName, w.Queue, w.Group)); err != nil {
		return err
	}
	latest, err := x.Latest()
	if err != nil {
		return err
	}
	defer latest.Close()
	for w.latest = &latest; ; {
		s, err := w.next(x, 1)
		if err == nil && len(s.rows) < len(s.found) {
			w.seen-- // so that it uses up no Limit
			err = checkGone(x, latest, s.found[0])
		}
		if err == nil {
			err = fn(s)
		}
		if err != nil {
			return err
		}
		if !w.passed(s) {
			return latest.Read(last)
		}
	}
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

// running tells which of a step's rows a node has taken. It reads the claims after the rows, as a claim does.
func (w *walk) running(x sqldb.Session, s step) (map[int64]bool, error) {
	running := map[int64]bool{}
	if len(s.rows) == 0 {
		return running, nil
	}
	return running, w.read(x, func(x sqldb.Session) error {
		claims, now, err := tables.ReadClaims(x, 0)
		for _, m := range s.rows {
			// A claim may still name a message whose retry it has recorded.
			running[m.ID] = claims.IDs.Has(m.ID) && (m.DueAt <= now || m.Parked())
		}
		return err
	})
}

// meant is the uids of the messages that a walk has locked, if its filter names a uid or a key. Those that it has
// only found may come from an old snapshot, and have finished long ago.
type meant map[string]bool

func (uids meant) note(w *walk, s step) {
	if w.UID+w.Key != "" {
		for _, m := range s.rows {
			uids[m.UID] = true
		}
	}
}

// countDone returns a read that counts the successes of those messages or, if there are none, of the last that matches.
func (uids meant) countDone(f tables.Filter, done *int) func(sqldb.Session) error {
	return func(x sqldb.Session) error {
		if f.UID == "" && f.Key == "" {
			return nil
		}
		f = tables.Filter{Queue: f.Queue, TableName: f.TableName, UID: f.UID, Key: f.Key, Group: f.Group}
		catalogue, err := tables.Resolve(x, &f)
		if err != nil {
			return err
		}
		st := x.SQL("SELECT {uid}, {outcome} FROM ack_history h WHERE {unindexed outcome} <> ?", tables.Duplicate)
		finished, err := sqldb.Collect(tables.Where(st, tables.HistoryTable, catalogue, f).
			Add(" ORDER BY created_at, hisid + 0").Latest(),
			func(m *tables.Message) []any { return []any{&m.UID, &m.Outcome} })
		if len(uids) == 0 && len(finished) > 0 {
			uids[finished[len(finished)-1].UID] = true
		}
		*done = 0
		for _, m := range finished {
			if m.Outcome == tables.Done && uids[m.UID] {
				*done++
			}
		}
		return err
	}
}
