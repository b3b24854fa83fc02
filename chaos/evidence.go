package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"gorm.io/gorm"
)

// evidence is all that the checker knows: the processes' logs and the tables.
type evidence struct {
	log      []record
	sales    []string
	history  []row
	waiting  []row
	balances []balance
	journal  []string // uids, in the order in which they ran
	runs     []handled
	runRows  []runRow
	effects  []effect
	replayed map[string]bool // the uids of dead letters
	calm     time.Time       // when the last fault had ended
}

// row is from ack_history or ack_message.
type row struct {
	uid, tableName, body, queue, group, outcome string
	age                                         time.Duration // when it finished
	created                                     int64         // in microseconds
}

// gather reads the evidence with plain SQL, and no code of the engine's.
func gather(dir string, db *gorm.DB) (e evidence, err error) {
	logs, err := readFiles[record](dir, logExtension)
	if err != nil {
		return e, err
	}
	for _, records := range logs {
		e.log = append(e.log, records...)
	}
	runs, err := readFiles[handled](dir, runsExtension)
	if err != nil {
		return e, err
	}
	for _, lines := range runs {
		e.runs = append(e.runs, lines...)
	}
	const history = "outcome, finished_at - created_at FROM ack_history WHERE table_name NOT IN ?"
	if e.history, err = readRows(db, history, workflowQueues); err != nil {
		return e, err
	}
	if e.waiting, err = readRows(db, "'', 0 FROM ack_message"); err != nil {
		return e, err
	}
	return e, errors.Join(
		db.Model(&sale{}).Pluck("id", &e.sales).Error,
		db.Find(&e.balances).Error,
		db.Find(&e.effects).Error,
		db.Raw(`SELECT workflow, run_key, parent_key, state, result, COALESCE(n, 0) AS finishes FROM ack_run r
			LEFT JOIN (SELECT uid, COUNT(*) AS n FROM ack_history GROUP BY uid) h ON h.uid = r.uid`).
			Scan(&e.runRows).Error,
		db.Model(&journalRow{}).Order("id").Pluck("uid", &e.journal).Error)
}

func readRows(db *gorm.DB, rest string, values ...any) (all []row, err error) {
	rows, err := db.Raw("SELECT uid, table_name, msg, queue, group_key, created_at, "+rest, values...).Rows()
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var r row
		err := rows.Scan(&r.uid, &r.tableName, &r.body, &r.queue, &r.group, &r.created, &r.outcome, &r.age)
		if err != nil {
			return nil, err
		}
		r.age *= time.Microsecond
		all = append(all, r)
	}
	return all, rows.Err()
}

// readFiles returns the JSON lines of each file with an extension, by the name of its process.
func readFiles[T any](dir, extension string) (map[string][]T, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*"+extension))
	files := map[string][]T{}
	for _, path := range paths {
		name := filepath.Base(path[:len(path)-len(extension)])
		if files[name], err = readLines[T](path); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return files, err
}

// readLines passes over a last line that kill -9 cut short.
func readLines[T any](path string) (lines []T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	for decoder := json.NewDecoder(file); ; {
		var line T
		if err := decoder.Decode(&line); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return lines, nil
		} else if err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
}
