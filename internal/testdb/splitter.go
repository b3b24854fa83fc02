package testdb

import (
	"bytes"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/acktable/acktable/internal/servers"
)

// ReplicaPrefix starts the names of the tables that stand for a [Splitter]'s replica. Nothing writes them.
const ReplicaPrefix = "old_"

// Splitter is a proxy that sends to a stopped replica each query that a common proxy would move:
//
//   - one outside a transaction, as ProxySQL's usual rules do;
//   - one in a read-only transaction, as MySQL Router does;
//   - one before its transaction's first write and with no hint against it, as PolarDB and Pgpool-II do.
//
// A query that ends in FOR UPDATE stays.
type Splitter struct {
	DB // reaches the server through the splitter

	mu    sync.Mutex
	moved []string
}

var (
	comments = regexp.MustCompile(`(?s)/\*.*?\*/`)
	isRead   = regexp.MustCompile(`(?i)^\s*(SELECT|WITH RECURSIVE)\b`)
	isWrite  = regexp.MustCompile(`(?i)^\s*(INSERT|UPDATE|DELETE|WITH moved)\b|FOR UPDATE`)
	isBegin  = regexp.MustCompile(`(?i)^(BEGIN|START TRANSACTION)`)
	isEnd    = regexp.MustCompile(`(?i)^ROLLBACK$`)
	readOnly = regexp.MustCompile(`(?i)READ ONLY`)
	locks    = regexp.MustCompile(`FOR UPDATE\s*$`)
	hinted   = regexp.MustCompile(`^/\*(FORCE_MASTER|NO LOAD BALANCE)\*/`)
)

// Splitter starts one.
func (db DB) Splitter(t *testing.T) *Splitter {
	t.Helper()
	if db.Kind == servers.Postgres {
		db = db.With(t, "default_query_exec_mode=simple_protocol") // so that each query travels as text
	}
	proxy := db.Proxy(t)
	s := &Splitter{DB: proxy.DB}
	proxy.Rule(func(packet []byte, earlier [][]byte) Fate {
		if query := textOf(packet); bytes.Contains(query, []byte("ack_")) && movable(query, earlier) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.moved = append(s.moved, string(query))
			copy(query, bytes.ReplaceAll(query, []byte("ack_"), []byte(ReplicaPrefix)))
		}
		return Pass
	})
	return s
}

// Moved returns the queries that have gone to the replica.
func (s *Splitter) Moved() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.moved)
}

// textOf drops the five bytes that come before a query in both protocols.
func textOf(packet []byte) []byte { return bytes.TrimSuffix(packet[min(5, len(packet)):], []byte{0}) }

func movable(query []byte, earlier [][]byte) bool {
	if bare := comments.ReplaceAll(query, nil); !isRead.Match(bare) || locks.Match(bare) {
		return false
	}
	wrote := false
	for _, packet := range slices.Backward(earlier) {
		switch statement := comments.ReplaceAll(textOf(packet), nil); {
		case isEnd.Match(statement):
			return true
		case isBegin.Match(statement):
			return readOnly.Match(statement) || !wrote && !hinted.Match(query) && !isWrite.Match(query)
		case isWrite.Match(statement):
			wrote = true
		}
	}
	return true
}
