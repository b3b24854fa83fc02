package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/admin"
	"github.com/acktable/acktable/tables/report"
)

// Limits bound a group across all nodes.
type Limits struct {
	Concurrency int  // how many of its messages run at once
	Rate        Rate // how often they start
}

func (l Limits) validate() error {
	err := errors.Join(
		checkLimit("Concurrency", l.Concurrency), checkLimit("Rate.Count", l.Rate.Count),
		atLeast("Rate.Per", l.Rate.Per, time.Second))
	if err == nil && l.Rate.Count <= 0 && l.Rate.Per != 0 {
		return errors.New("the Rate has a Per but no Count")
	}
	return err
}

func (l Limits) stored() tables.Limits {
	if l.Rate.Count > 0 {
		l.Rate.Per = cmp.Or(l.Rate.Per, time.Second)
	}
	return tables.Limits{Concurrency: l.Concurrency, Rate: l.Rate.Count, Per: l.Rate.Per}
}

func limitsOf(l tables.Limits) Limits { return Limits{l.Concurrency, Rate{l.Rate, l.Per}} }

// SetGroupLimits gives one group of a queue limits of its own, on all nodes within a second. A limit that is left
// at zero follows the queue's PerGroup again, and [Unlimited] exempts the group from it.
func (e *Engine) SetGroupLimits(ctx context.Context, queue, group string, limits Limits) error {
	return e.admin(ctx, "set a group's limits", func() error {
		if err := limits.validate(); err != nil {
			return fault.Invalid.Mark(err)
		}
		return admin.LimitGroup(ctx, e.store, queue, group, limits.stored())
	})
}

// PauseGroup is [Engine.PauseQueue] for one of its groups. The empty name is the messages that have none.
func (e *Engine) PauseGroup(ctx context.Context, queue, group string) error {
	return e.admin(ctx, "pause", func() error { return admin.PauseGroup(ctx, e.store, queue, group, true) })
}

// ResumeGroup undoes PauseGroup.
func (e *Engine) ResumeGroup(ctx context.Context, queue, group string) error {
	return e.admin(ctx, "resume", func() error { return admin.PauseGroup(ctx, e.store, queue, group, false) })
}

// GroupStats counts one group's unfinished messages in a queue.
type GroupStats struct {
	Name      string // empty for the messages that have no group
	Waiting   int
	Due       int           // of those, with the ones that are running
	OldestDue time.Duration // the age of the oldest of those
	AtLeast   bool          // it has more than were counted

	Paused bool
	Limits Limits // its own, from [Engine.SetGroupLimits]
}

// Groups lists the 100 largest groups of a queue, the 100 with the oldest due messages, and all that are paused or have
// limits of their own, largest first. It reads at most two million index entries, and reports whether it has left
// any group out.
func (e *Engine) Groups(ctx context.Context, queue string) (groups []GroupStats, more bool, err error) {
	tallies, more, err := report.CountGroups(ctx, e.store, queue)
	if err != nil {
		return nil, false, failure("count groups", err)
	}
	all := slices.SortedFunc(maps.Values(tallies), func(a, b *report.GroupTally) int {
		return cmp.Or(b.Waiting-a.Waiting, cmp.Compare(a.Name, b.Name))
	})
	oldest := slices.SortedStableFunc(slices.Values(all), func(a, b *report.GroupTally) int {
		return cmp.Compare(b.Oldest, a.Oldest)
	})[:min(len(all), defaultPage)]
	for i, t := range all {
		if i < defaultPage || t.Paused || t.Limits != (tables.Limits{}) || slices.Contains(oldest, t) {
			groups = append(groups, GroupStats{t.Name, t.Waiting, t.Due, t.Oldest, t.Cut, t.Paused, limitsOf(t.Limits)})
		}
	}
	return groups, more || len(groups) < len(all), nil
}
