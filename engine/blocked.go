package engine

import (
	"context"

	"github.com/acktable/acktable/tables/report"
)

// BlockedKey is a business key of an ordered queue that a dead letter holds, or that has
// messages waiting for their turn.
type BlockedKey struct {
	Queue, Key string
	UID        string // of the message that holds it
	DeadLetter int64  // that message's ID, if it is a dead letter
	Waiting    int
}

// BlockedKeys lists up to 100 for each ordered queue, those that dead letters hold first.
func (e *Engine) BlockedKeys(ctx context.Context) ([]BlockedKey, error) {
	rows, err := report.BlockedKeys(ctx, e.store, defaultPage)
	var keys []BlockedKey
	for _, row := range rows {
		keys = append(keys, BlockedKey(row))
	}
	return keys, failure("list blocked keys", err)
}
