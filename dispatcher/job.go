package dispatcher

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// job is a claimed message on its way through this node. Only the scheduler changes its state and its start.
type job struct {
	*tables.Message
	state    state
	consumer *consumer
	node     int64           // the lease that it was claimed under
	lease    context.Context // that lease's, from the start of the run

	claimed, started time.Time
	expires          time.Time  // zero for never
	overdue          sqldb.Time // how long it had been due when it was claimed
	absence          absence

	delivery delivery // what its handler sees, of which the scheduler knows nothing
}

// state is where a job is. It only moves down this list.
type state uint8

const (
	waiting   state = iota // for a worker
	running                // on a worker
	gathering              // its handler has given the worker back, and waits for a batch to begin
	batched                // that batch has begun
	settling               // its handler has returned, and the result is on its way to the database
	released               // the node has let go of it
)

func (j *job) moveTo(next state) {
	if next <= j.state {
		panic(fmt.Sprintf("acktable: message %d cannot go from state %d to %d", j.ID, j.state, next))
	}
	j.state = next
}

func (j *job) inHandler() bool  { return j.state > waiting && j.state < settling }
func (j *job) unfinished() bool { return j.state < settling }
func anyJob(*job) bool          { return true }

// heldJobs is the jobs that have been claimed and not yet released.
type heldJobs struct {
	byID     map[int64]*job
	inOrder  []*job // by claim, which is nearly by id and so quick to sort; some have been released
	suspects []*job
	unique   int // how many have a unique key
}

func (h *heldJobs) add(j *job) {
	h.byID[j.ID], h.inOrder = j, append(h.inOrder, j)
	if j.Share != "" {
		h.unique++
	}
	if isSuspect(j.Crashes) {
		h.suspects = append(h.suspects, j)
	}
}

func (h *heldJobs) remove(j *job) {
	if delete(h.byID, j.ID); j.Share != "" {
		h.unique--
	}
	h.suspects = slices.DeleteFunc(h.suspects, func(other *job) bool { return other == j })
}

// ids lists some of the messages that are held under a lease.
func (h *heldJobs) ids(node int64, keep func(*job) bool) sqldb.IDs {
	h.inOrder = slices.DeleteFunc(h.inOrder, func(j *job) bool { return j.state == released })
	ids := make([]int64, 0, len(h.inOrder))
	for _, j := range h.inOrder {
		if j.node == node && keep(j) {
			ids = append(ids, j.ID)
		}
	}
	return sqldb.NewIDs(ids)
}

// load is a number of messages and the size of their bodies.
type load struct{ rows, bytes int }

func (l *load) add(j *job, sign int) {
	l.rows += sign
	l.bytes += sign * j.Size
}
