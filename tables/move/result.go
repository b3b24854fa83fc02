package move

import (
	"slices"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Result is what to record for a message. Its values are absolute, so recording
// it again after a lost COMMIT reply changes nothing.
type Result struct {
	Queue    string
	Outcome  tables.Outcome // empty if the message stays, to run again
	Ack      int
	Attempts int
	Error    string // empty keeps the last error

	// A message that stays is due after Delay and a part of Jitter.
	Delay, Jitter time.Duration
	Fixed         bool          // even if an outage ends
	WaitsFor      tables.Reason // set for a run that is parked
}

// group is rows whose results one statement can write. They differ at most in queue, error and delay.
type group struct {
	alike
	ids   sqldb.IDs
	first *tables.Message  // the one that was claimed first
	own   map[int64]Result // nil if all are alike
}

type alike struct {
	Result
	stays bool
}

func (g *group) add(m *tables.Message) {
	if g.ids = append(g.ids, m.ID); g.first == nil || m.ClaimedAt < g.first.ClaimedAt {
		g.first = m
	}
}

// groupsOf merges small sets of rows, or else many queues, or errors that name their order, would cost a statement
// each. Rows that stay come first.
func groupsOf(endings []Ending) (groups []*group) {
	const small, most = 32, 100
	sets := map[alike][]*tables.Message{}
	for _, e := range endings {
		key := alike{e.Result, e.stays}
		sets[key] = append(sets[key], e.Message)
	}
	open := map[alike]*group{}
	for key, messages := range sets {
		shape, merges := key, len(messages) <= small && len(sets) > 1 && !key.stays
		if merges {
			if shape.Queue, shape.Delay = "", 0; shape.Error != "" {
				shape.Error = "any"
			}
		}
		g := open[shape]
		for _, m := range messages {
			if g == nil || merges && len(g.ids) == most {
				g = &group{alike: key}
				if groups = append(groups, g); merges {
					g.own, open[shape] = map[int64]Result{}, g
				}
			}
			if g.add(m); g.own != nil {
				g.own[m.ID] = key.Result
			}
		}
	}
	for _, g := range groups {
		g.ids = sqldb.NewIDs(g.ids)
	}
	staying, leaving := each.Split(groups, func(g *group) bool { return g.stays })
	return append(staying, leaving...)
}

// perRow writes a part of each row's result.
func perRow[T string | int64](g *group, part func(Result) T) func(*sqldb.Statement) {
	return func(st *sqldb.Statement) {
		if g.own == nil || !slices.ContainsFunc(g.ids, func(id int64) bool {
			return part(g.own[id]) != part(g.Result)
		}) {
			st.Value(part(g.Result))
			return
		}
		st.Raw("CASE id")
		for _, id := range g.ids {
			st.Add(" WHEN ? THEN ?", id, part(g.own[id]))
		}
		st.Raw(" END")
	}
}

func (g *group) queues() func(*sqldb.Statement) {
	return perRow(g, func(r Result) string { return r.Queue })
}

func (g *group) errors() func(*sqldb.Statement) {
	return perRow(g, func(r Result) string { return r.Error })
}

func (g *group) delays() func(*sqldb.Statement) {
	return perRow(g, func(r Result) int64 { return r.Delay.Microseconds() })
}
