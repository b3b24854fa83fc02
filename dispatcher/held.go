package dispatcher

import (
	"slices"

	"github.com/acktable/acktable/tables/sqldb"
)

// hold takes in a claimed job, to wait for a worker.
func (d *Dispatcher) hold(j *job) {
	d.held[j.ID], d.inOrder = j, append(d.inOrder, j)
	if d.progress++; j.Share != "" {
		d.unique++
	}
	if isSuspect(j.Crashes) {
		d.suspects = append(d.suspects, j)
	}
	j.seat.enqueue(j)
	d.waiting.add(j.Message, +1)
}

// release lets go of a job once its handler has returned and its result is recorded.
// Other nodes can take a row that is still there as soon as the claim is rewritten.
func (d *Dispatcher) release(j *job) {
	if j.running() || j.unsettled {
		return
	}
	delete(d.held, j.ID)
	if j.released = true; j.Share != "" {
		d.unique--
	}
	if d.cfg.Manual && j.returned {
		d.ran[j.ID] = true
	}
	if at := slices.Index(d.suspects, j); at >= 0 {
		d.suspects = slices.Delete(d.suspects, at, at+1)
	}
	d.recheck = d.recheck || j.Ordered && j.gone && j.acked // it finished before its handler returned
	d.stale = true
	d.flush = d.flush || !j.gone || j.Share != "" || j.cancelled.Load()
	d.pollWake.send()
}

// heldIDs lists messages held under the current lease.
func (d *Dispatcher) heldIDs(keep func(*job) bool) sqldb.IDs {
	d.inOrder = slices.DeleteFunc(d.inOrder, func(j *job) bool { return j.released })
	ids := make([]int64, 0, len(d.inOrder))
	for _, j := range d.inOrder {
		if j.node == d.lease.node && keep(j) {
			ids = append(ids, j.ID)
		}
	}
	return sqldb.NewIDs(ids)
}

func anyJob(*job) bool { return true }
