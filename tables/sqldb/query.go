package sqldb

import (
	"database/sql"
	"slices"
)

// hinted returns the statement as it is sent.
func (st *Statement) hinted() string { return st.dialect.hint(st.text.String(), st.lockWait) }

// Exec runs the statement.
func (st *Statement) Exec() error {
	_, err := st.on.ExecContext(st.ctx, st.hinted(), st.args...)
	return st.dialect.explain(err)
}

// Affected runs the statement and returns how many rows it wrote.
func (st *Statement) Affected() (int, error) {
	result, err := st.on.ExecContext(st.ctx, st.hinted(), st.args...)
	if err != nil {
		return 0, st.dialect.explain(err)
	}
	n, err := result.RowsAffected()
	return int(n), err
}

// Each runs a query and calls scan on every row.
func (st *Statement) Each(scan func(*sql.Rows) error) error {
	rows, err := st.on.QueryContext(st.ctx, st.hinted(), st.args...)
	if err != nil {
		return st.dialect.explain(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return st.dialect.explain(rows.Err())
}

// Scan runs a query of one row.
func (st *Statement) Scan(into ...any) error {
	return st.Each(func(rows *sql.Rows) error { return rows.Scan(into...) })
}

// Collect runs a query and returns a T for each row, read into the given fields.
func Collect[T any](st *Statement, fields func(*T) []any) ([]T, error) {
	return AppendRows(nil, st, fields)
}

// AppendRows is [Collect] for a caller that knows how many rows to expect.
func AppendRows[T any](all []T, st *Statement, fields func(*T) []any) ([]T, error) {
	var item T
	into := fields(&item)
	for i, field := range into { // which spares database/sql's detour through a string
		switch field := field.(type) {
		case *int:
			into[i] = integer{field}
		case *Time:
			into[i] = (*int64)(field)
		}
	}
	err := st.Each(func(rows *sql.Rows) error {
		err := rows.Scan(into...)
		all = append(all, item)
		return err
	})
	return all, err
}

// IDs runs a query of one id column.
func (st *Statement) IDs() (IDs, error) {
	ids, err := Collect(st, func(id *int64) []any { return []any{id} })
	return NewIDs(ids), err
}

// Texts runs a query of one text column.
func (st *Statement) Texts() ([]string, error) {
	return Collect(st, func(text *string) []any { return []any{text} })
}

// integer scans into an int without database/sql's detour through a string.
type integer struct{ to *int }

func (i integer) Scan(value any) error {
	if n, ok := value.(int64); ok {
		*i.to = int(n)
		return nil
	}
	var n sql.NullInt64
	err := n.Scan(value)
	*i.to = int(n.Int64)
	return err
}

// Union runs a subquery for each item, many to a statement, and returns the rows of each.
func Union[T, R any](x Session, items []T, arm func(*Statement, T), fields func(*R) []any) ([][]R, error) {
	type row struct {
		item int
		of   R
	}
	const arms = 100
	all, first := make([][]R, len(items)), 0
	for chunk := range slices.Chunk(items, arms) {
		st := x.SQL("")
		for i, item := range chunk {
			if i > 0 {
				st.Raw(" UNION ALL ")
			}
			arm(st.Add("SELECT ?, arm.* FROM (", first+i), item)
			st.Raw(") arm")
		}
		rows, err := Collect(st, func(r *row) []any { return append([]any{&r.item}, fields(&r.of)...) })
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			all[r.item] = append(all[r.item], r.of)
		}
		first += len(chunk)
	}
	return all, nil
}
