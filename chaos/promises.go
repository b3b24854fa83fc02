package main

import (
	"cmp"
	"slices"
	"time"
)

// rateBurst is how much of a rate may be saved up in a lull.
const rateBurst = 40 * time.Millisecond

// heldRuns returns, in the order of their starts, the runs in a queue whose node surely held its lease throughout.
// A node that is taken over cannot record a result, so that is true of the only run of a message that is done.
// Other runs may break any limit, as when a frozen worker wakes.
func (c *checker) heldRuns(queue string) (runs []handled) {
	for _, r := range c.runs {
		if m := c.owed[r.UID]; r.Queue == queue && m != nil {
			if i := m.in(queue); i >= 0 && m.done[i] && m.ran[i] == 1 {
				runs = append(runs, r)
			}
		}
	}
	slices.SortFunc(runs, func(a, b handled) int { return cmp.Compare(a.Start, b.Start) })
	return runs
}

func clock(microseconds int64) string { return time.UnixMicro(microseconds).Format("15:04:05.000") }

func (c *checker) checkLimits() {
	mail, sms := c.heldRuns("mail"), c.heldRuns("sms")
	c.checkConcurrency(mail, mailConcurrency, ruleLimit)
	c.checkConcurrency(sms, smsConcurrency, ruleLimit)
	c.checkRate(sms)
	for _, r := range slices.Concat(mail, sms) {
		if c.limited++; r.Old {
			c.oldLimited++
		}
	}
}

func (c *checker) checkConcurrency(runs []handled, most int, broken rule) {
	var running []handled
	for _, r := range runs {
		running = slices.DeleteFunc(running, func(other handled) bool { return other.End <= r.Start })
		if len(running) >= most {
			c.found.add(broken, "%s started in %s at %s beside %d, such as %s",
				r.UID, r.Queue, clock(r.Start), len(running), running[0].UID)
		}
		running = append(running, r)
	}
}

// checkRate holds every stretch of time to the rate. A stretch may also start the messages that were admitted before
// it, of which the concurrency limit allows only a few.
func (c *checker) checkRate(runs []handled) {
	const gap = time.Second / smsPerSecond
	var busyUntil time.Duration // were each start so far to take a gap
	for _, r := range runs {
		start := time.Duration(r.Start) * time.Microsecond
		if ahead := busyUntil - start; ahead > rateBurst+smsConcurrency*gap {
			c.found.add(ruleLimit, "%s started at %s, %v ahead of the rate", r.UID, clock(r.Start), ahead)
		}
		busyUntil = max(busyUntil, start) + gap
	}
}

// checkEdits requires each queue to run each document's last edit, one run at a time, and never to go back.
func (c *checker) checkEdits() {
	type delivery struct {
		queue             string
		document, version int
	}
	last, delivered := map[int]int{}, map[delivery]bool{}
	for body := range c.bodies {
		last[body.Document] = max(last[body.Document], body.Version)
	}
	c.edits, c.documents = len(c.bodies), len(last)
	for _, r := range c.runs {
		if r.Document != 0 {
			delivered[delivery{r.Queue, r.Document, r.Version}] = true
			c.editRuns++
		}
	}
	for _, queue := range queuesOf["edit"] {
		runsOf := map[int][]handled{}
		for _, r := range c.heldRuns(queue) {
			runsOf[r.Document] = append(runsOf[r.Document], r)
		}
		for document, version := range last {
			if !delivered[delivery{queue, document, version}] {
				c.found.add(ruleLost, "version %d, the last of document %d, never ran in %s", version, document, queue)
			}
			c.checkConcurrency(runsOf[document], 1, ruleOverlap)
			newest := 0
			for _, r := range runsOf[document] {
				if r.Version < newest && !c.replayed[r.UID] {
					c.found.add(ruleStale, "%s ran in %s at %s with version %d of document %d, after version %d",
						r.UID, queue, clock(r.Start), r.Version, document, newest)
				}
				newest = max(newest, r.Version)
			}
		}
	}
}

// checkCancels compares each report with history and the workers' logs. The balances show whether the
// transactional handler agrees.
func (c *checker) checkCancels() {
	for uid, m := range c.owed {
		if m.TableName != "reminder" {
			continue
		}
		if m.done[m.in("charges")] {
			c.book(m.movement)
		}
		done, ran := 0, m.ran[m.in("reminders")] > 0
		for _, isDone := range m.done {
			if isDone {
				done++
			}
		}
		report, asked := c.cancels[uid]
		if report.TooLate {
			c.tooLate++
		} else if asked {
			c.inTime++
		}
		switch cancelled := len(m.done) - done; {
		case report.Cancelled != cancelled:
			c.found.add(ruleCancel, "%s is cancelled in %d queues, against the report %+v", uid, cancelled, report)
		case !asked || c.replayed[uid]: // a cancel passes over a dead letter
		case report.Done != done:
			c.found.add(ruleCancel, "%s is done in %d queues, against the report %+v", uid, done, report)
		case !report.TooLate && (ran || done > 0):
			c.found.add(ruleCancel, "%s ran, although its cancel was in time", uid)
		case report.TooLate && report.BeforeDue:
			c.found.add(ruleCancel, "%s was not due, although its cancel was too late", uid)
		}
	}
}
