package capture

import (
	"cmp"
	"context"
	"database/sql"
	"reflect"
	"slices"
	"strconv"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"
)

// insert runs the statement and returns the primary keys of the rows that it wrote.
// The ids that GORM puts into the caller's values will not do: they go astray as
// soon as a batch skips or updates a row.
func (w *write) insert(existing []row) ([]key, error) {
	own, returns := w.db.Statement.Clauses["RETURNING"].Expression.(clause.Returning)
	returns = returns && slices.Contains(w.db.Statement.BuildClauses, "RETURNING")
	if w.dialect.innoDB && !returns {
		return w.insertCounting(existing)
	}
	var list sequence
	if returns {
		list = sequence{own, text(",")}
	}
	primary := mapped(w.model.PrimaryFields, func(f *schema.Field) clause.Column {
		return clause.Column{Name: f.DBName}
	})
	w.replace("RETURNING", append(list, clause.Returning{Columns: primary}))
	if !slices.Contains(w.order, "RETURNING") {
		w.order = append(slices.Clone(w.order), "RETURNING")
	}
	w.build()

	stmt := w.db.Statement
	rows, err := w.tx.QueryContext(stmt.Context, stmt.SQL.String(), stmt.Vars...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	tapped := &keyTap{Rows: rows, fields: w.model.PrimaryFields}
	if returns {
		err = w.call(func(db *gorm.DB) { gorm.Scan(tapped, db, w.scanMode(own)) })
		if stmt.Result != nil {
			stmt.Result.RowsAffected = w.db.RowsAffected
		}
	}
	for tapped.Next() { // for the keys of the rows that GORM did not read
	}
	if err = cmp.Or(err, tapped.err, rows.Err()); err == nil && !returns {
		err = w.runOn(inserted{w.tx, tapped.keys})
	}
	return tapped.keys, err
}

// scanMode is how GORM reads what an insert returns.
func (w *write) scanMode(returning clause.Returning) (mode gorm.ScanMode) {
	if all := len(returning.Columns) == 0 || len(returning.Columns) == 1 && returning.Columns[0].Name == "*"; !all {
		mode = gorm.ScanUpdate
	}
	if conflict := clauseOf[clause.OnConflict](w.db.Statement.Clauses); conflict.DoNothing {
		mode |= gorm.ScanOnConflictDoNothing
	} else if len(conflict.DoUpdates) > 0 {
		mode |= gorm.ScanUpdate
	}
	return mode
}

// keyTap keeps the primary key from the end of each row, and shows GORM the rest.
type keyTap struct {
	*sql.Rows
	fields []*schema.Field
	keys   []key
	err    error
}

func (t *keyTap) Columns() ([]string, error) {
	all, err := t.Rows.Columns()
	return all[:max(0, len(all)-len(t.fields))], err
}

func (t *keyTap) ColumnTypes() ([]*sql.ColumnType, error) {
	all, err := t.Rows.ColumnTypes()
	return all[:max(0, len(all)-len(t.fields))], err
}

func (t *keyTap) Scan(dest ...any) error {
	return t.Rows.Scan(slices.Concat(dest, mapped(t.fields, discard))...)
}

func (t *keyTap) Next() bool {
	if t.err != nil || !t.Rows.Next() {
		return false
	}
	others, _ := t.Columns()
	pointers := mapped(t.fields, func(f *schema.Field) any { return reflect.New(f.FieldType).Interface() })
	t.err = t.Rows.Scan(slices.Concat(mapped(others, discard), pointers)...)
	t.keys = append(t.keys, mapped(pointers, func(p any) any { return reflect.ValueOf(p).Elem().Interface() }))
	return t.err == nil
}

func discard[T any](T) any { return new(any) }

// inserted gives GORM the result of an insert that has already run.
type inserted struct {
	gorm.ConnPool
	keys []key
}

func (i inserted) ExecContext(context.Context, string, ...any) (sql.Result, error) { return i, nil }

func (i inserted) RowsAffected() (int64, error) { return int64(len(i.keys)), nil }

func (i inserted) LastInsertId() (id int64, _ error) {
	if len(i.keys) > 0 {
		id, _ = strconv.ParseInt(keyText(i.keys[len(i.keys)-1][0]), 10, 64)
	}
	return id, nil
}

// insertCounting is insert without RETURNING. InnoDB numbers the new rows of one
// statement in even steps from the id that it reports.
func (w *write) insertCounting(existing []row) ([]key, error) {
	fields := w.model.PrimaryFields
	auto := slices.IndexFunc(fields, func(f *schema.Field) bool { return f.AutoIncrement })
	keys := w.given(fields)
	for _, k := range keys {
		for i, value := range k {
			if _, computed := value.(clause.Expression); computed || value == nil && i != auto {
				return nil, refuse("MySQL cannot tell what it stored in the primary key %s; "+
					"give that a plain value, or make it auto-increment", fields[i].Name)
			}
		}
	}
	stmt := w.db.Statement
	if stmt.Result == nil {
		stmt.Result = gorm.WithResult()
		defer func() { stmt.Result = nil }()
	}
	w.build()
	if err := w.runOn(w.tx); err != nil || auto < 0 {
		return keys, err
	}
	id, err := stmt.Result.Result.LastInsertId()
	if err != nil {
		return nil, err
	}
	return w.number(keys, auto, uint64(id), existing)
}

// number fills in the auto-increment column of the keys that lack it. The ids that
// are left over after an upsert were set aside for it, so they belong to no row.
func (w *write) number(keys []key, auto int, first uint64, existing []row) ([]key, error) {
	idOf := func(k key) uint64 {
		id, _ := strconv.ParseUint(keyText(k[auto]), 10, 64)
		return id
	}
	lacks := func(k key) bool { return keyText(k[auto]) == "" || keyText(k[auto]) == "0" }
	// With no new id to report, the server reports that of the last row.
	if first == 0 || slices.ContainsFunc(slices.Concat(keys, keysOf(existing)), func(k key) bool {
		return idOf(k) == first
	}) {
		return slices.DeleteFunc(keys, lacks), nil
	}
	step := uint64(1)
	if len(keys) > 1 {
		if err := queryValue(w.db.Statement.Context, w.tx, "SELECT @@auto_increment_increment", &step); err != nil {
			return nil, err
		}
	}
	next, jumped := first, false
	for _, k := range keys {
		switch {
		case !lacks(k):
			jumped = jumped || idOf(k) > first
		case jumped:
			return nil, refuse("MySQL cannot tell the ids of rows that follow one with a higher id of its own; " +
				"create the two kinds separately")
		default:
			k[auto], next = next, next+step
		}
	}
	return keys, nil
}
