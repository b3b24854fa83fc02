package report

import (
	"context"
	"math"
	"slices"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// With a test that no index serves, one page of a search looks at about this many rows.
const searchRows = 10_000

// Search asks for a page of one table: history newest first, or waiting rows in due order.
type Search struct {
	tables.Filter
	Waiting bool
	State   string           // a State or an Outcome, or empty for any
	From    *tables.Position // where the last page ended; in history its time is finished_at
	MaxBody int
}

// Found is a row with its state, and for a waiting row the queues that it is for.
type Found struct {
	*tables.Message
	State  string
	Queues []string
}

// Find returns a page, and where the next begins. A page may be short and yet have a next.
func Find(ctx context.Context, db *sqldb.DB, q Search) (page []Found, next *tables.Position, err error) {
	if err := q.Check(); err != nil {
		return nil, nil, err
	}
	err = db.Read(ctx, func(x sqldb.Session) error {
		c, err := tables.Resolve(x, &q.Filter)
		if err != nil {
			return err
		}
		k := &seeker{Search: q, x: x, c: c, table: tables.HistoryTable, at: "finished_at"}
		if q.Waiting {
			k.table, k.at = tables.MessageTable, "due_at"
			k.running, k.now, err = heldNow(x)
		}
		var found []tables.Position
		if err == nil {
			found, next, err = k.find()
		}
		if err == nil {
			page, err = k.read(found)
		}
		return err
	})
	return page, next, err
}

type seeker struct {
	Search
	x       sqldb.Session
	c       tables.Catalogue
	table   sqldb.Table
	at      string // the column that it sorts by
	running sqldb.IDs
	now     sqldb.Time
}

// source writes the FROM and WHERE of rows that an index gives in the search's order.
// Its own range starts at the cursor, since SQLite seeks by only one of two bounds.
type source func(*sqldb.Statement)

func (k *seeker) compare(a, b tables.Position) int {
	if !k.Waiting {
		a, b = b, a
	}
	return a.Compare(b)
}

// byReason reports whether the search is for a state that no index tells.
func (k *seeker) byReason() bool {
	return slices.Contains([]tables.State{tables.Scheduled, tables.Retrying, tables.Blocked}, tables.State(k.State))
}

// find merges the first rows of every source. Beyond the point where one of them was cut off,
// the merge may have gaps, so the page ends there.
func (k *seeker) find() (found []tables.Position, next *tables.Position, err error) {
	sources, residual, err := k.sources()
	if err != nil {
		return nil, nil, err
	}
	depth := k.Limit + 1
	if residual {
		depth = max(depth, searchRows/max(len(sources), 1))
	}
	type hit struct {
		tables.Position
		matches bool
	}
	direction, beyond := " DESC", " AND "+k.at+" <= ? AND ("+k.at+" < ? OR hisid < ?)"
	if k.Waiting {
		direction, beyond = "", " AND "+k.at+" >= ? AND ("+k.at+" > ? OR id > ?)"
	}
	lists, err := sqldb.Union(k.x, sources, func(st *sqldb.Statement, from source) {
		st.Add("SELECT " + k.at + " AS sorted_at, " + k.table.ID + " AS row_id, CASE WHEN 1 = 1")
		if residual {
			tables.Where(st, k.table, k.c, k.Filter)
		}
		if k.byReason() {
			st.Add(" AND ? = ?", waitingState, k.State)
		}
		if from(st.Add(" THEN 1 ELSE 0 END AS matches")); k.From != nil {
			st.Add(beyond, k.From.DueAt, k.From.DueAt, k.From.ID)
		}
		st.Add(" ORDER BY "+k.at+direction+", "+k.table.ID+direction+" LIMIT ?", depth)
	}, func(h *hit) []any { return []any{&h.DueAt, &h.ID, &h.matches} })

	for _, hits := range lists {
		for _, h := range hits {
			if h.matches {
				found = append(found, h.Position)
			}
		}
		if len(hits) == depth {
			last := slices.MaxFunc(hits, func(a, b hit) int { return k.compare(a.Position, b.Position) }).Position
			if next == nil || k.compare(last, *next) < 0 {
				next = &last
			}
		}
	}
	found = slices.DeleteFunc(found, func(p tables.Position) bool { return next != nil && k.compare(p, *next) > 0 })
	if slices.SortFunc(found, k.compare); len(found) > k.Limit {
		found = found[:k.Limit]
		next = &found[k.Limit-1]
	}
	return found, next, err
}

// sources also reports whether the filter must still be applied to their rows.
func (k *seeker) sources() (sources []source, residual bool, err error) {
	if k.State == string(tables.Running) {
		k.IDs = append([]int64{}, k.running...)
	}
	switch {
	case k.Pinpoints():
		narrow := func(*sqldb.Statement) {}
		if k.Waiting && k.UID != "" && k.Key == "" {
			narrow, err = k.x.NarrowToUID(k.UID)
		}
		return []source{func(st *sqldb.Statement) {
			tables.Where(st.Add(" FROM "+k.table.Name+" h WHERE 1 = 1"), k.table, k.c, k.Filter)
			narrow(st)
			if !k.Waiting && k.State != "" {
				st.Add(" AND {unindexed outcome} = ?", k.State)
			}
		}}, false, err
	case k.Waiting:
		return k.streamSources()
	default:
		return k.historySources()
	}
}

func (k *seeker) streamSources() (sources []source, residual bool, err error) {
	streams, err := tables.AllHeads(k.x, nil)
	survey := Survey{Catalogue: k.c}
	for _, s := range stretchesOf(streams) {
		inState := k.State == "" || k.State == string(s.state) || s.state == "" && k.byReason()
		if k.TableName != "" && s.TableName != k.TableName || !inState ||
			k.Queue != "" && !slices.Contains(survey.QueuesOf(s.Stream), k.Queue) {
			continue
		}
		if k.From != nil {
			s.from = max(s.from, k.From.DueAt)
		}
		sources = append(sources, func(st *sqldb.Statement) {
			if fromStretch(st, s); k.State == string(tables.Due) && len(k.running) > 0 {
				st.Add(" AND NOT (?)", tables.MessageTable.Has(k.running))
			}
		})
	}
	return sources, k.byReason() || k.Error != "" || !k.Since.IsZero() || !k.Until.IsZero(), err
}

func (k *seeker) historySources() (sources []source, residual bool, err error) {
	var queues []string
	switch {
	case k.Queue != "":
		queues = k.c.Queues.Names(k.Queue)
	case k.TableName != "":
		ever, failed := tables.ReadBindingRows(k.x, "true", []string{k.TableName})
		queues, err = append(slices.Concat(each.Map(ever.Match(k.TableName), k.c.Queues.Names)...), ""), failed
	default:
		queues, err = k.x.SQL("SELECT {name} FROM ack_queue").Texts()
		queues = append(queues, "")
	}
	if err != nil {
		return nil, false, err
	}
	outcomes := slices.DeleteFunc(slices.Clone(tables.Outcomes), func(o tables.Outcome) bool {
		return k.State != "" && string(o) != k.State
	})
	present, err := sqldb.Union(k.x, outcomes, func(st *sqldb.Statement, o tables.Outcome) {
		st.Add("SELECT 1 AS found FROM ack_history {by outcome} WHERE outcome = ? ORDER BY queue LIMIT 1", o)
	}, func(n *int) []any { return []any{n} })
	since, until := sqldb.Time(math.MinInt64), sqldb.Time(math.MaxInt64)
	if !k.Since.IsZero() {
		since = sqldb.At(k.Since)
	}
	if !k.Until.IsZero() {
		until = sqldb.At(k.Until)
	}
	if k.From != nil && k.From.DueAt < until {
		until = k.From.DueAt + 1
	}
	for i := range present {
		for _, queue := range queues[:len(queues)*len(present[i])] {
			sources = append(sources, func(st *sqldb.Statement) {
				st.Add(" FROM ack_history {by outcome} WHERE outcome = ? AND queue = ? AND finished_at >= ? AND "+
					"finished_at < ?", outcomes[i], queue, since, until)
			})
		}
	}
	return sources, k.TableName+k.Error+k.Group != "", err
}

func (k *seeker) read(found []tables.Position) (page []Found, err error) {
	rows, err := tables.ReadRows(k.x, k.table,
		sqldb.NewIDs(each.Map(found, func(p tables.Position) int64 { return p.ID })), k.MaxBody, sqldb.NoLock)
	for _, r := range rows {
		f := Found{Message: r, State: string(r.Outcome), Queues: []string{k.c.Queues.Current(r.Queue)}}
		if k.Waiting {
			if f.State = string(r.StateAt(k.now)); f.State == string(tables.Due) && k.running.Has(r.ID) {
				f.State = string(tables.Running)
			}
			if r.Queue == "" {
				f.Queues = k.c.Of(r)
			}
		}
		if (k.State == "" || f.State == k.State) && (k.Queue == "" || slices.Contains(f.Queues, k.Queue)) &&
			k.Admits(r.Error) {
			page = append(page, f)
		}
	}
	slices.SortFunc(page, func(a, b Found) int {
		return k.compare(tables.Position{DueAt: a.DueAt + a.FinishedAt, ID: a.ID},
			tables.Position{DueAt: b.DueAt + b.FinishedAt, ID: b.ID})
	})
	return page, err
}
