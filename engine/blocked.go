package engine

import (
	"context"

	"github.com/acktable/acktable/tables/report"
)

// BlockedKey is a business key of an ordered queue that a dead letter holds, or that has
// messages waiting for it. It has the Queue and the Key, the UID of the message that holds it, that
// message's ID if it is a DeadLetter, and how many are Waiting.
type BlockedKey = report.BlockedKey

// BlockedKeys lists up to 100 for each ordered queue, those that dead letters hold first.
func (e *Engine) BlockedKeys(ctx context.Context) ([]BlockedKey, error) {
	keys, err := report.BlockedKeys(ctx, e.store, defaultPage)
	return keys, failure("list blocked keys", err)
}
