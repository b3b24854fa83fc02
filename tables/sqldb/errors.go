package sqldb

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// ErrNoSchema says that the tables are missing or out of date.
var ErrNoSchema = errors.New("the acktable schema is missing or out of date; run Migrate or `acktable migrate`")

// errorKind is a kind of error that the database reports.
type errorKind int

const (
	otherError    errorKind = iota
	lostLock                // a deadlock, a stale snapshot or too long a wait; another try may work
	noTable                 // the table is missing
	noColumn                // the column is missing
	denied                  // the account lacks a privilege
	exists                  // the column or index is there already
	interrupted             // by KILL QUERY
	unwritable              // the server is read-only, or the table or disk is full
	lostStatement           // a pooler has moved the client away from its prepared statements
)

var mysqlErrors = map[string]errorKind{
	"1213": lostLock, "1205": lostLock, "1020": lostLock,
	"1146": noTable, "1054": noColumn,
	"1142": denied, "1143": denied,
	"1060": exists, "1061": exists,
	"1317": interrupted,
	"1290": unwritable, "1792": unwritable, "1836": unwritable, "1114": unwritable, "1021": unwritable,
}

var postgresErrors = map[string]errorKind{
	"40001": lostLock, "40P01": lostLock, "55P03": lostLock,
	"42P01": noTable, "42703": noColumn,
	"42501": denied,
	"42701": exists, "42P07": exists,
	"25006": unwritable, "53100": unwritable,
	"26000": lostStatement, "42P05": lostStatement,
}

var sqliteErrors = map[string]errorKind{
	"5": lostLock,
	"8": unwritable, "13": unwritable,
	"1 no such table": noTable, "1 no such column": noColumn, "1 has no column named": noColumn,
	"1 duplicate column name": exists,
}

// kindOf goes by the code of the first of the driver's errors in err's tree. Text that only quotes one has no code.
func (d *dialect) kindOf(err error) errorKind {
	if err == nil {
		return otherError
	}
	if code := d.errorCode(err); code != "" {
		return d.errorKinds[code]
	}
	switch err := err.(type) { //nolint:errorlint // errors.As needs the driver's type
	case interface{ Unwrap() error }:
		return d.kindOf(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, one := range err.Unwrap() {
			if f := d.kindOf(one); f != otherError {
				return f
			}
		}
	}
	return otherError
}

// explain adds the fix to an error that has one.
func (d *dialect) explain(err error) error {
	switch d.kindOf(err) {
	case noTable, noColumn:
		return fmt.Errorf("%w: %w", ErrNoSchema, err)
	case lostStatement:
		return fmt.Errorf("a pooler such as PgBouncer loses prepared statements (%w); add "+
			"default_query_exec_mode=exec to the DSN, or set max_prepared_statements in PgBouncer 1.21 or later", err)
	default:
		return err
	}
}

// The drivers' errors are read by reflection, so that no driver is linked.

func mysqlCode(err error) string {
	if v := reflect.Indirect(reflect.ValueOf(err)); v.Kind() == reflect.Struct && v.Type().Name() == "MySQLError" {
		if number := v.FieldByName("Number"); number.CanUint() {
			return strconv.FormatUint(number.Uint(), 10)
		}
	}
	return ""
}

func postgresCode(err error) string {
	if coded, ok := err.(interface{ SQLState() string }); ok {
		return coded.SQLState()
	}
	return ""
}

// SQLite gives every statement that does not compile the code 1, and only these words tell them apart.
var sqliteCompileError = regexp.MustCompile(
	`^(?:[\w ]+: )*?(?:table \w+ )?(no such table|no such column|has no column named|duplicate column name)`)

// sqliteCode returns the primary result code, which is a field in mattn's driver and a method in the others.
func sqliteCode(err error) string {
	v := reflect.ValueOf(err)
	if !strings.HasPrefix(strings.TrimPrefix(v.Type().String(), "*"), "sqlite") {
		return ""
	}
	var code reflect.Value
	if method := v.MethodByName("Code"); method.IsValid() && method.Type().NumIn() == 0 && method.Type().NumOut() == 1 {
		code = method.Call(nil)[0]
	} else if v = reflect.Indirect(v); v.Kind() == reflect.Struct {
		code = v.FieldByName("Code")
	}
	if !code.CanInt() && !code.CanUint() {
		return ""
	}
	primary := strconv.FormatInt(code.Convert(reflect.TypeFor[int64]()).Int()&0xff, 10)
	if words := sqliteCompileError.FindStringSubmatch(err.Error()); primary == "1" && words != nil {
		return primary + " " + words[1]
	}
	return primary
}
