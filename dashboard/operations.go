package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/each"
)

const (
	// A request waits this long for its operation, and then sends the viewer to watch it.
	patience = 2 * time.Second
	// Bulk operations share the host's pool, so few may run at once in one process.
	mostRunning = 4
)

// operation is a stored operation as the pages show it.
type operation struct{ engine.Operation }

// Kind has the words for its action, which a later release may have added.
func (o operation) Kind() *action {
	return cmp.Or(actions[o.Action], &action{Label: phrase(o.Action), Result: phrase(engine.Done)})
}

// Unfinished reports whether it has started, and may still be running.
func (o operation) Unfinished() bool {
	return !o.StartedAt.IsZero() && o.FinishedAt.IsZero() && !o.Interrupted
}

// Missed is how many of the messages or runs that it covered it did not change.
func (o operation) Missed() int {
	if o.Action.OnRun() {
		return 1 - o.Changed
	}
	return max(o.Count-o.Changed, 0)
}

// OtherErrors is how many of its dead letters have an error that it does not list.
func (o operation) OtherErrors() int { return o.Count - sum(o.Errors) }

func sum(errs []engine.ErrorCount) (n int) {
	for _, e := range errs {
		n += e.Count
	}
	return n
}

// confirmation is one that this process is carrying out, or waiting for. It does not end with its request.
type confirmation struct {
	done   chan struct{}
	result engine.Operation
	err    error
}

// confirmations holds those under way, by the id of their operation.
type confirmations struct {
	log *slog.Logger

	mu   sync.Mutex
	byID map[string]*confirmation
}

// start joins the operation's confirmation if it has one. It returns nil if too many are under way.
func (cs *confirmations) start(
	ctx context.Context, op engine.Operation, work func() (engine.Operation, error),
) *confirmation {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if r := cs.byID[op.ID]; r != nil {
		return r
	}
	if len(cs.byID) >= mostRunning && op.StartedAt.IsZero() && op.Action.OnMessages() { // a pause must get through
		return nil
	}
	r := &confirmation{done: make(chan struct{})}
	cs.byID[op.ID] = r
	go cs.carryOut(ctx, r, op, work)
	return r
}

func (cs *confirmations) carryOut(
	ctx context.Context, r *confirmation, op engine.Operation, work func() (engine.Operation, error),
) {
	// A business key or an error's text may be personal, so neither is logged.
	log := cs.log.With("action", string(op.Action), "operation", op.ID, "queue", op.Filter.Queue, "lane", op.Lane,
		"table_name", op.Filter.TableName, "uid", op.Filter.UID, "group", op.Filter.Group)
	if !op.StartedAt.IsZero() { // so its own process has logged it
		log = slog.New(slog.DiscardHandler)
	}
	defer func() {
		if p := recover(); p != nil { // net/http does not guard this goroutine
			r.err = fmt.Errorf("panic: %v", p)
		}
		if r.err != nil {
			log.ErrorContext(ctx, "a dashboard action stopped early", "changed", r.result.Changed, "error", r.err)
		} else {
			log.InfoContext(ctx, "a dashboard action finished", "changed", r.result.Changed)
		}
		cs.mu.Lock()
		defer cs.mu.Unlock()
		delete(cs.byID, op.ID)
		close(r.done)
	}()
	log.InfoContext(ctx, "a dashboard action started")
	r.result, r.err = work()
}

func (cs *confirmations) has(id string) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.byID[id] != nil
}

// perform confirms an operation, and leads to its result.
func (d *dashboard) perform(w http.ResponseWriter, v *view, op engine.Operation) {
	ctx := context.WithoutCancel(v.request.Context())
	r := d.confirmations.start(ctx, op, func() (engine.Operation, error) {
		defer d.snapshots.forget()
		return d.eng.Confirm(ctx, op.ID, nil)
	})
	if r == nil {
		v.refuse(w, refusal{http.StatusTooManyRequests,
			"Too many operations are running. Nothing was changed; try again when one has ended.", ""})
		return
	}
	select {
	case <-r.done:
		if r.result.FinishedAt.IsZero() && !r.result.Interrupted { // so no page could read what happened
			v.refuse(w, refusal{http.StatusServiceUnavailable, "It stopped with an error.", r.err.Error()})
			return
		}
		setCookie(w, "outcome", op.ID, 60)
		redirect(w, v.Here)
	case <-time.After(patience):
		redirect(w, link("operation", "id", op.ID, "back", v.Here))
	}
}

func (d *dashboard) readOperation(ctx context.Context, id string) (engine.Operation, error) {
	op, err := d.eng.Operation(ctx, id)
	if errors.Is(err, engine.ErrNoOperation) {
		return op, refusal{http.StatusNotFound,
			"There is no such operation. A question that is not answered within an hour is forgotten.", ""}
	}
	return op, err
}

// operation is the question while nobody has confirmed it, and from then on the answer.
func (d *dashboard) operation(ctx context.Context, v *view) error {
	v.AsOf = time.Now()
	op, err := d.readOperation(ctx, v.Query.Get("id"))
	if op.StartedAt.IsZero() && d.confirmations.has(op.ID) { // and waits for the database
		op.StartedAt = v.AsOf
	}
	if op.StartedAt.IsZero() {
		v.AsOf = op.ProposedAt // when it was counted
	}
	shown := v.masks.operation(op)
	v.Live, v.Data = shown.Unfinished(), struct {
		operation
		Messages []engine.Message
	}{shown, shown.Sample}
	return err
}

// Back is the page from which an operation was asked for.
func (v *view) Back() string { return pageAddress(v.Query.Get("back")) }

func (d *dashboard) latestOperations(ctx context.Context, v *view) ([]operation, error) {
	all, err := shared(ctx, &d.snapshots, v, "operations", d.eng.Operations)
	return each.Map(all, v.masks.operation), err
}

func (d *dashboard) operations(ctx context.Context, v *view) (err error) {
	v.Data, err = d.latestOperations(ctx, v)
	return err
}

// addBanners tells a page of the operations that are running, and of the one that led to it.
// The page can do without them, so errors are left out.
func (d *dashboard) addBanners(ctx context.Context, w http.ResponseWriter, v *view) {
	if c, err := v.request.Cookie(cookiePrefix + "outcome"); err == nil && !v.refreshing() {
		setCookie(w, "outcome", "", -1)
		if op, err := d.eng.Operation(ctx, c.Value); err == nil {
			v.Outcome = new(v.masks.operation(op))
		}
	}
	if v.Live && v.Page != "operations" && v.Page != "operation" { // where a banner will go away again
		all, _ := d.latestOperations(ctx, &view{masks: v.masks})
		v.Running = slices.DeleteFunc(all, func(op operation) bool { return !op.Unfinished() })
	}
}
