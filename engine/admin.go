package engine

import (
	"context"
	"time"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/admin"
)

// Filter selects messages. All fields that are set must match. An operation that changes
// messages refuses a filter that sets none, such as a key that was left blank, unless All is set.
type Filter struct {
	IDs                               []int64 // if not nil; an empty list matches none
	Queue, TableName, UID, Key, Error string
	Group                             string
	// Since and Until bound when a waiting message was published, or a finished one finished.
	Since, Until time.Time
	All          bool

	Limit int // at most this many, lowest IDs first

	// Progress, if set, is told after each batch how many messages have been dealt with.
	Progress func(done int)
}

func (f Filter) rows() tables.Filter {
	return tables.Filter{IDs: f.IDs, Queue: f.Queue, TableName: f.TableName, UID: f.UID, Key: f.Key, Error: f.Error,
		Group: f.Group, Since: f.Since, Until: f.Until, All: f.All, Limit: f.Limit, Progress: f.Progress}
}

// admin runs an operation that writes, once the database has passed its checks.
func (e *Engine) admin(ctx context.Context, operation string, fn func() error) error {
	err := e.prepare(ctx)
	if err == nil {
		err = fn()
	}
	return failure(operation, err)
}

// RetryNow ends the wait of messages that have failed, and returns their number.
// Messages that were published with a delay, or have only snoozed, keep their times.
func (e *Engine) RetryNow(ctx context.Context, f Filter) (n int, err error) {
	err = e.admin(ctx, "retry now", func() error {
		n, err = admin.RetryNow(ctx, e.store, f.rows())
		return err
	})
	return n, err
}

func (e *Engine) leftOut(tooLarge int) error {
	if tooLarge == 0 {
		return nil
	}
	return fault.TooLarge.Errorf("%d messages were left out, since their bodies are over the limit of %d bytes "+
		"(MaxBodyBytes)", tooLarge, e.cfg.MaxBodyBytes)
}
