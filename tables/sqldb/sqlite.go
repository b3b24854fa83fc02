package sqldb

import "strings"

// A transaction that reads first fails, without waiting, when it comes to write.
const sqliteBegin = "DELETE FROM ack_claim WHERE 0"

var sqlite = dialect{
	macros: map[string]string{
		"now":               "(CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) * 1000)",
		"greatest":          "MAX",
		"read only":         "query_only FROM pragma_query_only",
		"locked":            "",
		"skip locked":       "",
		"on primary":        "",
		"ignore":            "",
		"do nothing":        "ON CONFLICT DO NOTHING",
		"or lock unique":    "ON CONFLICT DO NOTHING",
		"or lock schedule":  "ON CONFLICT DO NOTHING",
		"by next":           "INDEXED BY ack_schedule_next",
		"by schedule group": "INDEXED BY ack_schedule_group",
		"by id":             "",
		"by poll":           "INDEXED BY ack_message_poll",
		"by group":          "INDEXED BY ack_message_group",
		"due in group":      "due_at",
		"by outcome":        "INDEXED BY ack_history_outcome",
		"by uid":            "INDEXED BY ack_history_uid",
		"by message":        "INDEXED BY ack_message_uid",
		"by key":            "INDEXED BY ack_message_key",
		"by waited key":     "INDEXED BY ack_turn_line",
		"by waiter":         "INDEXED BY ack_turn_message",
		"same key":          "t.biz_key = k.biz_key",
		"unindexed outcome": "+h.outcome",
		"or add activity":   addActivity,
		"after in group":    "due_at >= ? AND (due_at, id) > (?, ?)",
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
	hint:        func(statement string, _ int) string { return statement },
	oneWriter:   true,
	beginWrite:  sqliteBegin,
	seesCommits: "SELECT true", // once it has written
	migration: migrationSteps{
		first: "PRAGMA journal_mode = WAL", lock: lockSQLite, apply: applySQLite, last: "COMMIT",
	},
	version:  "SELECT sqlite_version()",
	identify: identifySQLite,
	settings: `SELECT true, 1000000000, CASE
		WHEN journal_mode = 'memory'
			THEN 'an in-memory SQLite database cannot be shared between connections; use a file'
		WHEN encoding <> 'UTF-8' THEN 'the encoding is ' || encoding || '; use a UTF-8 database'
		WHEN timeout = 0 THEN 'busy_timeout is 0, so writers would fail instead of taking turns; set it in the DSN'
		WHEN journal_mode <> 'wal'
			THEN 'journal_mode is ' || journal_mode || '; run Migrate, or PRAGMA journal_mode = WAL'
		ELSE '' END FROM pragma_journal_mode, pragma_busy_timeout, pragma_encoding`,
	advice: []setting{{
		name: "synchronous",
		query: `SELECT CASE synchronous WHEN 0 THEN 'OFF' WHEN 1 THEN 'NORMAL' WHEN 2 THEN 'FULL' ELSE 'EXTRA' END
			FROM pragma_synchronous`,
		safe: []string{"FULL", "EXTRA"},
		risk: losesCommits,
		// The second option is for mattn's driver, which ignores the first.
		fix: "add _pragma=synchronous(FULL)&_sync=FULL to the DSN's options, in every process",
	}},
	handler: handlerStatements{
		begin:  sqliteBegin + "; SAVEPOINT acktable",
		rescue: "BEGIN",
		end:    "RELEASE acktable",
	},
	errorCode:  sqliteCode,
	errorKinds: sqliteErrors,
}
