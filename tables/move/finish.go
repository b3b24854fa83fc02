package move

import (
	"cmp"
	"encoding/json"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Ending is a message, and what to record for it in one queue.
type Ending struct {
	*tables.Message
	Result Result
	// Later leaves its business key to [Recheck], because its handler may still run or its transaction stay open.
	Later bool
	// Run commits with it. With GoesOn that is all, and the node keeps the message.
	Run    *RunChange
	GoesOn bool

	stays      bool // the row is also another queue's
	everywhere bool // the message ends in all its queues
}

// finish is the one way to history. It runs in the caller's transaction.
type finish struct {
	endings []Ending
	node    int64 // that held the messages, or 0
	how     sqldb.Locking

	Finished
}

// Finished is what a finish has done that a node should act on.
type Finished struct {
	Woken   []tables.Stream // where it let messages run
	Recheck bool            // it has left keys to [Recheck]
}

// consequences commit with a finish, after its rows have moved. Each sends nothing unless it is concerned.
var consequences = []func(sqldb.Session, *finish) error{freeKeys, closeWindows, endRuns, followUp}

// run fails with [sqldb.ErrMissed] unless it gets every row.
func (f *finish) run(x sqldb.Session) error {
	if len(f.endings) == 0 {
		return nil
	}
	transfers := each.Map(groupsOf(f.endings), func(g *group) sqldb.Transfer {
		return sqldb.Transfer{IDs: g.ids, Test: g.isSame, Insert: g.toHistory, Keep: g.stays}
	})
	if err := x.Move(tables.MessageTable, transfers, f.how); err != nil {
		return err
	}
	return f.follow(x)
}

func (f *finish) follow(x sqldb.Session) error {
	for _, consequence := range consequences {
		if err := consequence(x, f); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) toHistory(st *sqldb.Statement) {
	st.Add("INSERT INTO ack_history ("+tables.Archived+", finished_at, queue, outcome, ack, attempts, error) SELECT "+
		tables.Archived+", (SELECT {now}), ?, ?, ?, ?, ", g.queues(), g.Outcome, g.Ack, g.Attempts)
	if g.Error == "" {
		st.Add("error")
	} else {
		st.Add("?", g.errors())
	}
}

// isSame guards against ids that TRUNCATE has given to other messages. That takes all rows at once, so
// if the one that was claimed first is still itself, all are.
func (g *group) isSame(st *sqldb.Statement) {
	st.Add("(id <> ? OR uid = ?)", g.first.ID, g.first.UID)
}

// Withdrawal takes a locked message, which has not run, away from some or all of its queues.
type Withdrawal struct {
	*tables.Message
	Queues     []string // one empty name for a message that no queue is bound to
	Error      string
	Later      bool // as in an [Ending]
	Everywhere bool // its rows in other queues are withdrawn too
}

// Withdraw finishes messages with an outcome, and returns the streams in which that let others run.
func Withdraw(x sqldb.Session, c tables.Catalogue, all []Withdrawal, outcome tables.Outcome) ([]tables.Stream, error) {
	var (
		f       finish
		staying []Withdrawal
		spent   []int64 // each of its queues has its history already
	)
	for _, w := range all {
		stays := len(w.Queues) < len(c.Of(w.Message))
		if stays {
			staying = append(staying, w)
		} else if len(w.Queues) == 0 {
			spent = append(spent, w.ID)
		}
		for i, queue := range w.Queues {
			m := *w.Message
			m.Ordered = m.Key != "" && c.Queues.Get(queue).Order != ""
			f.endings = append(f.endings, Ending{
				Message: &m, Result: Result{
					Queue: queue, Outcome: outcome, Ack: m.Ack, Attempts: m.Attempts, Error: w.Error,
				},
				Later: w.Later, stays: stays || i > 0, everywhere: w.Everywhere && i == 0,
			})
		}
	}
	if err := f.run(x); err != nil {
		return nil, err
	}
	if _, err := x.Remove(tables.MessageTable, sqldb.NewIDs(spent)); err != nil {
		return nil, err
	}
	return f.Woken, Skip(x, staying)
}

// Skip keeps unrouted rows from reaching some queues, and records nothing.
func Skip(x sqldb.Session, all []Withdrawal) error {
	groups := map[string][]int64{}
	for _, w := range all {
		text, err := skipList(w.Message, w.Queues)
		if err != nil {
			return err
		}
		w.SkipQueues, groups[text] = text, append(groups[text], w.ID)
	}
	for text, ids := range groups {
		if err := updateAll(x, sqldb.NewIDs(ids), "skip_queues = ?", text); err != nil {
			return err
		}
	}
	return nil
}

func skipList(m *tables.Message, more []string) (string, error) {
	text, err := json.Marshal(append(m.Skipped(), more...))
	const what = "the list of queues that a message is withdrawn from"
	return string(text), cmp.Or(err, tables.CheckText(what, string(text), tables.MaxError))
}
