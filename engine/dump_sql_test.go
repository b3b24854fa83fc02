package engine_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/servers"
)

func (r *rig) loadDump(path string) {
	text, err := os.ReadFile(path)
	require.NoError(r, err)
	conn := must(must(r.sql.DB()).Conn(r.Context()))
	defer func() { require.NoError(r, conn.Close()) }()
	for _, statement := range sqlStatements(string(text)) {
		_, err := conn.ExecContext(r.Context(), statement)
		require.NoError(r, err, statement)
	}
}

// dump returns the DDL without its own rows, and then every row of every table.
func (r *rig) dump(ddl string) string {
	statements := slices.DeleteFunc(sqlStatements(ddl), func(s string) bool { return strings.HasPrefix(s, "INSERT") })
	if slices.Contains(mysqlFamily, r.Kind) {
		statements = slices.Insert(statements, 0, "SET NAMES utf8mb4")
	}
	for _, table := range r.tableNames("ack_") {
		statements = append(statements, r.dumpRows(table))
	}
	if r.Kind == servers.Postgres {
		var counters []struct{ TableName, ColumnName string }
		require.NoError(r, r.sql.Raw("SELECT table_name, column_name FROM information_schema.columns WHERE "+
			"is_identity = 'YES' ORDER BY 1").Scan(&counters).Error)
		for _, c := range counters {
			statements = append(statements,
				fmt.Sprintf("SELECT setval(pg_get_serial_sequence('%[1]s', '%[2]s'), MAX(%[2]s)) FROM %[1]s",
					c.TableName, c.ColumnName))
		}
	}
	return "-- Written by TestWriteDumps. Every later version must open it, so never edit it.\n\n" +
		strings.Join(statements, ";\n\n") + ";\n"
}

func (r *rig) dumpRows(table string) string {
	columns := slices.DeleteFunc(r.columnNames(table), func(name string) bool { return name == "poller" }) // generated
	list := strings.Join(columns, ", ")
	var rows []map[string]any
	require.NoError(r, r.sql.Raw("SELECT "+list+" FROM "+table+" ORDER BY 1, 2").Scan(&rows).Error)
	require.NotEmpty(r, rows, "the dump needs a row in %s", table)

	var tuples []string
	for _, row := range rows {
		var values []string
		for _, column := range columns {
			values = append(values, r.sqlLiteral(row[column]))
		}
		tuples = append(tuples, "  ("+strings.Join(values, ", ")+")")
	}
	var override string
	if r.Kind == servers.Postgres {
		override = " OVERRIDING SYSTEM VALUE"
	}
	return fmt.Sprintf("INSERT INTO %s (%s)%s VALUES\n%s", table, list, override, strings.Join(tuples, ",\n"))
}

func (r *rig) sqlLiteral(value any) string {
	text, ok := value.(string)
	if !ok {
		require.Regexp(r, `^-?\d+$`, fmt.Sprint(value), "a dump has only text and integers")
		return fmt.Sprint(value)
	}
	if slices.Contains(mysqlFamily, r.Kind) {
		text = strings.ReplaceAll(text, `\`, `\\`)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

func (r *rig) tableNames(prefix string) []string {
	names := must(r.sql.Migrator().GetTables())
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func (r *rig) columnNames(table string) []string {
	rows, err := r.sql.Raw("SELECT * FROM " + table + " WHERE 1 = 0").Rows()
	require.NoError(r, err)
	defer func() { require.NoError(r, rows.Close()) }()
	require.NoError(r, rows.Err())
	return must(rows.Columns())
}

func sqlStatements(script string) (statements []string) {
	for _, statement := range regexp.MustCompile(`;\r?\n`).Split(script, -1) {
		if statement = strings.TrimSpace(statement); statement != "" {
			statements = append(statements, statement)
		}
	}
	return statements
}
