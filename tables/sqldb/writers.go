package sqldb

import (
	"context"
	"time"
)

const (
	// SQLite's busy handler sleeps for up to 100 ms between tries, so only a longer
	// pause is sure to let a waiting writer in.
	writePause = 110 * time.Millisecond
	// A stretch this long in which the engine nearly always wrote ends in such a pause.
	writeStretch = time.Second
)

// writerQueue queues a process's writes where the database has one writer, and keeps
// them from starving the host's writes and other processes.
type writerQueue struct {
	lock chan struct{} // held by the writer, and guards the rest

	entered, since time.Time
	busy           time.Duration // spent writing since then
}

func newWriterQueue() writerQueue { return writerQueue{lock: make(chan struct{}, 1)} }

func (q *writerQueue) enter(ctx context.Context) error {
	select {
	case q.lock <- struct{}{}:
		q.entered = time.Now()
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *writerQueue) leave() {
	q.busy += time.Since(q.entered)
	if stretch := time.Since(q.since); stretch > writeStretch {
		hogged := q.busy > stretch/4*3
		q.since, q.busy = time.Now(), 0
		if hogged {
			time.AfterFunc(writePause, func() { <-q.lock })
			return
		}
	}
	<-q.lock
}
