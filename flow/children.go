package flow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/report"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// One call starts at most this many children.
	maxChildren = 999_999
	// They are started, cancelled and read this many at a time.
	childBatch = 1000
	// Their results are stored with the parent's step up to this size, and are otherwise read again on each resume.
	keptResults = 64 << 10
)

// Call starts a run of another workflow as a child, and returns its result. If the child fails or is cancelled, the
// error is an [*Error]. Any other error means that the function must return.
//
// A child that fails undoes itself. To undo one that has succeeded, register an [Undo] after the call.
func Call[In, Out any](
	ctx context.Context, name string, child *Workflow[In, Out], input In, opts ...engine.Option,
) (Out, error) {
	results, err := Each(ctx, name, child, []In{input}, opts...)
	if err != nil {
		return *new(Out), err
	}
	return results[0], nil
}

// Each is [Call] with a child for each item, on all nodes. It waits until all have ended, and returns their results in
// order or the error of the first in that order that failed.
func Each[In, Out any](
	ctx context.Context, name string, child *Workflow[In, Out], items []In, opts ...engine.Option,
) ([]Out, error) {
	c := children{
		child: child.workflow, size: len(items), input: func(i int) encoder { return encoderOf(items[i]) }, opts: opts,
	}
	r, text, err := call(ctx, name, tables.KindChildren, func(r *run, s *tables.Step) { c.advance(ctx, r, s) })
	if err == nil && text == "" {
		text, err = c.reread(ctx, r, name)
	}
	return result[[]Out](name)(r, text, err)
}

// children is those of one call.
type children struct {
	child *workflow
	size  int
	input func(i int) encoder
	opts  []engine.Option

	results string // as a JSON array, once they have been read
}

// prefix starts the children's ids, which end with their index.
func prefix(r *run, step string) string {
	return fmt.Sprintf("%.160s/%s/", r.row.Key, move.Digest(r.row.ID, step)[1:17])
}

func (c *children) advance(ctx context.Context, r *run, s *tables.Step) {
	switch {
	case c.size > maxChildren:
		r.halt = fmt.Errorf("step %q has %d items, over the limit of %d", s.Name, c.size, maxChildren)
	case c.size < s.Children:
		r.halt = fmt.Errorf("step %q has %d items, and has started %d children before", s.Name, c.size, s.Children)
	case c.child.host.Store().Differs(r.w.host.Store()):
		r.halt = fmt.Errorf("the child of step %q is on another pool or table prefix than its parent", s.Name)
	case s.Children < c.size:
		for s.Children < c.size && r.halt == nil && r.mayAct(ctx, s) {
			c.startSome(ctx, r, s)
		}
		if r.interruption() == nil {
			r.park(s, tables.ForChildren)
		}
	default:
		c.gather(ctx, r, s)
	}
}

func (c *children) startSome(ctx context.Context, r *run, s *tables.Step) {
	var (
		starts []*move.Start
		bytes  int
	)
	parent, from := r.delivery.Row(), prefix(r, s.Name)
	opts := append([]engine.Option{engine.WithPriority(parent.Priority), engine.WithGroup(parent.Group)}, c.opts...)
	_, ref, err := c.child.enter(ctx, nil, from)
	for i := s.Children; err == nil && i < c.size && len(starts) < childBatch && bytes < tables.ClaimBytes; i++ {
		ref.Key = fmt.Sprintf("%s%06d", from, i)
		err = c.child.draft(ctx, nil, ref, c.input(i), opts, func(start *move.Start) error {
			start.Parent, starts, bytes = r.row.RunRef, append(starts, start), bytes+len(start.Message.Body)
			return nil
		})
	}
	if err != nil {
		r.halt = fmt.Errorf("step %q, item %d: %w", s.Name, s.Children+len(starts), err)
		return
	}
	s.Children += len(starts)
	r.store(s, tables.StepWaiting)
	timeout, _ := r.delivery.Limits()
	r.delivery.Allow(timeout)
	change := r.change()
	r.committed(change, r.delivery.Transact(ctx, func(ctx context.Context, tx *sqldb.Tx) (*move.RunChange, error) {
		return change, move.StartRuns(r.w.host.Store().In(ctx, tx), starts)
	}))
	r.w.host.Announce(nil, streamsOf(starts))
}

// gather stores how the children have ended, if all have.
func (c *children) gather(ctx context.Context, r *run, s *tables.Step) {
	failure, live, err := c.read(ctx, r, s.Name, s.Children)
	switch {
	case err != nil:
		r.halt = err
	case live:
		r.park(s, tables.ForChildren)
	case failure != nil:
		s.Error = failureOf(failure, s.Name)
		r.store(s, tables.StepFailed)
	default:
		if len(c.results) <= keptResults {
			s.Result = c.results
		}
		r.store(s, tables.StepDone)
	}
}

func (c *children) read(ctx context.Context, r *run, step string, count int) (failure error, live bool, err error) {
	from := prefix(r, step)
	_, ref, err := c.child.enter(ctx, nil, from)
	var results []string
	for after := from; err == nil && !live && len(results) < count; {
		var page []tables.Run
		err = r.w.read(ctx, func(x sqldb.Session) (err error) {
			page, err = report.RunsBetween(x, ref.Workflow, after, from+"a", childBatch)
			return err
		})
		if err == nil && len(page) == 0 {
			failure = fmt.Errorf("step %q: %d of its children have been deleted", step, count-len(results))
			break
		}
		for i, child := range page {
			live = live || !child.State.Final()
			if cause := errorOfRun(&page[i]); failure == nil && cause != nil {
				failure = fmt.Errorf("step %q, item %d: %w", step, len(results), cause)
			}
			result, locked := c.child.host.Keys().Open(child.Result)
			after, results, err = child.Key, append(results, result), cmp.Or(err, locked)
		}
	}
	c.results = "[" + strings.Join(results, ",") + "]"
	return failure, live, err
}

// reread returns results that were too large to store twice.
func (c *children) reread(ctx context.Context, r *run, step string) (string, error) {
	if c.results == "" {
		failure, _, err := c.read(ctx, r, step, r.steps[step].Children)
		if err = cmp.Or(err, failure); err != nil {
			r.clash.CompareAndSwap(nil, &err)
			return "", err
		}
	}
	return c.results, nil
}

// cancelChildren parks the run until none is left.
func (r *run) cancelChildren(ctx context.Context) {
	var live []tables.RunRef
	r.halt = r.w.read(ctx, func(x sqldb.Session) (err error) {
		live, err = move.LiveChildren(x, r.row.RunRef)
		return err
	})
	for refs := range slices.Chunk(live, childBatch) {
		if r.halt == nil {
			r.halt = r.w.host.Store().Write(ctx, func(x sqldb.Session) error { return move.CancelRuns(x, refs) })
		}
	}
	if r.halt == nil && len(live) > 0 {
		r.w.host.Announce(nil, []tables.Stream{move.Signals})
		r.park(&tables.Step{}, tables.ForChildren)
	}
}
