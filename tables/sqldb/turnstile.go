package sqldb

import (
	"context"
	"time"
)

const (
	// SQLite's busy handler sleeps for up to 100 ms between tries, so only a longer
	// pause is sure to let a waiting writer in.
	writePause = 110 * time.Millisecond
	// A stretch this long in which the store nearly always wrote ends in such a pause.
	writeStretch = time.Second
)

// turnstile queues a store's writes where the database has one writer, and keeps
// them from starving the host's writes and other processes.
type turnstile struct {
	turn chan struct{} // held by the writer, and guards the rest

	entered, since time.Time
	busy           time.Duration // spent writing since then
}

func (t *turnstile) enter(ctx context.Context) error {
	select {
	case t.turn <- struct{}{}:
		t.entered = time.Now()
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *turnstile) leave() {
	t.busy += time.Since(t.entered)
	if stretch := time.Since(t.since); stretch > writeStretch {
		hogged := t.busy > stretch/4*3
		t.since, t.busy = time.Now(), 0
		if hogged {
			time.AfterFunc(writePause, func() { <-t.turn })
			return
		}
	}
	<-t.turn
}
