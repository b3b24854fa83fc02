package report

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// A census counts about this many waiting rows, and estimates the rest from a sample.
	censusRows = 40_000
	// It counts no more dead letters than this.
	censusDead = 100_000
	// Their lanes are not in an index, so it reads only this many of those.
	censusDeadLanes = 2000
	// The sample looks closely at where this many backlogs begin.
	censusStarts = 4
)

// stretch is a range of a stream's due times: the rows that are due, those for later, or the parked ones.
type stretch struct {
	tables.Stream
	state    tables.State // or empty if only each row can tell
	from, to sqldb.Time
}

func stretchesOf(streams []tables.Head) (all []stretch) {
	for _, h := range streams {
		parts := []stretch{
			{h.Stream, tables.Due, math.MinInt64, h.Now}, {h.Stream, tables.Scheduled, h.Now + 1, math.MaxInt64},
		}
		if h.Queue != "" {
			parts[1].state, parts[1].to = "", tables.NeverFrom-1
			parts = append(parts, stretch{h.Stream, tables.Blocked, tables.NeverFrom, math.MaxInt64})
		}
		all = append(all, slices.DeleteFunc(parts, func(s stretch) bool { return s.to < h.DueAt })...)
	}
	return all
}

func fromStretch(st *sqldb.Statement, s stretch) *sqldb.Statement {
	return st.Add(` FROM ack_message {by poll} WHERE table_name = ? AND queue = ? AND poller = ? AND priority = ?
		AND crashes = ? AND due_at BETWEEN ? AND ?`,
		s.TableName, s.Queue, s.Poller, s.Priority, s.Crashes, s.from, s.to)
}

// waitingState writes [tables.Message.StateAt] for a row that is not due.
func waitingState(st *sqldb.Statement) {
	st.Add("CASE WHEN due_at >= ? OR waits_for = ? THEN ?", tables.NeverFrom, tables.ForUnique, tables.Blocked).
		Add(" WHEN attempts > 0 AND waits_for <> ? OR waits_for IN (?, ?) THEN ? ELSE ? END",
			tables.ForSnooze, tables.ForRetry, tables.ForFixedRetry, tables.Retrying, tables.Scheduled)
}

// Kind is what the rows of a [Tally] have in common.
type Kind struct {
	tables.Stream
	State      tables.State
	SkipQueues string
}

// Tally counts the rows of one kind.
type Tally struct {
	Kind
	Count     int
	Estimated bool
	Oldest    time.Duration // how long the first of the Due has been
}

// Census is the counts of both tables.
type Census struct {
	Tallies      []Tally
	Dead         map[string]int
	DeadCut      bool // there are more dead letters than were counted
	DeadByPoller map[int]int
	LanesCut     bool // those come from a part of them
}

// TakeCensus counts the streams of a survey, in a time that does not grow with the backlog.
func TakeCensus(ctx context.Context, db *sqldb.DB, survey Survey) (c Census, err error) {
	err = db.Read(ctx, func(x sqldb.Session) error {
		if c.Tallies, err = (counter{x, survey}).tally(); err != nil {
			return err
		}
		return c.countDead(x)
	})
	return c, err
}

func (c *Census) countDead(x sqldb.Session) error {
	const letters = " FROM ack_history {by outcome} WHERE outcome = ? LIMIT ?) letters"
	st := x.SQL("SELECT {queue}, n FROM (SELECT queue, COUNT(*) AS n FROM (SELECT queue"+letters+" GROUP BY queue) d",
		tables.Dead, censusDead)
	dead, err := sqldb.Collect(st, func(t *Tally) []any { return []any{&t.Queue, &t.Count} })
	total := 0
	c.Dead = map[string]int{}
	for _, t := range dead {
		c.Dead[t.Queue], total = t.Count, total+t.Count
	}
	c.DeadCut, c.LanesCut, c.DeadByPoller = total == censusDead, total > censusDeadLanes, map[int]int{}
	if err != nil || total == 0 {
		return err
	}
	st = x.SQL("SELECT ack, COUNT(*) FROM (SELECT ack"+letters+" GROUP BY ack", tables.Dead, censusDeadLanes)
	acks, err := sqldb.Collect(st, func(t *Tally) []any { return []any{&t.Poller, &t.Count} })
	for _, t := range acks {
		c.DeadByPoller[tables.PollerOf(t.Poller)] += t.Count * total / min(total, censusDeadLanes)
	}
	return err
}

// counter counts the waiting rows.
type counter struct {
	x sqldb.Session
	Survey
}

// counted is what is known of a stretch.
type counted struct {
	stretch
	rows  map[Kind]int
	cut   bool  // it has more
	least int64 // of the ids that were counted
}

// shared reports whether a stream's rows may have been cancelled for only some of their queues.
func (c counter) shared(s tables.Stream) bool { return len(c.QueuesOf(s)) > 1 }

func (c counter) kindOf(m *tables.Message, state tables.State) Kind {
	if !c.shared(m.Stream()) {
		return Kind{m.Stream(), state, ""}
	}
	return Kind{m.Stream(), state, m.SkipQueues}
}

// tally shares the budget of rows evenly, and then once more among the stretches that needed more.
func (c counter) tally() (tallies []Tally, err error) {
	all := each.Map(stretchesOf(c.Streams), func(s stretch) *counted { return &counted{stretch: s} })
	cut, err := c.count(all)
	if err == nil && len(cut) <= len(all)/2 {
		cut, err = c.count(cut)
	}
	if err == nil && len(cut) > 0 {
		err = c.estimate(cut)
	}
	if err != nil {
		return nil, err
	}
	running, err := c.running()
	ages := map[tables.Stream]time.Duration{}
	for _, h := range c.Streams {
		ages[h.Stream] = h.Age()
	}
	for _, s := range all {
		for kind, n := range s.rows {
			t := Tally{Kind: kind, Count: max(n-running[kind], 0), Estimated: s.cut}
			if t.State == tables.Due && t.Count > 0 {
				t.Oldest = ages[t.Stream]
			}
			tallies = append(tallies, t)
		}
	}
	for kind, n := range running {
		kind.State = tables.Running
		tallies = append(tallies, Tally{Kind: kind, Count: n})
	}
	return tallies, err
}

// count returns the stretches that had more than their share. It stays in the index where that can tell.
func (c counter) count(stretches []*counted) (cut []*counted, err error) {
	type group struct {
		Tally
		least int64
	}
	share := max(censusRows/2/max(len(stretches), 1), 50)
	groups, err := sqldb.Union(c.x, stretches, func(st *sqldb.Statement, s *counted) {
		var state any = waitingState
		if s.state != "" {
			state = s.state
		}
		st.Add(`SELECT {state} AS state, {skipped} AS skipped, n, least_id FROM (
			SELECT state, skipped, COUNT(*) AS n, MIN(id) AS least_id FROM (SELECT id, ? AS state, `, state)
		if c.shared(s.Stream) {
			st.Raw("skip_queues AS skipped")
		} else {
			st.Raw("'' AS skipped")
		}
		fromStretch(st, s.stretch).Add(" LIMIT ?) counted GROUP BY state, skipped) g", share)
	}, func(g *group) []any { return []any{&g.State, &g.SkipQueues, &g.Count, &g.least} })
	for i, found := range groups {
		s, total := stretches[i], 0
		s.rows, s.least = map[Kind]int{}, math.MaxInt64
		for _, g := range found {
			g.Stream = s.Stream
			s.rows[g.Kind], s.least, total = g.Count, min(s.least, g.least), total+g.Count
		}
		if s.cut = total == share; s.cut {
			cut = append(cut, s)
		}
	}
	return cut, err
}

// estimate raises the counts that were cut short. It samples the whole table, since ids need not follow due times.
func (c counter) estimate(cut []*counted) error {
	byStream, sums := map[tables.Stream][]*counted{}, map[*counted]map[Kind]float64{}
	var first int64
	err := c.x.SQL("SELECT COALESCE(MIN(id), 1) FROM ack_message").Scan(&first)
	starts := []int64{first}
	for _, s := range cut {
		byStream[s.Stream], sums[s] = append(byStream[s.Stream], s), map[Kind]float64{}
		if !slices.ContainsFunc(starts, func(id int64) bool { return max(id-s.least, s.least-id) < censusRows }) {
			starts = append(starts, s.least)
		}
	}
	if err != nil {
		return err
	}
	const inSpan = " FROM ack_message {by id} WHERE id BETWEEN ? AND ? ORDER BY id"
	err = sampler[tables.Message]{
		read: func(spans []span) ([][]tables.Message, error) {
			return sqldb.Union(c.x, spans, func(st *sqldb.Statement, s span) {
				st.Add(selectKind+inSpan+" LIMIT ?", s.from, s.to, windowRows)
			}, kindFields)
		},
		last: func(spans []span) ([]int64, error) {
			lasts, err := sqldb.Union(c.x, spans, func(st *sqldb.Statement, s span) {
				st.Add("SELECT COALESCE((SELECT id"+inSpan+" DESC LIMIT 1), 0) AS id", s.from, s.to)
			}, func(id *int64) []any { return []any{id} })
			return slices.Concat(lasts...), err
		},
		id: func(m tables.Message) int64 { return m.ID },
		count: func(m tables.Message, weight float64) {
			for _, s := range byStream[m.Stream()] {
				if s.from <= m.DueAt && m.DueAt <= s.to {
					sums[s][c.kindOf(&m, cmp.Or(s.state, m.StateAt(s.from-1)))] += weight
				}
			}
		},
		random: rand.New(rand.NewPCG(rand.Uint64(), 0)),
	}.run(slices.Sorted(slices.Values(starts[:min(len(starts), censusStarts)])))
	for s, kinds := range sums {
		for kind, sum := range kinds {
			s.rows[kind] = max(s.rows[kind], int(sum))
		}
	}
	return err
}

// running counts the rows that nodes hold, by the kind that they have as due ones.
func (c counter) running() (map[Kind]int, error) {
	ids, now, err := heldNow(c.x)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	st := c.x.SQL(selectKind+" FROM ack_message {by id} WHERE ?", tables.MessageTable.Has(ids))
	held, err := sqldb.Collect(st, kindFields)
	running := map[Kind]int{}
	for _, m := range held {
		if m.StateAt(now) == tables.Due {
			running[c.kindOf(&m, tables.Due)]++
		}
	}
	return running, err
}

// heldNow returns the messages of the nodes whose leases hold, and the database's clock. Those of other nodes no
// longer run, though they stay claimed until they are taken over.
func heldNow(x sqldb.Session) (held sqldb.IDs, now sqldb.Time, err error) {
	claims, err := x.SQL("SELECT {ids} FROM ack_claim c JOIN ack_node n ON n.id = c.node WHERE expires_at >= {now}").
		Texts()
	for _, claim := range claims {
		ids, bad := sqldb.ParseIDs(claim)
		held, err = append(held, ids...), cmp.Or(err, bad)
	}
	if err == nil {
		now, err = x.Now()
	}
	return sqldb.NewIDs(held), now, err
}

const selectKind = `SELECT id, {table_name} AS table_name, {queue} AS queue, ack, priority, crashes, due_at, attempts,
	{waits_for} AS waits_for, {skip_queues} AS skip_queues`

func kindFields(m *tables.Message) []any {
	return []any{
		&m.ID, &m.TableName, &m.Queue, &m.Ack, &m.Priority, &m.Crashes, &m.DueAt, &m.Attempts, &m.WaitsFor,
		&m.SkipQueues,
	}
}
