package engine

import (
	"context"

	"github.com/acktable/acktable/tables/admin"
)

// PauseQueue stops all nodes from starting the queue's messages, within a second and until
// it is resumed. Running handlers finish, and publishing goes on.
func (e *Engine) PauseQueue(ctx context.Context, name string) error {
	return e.admin(ctx, "pause", func() error { return admin.PauseQueue(ctx, e.store, name, true) })
}

// ResumeQueue undoes PauseQueue.
func (e *Engine) ResumeQueue(ctx context.Context, name string) error {
	return e.admin(ctx, "resume", func() error { return admin.PauseQueue(ctx, e.store, name, false) })
}

// PauseLane is PauseQueue for "general", "retry" or a special lane.
func (e *Engine) PauseLane(ctx context.Context, name string) error {
	return e.admin(ctx, "pause", func() error { return admin.PauseLane(ctx, e.store, name, true) })
}

// ResumeLane undoes PauseLane.
func (e *Engine) ResumeLane(ctx context.Context, name string) error {
	return e.admin(ctx, "resume", func() error { return admin.PauseLane(ctx, e.store, name, false) })
}
