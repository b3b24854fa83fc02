package sqldb

// Table names a table, its primary key and the time that filters test.
type Table struct{ Name, ID, Time string }

// Has tests the primary key against a set, which must not be empty.
func (t Table) Has(ids IDs) IDIn { return IDIn{Column: t.ID, IDs: ids} }

// HasExactly is for a read that waits for locks, since a range would wait for the row after it.
func (t Table) HasExactly(ids IDs) IDIn { return IDIn{Column: t.ID, IDs: ids, noRanges: true} }

// Lock locks those of the rows that exist and that no other transaction holds.
func (x Session) Lock(t Table, ids IDs) (IDs, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return x.SQL("SELECT "+t.ID+" FROM "+t.Name+" {by id} WHERE ? {skip locked}", t.Has(ids)).IDs()
}

// joins reports whether a write to these rows needs the join.
func (x Session) joins(ids IDs) bool { return x.dialect.locksNeighbour && len(ids) > 1 }

// Update changes rows, and waits for no lock on any other.
func (x Session) Update(t Table, ids IDs, set string, values ...any) error {
	switch {
	case len(ids) == 0:
		return nil
	case x.joins(ids):
		return x.SQL("UPDATE ").join(t, ids).Add(" SET "+set, values...).Exec()
	default:
		return x.SQL("UPDATE "+t.Name+" SET "+set, values...).Add(" WHERE ?", t.Has(ids)).Exec()
	}
}

// Remove deletes rows, and waits for no lock on any other. It returns how many it found.
func (x Session) Remove(t Table, ids IDs) (found int, err error) {
	if len(ids) == 0 {
		return 0, nil
	}
	if !x.joins(ids) {
		return x.SQL("DELETE FROM "+t.Name+" WHERE ?", t.Has(ids)).Affected()
	}
	// A range is faster than the join, and as safe if the row after it is ours too.
	// MySQL ignores FORCE INDEX here if it thinks the table empty, and MariaDB ignores the hint.
	byRange := "DELETE /*+ INDEX(t PRIMARY) */ /*M! t */ FROM " + t.Name + " t /*M! {by id} */ WHERE " + t.ID +
		" BETWEEN ? AND ?"
	runs, rest := ids.longRuns()
	for _, run := range runs {
		last := run[len(run)-1]
		n, err := x.SQL(byRange, run[0], last-1).Affected()
		if err != nil {
			return 0, err
		}
		found, rest = found+n, append(rest, last)
	}
	n, err := x.SQL("DELETE t FROM ").join(t, rest).Affected()
	return found + n, err
}

// join reaches each row by a lookup of its own. It is the one form in which InnoDB
// never locks a neighbour, such as a publisher's uncommitted row.
func (st *Statement) join(t Table, ids IDs) *Statement {
	st.Raw("JSON_TABLE('[")
	List(st, ids, st.number)
	return st.Add("]', '$[*]' COLUMNS (n BIGINT PATH '$')) j STRAIGHT_JOIN " + t.Name + " t {by id} ON t." + t.ID +
		" = j.n")
}
