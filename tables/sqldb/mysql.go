package sqldb

import (
	"database/sql"
	"encoding/hex"
	"strconv"
	"strings"
)

var mysql = dialect{
	macros: map[string]string{
		"now":               "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))",
		"greatest":          "GREATEST",
		"read only":         "@@read_only + @@innodb_read_only > 0",
		"locked":            "FOR UPDATE",
		"skip locked":       "FOR UPDATE SKIP LOCKED",
		"on primary":        "FOR UPDATE", // which proxies respect, and which locks no row of a subquery
		"ignore":            "IGNORE",
		"do nothing":        "",
		"or lock unique":    "ON DUPLICATE KEY UPDATE token = token",
		"or lock schedule":  "ON DUPLICATE KEY UPDATE last_at = last_at",
		"by next":           "FORCE INDEX (ack_schedule_next)",
		"by schedule group": "FORCE INDEX (ack_schedule_group)",
		"by id":             "FORCE INDEX (PRIMARY)",
		"by poll":           "FORCE INDEX (ack_message_poll)",
		"by group":          "FORCE INDEX (ack_message_group)",
		"due in group":      "due_at",
		"by outcome":        "FORCE INDEX (ack_history_outcome)",
		"by uid":            "FORCE INDEX (ack_history_uid)",
		"by message":        "FORCE INDEX (ack_message_key)",
		"by key":            "FORCE INDEX (ack_message_key)",
		"by waited key":     "FORCE INDEX (ack_turn_line)",
		"by waiter":         "FORCE INDEX (ack_turn_message)",
		"same key":          "t.biz_key = k.biz_key",
		"unindexed outcome": "CONCAT(h.outcome)",
		"or add activity": `ON DUPLICATE KEY UPDATE runs = runs + VALUES(runs), done = done + VALUES(done),
			failed = failed + VALUES(failed), dead = dead + VALUES(dead), waited = waited + VALUES(waited)`,
		"after in group": "(due_at > ? OR due_at = ? AND id > ?)",
		"after":          "(due_at > ? OR due_at = ? AND id > ?)",
	},
	// Text travels as bytes in both directions, so the DSN's charset cannot change it.
	// A parameter would be recoded by MariaDB, and cost a round trip to prepare.
	// IFNULL changes only the type, while a CAST of the column copies it byte by byte.
	readText: "IFNULL(%s, CAST('' AS BINARY))",
	writeText: func(st *Statement, text string) {
		if plainASCII(text) {
			st.Raw("'", text, "'")
		} else {
			st.Raw("_utf8mb4 X'", hex.EncodeToString([]byte(text)), "'")
		}
	},
	hint:           mysqlHint,
	uidFollowsKey:  true,
	looseScan:      true,
	locksNeighbour: true,
	isolation:      sql.LevelReadCommitted,
	isolate:        "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	// The time-outs make the server drop a frozen node's connection, and so its locks, and
	// end a statement that the node has given up on before it sends many more.
	reserve: "SET SESSION autocommit = 1, wait_timeout = $seconds, net_write_timeout = $seconds, " +
		"lock_wait_timeout = CAST(CEIL($seconds / 5) AS SIGNED)",
	shareLock: " LOCK IN SHARE MODE",
	migration: migrationSteps{lock: lockMySQL, apply: applyMySQL},
	version:   "SELECT CONCAT(VERSION(), ' ', @@version_comment)",
	identify:  identifyMySQL,
	settings: `SELECT @@autocommit, @@max_allowed_packet,
		IF(@@log_bin AND @@binlog_format = 'STATEMENT',
			'binlog_format is STATEMENT, which cannot log READ COMMITTED writes; set it to ROW or MIXED', '')`,
	advice: []setting{
		{name: "read_only", query: "SELECT @@read_only", safe: []string{"0", "OFF"},
			risk: refusesWrites, fix: usePrimary, fatal: true},
		{name: "innodb_flush_log_at_trx_commit", query: "SELECT @@innodb_flush_log_at_trx_commit",
			safe: []string{"1", "3"}, risk: losesCommits,
			fix: "SET GLOBAL innodb_flush_log_at_trx_commit = 1, and the same in my.cnf"},
		{name: "sync_binlog", query: "SELECT IF(@@log_bin, CONCAT(@@sync_binlog), 'unused')",
			safe: []string{"1", "unused"}, risk: "after a power cut, replicas can lack committed messages",
			fix: "SET GLOBAL sync_binlog = 1, and the same in my.cnf"},
	},
	handler: handlerStatements{
		reserve: "SET SESSION autocommit = 0, wait_timeout = $seconds, lock_wait_timeout = $seconds",
		begin:   "SAVEPOINT acktable",
		end:     "RELEASE SAVEPOINT acktable",
	},
	errorCode:  mysqlCode,
	errorKinds: mysqlErrors,
}

// plainASCII reports whether text reads the same between single quotes in every
// SQL mode and character set.
func plainASCII(text string) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '\'' || c == '\\' {
			return false
		}
	}
	return true
}

// mysqlHint sets variables for one statement, once for each server: either skips the other's comment.
func mysqlHint(statement string, lockWait int) string {
	var (
		route     string
		variables []string
	)
	verb, rest, _ := strings.Cut(statement, " ")
	switch verb {
	case "SELECT": // PolarDB's proxy moves even a transaction's reads, up to its first write
		route = "/*FORCE_MASTER*/ "
	case "UPDATE", "DELETE": // safe-update mode refuses joins and scans of small tables
		variables = append(variables, "sql_safe_updates = 0")
	case "INSERT":
	default:
		return statement
	}
	// A statement that waits for a table's lock outlives its client, by default for up to a year.
	if lockWait > 0 {
		variables = append(variables, "lock_wait_timeout = "+strconv.Itoa(lockWait))
	}
	if len(variables) == 0 {
		return route + statement
	}
	rest, hinted := strings.CutPrefix(rest, "/*+") // the server reads only one such comment
	end := " */ "
	if hinted {
		end = ""
	}
	return route + "/*M! SET STATEMENT " + strings.Join(variables, ", ") + " FOR */ " +
		verb + " /*+ SET_VAR(" + strings.Join(variables, ") SET_VAR(") + ")" + end + rest
}
