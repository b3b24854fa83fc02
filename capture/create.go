package capture

import (
	"slices"
	"strings"

	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"
)

// create runs an insert or an upsert, and returns its rows before and after.
func (w *write) create() (before, after []row, err error) {
	var keys []key
	conflict, upserts := w.clauses["ON CONFLICT"].Expression.(clause.OnConflict)
	switch {
	case !upserts && w.clauses["ON CONFLICT"].Expression != nil:
		err = refuse("its ON CONFLICT clause was written by hand; use clause.OnConflict")
	case !upserts || conflict.DoNothing && !w.dialect.innoDB: // RETURNING leaves out the rows that are skipped
		keys, err = w.insert(nil)
	default:
		before, keys, err = w.upsert(conflict)
	}
	if err != nil {
		return nil, nil, err
	}
	if after, err = w.lock(slices.Concat(keys, keysOf(before))); err != nil {
		return nil, nil, err
	}
	written := len(keys)
	if w.dialect.innoDB {
		written = len(clauseOf[clause.Values](w.clauses).Values)
	}
	if len(without(before, after)) > 0 {
		return nil, nil, refuse("the upsert changes a row's primary key; do that with Update")
	}
	if len(after) < written {
		return nil, nil, refuse("its rows cannot all be found again by their primary keys; give each row once, " +
			"with its key as the table stores it")
	}
	return before, after, nil
}

// upsert locks the rows that it expects to meet, and makes the statement fail if it
// meets any other: one that has just been committed, or that is newer than the
// transaction's snapshot. It then looks again.
func (w *write) upsert(conflict clause.OnConflict) (before []row, keys []key, err error) {
	// Where a plain read could fail the transaction, a lone row is first tried as new.
	if !w.strictSnapshots || len(clauseOf[clause.Values](w.clauses).Values) > 1 {
		if before, err = w.lockConflicts(conflict, w.dialect.innoDB); err != nil {
			return nil, nil, err
		}
	}
	for {
		w.replace("ON CONFLICT", w.confine(conflict, before))
		failure := w.savepoint("acktable_upsert", func() (err error) {
			keys, err = w.insert(before)
			return err
		})
		if failure == nil || !strings.Contains(failure.Error(), w.dialect.raised) {
			return before, keys, failure
		}
		found, err := w.lockConflicts(conflict, false)
		if err != nil {
			return nil, nil, err
		}
		if len(without(found, before)) == 0 {
			return nil, nil, refuse("the upsert has one row twice, changes a row's primary key, "+
				"or meets a unique key that the model does not declare; "+
				"give each row once, leave its primary key alone, and name the unique key in OnConflict.Columns or "+
				"a uniqueIndex tag (%w)", failure)
		}
		before = found
	}
}

// confine makes an upsert fail on meeting a row that is not among the locked ones.
func (w *write) confine(conflict clause.OnConflict, locked []row) clause.OnConflict {
	var own clause.Expression = text("TRUE")
	if len(conflict.Where.Exprs) > 0 && !w.dialect.innoDB {
		own = conflict.Where
	}
	check := sequence{
		text("CASE WHEN "), w.among(w.model.PrimaryFields, keysOf(locked)),
		text(" THEN "), own, text(" ELSE " + w.dialect.raise + " END"),
	}
	if !w.dialect.innoDB {
		conflict.Where = clause.Where{Exprs: []clause.Expression{check}}
		return conflict
	}
	column := clause.Column{Name: w.model.PrimaryFields[0].DBName}
	unchanged := sequence{text("IF("), check, text(", " + w.db.Statement.Quote(column) + ", NULL)")}
	// Last, so that their errors come first.
	conflict.DoUpdates = slices.Concat(conflict.DoUpdates, clause.Set{{Column: column, Value: unchanged}})
	return conflict
}

// lockConflicts locks the stored rows that share a unique key with the new ones. With
// readFirst it asks only for rows that a plain read finds, since two transactions that
// lock one gap and then insert into it deadlock.
func (w *write) lockConflicts(conflict clause.OnConflict, readFirst bool) ([]row, error) {
	var locked []row
	for _, fields := range w.uniqueKeys(conflict) {
		keys := slices.DeleteFunc(w.given(fields), func(k key) bool { return slices.Contains(k, nil) })
		if readFirst {
			seen, err := w.readBy(fields, keys, "")
			if err != nil {
				return nil, err
			}
			keys = mapped(seen, func(r row) key { return w.keyOf(r.value, fields) })
		}
		rows, err := w.readBy(fields, keys, w.dialect.lockRows)
		if err != nil {
			return nil, err
		}
		locked = union(locked, rows)
	}
	return locked, nil
}

func (w *write) uniqueKeys(conflict clause.OnConflict) [][]*schema.Field {
	named := mapped(conflict.Columns, func(c clause.Column) *schema.Field { return w.model.FieldsByDBName[c.Name] })
	declared := slices.ContainsFunc(w.model.uniques, func(fields []*schema.Field) bool {
		return slices.Equal(fields, named)
	})
	switch {
	case len(named) == 0 || slices.Contains(named, nil) || declared && w.dialect.innoDB:
		return w.model.uniques
	case w.dialect.innoDB:
		return slices.Concat(w.model.uniques, [][]*schema.Field{named})
	default:
		return [][]*schema.Field{named}
	}
}

// given returns what each new row has for the fields, with nil where it leaves the
// value to the database.
func (w *write) given(fields []*schema.Field) []key {
	values := clauseOf[clause.Values](w.clauses)
	return mapped(values.Values, func(row []any) key {
		return mapped(fields, func(f *schema.Field) any {
			i := slices.IndexFunc(values.Columns, func(c clause.Column) bool {
				return strings.EqualFold(c.Name, f.DBName)
			})
			if i < 0 || i >= len(row) {
				return nil
			}
			if expr, ok := row[i].(clause.Expr); ok && (strings.EqualFold(expr.SQL, "DEFAULT") || expr.SQL == "NULL") {
				return nil
			}
			return row[i]
		})
	})
}
