package sqldb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/acktable/acktable/internal/each"
)

// Columns is all that is needed to read and write whole rows of type T.
type Columns[T any] []Column[T]

// Select reads rows. from is the statement after its FROM.
func (cs Columns[T]) Select(x Session, from string, values ...any) ([]T, error) {
	names := each.Map(cs, func(c Column[T]) string {
		if _, _, isText := valueOf(c.Fields[0](new(T))); isText {
			return "{" + c.Name + "}"
		}
		return c.Name
	})
	return Collect(x.SQL("SELECT "+strings.Join(names, ", ")+" FROM "+from, values...), func(row *T) []any {
		return each.Map(cs, func(c Column[T]) any { return c.Fields[0](row) })
	})
}

// InsertNew passes over the rows whose keys are taken, and returns how many it added.
func (cs Columns[T]) InsertNew(x Session, table string, rows []*T) (int, error) {
	return insert(x, "INSERT {ignore} INTO "+table, cs, rows, " {do nothing}")
}

// Upsert sets the columns from a named one on, in the rows whose primary key is taken. That is the first two columns.
func (cs Columns[T]) Upsert(x Session, table, from string, rows []*T) error {
	return cs.UpsertBy(x, table, 2, from, rows)
}

// UpsertBy is Upsert for a primary key of any number of columns.
func (cs Columns[T]) UpsertBy(x Session, table string, keys int, from string, rows []*T) error {
	key := strings.Join(each.Map(cs[:keys], func(c Column[T]) string { return c.Name }), ", ")
	changing := cs[slices.IndexFunc(cs, func(c Column[T]) bool { return c.Name == from }):]
	head, set := " ON CONFLICT ("+key+") DO UPDATE SET ", "%[1]s = excluded.%[1]s"
	if x.dialect.macros["do nothing"] == "" {
		head, set = " ON DUPLICATE KEY UPDATE ", "%[1]s = VALUES(%[1]s)"
	}
	sets := each.Map(changing, func(c Column[T]) string { return fmt.Sprintf(set, c.Name) })
	_, err := insert(x, "INSERT INTO "+table, cs, rows, head+strings.Join(sets, ", "))
	return err
}

// Differs reports whether another DB has another pool or other tables.
func (db *DB) Differs(other *DB) bool { return db.pool != other.pool || db.prefix != other.prefix }
