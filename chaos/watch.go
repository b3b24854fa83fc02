package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/acktable/acktable/engine"
)

const (
	watchEvery = 250 * time.Millisecond
	// A run fails if its messages make no progress for this long, plus a few leases.
	stuckAfter = time.Minute
	// recoveryLimit is the promise for a dead node's messages, at a lease of up to 10 s.
	recoveryLimit = 15 * time.Second
	// crashedTooOften is in the error of the one kind of dead letter that faults may cause.
	crashedTooOften = "processes died while they held"
	// A dead parcel is refunded instead.
	toReplay = " FROM ack_history WHERE outcome = 'dead' AND queue <> 'carrier'"
)

type deadLetter struct {
	ID                int64
	UID, Queue, Error string
}

// recovery is how long work took to resume after a fault.
type recovery struct {
	from time.Time
	took time.Duration
}

// operate does what a person would: it watches the backlog, and replays dead letters.
// It passes over errors, since the database is down at times.
func (h *harness) operate(ctx context.Context) {
	moved, published := time.Now(), int64(0)
	for pause(ctx, 2*watchEvery) {
		var backlog int64
		if h.db.WithContext(ctx).Table("ack_message").Where("table_name <> 'tick'").Count(&backlog).Error == nil {
			if h.backlog.Swap(backlog) > backlog || h.published.Load() > published {
				moved, published = time.Now(), h.published.Load()
			}
		}
		if still := time.Since(moved); still > stuckAfter+3*h.lease {
			h.fail(fmt.Errorf("no progress for %v, with %d messages waiting and %d of %d workers holding a lease",
				still.Round(time.Second), h.backlog.Load(), h.leases(ctx), workers))
		}
		var letters []deadLetter
		h.db.WithContext(ctx).Raw("SELECT hisid AS id, uid, queue, error" + toReplay).Scan(&letters)
		var ids []int64
		h.mu.Lock()
		for _, letter := range letters {
			h.deadLetters[letter.ID], ids = letter, append(ids, letter.ID)
		}
		h.mu.Unlock()
		if len(ids) > 0 {
			n, err := h.operator.Replay(ctx, engine.Filter{IDs: ids})
			log.Printf("replayed %d dead letters (error: %v)", n, err)
		}
	}
}

func (h *harness) replayed() map[string]bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	uids := map[string]bool{}
	for _, letter := range h.deadLetters {
		uids[letter.UID] = true
	}
	return uids
}

func (h *harness) judgeDeadLetters(found violations) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, letter := range h.deadLetters {
		if !strings.Contains(letter.Error, crashedTooOften) {
			found.add(ruleDead, "%s died in queue %s: %s", letter.UID, letter.Queue, letter.Error)
		}
	}
}

// judgeFaults requires that lost replies were injected if planned, and that a run of kills alone
// recovered in time. It passes over a kill near another, which may hit the same messages again.
func (h *harness) judgeFaults(plan []fault, repliesLost int64, found violations) {
	if repliesLost == 0 && slices.ContainsFunc(plan, func(f fault) bool { return f.name == "lose-reply" }) {
		found.add(ruleUntried, "no reply to a COMMIT was lost")
	}
	if slices.ContainsFunc(plan, func(f fault) bool { return f.name != "kill" }) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	limit := max(recoveryLimit, h.lease*3/2)
	for _, r := range h.takeovers {
		near := func(kill time.Time) bool { return !kill.Equal(r.from) && kill.Sub(r.from).Abs() < limit }
		if r.took > limit && !slices.ContainsFunc(h.kills, near) {
			found.add(ruleSlow, "the messages of the worker killed at %s took %v, over %v",
				r.from.Format(time.TimeOnly), r.took, limit)
		}
	}
}

// judgeCoverage requires that the checks had something to judge, unless the run was too short for that.
func (h *harness) judgeCoverage(n tally, found violations) {
	if h.runs >= 1000 && min(n.signalled, n.undone, n.ended[runCancelled]) == 0 {
		found.add(ruleUntried, "no run had a signal, an undone child or a cancel: %+v", n.wireTally)
	}
	if h.messages < 50*largestSale {
		return
	}
	for what, count := range map[string]int{
		"edit ran": n.editRuns, "cancel committed": n.inTime + n.tooLate, "limited run": n.limited - n.oldLimited,
		"follow-up": n.returns,
	} {
		if count == 0 {
			found.add(ruleUntried, "no %s on this code", what)
		}
	}
	if h.upgrade && n.oldLimited == 0 {
		found.add(ruleUntried, "no limited run on the first release")
	}
}

// ticked reports whether a tick from after the faults has finished.
func (h *harness) ticked(ctx context.Context) bool {
	var n int64
	h.db.WithContext(ctx).Table("ack_history").
		Where("outcome = 'done' AND queue = 'fees' AND created_at > ?", h.calm.UnixMicro()).Count(&n)
	return n > 0
}

// drained reports whether nothing but ticks is left to run or replay.
func (h *harness) drained(ctx context.Context) bool {
	var left int
	err := h.db.WithContext(ctx).Raw(`SELECT (SELECT COUNT(*) FROM ack_message WHERE table_name <> 'tick') +
		(SELECT COUNT(*)` + toReplay + ")").Scan(&left).Error
	return err == nil && left == 0
}

// leases counts those that hold, by this machine's clock, which is the servers' too.
func (h *harness) leases(ctx context.Context) (n int64) {
	h.db.WithContext(ctx).Table("ack_node").Where("stopped = 0 AND expires_at > ?", time.Now().UnixMicro()).Count(&n)
	return n
}

// heldBy lists the ids of the unfinished messages in the claim of a worker's process.
func (h *harness) heldBy(ctx context.Context, pid int) []string {
	var claims, ids []string
	h.db.WithContext(ctx).Raw("SELECT c.ids FROM ack_claim c JOIN ack_node n ON n.id = c.node WHERE n.name LIKE ?",
		fmt.Sprint("%:", pid)).Scan(&claims)
	for _, span := range strings.FieldsFunc(strings.Join(claims, ","), func(r rune) bool { return r == ',' }) {
		var first, last int64
		_, _ = fmt.Sscanf(span, "%d-%d", &first, &last) // a lone id has no last
		for id := first; id <= max(first, last); id++ {
			ids = append(ids, fmt.Sprint(id))
		}
	}
	return h.unfinished(ctx, ids)
}

// unfinished returns those of the ids that are in ack_message, or all of them if it cannot tell.
func (h *harness) unfinished(ctx context.Context, ids []string) (left []string) {
	// A parcel may be waiting for its carrier.
	query := "SELECT id FROM ack_message WHERE table_name <> 'parcel' AND id IN (" + strings.Join(ids, ",") + ")"
	if len(ids) == 0 || h.db.WithContext(ctx).Raw(query).Scan(&left).Error != nil {
		return ids
	}
	return left
}

// timeTakeover measures how long the messages of a killed worker take to finish elsewhere.
func (h *harness) timeTakeover(ctx context.Context, pid int, killed time.Time) {
	h.mu.Lock()
	h.kills = append(h.kills, killed)
	h.mu.Unlock()
	ids := h.heldBy(ctx, pid)
	if len(ids) > 0 && until(ctx, watchEvery, func() bool { return len(h.unfinished(ctx, ids)) == 0 }) {
		h.note(&h.takeovers, killed)
	}
}

// timeOutage measures how long after a crash of the database a message next finishes.
func (h *harness) timeOutage(ctx context.Context, crashed time.Time) {
	if until(ctx, watchEvery, func() bool {
		var last int64
		err := h.db.WithContext(ctx).Raw("SELECT finished_at FROM ack_history ORDER BY hisid DESC LIMIT 1").
			Scan(&last).Error
		return err == nil && last > crashed.UnixMicro()
	}) {
		h.note(&h.outages, crashed)
	}
}

func (h *harness) note(all *[]recovery, since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*all = append(*all, recovery{since, time.Since(since)})
}
