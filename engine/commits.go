package engine

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// A transaction that is still open after this long is left to the poll ticks.
const watchFor = time.Minute

// commitWatcher wakes the pollers when a caller's transaction ends. Without it, a message whose transaction
// outlasts the quick re-polls would wait for the next tick. The caller commits through its own handle, and neither
// GORM nor database/sql has a hook for that, so this looks every millisecond, in memory.
type commitWatcher struct {
	announce func([]tables.Stream)

	mu   sync.Mutex
	open map[*sql.Tx]*watched // nil while no goroutine watches
}

type watched struct {
	streams []tables.Stream
	since   time.Time
}

func (w *commitWatcher) watch(conn sqldb.Executor, streams []tables.Stream) {
	if handler, ok := conn.(*sqldb.Tx); ok {
		conn = handler.Tx
	}
	tx, ok := conn.(*sql.Tx)
	if !ok || len(streams) == 0 {
		w.announce(streams) // the quick re-polls catch a commit that follows soon
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open == nil {
		w.open = map[*sql.Tx]*watched{}
		go w.run()
	}
	if w.open[tx] == nil {
		w.open[tx] = &watched{since: time.Now()}
	}
	for _, s := range streams {
		if !slices.Contains(w.open[tx].streams, s) {
			w.open[tx].streams = append(w.open[tx].streams, s)
		}
	}
}

func (w *commitWatcher) run() {
	for more := true; more; {
		time.Sleep(time.Millisecond)
		var streams []tables.Stream
		w.mu.Lock()
		for tx, seen := range w.open {
			if ended(tx) || time.Since(seen.since) > watchFor {
				streams = append(streams, seen.streams...)
				delete(w.open, tx)
			}
		}
		if more = len(w.open) > 0; !more {
			w.open = nil
		}
		w.mu.Unlock()
		if len(streams) > 0 {
			w.announce(streams)
		}
	}
}

// ended reports whether Commit or Rollback has been called. An open transaction
// refuses the foreign statement without touching its connection.
func ended(tx *sql.Tx) bool {
	err := tx.StmtContext(context.Background(), new(sql.Stmt)).Close() //nolint:sqlclosecheck // Close has the answer
	return errors.Is(err, sql.ErrTxDone)
}
