package report

import (
	"context"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Groups are counted this many index entries at a time, and in at most this many steps.
const groupStep, groupSteps = 100_000, 20

// GroupTally counts the unfinished messages of one group of a queue.
type GroupTally struct {
	tables.Group
	Waiting, Due int
	Oldest       time.Duration // of those that are due
	Cut          bool          // it has more than were counted
}

// CountGroups returns a queue's groups that have messages or rules, and whether there may be others.
func CountGroups(ctx context.Context, db *sqldb.DB, queue string) (all map[string]*GroupTally, more bool, err error) {
	err = db.Read(ctx, func(x sqldb.Session) error {
		f := tables.Filter{Queue: queue}
		if err := tables.CheckName("the queue name", queue); err != nil {
			return err
		}
		c, err := tables.Resolve(x, &f)
		if err != nil {
			return err
		}
		ruled, err := tables.ReadGroups(x, c.Queues.Get(queue), tables.HasRule)
		if err != nil {
			return err
		}
		all, more = map[string]*GroupTally{}, false
		for name, g := range ruled {
			all[name] = &GroupTally{Group: g}
		}
		heads, err := tables.AllHeads(x, nil)
		heads = slices.DeleteFunc(heads, func(h tables.Head) bool {
			return !slices.Contains(Survey{Catalogue: c}.QueuesOf(h.Stream), f.Queue)
		})
		for i := 0; i < len(heads) && err == nil; i++ {
			var cut bool
			cut, err = countStream(x, heads[i].Stream, max(groupSteps/len(heads), 2), all)
			more = more || cut
		}
		return err
	})
	return all, more, err
}

// countStream reports whether it ran out of steps. A group that fills a whole step is counted no further.
func countStream(x sqldb.Session, s tables.Stream, steps int, all map[string]*GroupTally) (bool, error) {
	from, test := "", ">="
	for range steps {
		st := x.SQL(`SELECT {group_key}, COUNT(*), COUNT(CASE WHEN due_at <= {now} THEN 1 END),
			{greatest}({now} - MIN(due_at), 0) FROM (SELECT group_key, due_at FROM ack_message {by group}
			WHERE ? AND group_key `+test+
			` ? ORDER BY group_key LIMIT ?) step GROUP BY group_key ORDER BY step.group_key`,
			s.Test, from, groupStep)
		found, err := sqldb.Collect(st, func(t *GroupTally) []any {
			return []any{&t.Name, &t.Waiting, &t.Due, &t.Oldest}
		})
		read := 0
		for _, t := range found {
			read += t.Waiting
		}
		if last := len(found) - 1; read == groupStep && last > 0 {
			from, test, found = found[last].Name, ">=", found[:last]
		} else if read == groupStep {
			from, test, found[0].Cut = found[0].Name, ">", true
		}
		for _, t := range found {
			if all[t.Name] == nil {
				all[t.Name] = &GroupTally{Group: tables.Group{Name: t.Name}}
			}
			sum := all[t.Name]
			sum.Waiting, sum.Due, sum.Cut = sum.Waiting+t.Waiting, sum.Due+t.Due, sum.Cut || t.Cut
			sum.Oldest = max(sum.Oldest, min(t.Oldest, time.Duration(1<<63-1)/time.Microsecond)*time.Microsecond)
		}
		if read < groupStep || err != nil {
			return false, err
		}
	}
	return true, nil
}

// queueStream is a stream as one of its queues sees it.
type queueStream struct {
	tables.Stream
	queue string
}

// HeadFor leaves out of a stream the groups that are paused or held in one of its queues.
func (s Survey) HeadFor(head tables.Head, queue string) tables.Head {
	head.DueAt = max(head.DueAt, s.unpaused[queueStream{head.Stream, queue}])
	return head
}

// OldestDue is the age of a queue's oldest due message that is in no paused or held group.
func (s Survey) OldestDue(queue string) (oldest time.Duration) {
	for _, head := range s.Streams {
		if slices.Contains(s.QueuesOf(head.Stream), queue) {
			oldest = max(oldest, s.HeadFor(head, queue).Age())
		}
	}
	return oldest
}

// readPausedGroups counts them, and finds in their queues' streams when the first row of any other group is due.
func (s *Survey) readPausedGroups(x sqldb.Session) error {
	s.PausedGroups, s.unpaused = map[string]int{}, map[queueStream]sqldb.Time{}
	for name, q := range s.Queues {
		if q.GroupRules == tables.NoRules && !q.Breaks() {
			continue
		}
		paused, err := tables.ReadGroups(x, s.Queues.Get(name), "paused <> 0")
		if s.PausedGroups[name] = len(paused); err == nil && q.Breaks() {
			err = addHeldGroups(x, s.Queues.Get(name), paused)
		}
		for _, head := range s.Streams {
			if err == nil && len(paused) > 0 && head.Age() > 0 && slices.Contains(s.QueuesOf(head.Stream), name) {
				s.unpaused[queueStream{head.Stream, name}], err = firstDueBut(x, head, paused)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func firstDueBut(x sqldb.Session, head tables.Head, paused map[string]tables.Group) (sqldb.Time, error) {
	const most = 20_000
	none := tables.GroupHead{DueAt: tables.Never}
	err := x.SQL("SELECT due_at FROM ack_message {by group} WHERE ? AND group_key = '' ORDER BY {due in group} LIMIT 1",
		head.Test).Scan(&none.DueAt)
	if err != nil {
		return 0, err
	}
	heads, err := tables.GroupHeads(x, head.Stream, "", most)
	first := head.Now.Add(time.Hour)
	for _, h := range append(heads, none) {
		if !paused[h.Group].Paused {
			first = min(first, h.DueAt)
		}
	}
	return first, err
}
