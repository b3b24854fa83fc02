package move

import (
	"math"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// Messages come forward in steps, each twice as large as the last.
	forwardStep               = 350 * time.Millisecond
	firstForward, mostForward = 10, 4000
	// A step waits for the workers to get through half of the last one, but no longer than this.
	forwardPatience = 30 * time.Second
	// Or this, where a group's limit or pause may be what holds them, which must not delay the other groups.
	groupPatience = time.Second
	// A sweep reads at least this many rows of each stream in a step.
	sweepPage = 500
)

// failedRow is a message that waits, and when it failed. That is zero unless it may come forward.
type failedRow struct {
	tables.Position
	failedAt sqldb.Time
}

// mayComeForward is the condition for the rows that wait out a backoff which the engine chose.
const mayComeForward = "waits_for = '" + string(tables.ForRetry) + "'"

// forward takes one step.
func (t *tending) forward(f *tables.Forward) (err error) {
	patience := forwardPatience
	if t.Queue.LimitsGroups() || t.Queue.Breaker.PerGroup {
		patience = groupPatience
	}
	if f.Marker != 0 && t.now.Sub(f.StepAt) < patience && !t.policy.AtOnce {
		var waits bool
		err := t.x.SQL("SELECT true FROM ack_message WHERE id = ? AND waits_for = ?", f.Marker, tables.ForRecovery).
			Scan(&waits)
		if waits || err != nil {
			return err
		}
	}
	batch := min(max(2*f.Batch, firstForward), mostForward)
	if t.policy.AtOnce {
		batch = mostForward
	}
	var ids []int64
	if n := min(batch, len(f.IDs)); n > 0 {
		ids, f.IDs = f.IDs[:n], f.IDs[n:]
	} else if ids, err = t.sweep(f, batch); err != nil {
		return err
	}
	brought, err := t.makeDue(ids, batch)
	if f.StepAt, f.Marker = t.now, 0; len(brought) > 0 {
		f.Batch, f.Marker = min(batch, max(f.Batch, len(ids))), brought[len(brought)/2]
	}
	if !f.Pending() {
		*f = tables.Forward{}
	}
	return err
}

// sweep goes on through the queue's rows that are not due. It reads a page of each stream, and stops where the
// first of those ends.
func (t *tending) sweep(f *tables.Forward, most int) (ids []int64, err error) {
	streams, err := t.streams()
	if err != nil {
		return nil, err
	}
	after, page := f.After, max(2*most, sweepPage)
	if after.DueAt < t.now {
		after = tables.Before(t.now)
	}
	pages, err := sqldb.Union(t.x, streams, func(st *sqldb.Statement, s tables.Stream) {
		st.Add("SELECT due_at, id, CASE WHEN "+mayComeForward+` THEN due_set_at ELSE 0 END AS failed
			FROM ack_message {by poll} WHERE table_name = ? AND queue = ? AND poller = ? AND priority = ?
			AND crashes = ? AND {after} AND due_at < ? ORDER BY due_at, id LIMIT ?`,
			s.TableName, s.Queue, s.Poller, s.Priority, s.Crashes, after.DueAt, after.DueAt, after.ID,
			tables.NeverFrom, page)
	}, func(r *failedRow) []any { return []any{&r.DueAt, &r.ID, &r.failedAt} })
	if err != nil {
		return nil, err
	}
	ids, end := firstFailed(pages, page, most, f.From, f.Until)
	if f.After = end; end.DueAt == math.MaxInt64 {
		f.From, f.Until = 0, 0
	}
	return ids, nil
}

// firstFailed merges pages, and returns at most some of the rows that failed between two times, and how far it has
// got. That is the end of time if no row is left.
func firstFailed(pages [][]failedRow, page, most int, from, until sqldb.Time) (ids []int64, end tables.Position) {
	byDue := func(a, b failedRow) int { return a.Compare(b.Position) }
	end = tables.Position{DueAt: math.MaxInt64}
	for _, rows := range pages {
		if len(rows) == page && slices.MaxFunc(rows, byDue).Compare(end) < 0 {
			end = slices.MaxFunc(rows, byDue).Position
		}
	}
	rows := slices.Concat(pages...)
	slices.SortFunc(rows, byDue)
	for _, row := range rows {
		if row.Compare(end) <= 0 && from <= row.failedAt && row.failedAt <= until {
			if ids = append(ids, row.ID); len(ids) == most {
				end = row.Position
			}
		}
	}
	return ids, end
}

// streams lists those that hold the queue's own rows, under any of its names.
func (t *tending) streams() (streams []tables.Stream, err error) {
	queues, err := tables.ReadQueues(t.x)
	if err != nil {
		return nil, err
	}
	ever, err := tables.ReadBindingRows(t.x, "true", nil)
	tableNames := ever.Keys(t.Queue.Name)
	if err != nil || len(tableNames) == 0 {
		return nil, err
	}
	if _, isPattern := tables.SplitKey(tableNames[0]); isPattern { // they come first, and may take any routing key
		tableNames = nil
	}
	heads, err := tables.AllHeads(t.x, tableNames)
	for _, h := range heads {
		if queues.Current(h.Queue) == t.Queue.Name {
			streams = append(streams, h.Stream)
		}
	}
	return streams, err
}

// supplyTrial makes the message that failed the longest ago due, for a breaker that has none to try.
func (t *tending) supplyTrial(o *tables.Outage) error {
	brought, err := t.makeDue(o.Evidence.Recent, 1)
	if len(brought) > 0 {
		o.TrialAt = t.now
	}
	return err
}

// makeDue brings the first few of some messages forward, of those that still wait out a backoff.
func (t *tending) makeDue(ids []int64, most int) (brought sqldb.IDs, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	st := t.x.SQL("SELECT id, {table_name}, {queue}, ack, priority, crashes FROM ack_message {by id} WHERE ? AND "+
		mayComeForward+" AND due_at BETWEEN ? AND ? {skip locked}",
		tables.MessageTable.Has(sqldb.NewIDs(slices.Clone(ids))), t.now, tables.NeverFrom)
	rows, err := sqldb.Collect(st, func(m *tables.Message) []any {
		return []any{&m.ID, &m.TableName, &m.Queue, &m.Ack, &m.Priority, &m.Crashes}
	})
	if err != nil {
		return nil, err
	}
	if len(rows) > most {
		slices.SortFunc(rows, func(a, b tables.Message) int {
			return slices.Index(ids, a.ID) - slices.Index(ids, b.ID)
		})
	}
	for _, m := range rows[:min(len(rows), most)] {
		brought, t.Woken = append(brought, m.ID), withStream(t.Woken, m.Stream())
	}
	brought = sqldb.NewIDs(brought)
	return brought, park(t.x, brought, tables.ForRecovery, t.now)
}
