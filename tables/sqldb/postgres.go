package sqldb

import (
	"database/sql"
	"database/sql/driver"
	"reflect"
	"strconv"
	"strings"
)

// A plan made while the queue was empty must still use the indexes when it is
// full. The time-out releases a frozen node's locks.
const postgresBegin = `SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;
	SET LOCAL idle_in_transaction_session_timeout = '10s'`

var postgres = dialect{
	macros: map[string]string{
		"now":               "(date_part('epoch', statement_timestamp()) * 1000000)::bigint",
		"greatest":          "GREATEST",
		"read only":         "pg_is_in_recovery() OR current_setting('default_transaction_read_only')::boolean",
		"locked":            "FOR UPDATE",
		"skip locked":       "FOR UPDATE SKIP LOCKED",
		"on primary":        "",
		"ignore":            "",
		"do nothing":        "ON CONFLICT DO NOTHING",
		"or lock unique":    "ON CONFLICT (table_name, unique_key) DO UPDATE SET token = 0 WHERE false",
		"or lock schedule":  "ON CONFLICT (name) DO UPDATE SET last_at = 0 WHERE false",
		"by next":           "",
		"by schedule group": "",
		"by id":             "",
		"by poll":           "",
		"by group":          "",
		"due in group":      "(due_at + 0)", // which no other index has
		"by outcome":        "",
		"by uid":            "",
		"by message":        "",
		"by key":            "",
		"by waited key":     "",
		"by waiter":         "",
		"same key":          "t.biz_key BETWEEN k.biz_key AND k.biz_key", // which the primary key cannot sort
		"unindexed outcome": "h.outcome || ''",
		"or add activity":   addActivity,
		"after in group":    "due_at + 0 >= ? AND (due_at + 0, id) > (?, ?)",
		"after":             "due_at >= ? AND (due_at, id) > (?, ?)",
	},
	readText:    "%s",
	writeText:   func(st *Statement, text string) { st.numbered(text, "text") },
	hint:        postgresHint,
	arrays:      true,
	moves:       true,
	isolation:   sql.LevelReadCommitted,
	beginRead:   postgresBegin,
	beginWrite:  postgresBegin,
	replan:      "DISCARD PLANS",
	seesCommits: "SELECT current_setting('transaction_isolation') LIKE 'read %committed'",
	failStale:   "DO $$ BEGIN RAISE serialization_failure USING MESSAGE = 'could not serialize access'; END $$",
	migration:   migrationSteps{lock: lockPostgres, apply: applyPostgres},
	version:     "SELECT version()",
	identify:    identifyPostgres,
	backend:     "SELECT pg_backend_pid()",
	settings: `SELECT true, 1000000000, CASE WHEN current_setting('server_encoding') = 'UTF8' THEN ''
		ELSE 'the encoding is ' || current_setting('server_encoding') || '; use a UTF8 database' END`,
	advice: []setting{
		{name: "transaction_read_only", query: "SELECT current_setting('transaction_read_only')",
			safe: []string{"off"}, risk: refusesWrites, fix: usePrimary, fatal: true},
		{name: "fsync", query: "SELECT current_setting('fsync')", safe: []string{"on"},
			risk: "a power cut can corrupt the database", fix: "set fsync = on in postgresql.conf, and reload"},
		{name: "synchronous_commit", query: "SELECT current_setting('synchronous_commit')",
			safe: []string{"on", "local", "remote_write", "remote_apply"}, risk: losesCommits,
			fix: "set synchronous_commit = on, wherever the server, database, role or URL turns it off"},
		{name: "autovacuum", query: "SELECT current_setting('autovacuum')", safe: []string{"on"},
			risk: "consumed rows pile up and slow every poll",
			fix:  "set autovacuum = on in postgresql.conf, and reload"},
	},
	handler: handlerStatements{
		begin: "SET LOCAL idle_in_transaction_session_timeout = '$seconds s'",
		end:   "SAVEPOINT acktable; RELEASE acktable; " + postgresBegin,
	},
	errorCode:  postgresCode,
	errorKinds: postgresErrors,
}

// postgresHint keeps a query from Pgpool-II's replicas, which get even a transaction's reads up to its first write.
func postgresHint(statement string, _ int) string {
	if strings.HasPrefix(statement, "SELECT") || strings.HasPrefix(statement, "WITH") {
		return "/*NO LOAD BALANCE*/ " + statement
	}
	return statement
}

// numbered adds a PostgreSQL parameter.
func (st *Statement) numbered(value any, sqlType string) {
	if !st.takesSlices {
		value = arrayAsText(value)
	}
	st.args = append(st.args, value)
	st.Raw("$", strconv.Itoa(len(st.args)), "::", sqlType)
}

// takesSlices reports whether the driver is pgx, which sends a slice as an array by itself.
func takesSlices(d driver.Driver) bool {
	t := reflect.TypeOf(d)
	return t.Kind() == reflect.Pointer && strings.HasPrefix(t.Elem().PkgPath(), "github.com/jackc/pgx/")
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// arrayAsText writes a slice as an array's text, which any driver can send. Other values stay as they are.
func arrayAsText(value any) any {
	var items []string
	switch slice := value.(type) {
	case []int64:
		for _, n := range slice {
			items = append(items, strconv.FormatInt(n, 10))
		}
	case []string:
		for _, text := range slice {
			items = append(items, `"`+arrayEscapes.Replace(text)+`"`)
		}
	default:
		return value
	}
	return "{" + strings.Join(items, ",") + "}"
}
