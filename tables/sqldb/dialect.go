package sqldb

import (
	"database/sql"
	"encoding/hex"
	"strconv"
	"strings"
)

// dialect is all that differs between the databases.
type dialect struct {
	// macros are the texts that statements write as {name}. Any other name is a
	// text column, read through readText.
	macros   map[string]string
	readText string

	// anyWrite replaces the verb, $1, and the optimizer hint, $2, that begin an UPDATE or DELETE.
	anyWrite string
	// writeText puts a string into a statement, as a literal or as a parameter.
	writeText func(st *Statement, text string)
	// arrays says that every value is a parameter and every list an array, so that
	// the driver's statement cache sees few different texts.
	arrays bool
	// moves says that one statement can delete rows and insert them elsewhere.
	moves bool
	// looseScan says that GROUP BY hops from group to group in an index.
	looseScan bool
	// locksNeighbour says that a write by id range or list also locks the next row.
	locksNeighbour bool
	oneWriter      bool

	isolation             sql.IsolationLevel
	isolate               string // sets it for good on a reserved connection, which spares each transaction a round trip
	beginRead, beginWrite string // the first statement of a transaction
	// reserve sets up a connection that will never go back to the pool. Its
	// parameters are the lease in seconds.
	reserve string
	// replan drops a connection's cached plans. One that was made while the table was
	// nearly empty may walk a whole index.
	replan string
	// seesCommits tells whether a caller's transaction reads what others have committed since it began. If
	// not, shareLock makes a query do so, or else failStale ends the transaction as one to try again.
	seesCommits, shareLock, failStale string
	// lockSchema serialises migrations until its connection closes.
	lockSchema string
	// settings returns the DDL folder, whether lone statements commit, the packet
	// limit, and what to change if the server cannot run the engine.
	settings string

	handler handlerStatements

	errorCode  func(error) string   // empty unless the error is the driver's own
	errorKinds map[string]errorKind // by that code
}

// handlerStatements keep a handler's transaction whole, even if the database rolls it
// back and the handler carries on. $seconds is how long the handler may be silent.
type handlerStatements struct {
	reserve string // sets up a connection that will never go back to the pool
	begin   string
	rescue  string // follows any error, so that later writes do not commit by themselves
	end     string // fails unless the transaction is still the one that began
}

// dialects is keyed by GORM's name for the driver.
var dialects = map[string]*dialect{"mysql": &mysql, "postgres": &postgres, "sqlite": &sqlite}

var mysql = dialect{
	macros: map[string]string{
		"now":               "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))",
		"greatest":          "GREATEST",
		"read only":         "@@read_only + @@innodb_read_only > 0",
		"locked":            "FOR UPDATE",
		"skip locked":       "FOR UPDATE SKIP LOCKED",
		"ignore":            "IGNORE",
		"do nothing":        "",
		"or lock unique":    "ON DUPLICATE KEY UPDATE token = token",
		"by id":             "FORCE INDEX (PRIMARY)",
		"by poll":           "FORCE INDEX (ack_message_poll)",
		"by outcome":        "FORCE INDEX (ack_history_outcome)",
		"by uid":            "FORCE INDEX (ack_history_uid)",
		"by message":        "FORCE INDEX (ack_message_key)",
		"by key":            "FORCE INDEX (ack_message_key)",
		"by line":           "FORCE INDEX (ack_turn_line)",
		"by waiter":         "FORCE INDEX (ack_turn_message)",
		"same key":          "t.biz_key = k.biz_key",
		"unindexed outcome": "CONCAT(h.outcome)",
		"or add activity": `ON DUPLICATE KEY UPDATE runs = runs + VALUES(runs), done = done + VALUES(done),
			failed = failed + VALUES(failed), dead = dead + VALUES(dead), waited = waited + VALUES(waited)`,
		"after": "(due_at > ? OR due_at = ? AND id > ?)",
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
	// Safe-update mode refuses joins and scans of small tables. Each server skips the other's comment.
	anyWrite:       "/*M! SET STATEMENT sql_safe_updates = 0 FOR */ $1 /*+ SET_VAR(sql_safe_updates = 0)$2 */ ",
	looseScan:      true,
	locksNeighbour: true,
	isolation:      sql.LevelReadCommitted,
	isolate:        "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	// The time-outs make the server drop a frozen node's connection, and so its locks.
	reserve:    "SET SESSION autocommit = 1, wait_timeout = ?, net_write_timeout = ?",
	shareLock:  " LOCK IN SHARE MODE",
	lockSchema: "SELECT GET_LOCK(CONCAT('acktable.', MD5(COALESCE(DATABASE(), ''))), 3600)",
	settings: `SELECT IF(VERSION() LIKE '%MariaDB%', 'mariadb', 'mysql'), @@autocommit, @@max_allowed_packet,
		IF(@@log_bin AND @@binlog_format = 'STATEMENT',
			'binlog_format is STATEMENT, which cannot log READ COMMITTED writes; set it to ROW or MIXED', '')`,
	handler: handlerStatements{
		reserve: "SET SESSION autocommit = 0, wait_timeout = $seconds",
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

// A plan made while the queue was empty must still use the indexes when it is
// full. The time-out releases a frozen node's locks.
const postgresBegin = `SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;
	SET LOCAL idle_in_transaction_session_timeout = '10s'`

const addActivity = `ON CONFLICT (queue, at) DO UPDATE SET runs = ack_activity.runs + excluded.runs, done = ack_activity.done + excluded.done,
	failed = ack_activity.failed + excluded.failed, dead = ack_activity.dead + excluded.dead, waited = ack_activity.waited + excluded.waited`

var postgres = dialect{
	macros: map[string]string{
		"now":               "(date_part('epoch', statement_timestamp()) * 1000000)::bigint",
		"greatest":          "GREATEST",
		"read only":         "pg_is_in_recovery() OR current_setting('default_transaction_read_only')::boolean",
		"locked":            "FOR UPDATE",
		"skip locked":       "FOR UPDATE SKIP LOCKED",
		"ignore":            "",
		"do nothing":        "ON CONFLICT DO NOTHING",
		"or lock unique":    "ON CONFLICT (table_name, unique_key) DO UPDATE SET token = 0 WHERE false",
		"by id":             "",
		"by poll":           "",
		"by outcome":        "",
		"by uid":            "",
		"by message":        "",
		"by key":            "",
		"by line":           "",
		"by waiter":         "",
		"same key":          "t.biz_key BETWEEN k.biz_key AND k.biz_key", // which the primary key cannot sort
		"unindexed outcome": "h.outcome || ''",
		"or add activity":   addActivity,
		"after":             "due_at >= ? AND (due_at, id) > (?, ?)",
	},
	readText:    "%s",
	writeText:   func(st *Statement, text string) { st.numbered(text, "text") },
	arrays:      true,
	moves:       true,
	isolation:   sql.LevelReadCommitted,
	beginRead:   postgresBegin,
	beginWrite:  postgresBegin,
	replan:      "DISCARD PLANS",
	seesCommits: "SELECT current_setting('transaction_isolation') LIKE 'read %committed'",
	failStale:   "DO $$ BEGIN RAISE serialization_failure USING MESSAGE = 'could not serialize access'; END $$",
	lockSchema:  "SELECT pg_advisory_xact_lock(hashtext('acktable'))",
	settings: `SELECT 'postgres', true, 1000000000, CASE WHEN current_setting('server_encoding') = 'UTF8' THEN ''
		ELSE 'the encoding is ' || current_setting('server_encoding') || '; use a UTF8 database' END`,
	handler: handlerStatements{
		begin: "SET LOCAL idle_in_transaction_session_timeout = '$seconds s'",
		end:   "SAVEPOINT acktable; RELEASE acktable; " + postgresBegin,
	},
	errorCode:  postgresCode,
	errorKinds: postgresErrors,
}

// numbered adds a PostgreSQL parameter.
func (st *Statement) numbered(value any, sqlType string) {
	st.args = append(st.args, value)
	st.Raw("$", strconv.Itoa(len(st.args)), "::", sqlType)
}

// A transaction that reads first fails, without waiting, when it comes to write.
const sqliteBegin = "DELETE FROM ack_claim WHERE 0"

var sqlite = dialect{
	macros: map[string]string{
		"now":               "(CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000)",
		"greatest":          "MAX",
		"read only":         "query_only FROM pragma_query_only",
		"locked":            "",
		"skip locked":       "",
		"ignore":            "",
		"do nothing":        "ON CONFLICT DO NOTHING",
		"or lock unique":    "ON CONFLICT DO NOTHING",
		"by id":             "",
		"by poll":           "INDEXED BY ack_message_poll",
		"by outcome":        "INDEXED BY ack_history_outcome",
		"by uid":            "INDEXED BY ack_history_uid",
		"by message":        "INDEXED BY ack_message_uid",
		"by key":            "INDEXED BY ack_message_key",
		"by line":           "INDEXED BY ack_turn_line",
		"by waiter":         "INDEXED BY ack_turn_message",
		"same key":          "t.biz_key = k.biz_key",
		"unindexed outcome": "+h.outcome",
		"or add activity":   addActivity,
		"after":             "due_at >= ? AND (due_at, id) > (?, ?)",
	},
	// A driver may take text that looks like a time for one, and hand it back in another format.
	readText: "CAST(%s AS BLOB)",
	writeText: func(st *Statement, text string) {
		if strings.ContainsRune(text, 0) { // would end the statement
			st.args = append(st.args, text)
			st.Raw("?")
			return
		}
		st.Raw("'", strings.ReplaceAll(text, "'", "''"), "'")
	},
	oneWriter:   true,
	beginWrite:  sqliteBegin,
	seesCommits: "SELECT true", // once it has written
	settings: `SELECT 'sqlite', true, 1000000000, CASE
		WHEN journal_mode = 'memory' THEN 'an in-memory SQLite database cannot be shared between connections; use a file'
		WHEN encoding <> 'UTF-8' THEN 'the encoding is ' || encoding || '; use a UTF-8 database'
		WHEN timeout = 0 THEN 'busy_timeout is 0, so writers would fail instead of taking turns; set it in the DSN'
		WHEN journal_mode <> 'wal' THEN 'journal_mode is ' || journal_mode || '; run Migrate, or PRAGMA journal_mode = WAL'
		ELSE '' END FROM pragma_journal_mode, pragma_busy_timeout, pragma_encoding`,
	handler:    handlerStatements{begin: sqliteBegin + "; SAVEPOINT acktable", rescue: "BEGIN", end: "RELEASE acktable"},
	errorCode:  sqliteCode,
	errorKinds: sqliteErrors,
}
