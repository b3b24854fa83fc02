package admin

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// selectDead begins a query of the ids of dead letters, and one more column.
func selectDead(x sqldb.Session, f tables.Filter, column string) *sqldb.Statement {
	st := x.SQL("SELECT hisid, " + column + " FROM ack_history")
	if !f.Pinpoints() {
		st.Add(" {by outcome}") // not the primary key, which is mostly rows that are done
	}
	return st.Add(" WHERE outcome = ? AND hisid > ?", tables.Dead, f.After)
}

func findDead(x sqldb.Session, f tables.Filter) (sqldb.IDs, error) {
	c, err := tables.Resolve(x, &f)
	if err != nil {
		return nil, err
	}
	text := "''"
	if f.HasPattern() {
		text = "{error}"
	}
	st := tables.Where(selectDead(x, f, text), tables.HistoryTable, c, f)
	if f.Limit > 0 && !f.HasPattern() {
		st.Add(" ORDER BY hisid + 0 LIMIT ?", f.Limit)
	}
	var (
		found []int64
		row   tables.Message
	)
	err = st.Each(func(rows *sql.Rows) error {
		err := rows.Scan(&row.ID, &row.Error)
		if f.Admits(row.Error) && f.Covers(row.ID) {
			found = append(found, row.ID)
		}
		return err
	})
	ids := sqldb.NewIDs(found)
	return ids[:min(len(ids), cmp.Or(f.Limit, len(ids)))], err
}

// Replay moves dead letters back to their own queues, as fresh rows of their lanes
// that do not expire. Those with a body over maxBody stay, and are counted apart.
func Replay(ctx context.Context, db *sqldb.DB, f tables.Filter, maxBody int) (replayed, tooLarge int, err error) {
	var oversized []int64
	replay := func(x sqldb.Session, c tables.Catalogue, letters []*tables.Message) (int, error) {
		byQueue, moved := map[string][]*tables.Message{}, sqldb.IDs{}
		for _, d := range letters {
			if d.Size > maxBody {
				oversized = append(oversized, d.ID)
				continue
			}
			d.ExpiresAt, d.Queue = 0, c.Queues.Current(d.Queue)
			byQueue[d.Queue], moved = append(byQueue[d.Queue], d.Afresh()), append(moved, d.ID)
		}
		r, all := move.NewRouter(x, maxBody), slices.Concat(slices.Collect(maps.Values(byQueue))...)
		for _, queue := range slices.Sorted(maps.Keys(byQueue)) {
			if err := r.Replay(c, c.Queues.Get(queue), byQueue[queue]); err != nil {
				return 0, err
			}
		}
		if _, err := r.Flush(); err != nil {
			return 0, err
		}
		if err := reviveRuns(x, all); err != nil {
			return 0, err
		}
		return x.Remove(tables.HistoryTable, moved)
	}
	replayed, err = eachDead(ctx, db, f, maxBody, replay)
	return replayed, len(sqldb.NewIDs(oversized)), err
}

// Discard gives up on dead letters, which leaves them to retention.
func Discard(ctx context.Context, db *sqldb.DB, f tables.Filter) (int, error) {
	return eachDead(ctx, db, f, 0, func(x sqldb.Session, c tables.Catalogue, letters []*tables.Message) (int, error) {
		const set = "outcome = ?, finished_at = {now}"
		if err := x.Update(tables.HistoryTable, tables.IDsOf(letters), set, tables.Discarded); err != nil {
			return 0, err
		}
		return len(letters), move.Abandon(x, c, letters)
	})
}

// onDead changes a batch of locked dead letters, and returns how many.
type onDead func(sqldb.Session, tables.Catalogue, []*tables.Message) (int, error)

// eachDead calls fn on the dead letters that match now, locked, in transactions
// of bounded rows and bytes. It adds up what fn returns.
func eachDead(ctx context.Context, db *sqldb.DB, f tables.Filter, maxBody int, fn onDead) (total int, err error) {
	if err := f.CheckNotBlank(); err != nil {
		return 0, err
	}
	var ids sqldb.IDs
	err = db.Read(ctx, func(x sqldb.Session) error {
		ids, err = findDead(x, f)
		return err
	})
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	err = sqldb.InBatches(ctx, func(ctx context.Context) (bool, error) {
		var (
			n    int
			rest sqldb.IDs
		)
		err := db.Write(ctx, func(x sqldb.Session) (err error) {
			var letters []*tables.Message
			if letters, rest, err = lockDead(x, ids, maxBody); err != nil {
				return err
			}
			c, err := tables.ReadCatalogue(x, nil)
			if err == nil {
				n, err = fn(x, c, letters)
			}
			return err
		})
		if err == nil {
			total, ids = total+n, rest
			f.Report(total)
		}
		return len(ids) > 0, err
	})
	return total, err
}

// lockDead locks and reads a batch from the start of ids, and returns the ids after it.
func lockDead(x sqldb.Session, ids sqldb.IDs, maxBody int) (letters []*tables.Message, rest sqldb.IDs, err error) {
	n := min(len(ids), sqldb.BatchRows)
	rows, err := sqldb.Collect(x.SQL(`SELECT hisid, octet_length(msg) FROM ack_history {by id}
		WHERE ? AND outcome = ? ORDER BY hisid {locked}`, tables.HistoryTable.HasExactly(ids[:n]), tables.Dead),
		func(m *tables.Message) []any { return []any{&m.ID, &m.Size} })
	if err != nil {
		return nil, nil, err
	}
	batch := tables.WithinBytes(each.Pointer(rows), maxBody)
	if len(batch) < len(rows) {
		n, _ = slices.BinarySearch(ids, rows[len(batch)].ID)
	}
	letters, err = tables.ReadRows(x, tables.HistoryTable, tables.IDsOf(batch), maxBody, sqldb.NoLock)
	return letters, ids[n:], err
}
