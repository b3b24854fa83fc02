package sqldb

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/acktable/acktable/internal/each"
)

// One INSERT holds at most this much, unless a single row is larger. That keeps it within every server's packet limit.
const (
	insertRows  = 1000
	insertBytes = 1 << 20
)

// Field points to a string, int, int64, [Time] or [time.Duration] in a row.
type Field[T any] func(*T) any

// Column says how to insert one column of rows of type T.
type Column[T any] struct {
	Name     string
	Formula  string // a template with a ? for each field; by default the one field as it is
	Fields   []Field[T]
	Optional bool // left to its default if its fields are zero in all rows
}

// Col is a column that holds one field as it is.
func Col[T any](name string, field Field[T]) Column[T] {
	return Column[T]{Name: name, Fields: []Field[T]{field}}
}

// valueOf returns a field's text or its number. A duration is in microseconds.
func valueOf(field any) (text string, number int64, isText bool) {
	switch v := field.(type) {
	case *string:
		return *v, 0, true
	case *int:
		return "", int64(*v), false
	case *int64:
		return "", *v, false
	case *Time:
		return "", int64(*v), false
	case *time.Duration:
		return "", v.Microseconds(), false
	default:
		panic(fmt.Sprintf("sqldb: no SQL form for %T", field))
	}
}

func (c Column[T]) isSet(row *T) bool {
	return slices.ContainsFunc(c.Fields, func(field Field[T]) bool {
		text, number, _ := valueOf(field(row))
		return text != "" || number != 0
	})
}

// FitOneInsert returns how many of the first rows go into one statement, and the size of their text.
func FitOneInsert[T any](columns []Column[T], rows []*T) (n, bytes int) {
	for _, row := range rows {
		size := 0
		for _, c := range columns {
			text, _, _ := valueOf(c.Fields[0](row))
			size += len(text)
		}
		if n == insertRows || n > 0 && bytes+size > insertBytes {
			break
		}
		n, bytes = n+1, bytes+size
	}
	return n, bytes
}

// Insert adds rows, whose ids then rise in their order. It never selects from a table: on MariaDB,
// INSERT ... SELECT takes a table lock that publishers would wait for.
func Insert[T any](x Session, table string, columns []Column[T], rows []*T) error {
	_, err := insert(x, "INSERT INTO "+table, columns, rows, "")
	return err
}

func insert[T any](x Session, head string, columns []Column[T], rows []*T, tail string) (added int, err error) {
	for len(rows) > 0 {
		n, bytes := FitOneInsert(columns, rows)
		chunk := rows[:n]
		used := slices.DeleteFunc(slices.Clone(columns), func(c Column[T]) bool {
			if c.Formula != "" && x.clock.Ahead() != 0 { // its default would go by the real clock
				return false
			}
			return c.Optional && !slices.ContainsFunc(chunk, c.isSet)
		})
		st := x.SQL(head + " (")
		List(st, used, func(c Column[T]) { st.Raw(c.Name) })
		if x.dialect.arrays && n > 1 { // PostgreSQL plans a read of arrays afresh each time
			fromArrays(st, used, chunk)
		} else {
			st.text.Grow(bytes + 4*n*len(used))
			fromValues(st, used, chunk)
		}
		written, err := st.Add(tail).Affected()
		if err != nil {
			return 0, err
		}
		added, rows = added+written, rows[n:]
	}
	return added, nil
}

// formula writes a column's value, and calls write for each of its fields.
func formula[T any](st *Statement, parts []string, c Column[T], write func(Field[T])) {
	for i, part := range parts {
		if i > 0 {
			write(c.Fields[i-1])
		}
		st.Raw(part)
	}
}

func fromValues[T any](st *Statement, columns []Column[T], rows []*T) {
	formulas := each.Map(columns, func(c Column[T]) []string { return st.expand(cmp.Or(c.Formula, "?")) })
	st.Raw(") VALUES ")
	List(st, rows, func(row *T) {
		separator := "("
		for i, c := range columns {
			st.Raw(separator)
			formula(st, formulas[i], c, func(field Field[T]) {
				if text, number, isText := valueOf(field(row)); isText {
					st.dialect.writeText(st, text)
				} else {
					st.number(number)
				}
			})
			separator = ","
		}
		st.Raw(")")
	})
}

func fromArrays[T any](st *Statement, columns []Column[T], rows []*T) {
	var (
		fields []Field[T]
		names  []string
	)
	st.Raw(") SELECT ")
	List(st, columns, func(c Column[T]) {
		formula(st, st.expand(cmp.Or(c.Formula, "?")), c, func(field Field[T]) {
			fields, names = append(fields, field), append(names, "f"+strconv.Itoa(len(names)))
			st.Raw(names[len(names)-1])
		})
	})
	st.Raw(" FROM unnest(")
	List(st, fields, func(field Field[T]) {
		if _, _, isText := valueOf(field(rows[0])); isText {
			st.numbered(each.Map(rows, func(row *T) string { return *field(row).(*string) }), "text[]")
			return
		}
		st.numbered(each.Map(rows, func(row *T) int64 {
			_, number, _ := valueOf(field(row))
			return number
		}), "bigint[]")
	})
	st.Raw(") AS given (")
	List(st, names, func(name string) { st.Raw(name) })
	st.Raw(")")
}
