package observe

import (
	"context"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/work"
)

// Step is one try of a workflow's step or undo, or a wait that is over.
type Step struct {
	Name, Kind string
	Attempt    int // 0 for a wait
	Began      time.Time
}

// Watcher follows one delivery of a workflow's run. Any of its functions may be nil.
type Watcher struct {
	// Step is called before a try, which gets the context that it returns, or after a wait.
	Step func(context.Context, Step) (context.Context, func(Result))
	// End is told the run's final state and its age, just before they are stored.
	End func(state string, age time.Duration)

	// Reach is told of each call of the workflow's function, even one that has a stored result.
	Reach func(name string)
	// Crash is asked before and after each commit of steps. An error ends the delivery there, as a crash would.
	Crash func(stored bool) error
}

type watchersKey struct{}

// IsWorkflow reports whether a middleware's context is that of a workflow's run.
func IsWorkflow(ctx context.Context) bool { return work.IsWorkflow(ctx.Value(work.DeliveryKey{})) }

// Watch is for a middleware. The watcher travels in the context, since other middleware is in between.
func Watch(ctx context.Context, w Watcher) context.Context {
	return context.WithValue(ctx, watchersKey{}, append(slices.Clip(Watchers(ctx)), w))
}

// Watchers lists them, outermost first.
func Watchers(ctx context.Context) []Watcher {
	all, _ := ctx.Value(watchersKey{}).([]Watcher)
	return all
}
