package sqldb

import (
	"context"
	"fmt"
	"regexp"
	"strings"
)

// access is what this account can do with the tables.
type access struct {
	found   int
	missing []string
	denied  map[string][]string // tables, by privilege
}

func (a access) lacks() string {
	var parts []string
	for _, privilege := range []string{"SELECT", "INSERT", "UPDATE", "DELETE"} {
		if names := a.denied[privilege]; len(names) > 3 {
			parts = append(parts, fmt.Sprintf("%s on %s and %d more", privilege, names[0], len(names)-1))
		} else if len(names) > 0 {
			parts = append(parts, privilege+" on "+strings.Join(names, ", "))
		}
	}
	return strings.Join(parts, "; ")
}

// createTable finds a table's name and its second column, since the first may be generated.
var createTable = regexp.MustCompile(`(?m)^CREATE TABLE IF NOT EXISTS (\w+) \(\n.*\n\s*(\w+)`)

// access asks the server to plan each kind of statement. That checks privileges, those of roles
// too, and runs nothing.
func (db *DB) access(ctx context.Context, folder string) (access, error) {
	a := access{denied: map[string][]string{}}
	scripts, err := DDL(folder, db.prefix, 0)
	if err != nil {
		return a, err
	}
	try := func(statement string) error { // each in a transaction of its own, which an error may spoil
		return db.Read(ctx, func(x Session) error {
			st := x.SQL("")
			st.Raw(statement, " WHERE 1 = 0")
			return st.Exec()
		})
	}
	schema := comment.ReplaceAllString(strings.Join(scripts, ""), "")
	for _, match := range createTable.FindAllStringSubmatch(schema, -1) {
		table, column := match[1], match[2]
		switch err := try("SELECT 1 FROM " + table); {
		case db.dialect.kindOf(err) == noTable:
			a.missing = append(a.missing, table)
			continue
		case db.dialect.kindOf(err) == denied:
			a.denied["SELECT"] = append(a.denied["SELECT"], table)
			continue
		case err != nil:
			return a, err
		}
		if a.found++; table == db.prefix+"migration" { // which only Migrate writes
			continue
		}
		for privilege, write := range map[string]string{
			"INSERT": "INSERT INTO " + table + " (" + column + ") SELECT " + column + " FROM " + table,
			"UPDATE": "UPDATE " + table + " SET " + column + " = " + column,
			"DELETE": "DELETE FROM " + table,
		} {
			// Any other error, such as a replica's, is not about grants.
			if db.dialect.kindOf(try("EXPLAIN "+write)) == denied {
				a.denied[privilege] = append(a.denied[privilege], table)
			}
		}
	}
	return a, ctx.Err()
}
