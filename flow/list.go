package flow

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/report"
	"github.com/acktable/acktable/tables/sqldb"
)

// Query selects runs. All fields that are set must match.
type Query struct {
	Workflow, ID string
	Parent       Ref
	State        State
	// Before leaves out the runs that have changed at or after it. For the next page, set it to the last one's
	// ChangedAt.
	Before time.Time
	Limit  int // default 100, at most 1,000
}

// List finds runs, those that changed last first. Runs that changed at the same moment are not split between pages,
// so a page may be longer than the Limit.
func List(ctx context.Context, eng *engine.Engine, q Query) (runs []Run, err error) {
	if q.Limit < 0 || q.Limit > 1000 {
		return nil, fault.Invalid.Errorf("acktable: list runs: the Limit is %d; it must be from 1 to 1000", q.Limit)
	}
	if q.State != "" && !slices.Contains(tables.RunStates, q.State) {
		return nil, fault.Invalid.Errorf("acktable: list runs: the State is %.100q; use one of %q",
			q.State, tables.RunStates)
	}
	if (q.Parent.Workflow == "") != (q.Parent.ID == "") {
		return nil, fault.Invalid.Errorf("acktable: list runs: the Parent needs both its workflow and its id")
	}
	err = read(ctx, eng, []Ref{{q.Workflow, q.ID}, q.Parent}, func(x sqldb.Session, queues tables.Queues) error {
		search := report.RunSearch{
			RunRef: tables.RunRef{Workflow: queues.Get(q.Workflow).Keyspace, Key: q.ID},
			Parent: tables.RunRef{Workflow: queues.Get(q.Parent.Workflow).Keyspace, Key: q.Parent.ID},
			State:  q.State, Before: math.MaxInt64, Limit: cmp.Or(q.Limit, 100),
		}
		if !q.Before.IsZero() {
			search.Before = sqldb.At(q.Before)
		}
		found, err := report.FindRuns(x, search)
		runs = each.Map(found, func(r tables.Run) Run {
			r.Result = reveal(eng.Internal().Keys(), r.Result)
			return runOf(&r, queues)
		})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("acktable: list runs: %w", err)
	}
	return runs, nil
}
