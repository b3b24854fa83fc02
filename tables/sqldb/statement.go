package sqldb

import (
	"fmt"
	"reflect"
	"regexp"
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

// SQL begins a statement.
func (x Session) SQL(template string, values ...any) *Statement {
	return (&Statement{Session: x}).Add(template, values...)
}

// Add appends a template, with a value for each ?.
func (st *Statement) Add(template string, values ...any) *Statement {
	for i, part := range st.expand(template) {
		if i > 0 {
			st.Value(values[i-1])
		}
		st.Raw(part)
	}
	return st
}

var macro = regexp.MustCompile(`\{[a-z_ ]+\}`)

// expand returns the SQL around a template's placeholders.
func (db *DB) expand(template string) []string {
	template = db.clock.shift(template)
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
	parts := strings.Split(withPrefix(text, db.prefix), "?")
	db.templates.Store(template, parts)
	return parts
}

var defaultPrefix = regexp.MustCompile(`\b` + DefaultPrefix)

func withPrefix(text, prefix string) string {
	return defaultPrefix.ReplaceAllLiteralString(text, prefix)
}

// Raw appends SQL as it is.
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

// Value appends a string, a bool, an integer, a [Time], a [OneOf] or an [IDIn], or lets a function append more.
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

// String returns the SQL so far.
func (st *Statement) String() string { return st.text.String() }
