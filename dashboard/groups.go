package dashboard

import (
	"context"

	"github.com/acktable/acktable/engine"
)

// groupList is the foremost groups of a queue.
type groupList struct {
	Queue  string
	Groups []engine.GroupStats
	More   bool
}

func (d *dashboard) groups(ctx context.Context, v *view) error {
	queue := v.Query.Get("queue")
	stats, err := d.stats(ctx, v)
	if err == nil {
		_, err = namedQueue(stats, queue)
	}
	if err != nil {
		return err
	}
	v.Data, err = shared(ctx, &d.snapshots, v, "groups "+queue, func(ctx context.Context) (groupList, error) {
		groups, more, err := d.eng.Groups(ctx, queue)
		return groupList{queue, groups, more}, err
	})
	return err
}
