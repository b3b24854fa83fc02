package sqltx

import (
	"cmp"
	"database/sql"
	"database/sql/driver"
	"io"
	"reflect"

	"github.com/acktable/acktable/internal/each"
)

// rows passes on the real driver's values and column types.
type rows struct {
	inner *sql.Rows
	types []*sql.ColumnType
}

func (r *rows) Columns() []string { return each.Map(r.types, (*sql.ColumnType).Name) }
func (r *rows) Close() error      { return r.inner.Close() }

func (r *rows) Next(values []driver.Value) error {
	if !r.inner.Next() {
		return cmp.Or(r.inner.Err(), io.EOF)
	}
	targets := make([]any, len(values))
	for i := range values {
		targets[i] = (*any)(&values[i])
	}
	return r.inner.Scan(targets...)
}

// HasNextResultSet goes by whether the real rows have closed themselves, as they do after their last set.
func (r *rows) HasNextResultSet() bool {
	_, closed := r.inner.Columns()
	return closed == nil
}

func (r *rows) NextResultSet() (err error) {
	if !r.inner.NextResultSet() {
		return cmp.Or(r.inner.Err(), io.EOF)
	}
	r.types, err = r.inner.ColumnTypes()
	return err
}

func (r *rows) ColumnTypeScanType(i int) reflect.Type               { return r.types[i].ScanType() }
func (r *rows) ColumnTypeDatabaseTypeName(i int) string             { return r.types[i].DatabaseTypeName() }
func (r *rows) ColumnTypeLength(i int) (int64, bool)                { return r.types[i].Length() }
func (r *rows) ColumnTypeNullable(i int) (bool, bool)               { return r.types[i].Nullable() }
func (r *rows) ColumnTypePrecisionScale(i int) (int64, int64, bool) { return r.types[i].DecimalSize() }
