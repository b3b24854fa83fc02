package sqldb

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Finding is the result of one check. It has passed if it has no Fix.
type Finding struct {
	Check, Text, Fix string
	Fatal            bool // the engine cannot work, as opposed to working at a risk
}

// Environment returns the name that the database is pinned to, if it has one.
func (db *DB) Environment(ctx context.Context) (name string, err error) {
	err = db.In(ctx, db.pool).SQL("SELECT {name} FROM ack_environment").Scan(&name)
	if errors.Is(err, ErrNoSchema) {
		return "", nil
	}
	return name, err
}

// Examine checks the server, the grants and the schema, and reports whether the tables can be
// read. Its statements run outside a transaction, since some are expected to fail.
func (db *DB) Examine(ctx context.Context, maxBody int) (findings []Finding, readable bool, err error) {
	x := db.In(ctx, db.pool)
	if findings, err = x.examineSettings(maxBody); err != nil {
		return nil, false, err
	}
	a, err := x.access()
	if err != nil {
		return nil, false, err
	}
	if len(a.denied) > 0 {
		findings = append(findings, Finding{"grants", "this account lacks " + a.lacks(),
			"GRANT SELECT, INSERT, UPDATE, DELETE on the tables " + db.prefix + "* to the account that runs the engine", true})
	} else if a.found > 0 {
		findings = append(findings, Finding{Check: "grants", Text: "this account may read and write the tables"})
	}
	if len(a.denied["SELECT"]) > 0 {
		return findings, false, nil
	}
	schema := x.examineSchema(a)
	return append(findings, schema), schema.Fix == "", nil
}

// setting is a server setting with the values that are safe.
type setting struct {
	name, query string
	safe        []string
	risk, fix   string
	fatal       bool
}

const (
	losesCommits = "a power cut can lose committed messages, and run finished ones again"
	corrupts     = "a power cut can corrupt the database"
	refusesWrite = "nothing can be published or consumed"
	usePrimary   = "connect to the primary, or make it writable"
)

var settings = map[*dialect][]setting{
	&mysql: {
		{"read_only", "SELECT @@read_only", []string{"0", "OFF"}, refusesWrite, usePrimary, true},
		{"innodb_flush_log_at_trx_commit", "SELECT @@innodb_flush_log_at_trx_commit", []string{"1", "3"}, losesCommits,
			"SET GLOBAL innodb_flush_log_at_trx_commit = 1, and the same in my.cnf", false},
		{"sync_binlog", "SELECT IF(@@log_bin, CONCAT(@@sync_binlog), 'unused')", []string{"1", "unused"}, "after a power cut, replicas can lack committed messages",
			"SET GLOBAL sync_binlog = 1, and the same in my.cnf", false},
	},
	&postgres: {
		{"transaction_read_only", "SHOW transaction_read_only", []string{"off"}, refusesWrite, usePrimary, true},
		{"fsync", "SHOW fsync", []string{"on"}, corrupts, "set fsync = on in postgresql.conf, and reload", false},
		{"synchronous_commit", "SHOW synchronous_commit", []string{"on", "local", "remote_write", "remote_apply"}, losesCommits,
			"set synchronous_commit = on, wherever the server, database, role or URL turns it off", false},
		{"autovacuum", "SHOW autovacuum", []string{"on"}, "consumed rows pile up and slow every poll", "set autovacuum = on in postgresql.conf, and reload", false},
	},
	&sqlite: {
		{"synchronous", "SELECT CASE synchronous WHEN 0 THEN 'OFF' WHEN 1 THEN 'NORMAL' WHEN 2 THEN 'FULL' ELSE 'EXTRA' END FROM pragma_synchronous",
			[]string{"FULL", "EXTRA"}, losesCommits, "add ?_pragma=synchronous(FULL) to the path, in every process", false},
	},
}

func (x Session) examineSettings(maxBody int) (findings []Finding, err error) {
	for _, s := range settings[x.dialect] {
		var value string
		if err := x.SQL(s.query).Scan(&value); err != nil {
			return nil, fmt.Errorf("reading %s: %w", s.name, err)
		}
		f := Finding{Check: s.name, Text: "it is " + value}
		if !slices.Contains(s.safe, value) {
			f.Text, f.Fix, f.Fatal = f.Text+", so "+s.risk, s.fix, s.fatal
		}
		findings = append(findings, f)
	}
	f := Finding{Check: "settings", Text: "the engine can run with them"}
	if _, err := x.checkSettings(maxBody); err != nil {
		f = failed(f.Check, err)
	}
	return append(findings, f), x.ctx.Err()
}

// kindOf splits an error of the form "cause; fix".
func failed(check string, err error) Finding {
	text, fix, ok := strings.Cut(err.Error(), "; ")
	if !ok {
		fix = "check the database's log, and try again"
	}
	return Finding{check, text, fix, true}
}

func (x Session) examineSchema(a access) Finding {
	applied, err := x.appliedVersion()
	switch {
	case err != nil:
		return failed("schema", err)
	case applied < version:
		return Finding{"schema", fmt.Sprintf("the tables %s* are at version %d of %d", x.prefix, applied, version), "run `acktable migrate`, or correct the prefix", true}
	case len(a.missing) > 0:
		return Finding{"schema", "these tables are missing: " + strings.Join(a.missing, ", "), "restore them, or create them as `acktable migrate --print` shows", true}
	default:
		return Finding{Check: "schema", Text: fmt.Sprintf("it is at version %d", applied)}
	}
}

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

var (
	createTable = regexp.MustCompile(`CREATE TABLE IF NOT EXISTS (\w+)`)
)

// access asks the server to plan each kind of write. That checks privileges, those of roles
// too, and runs nothing.
func (x Session) access() (access, error) {
	a := access{denied: map[string][]string{}}
	scripts, err := DDL(x.host.Name(), x.prefix)
	if err != nil {
		return a, err
	}
	for _, match := range createTable.FindAllStringSubmatch(strings.Join(scripts, ""), -1) {
		name := match[1]
		columns, err := x.columns(name)
		switch {
		case x.dialect.kindOf(err) == noTable:
			a.missing = append(a.missing, name)
			continue
		case x.dialect.kindOf(err) == denied:
			a.denied["SELECT"] = append(a.denied["SELECT"], name)
			continue
		case err != nil:
			return a, err
		}
		if a.found++; name == x.prefix+"migration" { // which only Migrate writes
			continue
		}
		column := columns[min(1, len(columns)-1)] // the first may be generated
		for privilege, write := range map[string]string{
			"INSERT": "INSERT INTO " + name + " (" + column + ") SELECT " + column + " FROM " + name,
			"UPDATE": "UPDATE " + name + " SET " + column + " = " + column,
			"DELETE": "DELETE FROM " + name,
		} {
			// Any other error, such as a replica's, is not about grants.
			_, err := x.on.ExecContext(x.ctx, "EXPLAIN "+write+" WHERE 1 = 0")
			if x.dialect.kindOf(err) == denied {
				a.denied[privilege] = append(a.denied[privilege], name)
			}
		}
	}
	return a, x.ctx.Err()
}

func (x Session) columns(table string) ([]string, error) {
	rows, err := x.on.QueryContext(x.ctx, "SELECT * FROM "+table+" WHERE 1 = 0")
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	rows.Next() // PostgreSQL may report a denial only now
	return columns, errors.Join(err, rows.Err())
}
