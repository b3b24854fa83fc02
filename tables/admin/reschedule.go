package admin

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Rescheduling is what a reschedule found. It counts a message once for each of its queues.
type Rescheduling struct {
	// Moved messages have the new due time.
	Moved int
	// Running is how many a node had already taken. Those are left as they are, unless the node has died since.
	Running int
	// Done is how many had already succeeded, as in a [Cancellation].
	Done int
}

// TooLate reports whether a handler has run, or may have.
func (r Rescheduling) TooLate() bool { return r.Running+r.Done > 0 }

// delivery is a message in one queue, whichever row it has.
type delivery struct{ uid, queue string }

// rescheduler is a reschedule under way.
type rescheduler struct {
	Rescheduling
	walk
	meant
	to    sqldb.Time
	moved map[delivery]bool // of unrouted rows, whose copies the walk may meet
	met   map[int64]bool    // the rows that it has counted, since it may go over some again

	// Of the last step, which may not have committed.
	step      Rescheduling
	stepMoved map[delivery]bool
	stepRows  []*tables.Message
}

func newRescheduler(f tables.Filter, to time.Time, maxBody int) (*rescheduler, error) {
	if to.IsZero() || to.Year() > 9999 {
		return nil, fault.Invalid.Errorf("the due time is %v; give one that is not zero, up to the year 9999", to)
	}
	r := &rescheduler{walk: walk{Filter: f}, meant: meant{}, to: sqldb.At(to), moved: map[delivery]bool{}}
	r.met = map[int64]bool{}
	if f.Queue != "" || f.Covered != nil { // a row that is other queues' too is then copied
		r.maxBody = maxBody
	}
	r.Progress = func(int) { f.Report(r.Moved) }
	return r, f.CheckForChange()
}

// Reschedule gives waiting messages another due time.
func Reschedule(ctx context.Context, db *sqldb.DB, f tables.Filter, to time.Time, maxBody int) (Rescheduling, error) {
	r, err := newRescheduler(f, to, maxBody)
	if err != nil {
		return Rescheduling{}, err
	}
	if err = r.run(ctx, db, r.reschedule, r.count); err == nil {
		err = db.Read(ctx, r.countDone(f, &r.Done))
	}
	return r.Rescheduling, err
}

// RescheduleIn is Reschedule in a caller's transaction.
func RescheduleIn(x sqldb.Session, f tables.Filter, to time.Time, maxBody int) (Rescheduling, error) {
	r, err := newRescheduler(f, to, maxBody)
	if err != nil {
		return Rescheduling{}, err
	}
	err = r.runIn(x, func(s step) error {
		err := r.reschedule(x, s)
		if err == nil {
			r.count()
		}
		return err
	}, r.countDone(f, &r.Done))
	return r.Rescheduling, err
}

func (r *rescheduler) count() {
	r.Moved, r.Running = r.Moved+r.step.Moved, r.Running+r.step.Running
	maps.Copy(r.moved, r.stepMoved)
	for _, m := range r.stepRows {
		r.met[m.ID] = true
	}
}

// reschedule moves a step's rows for the filter's queue, or for all if it names none.
func (r *rescheduler) reschedule(x sqldb.Session, s step) error {
	s.rows = slices.DeleteFunc(slices.Clone(s.rows), func(m *tables.Message) bool { return r.met[m.ID] })
	r.step, r.stepMoved, r.stepRows = Rescheduling{}, map[delivery]bool{}, s.rows
	r.note(&r.walk, s)
	running, err := r.running(x, s)
	if err != nil {
		return err
	}
	var (
		whole []*tables.Message
		parts []move.Withdrawal
	)
	for _, m := range s.rows {
		all := queuesOf(s.catalogue, m)
		queues := slices.DeleteFunc(slices.Clone(all), func(queue string) bool {
			isCopy := m.Queue != "" && r.moved[delivery{m.UID, queue}] && (m.DueAt == r.dueTime(m) || m.Parked())
			return isCopy || !reaches(r.Filter, s.catalogue, m, queue)
		})
		underWay := running[m.ID] || waitsInRun(m)
		if underWay || m.Crashes > 0 {
			r.step.Running += len(queues)
		}
		if underWay || len(queues) == 0 {
			continue
		}
		if m.ExpiresAt != 0 && m.ExpiresAt <= r.to {
			return fault.Invalid.Errorf("message %q expires at %s, before it would be due; cancel it and publish anew",
				m.UID, m.ExpiresAt.Std().Format(time.RFC3339))
		}
		if len(queues) == len(all) {
			whole = append(whole, m)
		} else {
			parts = append(parts, move.Withdrawal{Message: m, Queues: queues})
		}
		for _, queue := range queues {
			if r.step.Moved++; m.Queue == "" {
				r.stepMoved[delivery{m.UID, queue}] = true
			}
		}
	}
	if err := r.split(x, parts); err != nil {
		return err
	}
	return move.SetDueTime(x, whole, r.dueTime)
}

// dueTime takes a time in the past for now, so that it passes no other message. One that is due keeps its place.
func (r *rescheduler) dueTime(m *tables.Message) sqldb.Time { return max(r.to, min(m.DueAt, r.began)) }

// waitsInRun reports whether a message is a workflow's run that has parked itself, whose times are its steps'.
func waitsInRun(m *tables.Message) bool {
	return slices.Contains([]tables.Reason{tables.ForSleep, tables.ForSignal, tables.ForChildren}, m.WaitsFor)
}

// split gives some of the queues of unrouted rows copies with the new due time. The other queues keep the rows.
func (r *rescheduler) split(x sqldb.Session, parts []move.Withdrawal) error {
	router := move.NewRouter(x, r.maxBody)
	for _, part := range parts {
		if part.Size > r.maxBody {
			return tables.TooLarge(part.Size, r.maxBody)
		}
		later := *part.Message
		later.DueAt = r.dueTime(&later)
		for _, queue := range part.Queues {
			router.Copy(&later, queue)
		}
	}
	if _, err := router.Flush(); err != nil {
		return err
	}
	return move.Skip(x, parts)
}
