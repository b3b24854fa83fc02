package sqldb

import (
	"context"
	"time"
)

// BatchRows is the most rows that one transaction of an operator's or of retention touches.
const BatchRows = 500

// InBatches calls batch while it reports more, and rests for as long as each call took,
// so that long work leaves room for traffic.
func InBatches(ctx context.Context, batch func(context.Context) (more bool, err error)) error {
	for {
		start := time.Now()
		limited, cancel := context.WithTimeout(ctx, Timeout)
		more, err := batch(limited)
		cancel()
		if err != nil || !more {
			return err
		}
		select {
		case <-time.After(time.Since(start)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
