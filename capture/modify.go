package capture

import (
	"fmt"
	"slices"

	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"
)

// maxRows bounds the memory and the placeholders that one update or delete takes.
const maxRows = 10_000

// modify runs an update or a delete, and returns its rows before and after.
func (w *write) modify() (before, after []row, err error) {
	var where clause.Expression = text("1 = 1")
	if own := w.clauses["WHERE"].Expression; own != nil {
		where = sequence{text("("), own, text(")")}
	}
	if before, err = w.read(w.selectWhere(where, w.orderAndLimit(), text(w.dialect.lockRows))); err != nil {
		return nil, nil, err
	}
	if len(before) > maxRows {
		return nil, nil, refuse("it matches more than %d rows; write them in batches", maxRows)
	}
	// A row that has come to match since is left alone, as if it had come just after.
	keys := keysOf(before)
	w.replace("WHERE", sequence{where, text(" AND "), w.among(w.model.PrimaryFields, keys)})
	w.build()
	if err = w.runOn(w.tx); err != nil {
		return nil, nil, err
	}

	_, updates := w.clauses["SET"]
	if !updates && w.db.RowsAffected == int64(len(before)) {
		return before, nil, nil
	}
	if after, err = w.lock(keys); err != nil {
		return nil, nil, err
	}
	if updates {
		after, err = w.followKeys(before, after)
		return before, after, err
	}
	// With RETURNING, GORM counts only the rows that fit the caller's value.
	if _, returns := w.clauses["RETURNING"]; !returns && w.db.RowsAffected != int64(len(before)-len(after)) {
		return nil, nil, refuse(
			"the rows that it deletes cannot be told by their primary keys; check that the model's key is the table's")
	}
	return before, after, nil
}

// orderAndLimit follows the statement where the database heeds these clauses.
func (w *write) orderAndLimit() clause.Expression {
	var sql sequence
	if order := w.clauses["ORDER BY"].Expression; order != nil && slices.Contains(w.order, "ORDER BY") {
		sql = sequence{text(" ORDER BY "), order}
	}
	limit := maxRows + 1
	if own := clauseOf[clause.Limit](w.clauses).Limit; own != nil && *own >= 0 && slices.Contains(w.order, "LIMIT") {
		limit = min(limit, *own)
	}
	return append(sql, text(fmt.Sprint(" LIMIT ", limit)))
}

// followKeys adds to after the rows whose primary keys the update has changed.
func (w *write) followKeys(before, after []row) ([]row, error) {
	keys := mapped(without(before, after), func(r row) key { return slices.Clone(r.key) })
	for _, set := range clauseOf[clause.Set](w.clauses) {
		i := slices.IndexFunc(w.model.PrimaryFields, func(f *schema.Field) bool { return f.DBName == set.Column.Name })
		if _, computed := set.Value.(clause.Expression); i >= 0 && !computed {
			for _, k := range keys {
				k[i] = set.Value
			}
		}
	}
	moved, err := w.lock(keys)
	if after = union(after, moved); err == nil && len(after) != len(before) {
		err = refuse("its rows cannot be found again by their primary keys; set a key only to a plain value, " +
			"and check that the model's key is the table's")
	}
	return after, err
}
