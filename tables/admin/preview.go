package admin

import (
	"cmp"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// The marks of this many messages fit in the smallest default packet, MariaDB's 16 MB.
	mostCovered   = 500_000
	sampleRows    = 5
	shownErrors   = 10
	countedErrors = 10_000
)

// Preview is what the person who is asked to confirm an operation sees of its messages.
type Preview struct {
	Sample []int64             // the ids of a few rows
	Errors []tables.ErrorCount // the commonest, of dead letters
	More   bool                // others match, beyond mostCovered
	Runs   int                 // how many carry a workflow's run

	First, Last sqldb.Time // when the waiting ones were published
}

// cover is the messages that an operation is confined to. No bound on ids or times could stand for them, since rows
// commit out of order. So it has a mark for each: the id of a finished row, and [marksOf] a waiting one.
type cover struct {
	Preview
	marks []int64
}

// marksOf names a waiting message in one queue in two ways: by its row, and by what the copies that routing makes
// have in common with it. Each is 48 bits of a digest.
func marksOf(c tables.Catalogue, m *tables.Message, queue string) (row, anyCopy int64) {
	mark := func(parts ...any) int64 {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %#v", c.Queues.Get(queue).Keyspace, m.CreatedAt, parts))
		return int64(binary.BigEndian.Uint64(sum[:]) >> 16)
	}
	return mark(m.ID), mark(m.UID, m.TableName, m.Key)
}

// reaches reports whether a filter that found a waiting message applies to it in one of its queues.
func reaches(f tables.Filter, c tables.Catalogue, m *tables.Message, queue string) bool {
	if f.Queue != "" && f.Queue != queue {
		return false
	}
	if f.Covered == nil {
		return true
	}
	row, anyCopy := marksOf(c, m, queue)
	return f.Covers(row) || f.Covers(anyCopy)
}

// queuesOf lists the queues that a waiting message is for, or one empty name if none is bound to it.
func queuesOf(c tables.Catalogue, m *tables.Message) []string {
	if m.Queue == "" && len(c.Bindings.Match(m.TableName)) == 0 {
		return []string{""}
	}
	return c.Of(m)
}

// add takes in one row, and reports whether there was room.
func (cv *cover) add(m *tables.Message, marks ...int64) bool {
	if cv.More = cv.More || len(cv.marks)+len(marks) > mostCovered; cv.More {
		return false
	}
	if cv.marks = append(cv.marks, marks...); len(cv.Sample) < sampleRows {
		cv.Sample = append(cv.Sample, m.ID)
	}
	if m.RunKey != "" {
		cv.Runs++
	}
	return true
}

// addFinished covers the dead letters that match, or else the other rows of history.
func (cv *cover) addFinished(x sqldb.Session, c tables.Catalogue, f tables.Filter, dead bool) error {
	st := x.SQL("SELECT hisid, '', '' FROM ack_history h WHERE {unindexed outcome} <> ?", tables.Dead)
	if dead {
		st = selectDead(x, f, "{error}, {run_key}")
	}
	if tables.Where(st, tables.HistoryTable, c, f); f.Limit > 0 {
		st.Add(" ORDER BY hisid + 0")
	}
	if !f.HasPattern() {
		st.Add(" LIMIT ?", min(cmp.Or(f.Limit, math.MaxInt), mostCovered+1))
	}
	counts := map[string]int{}
	err := st.Each(func(rows *sql.Rows) error {
		var m tables.Message
		err := rows.Scan(&m.ID, &m.Error, &m.RunKey)
		taken := f.Admits(m.Error) && (f.Limit == 0 || len(cv.marks) < f.Limit) && cv.add(&m, m.ID)
		if taken && dead && (counts[m.Error] > 0 || len(counts) < countedErrors) {
			counts[m.Error]++
		}
		return err
	})
	cv.Errors = tables.ErrorCounts(counts)[:min(len(counts), shownErrors)]
	return err
}

// addWaiting covers the waiting messages that match, or only those that wait after a failure.
func (cv *cover) addWaiting(x sqldb.Session, c tables.Catalogue, f tables.Filter, retrying bool) error {
	now, err := x.Now()
	if err != nil {
		return err
	}
	from, order := walkOrder(f)
	st := x.SQL(`SELECT id, {uid}, {table_name}, {biz_key}, {queue}, {skip_queues}, {waits_for}, {run_key},
		created_at, due_at, attempts FROM `+from+" WHERE created_at <= ?", now)
	if retrying {
		st.Add(failedTest)
	}
	tables.Where(st, tables.MessageTable, c, f)
	st.Add(" ORDER BY "+order+" LIMIT ?", min(cmp.Or(f.Limit, math.MaxInt), mostCovered+1))
	read := 0
	cv.First = now
	err = st.Each(func(rows *sql.Rows) error {
		var m tables.Message
		err := rows.Scan(&m.ID, &m.UID, &m.TableName, &m.Key, &m.Queue, &m.SkipQueues, &m.WaitsFor, &m.RunKey,
			&m.CreatedAt, &m.DueAt, &m.Attempts)
		if read++; err != nil || retrying && m.StateAt(now) != tables.Retrying {
			return err
		}
		var marks []int64
		for _, queue := range queuesOf(c, &m) {
			mark, anyCopy := marksOf(c, &m, queue)
			if m.Queue == "" && m.UID != "" {
				mark = anyCopy
			}
			if reaches(f, c, &m, queue) {
				marks = append(marks, mark)
			}
		}
		if len(marks) > 0 && cv.add(&m, marks...) {
			cv.First, cv.Last = min(cv.First, m.CreatedAt), max(cv.Last, m.CreatedAt)
		}
		return nil
	})
	cv.More = cv.More || read > mostCovered
	return err
}

// coverOf finds the messages that an operation would change now.
func coverOf(x sqldb.Session, action Action, f tables.Filter) (cv cover, err error) {
	c, err := tables.Resolve(x, &f)
	switch {
	case err != nil || !action.OnMessages():
	case action.OnWaiting():
		err = cv.addWaiting(x, c, f, action == RetryAction)
	default:
		err = cv.addFinished(x, c, f, action != PurgeAction)
	}
	return cv, err
}

// confined is the operation's filter for the marked messages. A waiting one may have another id or error by now,
// so its publish time stands in for those, to keep the walk short.
func (op Operation) confined(marks sqldb.IDs) tables.Filter {
	f := op.Filter
	f.Covered, f.Limit = marks, 0
	switch {
	case len(marks) == 0:
		f.IDs = []int64{}
	case op.Action.OnWaiting():
		f.IDs, f.Error, f.Since, f.Until = nil, "", op.First.OrZero(), (op.Last + 1).Std()
	}
	return f
}
