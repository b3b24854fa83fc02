package sqldb

import (
	"database/sql"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Statement builds and runs one SQL statement in the store's dialect.
//
// Templates are constants. In them ack_ stands for the table prefix, {name} for
// one of the dialect's macros or a text column to read, and ? for a value.
type Statement struct {
	Session
	text strings.Builder
	args []any
}

func (x Session) SQL(template string, values ...any) *Statement {
	return (&Statement{Session: x}).Add(template, values...)
}

func (st *Statement) Add(template string, values ...any) *Statement {
	for i, part := range st.expand(template) {
		if i > 0 {
			st.Value(values[i-1])
		}
		st.Raw(part)
	}
	return st
}

var (
	macro     = regexp.MustCompile(`\{[a-z_ ]+\}`)
	writeVerb = regexp.MustCompile(`^(UPDATE|DELETE) (?:/\*\+(.*?)\*/)?`)
)

// expand returns the SQL around a template's placeholders.
func (db *DB) expand(template string) []string {
	if parts, ok := db.templates.Load(template); ok {
		return parts.([]string)
	}
	text := macro.ReplaceAllStringFunc(template, func(name string) string {
		name = strings.Trim(name, "{}")
		if text, ok := db.dialect.macros[name]; ok {
			return text
		}
		return fmt.Sprintf(db.dialect.readText, name)
	})
	if db.dialect.anyWrite != "" {
		text = writeVerb.ReplaceAllString(text, db.dialect.anyWrite)
	}
	parts := strings.Split(withPrefix(text, db.prefix), "?")
	db.templates.Store(template, parts)
	return parts
}

var defaultPrefix = regexp.MustCompile(`\b` + DefaultPrefix)

func withPrefix(text, prefix string) string {
	return defaultPrefix.ReplaceAllLiteralString(text, prefix)
}

func (st *Statement) Raw(parts ...string) {
	for _, part := range parts {
		st.text.WriteString(part)
	}
}

// OneOf is a value that follows a column and tests it against a list, which must
// not be empty.
type OneOf []string

// IDIn is a value that tests an id column against a set, which must not be empty.
type IDIn struct {
	Column   string
	IDs      IDs
	noRanges bool
}

func (st *Statement) Value(value any) {
	switch v := value.(type) {
	case string:
		st.dialect.writeText(st, v)
	case bool:
		st.number(map[bool]int64{true: 1}[v])
	case int:
		st.number(int64(v))
	case int64:
		st.number(v)
	case Time:
		st.number(int64(v))
	case OneOf:
		st.oneOf(v)
	case IDIn:
		st.idIn(v)
	case func(*Statement):
		v(st)
	default: // a type that is based on string
		text := reflect.ValueOf(value)
		if text.Kind() != reflect.String {
			panic(fmt.Sprintf("sqldb: no SQL form for %T", value))
		}
		st.dialect.writeText(st, text.String())
	}
}

func (st *Statement) number(n int64) {
	if st.dialect.arrays {
		st.numbered(n, "bigint")
		return
	}
	var digits [20]byte
	st.text.Write(strconv.AppendInt(digits[:0], n, 10))
}

func (st *Statement) oneOf(texts []string) {
	if st.dialect.arrays {
		st.Raw("= ANY(")
		st.numbered(texts, "text[]")
		st.Raw(")")
		return
	}
	st.Raw("IN (")
	List(st, texts, func(text string) { st.dialect.writeText(st, text) })
	st.Raw(")")
}

// idIn writes long runs as ranges, which the database reads without a lookup per row.
func (st *Statement) idIn(test IDIn) {
	if len(test.IDs) == 1 {
		st.Raw(test.Column, " = ")
		st.number(test.IDs[0])
		return
	}
	if st.dialect.arrays {
		st.Raw(test.Column, " = ANY(")
		st.numbered([]int64(test.IDs), "bigint[]")
		st.Raw(")")
		return
	}
	runs, rest := test.IDs.longRuns()
	if test.noRanges {
		runs, rest = nil, test.IDs
	}
	or := "("
	for _, run := range runs {
		st.Raw(or, test.Column)
		st.Add(" BETWEEN ? AND ?", run[0], run[len(run)-1])
		or = " OR "
	}
	if len(rest) > 0 {
		st.Raw(or, test.Column, " IN (")
		List(st, rest, st.number)
		st.Raw(")")
	}
	st.Raw(")")
}

// List writes items with commas between them.
func List[T any](st *Statement, items []T, write func(T)) {
	for i, item := range items {
		if i > 0 {
			st.Raw(",")
		}
		write(item)
	}
}

func (st *Statement) Exec() error {
	_, err := st.on.ExecContext(st.ctx, st.text.String(), st.args...)
	return st.dialect.explain(err)
}

// Affected runs the statement and returns how many rows it wrote.
func (st *Statement) Affected() (int, error) {
	result, err := st.on.ExecContext(st.ctx, st.text.String(), st.args...)
	if err != nil {
		return 0, st.dialect.explain(err)
	}
	n, err := result.RowsAffected()
	return int(n), err
}

// Each runs a query and calls scan on every row.
func (st *Statement) Each(scan func(*sql.Rows) error) error {
	rows, err := st.on.QueryContext(st.ctx, st.text.String(), st.args...)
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

// AppendRows is collect for a caller that knows how many rows to expect.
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

// String returns the SQL so far.
func (st *Statement) String() string { return st.text.String() }
