package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Loaded is a run with all that its function may ask for.
type Loaded struct {
	*tables.Run
	Steps   []tables.Step
	Signals []tables.Signal // oldest first
	Now     sqldb.Time      // from before the signals were read
}

// LoadRuns reads those of a workflow's runs that exist, by key. names is all that the workflow has had, its first
// first.
func LoadRuns(x sqldb.Session, names, keys []string) (map[string]*Loaded, error) {
	runs, err := tables.ReadRuns(x, each.Map(keys, func(key string) tables.RunRef {
		return tables.RunRef{Workflow: names[0], Key: key}
	}))
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	now, err := x.Now()
	byKey, byID := map[string]*Loaded{}, map[string]*Loaded{}
	for _, r := range runs {
		byKey[r.Key] = &Loaded{Run: r, Now: now}
		byID[r.ID] = byKey[r.Key]
	}
	var (
		steps   []tables.Step
		signals []tables.Signal
	)
	if err == nil {
		steps, err = tables.StepColumns.Select(x, "ack_step {by id} WHERE run_id ?",
			sqldb.OneOf(slices.Collect(maps.Keys(byID))))
	}
	if err == nil {
		signals, err = tables.SignalColumns.Select(x, "ack_signal WHERE run_key ? AND name <> ''", sqldb.OneOf(keys))
	}
	slices.SortFunc(steps, func(a, b tables.Step) int { return a.Position - b.Position })
	for _, s := range steps {
		byID[s.RunID].Steps = append(byID[s.RunID].Steps, s)
	}
	slices.SortFunc(signals, func(a, b tables.Signal) int { return cmp.Compare(a.ID, b.ID) })
	for _, s := range signals {
		if r := byKey[s.Key]; r != nil && slices.Contains(names, s.Workflow) {
			r.Signals = append(r.Signals, s)
		}
	}
	return byKey, err
}

// RunsBetween reads up to limit of a workflow's runs whose keys are in a range, in their order.
func RunsBetween(x sqldb.Session, workflow, after, before string, limit int) ([]tables.Run, error) {
	return tables.SelectRuns(x, "run_key > ? AND run_key < ? AND "+tables.OfWorkflow+" ORDER BY r.run_key LIMIT ?",
		after, before, workflow, limit)
}

// readStrays counts, by workflow, the latest signals whose runs do not exist.
func readStrays(x sqldb.Session) ([]Stray, error) {
	st := x.SQL(`SELECT {workflow}, id, n, age FROM (
		SELECT workflow, MIN(id) AS id, COUNT(*) AS n, {now} - MIN(created_at) AS age
		FROM (SELECT id, workflow, run_key, created_at FROM ack_signal WHERE seen = ?
			ORDER BY created_at DESC LIMIT 1000) s
		WHERE `+tables.SignalHasNoRun+" GROUP BY workflow) strays", move.SeenWithNoRun)
	return sqldb.Collect(st, func(s *Stray) []any { return []any{&s.Workflow, &s.ID, &s.Count, &s.Oldest} })
}

// Stray is the signals of one workflow that have no run.
type Stray struct {
	Workflow string
	Count    int
	ID       int64 // of the first; its key may be personal, and so stays out of logs
	Oldest   int64 // its age, in microseconds
}

// RunSearch asks for the runs that changed last before a time. Its other fields match all when they are empty.
type RunSearch struct {
	tables.RunRef
	Parent tables.RunRef
	State  tables.RunState
	Before sqldb.Time
	Limit  int
}

// FindRuns returns Limit runs, and any more that changed at the same moment as the last of those.
func FindRuns(x sqldb.Session, q RunSearch) ([]tables.Run, error) {
	sources, err := runSources(x, q)
	if err != nil {
		return nil, err
	}
	times, err := sqldb.Union(x, sources, func(st *sqldb.Statement, source func(*sqldb.Statement)) {
		st.Add("SELECT changed_at FROM ack_run r WHERE ? AND changed_at < ? ORDER BY changed_at DESC LIMIT ?",
			source, q.Before, q.Limit)
	}, func(at *sqldb.Time) []any { return []any{at} })
	all := slices.Sorted(slices.Values(slices.Concat(times...)))
	var runs []tables.Run
	for i, source := range sources {
		if err == nil && len(times[i]) > 0 {
			var some []tables.Run
			some, err = tables.SelectRuns(x, "? AND changed_at >= ? AND changed_at < ?",
				source, all[max(len(all)-q.Limit, 0)], q.Before)
			runs = append(runs, some...)
		}
	}
	slices.SortFunc(runs, func(a, b tables.Run) int {
		return cmp.Or(cmp.Compare(b.ChangedAt, a.ChangedAt), cmp.Compare(a.Key, b.Key))
	})
	return runs, err
}

// runSources returns conditions that an index serves, and that between them choose the search's runs.
func runSources(x sqldb.Session, q RunSearch) (sources []func(*sqldb.Statement), err error) {
	if q.Key != "" || q.Parent.Key != "" {
		return append(sources, func(st *sqldb.Statement) {
			st.Add("? IN ('', workflow) AND ? IN ('', state)", q.Workflow, q.State)
			if q.Key != "" {
				st.Add(" AND run_key = ?", q.Key)
			}
			if q.Parent.Key != "" {
				st.Add(" AND parent_key = ? AND parent_key <> '' AND parent_workflow = ?",
					q.Parent.Key, q.Parent.Workflow)
			}
		}), nil
	}
	workflows := []string{q.Workflow}
	for next := []string{""}; q.Workflow == "" && len(next) > 0 && err == nil; workflows = append(workflows, next...) {
		next, err = x.SQL("SELECT {workflow} FROM ack_run r WHERE workflow > ? ORDER BY r.workflow LIMIT 1", next[0]).
			Texts()
	}
	for _, workflow := range workflows {
		for _, state := range tables.RunStates {
			if workflow != "" && cmp.Or(q.State, state) == state {
				sources = append(sources, func(st *sqldb.Statement) {
					st.Add("workflow = ? AND state = ?", workflow, state)
				})
			}
		}
	}
	return sources, err
}
