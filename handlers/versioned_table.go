package handlers

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"
)

// tableID tells databases apart too, since each gorm.Open parses its own schemas.
type tableID struct {
	model  *schema.Schema
	quoted string
}

// versionedTable is a model and its table, found fit for versioned writes.
type versionedTable struct {
	tableID
	key       []*schema.Field
	version   *schema.Field
	deletedAt *schema.Field   // nil if the model has none
	kept      []*schema.Field // what an update leaves as it is
	collated  []*schema.Field // the text of the key on MySQL, where "a" may equal "A "
	tick      time.Duration   // the precision of a time version
}

func newVersionedTable(id tableID, key []string, version string) (*versionedTable, error) {
	if len(key) == 0 || version == "" {
		return nil, errors.New("both Key and Version must be set")
	}
	t := &versionedTable{tableID: id}
	var named []*schema.Field
	for _, name := range append([]string{version}, key...) {
		f := id.model.LookUpField(name)
		if f == nil || f.DBName == "" || !f.Creatable || !f.Readable {
			return nil, fmt.Errorf("the model has no field or column %q that GORM reads and writes", name)
		}
		if slices.Contains(named, f) {
			return nil, fmt.Errorf("%q is named twice in Key and Version", name)
		}
		named = append(named, f)
	}
	t.version, t.key = named[0], named[1:]
	switch f := t.version; {
	case !slices.Contains([]schema.DataType{schema.Int, schema.Uint, schema.Time}, f.GORMDataType):
		return nil, fmt.Errorf("the version %s is a %v; use an integer or a time", f.Name, f.FieldType)
	case f.AutoUpdateTime > 0 || f.AutoCreateTime > 0:
		return nil, fmt.Errorf(
			`GORM sets the version %s from the clock; tag it "autoUpdateTime:false;autoCreateTime:false"`, f.Name)
	case f.PrimaryKey || !f.Updatable:
		return nil, fmt.Errorf(
			"the version %s cannot be updated; use a field that is not read-only or in the primary key", f.Name)
	}
	for _, column := range id.model.DBNames {
		switch f := id.model.FieldsByDBName[column]; {
		case f.IndirectFieldType == reflect.TypeFor[gorm.DeletedAt]():
			if _, ok := f.TagSettings["ZEROVALUE"]; ok {
				return nil, fmt.Errorf(
					"%s has a zeroValue tag, but versioned writes mark a live row with NULL; remove the tag", f.Name)
			}
			t.deletedAt = f
		case f.PrimaryKey || f.AutoCreateTime > 0 || !f.Updatable || slices.Contains(t.key, f):
			t.kept = append(t.kept, f)
		}
	}
	return t, nil
}

func columnsOf(fields ...*schema.Field) (columns []string) {
	for _, f := range fields {
		columns = append(columns, f.DBName)
	}
	return columns
}

// indexPart is one column of a unique index. Its tags match MySQL's SHOW INDEX.
type indexPart struct {
	Index  string `gorm:"column:Key_name"`
	Column string `gorm:"column:Column_name"` // empty for an expression
	Prefix int    `gorm:"column:Sub_part"`    // if only so many characters are indexed
}

// tableColumn's tags match MySQL's SHOW FULL COLUMNS.
type tableColumn struct {
	Name      string `gorm:"column:Field"`
	Type      string `gorm:"column:Type"`
	Collation string `gorm:"column:Collation"`
}

// readCatalogue lists the unique indexes that cover every row, and the columns.
// GORM's migrator cannot tell a partial or prefix index from a whole one.
func (t *versionedTable) readCatalogue(tx *gorm.DB, name string) (parts []indexPart, columns []tableColumn, err error) {
	var partsQuery, columnsQuery clause.Expr
	switch tx.Name() {
	case "mysql":
		partsQuery.SQL = "SHOW INDEX FROM " + t.quoted + " WHERE Non_unique = 0"
		columnsQuery.SQL = "SHOW FULL COLUMNS FROM " + t.quoted
	case "postgres":
		partsQuery = gorm.Expr(`SELECT indexrelid::text AS "Key_name", attname AS "Column_name"
			FROM pg_index CROSS JOIN generate_series(0, indnkeyatts - 1) n
			LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[n]
			WHERE indrelid = to_regclass(?) AND indisunique AND indisvalid AND indpred IS NULL`, t.quoted)
		columnsQuery = gorm.Expr(`SELECT attname AS "Field", format_type(atttypid, atttypmod) AS "Type"
			FROM pg_attribute WHERE attrelid = to_regclass(?)`, t.quoted)
	case "sqlite":
		partsQuery = gorm.Expr(`SELECT i.name AS Key_name, c.name AS Column_name
			FROM pragma_index_list(?) i, pragma_index_info(i.name) c WHERE i."unique" AND NOT i.partial
			UNION ALL SELECT '', name FROM pragma_table_info(?) WHERE pk`, name, name)
		columnsQuery = gorm.Expr("SELECT name AS Field, type AS Type FROM pragma_table_info(?)", name)
	default:
		return nil, nil, fmt.Errorf("the driver %q is not supported; use MySQL, MariaDB, PostgreSQL or SQLite",
			tx.Name())
	}
	if err = tx.Raw("?", partsQuery).Scan(&parts).Error; err == nil {
		err = tx.Raw("?", columnsQuery).Scan(&columns).Error
	}
	return parts, columns, err
}

// check compares the model with the table as the database has it.
func (t *versionedTable) check(tx *gorm.DB, name string) error {
	parts, columns, err := t.readCatalogue(tx, name)
	if err != nil {
		return fmt.Errorf("reading the definition of table %s: %w", name, err)
	}
	for _, f := range append([]*schema.Field{t.version}, t.key...) {
		i := slices.IndexFunc(columns, func(c tableColumn) bool { return strings.EqualFold(c.Name, f.DBName) })
		switch {
		case i < 0:
			return fmt.Errorf("table %s is missing, or has no column %s; migrate it first", name, f.DBName)
		case f != t.version && columns[i].Collation != "":
			t.collated = append(t.collated, f)
		case f == t.version && f.GORMDataType == schema.Time:
			if t.tick = tickOf(tx.Name(), columns[i].Type); t.tick == 0 {
				return fmt.Errorf("the version %s.%s is a %s, which does not keep an instant; "+
					"use DATETIME(6) or timestamptz", name, f.DBName, columns[i].Type)
			}
		}
	}

	indexes, key := map[string][]string{}, columnsOf(t.key...)
	for _, part := range parts {
		if part.Prefix > 0 {
			part.Column = ""
		}
		indexes[part.Index] = append(indexes[part.Index], strings.ToLower(part.Column))
	}
	for index := range maps.Values(indexes) {
		lacks := func(column string) bool { return !slices.Contains(index, strings.ToLower(column)) }
		if len(index) == len(key) && !slices.ContainsFunc(key, lacks) {
			return nil
		}
	}
	return fmt.Errorf("table %[1]s has no unique index on exactly (%[2]s), so one key could get two rows; add it: "+
		"CREATE UNIQUE INDEX %[1]s_natural_key ON %[3]s (%[2]s)",
		name, strings.Join(key, ", "), t.quoted)
}

var (
	mysqlInstant    = regexp.MustCompile(`^(?:datetime|timestamp)(?:\((\d)\))?`)
	postgresInstant = regexp.MustCompile(`^timestamp(?:\((\d)\))? with time zone$`)
)

// tickOf returns the precision of a column type, or 0 if it does not keep an instant.
func tickOf(driver, columnType string) time.Duration {
	pattern, digits := mysqlInstant, 0
	switch driver {
	case "sqlite":
		return time.Nanosecond
	case "postgres":
		pattern, digits = postgresInstant, 6
	}
	match := pattern.FindStringSubmatch(columnType)
	if match == nil {
		return 0
	}
	if stated, err := strconv.Atoi(match[1]); err == nil {
		digits = stated
	}
	return time.Second / time.Duration(math.Pow10(digits))
}
