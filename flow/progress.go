package flow

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
)

// Progress sets the text that a run's [Status] shows, such as "120 of 500". Past 1,000 characters it is cut. In a
// [Step] it is stored at once, but no more often than once a second. Elsewhere it is stored with the next step.
func Progress(ctx context.Context, text string) {
	if r, ok := ctx.Value(runKey{}).(*run); ok {
		r.progress.set(fmt.Sprintf("%.*s",
			tables.MaxRemark, strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "\uFFFD")))
	}
}

// progress may be set by any goroutine of a step.
type progress struct {
	mu       sync.Mutex
	text     string
	fresh    bool
	storedAt time.Time
	delivery delivery // set while it may commit by itself
	row      tables.Run
}

func (p *progress) set(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.text, p.fresh = text, true; p.delivery != nil && time.Since(p.storedAt) >= time.Second {
		p.row.Progress, p.storedAt = text, time.Now()
		_ = p.delivery.Commit(&move.RunChange{Run: p.row, Dirty: true}) // the step's own commit will meet any error too
	}
}

func (p *progress) during(d delivery, row tables.Run) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delivery, p.row = d, row
}

// take ends its own commits, so that none overtakes the caller's.
func (p *progress) take() (text string, fresh bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fresh, p.fresh, p.delivery = p.fresh, false, nil
	return p.text, fresh
}
