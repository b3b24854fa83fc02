package sqldb

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/acktable/acktable/internal/fault"
	ddl "github.com/acktable/acktable/sql"
)

// version is the schema version that this code is written for.
const version = 2

// DDL returns the script of each schema version after the given one, from a folder of package sql.
func DDL(folder, prefix string, after int) ([]string, error) {
	if err := checkPrefix(prefix); err != nil {
		return nil, err
	}
	files, err := fs.ReadDir(ddl.Files, folder)
	if err != nil || folder == "." {
		return nil, fault.Invalid.Errorf("there is no DDL for %q; choose mysql, mariadb, postgres or sqlite", folder)
	}
	if after < 0 || after > len(files) {
		return nil, fault.Invalid.Errorf("there is no schema version %d; the latest is %d", after, len(files))
	}
	var scripts []string
	for _, file := range files[after:] {
		text, err := fs.ReadFile(ddl.Files, folder+"/"+file.Name())
		if err != nil {
			return nil, err
		}
		script := withPrefix(string(text), prefix)
		if after == 0 { // new tables have no writers, and a concurrent build would wait for every long transaction
			script = strings.ReplaceAll(script, "INDEX CONCURRENTLY", "INDEX IF NOT EXISTS")
			// MySQL is slower to read every row of a table to which a column was added instantly.
			script = strings.ReplaceAll(script, "ALGORITHM = INSTANT", "ALGORITHM = COPY")
		}
		scripts = append(scripts, script)
	}
	return scripts, nil
}

var (
	comment      = regexp.MustCompile(`(?m)^\s*--.*\n`)
	statementEnd = regexp.MustCompile(`;\r?\n`)
)

// statementsOf splits a script at each semicolon that ends a line.
func statementsOf(script string) []string {
	statements := statementEnd.Split(comment.ReplaceAllString(script, ""), -1)
	for i := range statements {
		statements[i] = strings.TrimSpace(statements[i])
	}
	return slices.DeleteFunc(statements, func(s string) bool { return s == "" })
}

var changesTable = regexp.MustCompile(`^(?:ALTER TABLE|CREATE [\w ]*INDEX [\w ]+ ON) (\w+)`)

// tableChangedBy names the table that a statement alters or indexes, if it does.
func tableChangedBy(statement string) string {
	if match := changesTable.FindStringSubmatch(statement); match != nil {
		return match[1]
	}
	return ""
}
