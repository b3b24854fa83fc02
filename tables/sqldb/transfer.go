package sqldb

import (
	"cmp"
	"errors"
)

// ErrMissed says that a row was gone, or locked by another transaction. What the transaction did must be rolled back.
var ErrMissed = errors.New("a row is gone, or locked by another transaction")

// Locking says what a statement does about a row that another transaction has locked.
type Locking string

// The ways, as they end a SELECT.
const (
	NoLock   Locking = ""
	WaitLock Locking = " {locked}"
	SkipLock Locking = " {skip locked}"
)

// Transfer is rows that one statement copies to another table.
type Transfer struct {
	IDs    IDs
	Test   func(*Statement) // adds a condition that all the rows must meet
	Insert func(*Statement) // writes INSERT INTO ... SELECT, up to its FROM
	Keep   bool             // the rows also stay where they are
}

// Move copies rows inside the server, so that their text stays byte for byte, and deletes them. With SkipLock it
// waits for no other transaction. Rows that it both keeps and moves must be kept first.
func (x Session) Move(from Table, transfers []Transfer, how Locking) error {
	var copied []int64
	for _, t := range transfers {
		st, chosen := x.SQL(""), " FROM "+from.Name+" {by id} WHERE ? AND ?"
		switch {
		case t.Keep || !x.dialect.moves:
			if st.Add("?"+chosen, t.Insert, from.Has(t.IDs), t.Test); how == SkipLock {
				st.Add(string(how))
			}
			if !t.Keep {
				copied = append(copied, t.IDs...)
			}
		case how == SkipLock:
			st.Add("WITH moved AS (DELETE FROM "+from.Name+" WHERE "+from.ID+" = ANY(ARRAY(SELECT "+from.ID+chosen+
				string(how)+")) RETURNING *) ? FROM moved", from.Has(t.IDs), t.Test, t.Insert)
		default:
			st.Add("WITH moved AS (DELETE"+chosen+" RETURNING *) ? FROM moved", from.Has(t.IDs), t.Test, t.Insert)
		}
		if n, err := st.Affected(); err != nil || n < len(t.IDs) {
			return cmp.Or(err, ErrMissed)
		}
	}
	if n, err := x.Remove(from, NewIDs(copied)); err != nil || n < len(copied) {
		return cmp.Or(err, ErrMissed)
	}
	return nil
}
