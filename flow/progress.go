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

// A step that lasts this long says that it is under way, and stores its progress this often.
const reportEvery = time.Second

// Progress sets the text that a run's [Status] shows, such as "120 of 500". Past 1,000 characters it is cut. In a
// [Step] it is stored within a second. Elsewhere it is stored with the next step.
func Progress(ctx context.Context, text string) {
	if r, ok := ctx.Value(runKey{}).(*run); ok {
		r.progress.set(fmt.Sprintf("%.*s",
			tables.MaxRemark, strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "\uFFFD")))
	}
}

// progress stores a run's row during a slow step. Any goroutine of the step may set its text.
type progress struct {
	mu    sync.Mutex
	text  string
	fresh bool // the run's next commit must store its row

	// While a step lets it commit by itself.
	delivery delivery
	row      tables.Run
	shown    bool // that row is stored
	timer    *time.Timer
}

func (p *progress) set(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if text != p.text {
		p.text, p.fresh, p.shown = text, true, false
	}
}

func (p *progress) begin(d delivery, row tables.Run, step string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.delivery, p.row, p.shown = d, row, false; row.Ending == "" {
		p.row.Step = step
	}
	if p.timer == nil {
		p.timer = time.AfterFunc(reportEvery, p.report)
	} else {
		p.timer.Reset(reportEvery)
	}
}

func (p *progress) report() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.delivery == nil {
		return
	}
	if !p.shown {
		p.row.Progress, p.shown, p.fresh = p.text, true, true
		_ = p.delivery.Commit(&move.RunChange{Run: p.row, Dirty: true}) // the step's own commit will meet any error too
	}
	p.timer.Reset(reportEvery)
}

// end waits for a commit of its own, so that none overtakes the run's.
func (p *progress) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.delivery != nil {
		p.delivery = nil
		p.timer.Stop()
	}
}

func (p *progress) take() (text string, fresh bool) {
	p.end()
	p.mu.Lock()
	defer p.mu.Unlock()
	fresh, p.fresh = p.fresh, false
	return p.text, fresh
}
