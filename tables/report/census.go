package report

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// A census counts about this many waiting rows, and estimates the rest from a sample of ids.
	censusRows, censusSample = 40_000, 2000
	// It counts no more dead letters than this.
	censusDead = 100_000
	// Their lanes are not in an index, so it reads only this many of those.
	censusDeadLanes = 2000
)

// stretch is the rows of a stream that are in one state.
type stretch struct {
	tables.Stream
	state    tables.State
	from, to sqldb.Time
}

func stretchesOf(streams []tables.Head) (all []stretch) {
	for _, h := range streams {
		parts := []stretch{{h.Stream, tables.Due, math.MinInt64, h.Now}, {h.Stream, tables.Scheduled, h.Now + 1, math.MaxInt64}}
		if h.Queue != "" {
			parts[1].to = tables.NeverFrom - 1
			parts = append(parts, stretch{h.Stream, tables.Retrying, h.Now + 1, tables.NeverFrom - 1}, stretch{h.Stream, tables.Blocked, h.Now + 1, math.MaxInt64})
		}
		all = append(all, slices.DeleteFunc(parts, func(s stretch) bool { return s.to < h.DueAt })...)
	}
	return all
}

func fromStretch(st *sqldb.Statement, s stretch) *sqldb.Statement {
	st.Add(` FROM ack_message {by poll} WHERE table_name = ? AND queue = ? AND poller = ? AND priority = ? AND crashes = ?
		AND due_at BETWEEN ? AND ?`, s.TableName, s.Queue, s.Poller, s.Priority, s.Crashes, s.from, s.to)
	if s.Queue != "" && s.state != tables.Due { // as in StateAt
		st.Add(` AND ? = CASE WHEN due_at >= ? OR waits_for = ? THEN ? WHEN attempts > 0 AND waits_for <> ? THEN ? ELSE ? END`,
			s.state, tables.NeverFrom, tables.ForUnique, tables.Blocked, tables.ForSnooze, tables.Retrying, tables.Scheduled)
	}
	return st
}

// Tally counts the rows of one stream in one state.
type Tally struct {
	tables.Stream
	State     tables.State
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
func TakeCensus(ctx context.Context, db *sqldb.DB, streams []tables.Head) (c Census, err error) {
	err = db.Read(ctx, func(x sqldb.Session) error {
		if c.Tallies, err = countStretches(x, stretchesOf(streams)); err != nil {
			return err
		}
		if c.Tallies, err = withRunning(x, c.Tallies, streams); err != nil {
			return err
		}
		dead, err := sqldb.Collect(x.SQL(`SELECT {queue}, n FROM (SELECT queue, COUNT(*) AS n FROM (
			SELECT queue FROM ack_history {by outcome} WHERE outcome = ? LIMIT ?) letters GROUP BY queue) d`, tables.Dead, censusDead),
			func(t *Tally) []any { return []any{&t.Queue, &t.Count} })
		total := 0
		c.Dead = map[string]int{}
		for _, t := range dead {
			c.Dead[t.Queue], total = t.Count, total+t.Count
		}
		c.DeadCut, c.LanesCut, c.DeadByPoller = total == censusDead, total > censusDeadLanes, map[int]int{}
		if err != nil || total == 0 {
			return err
		}
		acks, err := sqldb.Collect(x.SQL("SELECT ack, COUNT(*) FROM (SELECT ack FROM ack_history {by outcome} WHERE outcome = ? LIMIT ?) letters GROUP BY ack",
			tables.Dead, censusDeadLanes), func(t *Tally) []any { return []any{&t.Poller, &t.Count} })
		for _, t := range acks {
			c.DeadByPoller[tables.PollerOf(t.Poller)] += t.Count * total / min(total, censusDeadLanes)
		}
		return err
	})
	return c, err
}

// countStretches shares the budget of rows evenly, and then once more among the stretches that needed more.
func countStretches(x sqldb.Session, stretches []stretch) ([]Tally, error) {
	type count struct {
		n     int
		least int64
	}
	tallies, open := make([]Tally, len(stretches)), make([]int, len(stretches))
	for i := range open {
		open[i] = i
	}
	least := int64(math.MaxInt64)
	for range 2 {
		share := max(censusRows/2/max(len(open), 1), 50)
		counts, err := sqldb.Union(x, open, func(st *sqldb.Statement, i int) {
			fromStretch(st.Add("SELECT COUNT(*) AS n, COALESCE(MIN(id), 0) AS least_id FROM (SELECT id"), stretches[i]).Add(" LIMIT ?) counted", share)
		}, func(c *count) []any { return []any{&c.n, &c.least} })
		if err != nil {
			return nil, err
		}
		for j, i := range open {
			c := counts[j][0]
			tallies[i] = Tally{Stream: stretches[i].Stream, State: stretches[i].state, Count: c.n, Estimated: c.n == share}
			if c.n == share {
				least = min(least, c.least)
			}
		}
		before := len(open)
		if open = slices.DeleteFunc(open, func(i int) bool { return !tallies[i].Estimated }); len(open) == 0 {
			return tallies, nil
		} else if len(open) > before/2 {
			break
		}
	}
	return tallies, estimate(x, tallies, stretches, open, least)
}

// estimate raises the counts that were cut short, by looking up evenly spread ids from least on.
func estimate(x sqldb.Session, tallies []Tally, stretches []stretch, open []int, least int64) error {
	var most int64
	if err := x.SQL("SELECT COALESCE(MAX(id), 0) FROM ack_message").Scan(&most); err != nil || most < least {
		return err
	}
	step := max((most-least)/censusSample, 1)
	var ids sqldb.IDs
	for id := least; id <= most; id += step {
		ids = append(ids, id+rand.Int64N(step))
	}
	sample, err := readPlaces(x, ids)
	hits := map[Tally]int{}
	for _, m := range sample {
		hits[Tally{Stream: m.Stream(), State: m.StateAt(m.CreatedAt)}] += int(step)
	}
	for _, i := range open {
		tallies[i].Count = max(tallies[i].Count, hits[Tally{Stream: stretches[i].Stream, State: stretches[i].state}])
	}
	return err
}

// withRunning moves the claimed rows out of the due ones, and gives those their age.
func withRunning(x sqldb.Session, tallies []Tally, streams []tables.Head) ([]Tally, error) {
	claims, _, err := tables.ReadClaims(x, 0)
	if err != nil {
		return nil, err
	}
	held, err := readPlaces(x, claims.IDs)
	running, ages := map[tables.Stream]int{}, map[tables.Stream]time.Duration{}
	for _, m := range held {
		if m.StateAt(m.CreatedAt) == tables.Due {
			running[m.Stream()]++
		}
	}
	for _, h := range streams {
		ages[h.Stream] = h.Age()
	}
	for i := range tallies {
		if t := &tallies[i]; t.State == tables.Due {
			if t.Count = max(t.Count-running[t.Stream], 0); t.Count > 0 {
				t.Oldest = ages[t.Stream]
			}
		}
	}
	for stream, n := range running {
		tallies = append(tallies, Tally{Stream: stream, State: tables.Running, Count: n})
	}
	return tallies, err
}

// readPlaces reads what decides the rows' streams and states, with the time in CreatedAt.
func readPlaces(x sqldb.Session, ids sqldb.IDs) ([]tables.Message, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return sqldb.Collect(x.SQL(`SELECT id, {table_name}, {queue}, ack, priority, crashes, due_at, attempts, {waits_for}, {now}
		FROM ack_message {by id} WHERE ?`, tables.MessageTable.Has(ids)), func(m *tables.Message) []any {
		return []any{&m.ID, &m.TableName, &m.Queue, &m.Ack, &m.Priority, &m.Crashes, &m.DueAt, &m.Attempts, &m.WaitsFor, &m.CreatedAt}
	})
}
