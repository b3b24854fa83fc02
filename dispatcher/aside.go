package dispatcher

import (
	"slices"
	"time"
)

// A run that waits for the engine's own read or commit steps aside: it lends its worker to another run, and takes one
// again before it goes on. So a commit serves more runs than there are workers.

const (
	// A consumer has at most this many more runs under way than workers.
	maxAside = 1000
	// A run that has waited this long for a worker may have missed a cancel. It goes back to the table.
	maxReturn = 250 * time.Millisecond
)

// aside is the runs of a consumer that have no worker.
type aside struct {
	load
	returning []*job        // those that wait for one, longest first
	work      time.Duration // the moving average of a delivery's time on a worker
}

// absence is what stepping aside has meant for a job.
type absence struct {
	left, returned time.Time
	total          time.Duration
	yields         bool // it got no worker in time, so it must begin no further step
	resumed        signal
}

// asideLimit is as many runs as the workers soon get through. A queue with a cap or limits counts whole deliveries.
func (s *scheduler) asideLimit(c *consumer) int {
	if s.ran != nil || c.queue.limited() || c.queue.Policy.Workers > 0 {
		return 0
	}
	return min(s.within(c, c.aside.work), maxAside)
}

// crowded reports whether a consumer has enough runs under way, after n more.
func (s *scheduler) crowded(c *consumer, n int) bool {
	return c.aside.rows > 0 && c.aside.rows+c.running+n >= c.pool.Workers+s.asideLimit(c)
}

// stepAside may take a job's worker. One that has been through a crash keeps it, so that it brings no more suspects.
func (s *scheduler) stepAside(j *job) bool {
	c := j.consumer
	if j.state != running || j.Crashes > 0 || j.absence.yields || c.aside.bytes > maxWaitingBytes ||
		s.asideLimit(c) == 0 {
		return false
	}
	j.absence.left = s.now
	c.aside.add(j, +1)
	s.occupy(c, -1)
	return true
}

// comeBack has a job that is aside wait for a worker.
func (s *scheduler) comeBack(j *job) {
	c := j.consumer
	if len(c.aside.returning) == 0 {
		s.returning = append(s.returning, c)
	}
	j.absence.returned, c.aside.returning = s.now, append(c.aside.returning, j)
}

// resume gives workers to the jobs that have come back. One that cannot wait gets a worker too many, only to leave.
func (s *scheduler) resume() {
	s.returning = slices.DeleteFunc(s.returning, func(c *consumer) bool {
		for ; len(c.aside.returning) > 0; c.aside.returning = c.aside.returning[1:] {
			j := c.aside.returning[0]
			j.absence.yields = s.stopping || c.paused() || j.lease.Err() != nil ||
				s.now.Sub(j.absence.returned) >= maxReturn
			if !j.absence.yields && !s.mayStart(c, 0, 0) {
				return false
			}
			j.absence.total += s.now.Sub(j.absence.left)
			c.aside.add(j, -1)
			s.occupy(c, +1)
			s.out.resumed = append(s.out.resumed, j)
		}
		return true
	})
}

// measure takes in a delivery that has ended, and returns its cost. Runs that are aside count as more workers.
func (c *consumer) measure(j *job, took time.Duration) time.Duration {
	if !c.queue.Workflow {
		return took
	}
	c.aside.work = average(c.aside.work, took-j.absence.total)
	return max(c.aside.work, took*time.Duration(c.pool.Workers)/time.Duration(c.pool.Workers+c.aside.rows))
}

// Aside calls wait, which must run no code of the user's, and may meanwhile lend the worker to another run.
func (v *delivery) Aside(wait func()) {
	j, lent := v.job, false
	if j.absence.resumed == nil {
		j.absence.resumed = make(signal, 1)
	}
	if v.d.tell(func(s *scheduler) { lent = s.stepAside(j) }); lent {
		defer func() {
			v.d.tell(func(s *scheduler) { s.comeBack(j) })
			<-j.absence.resumed
		}()
	}
	wait()
}
