package move

import (
	"cmp"
	"maps"
	"slices"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// collapse leaves each queue one waiting message for each unique key, with the newest body. The rest are duplicates.
type collapse struct {
	x         sqldb.Session
	catalogue tables.Catalogue
	maxBody   int
	node      int64
	held      sqldb.IDs // by that node

	// These have left their places: they are duplicates in all their queues, or their debounce has put them off.
	ended map[int64]bool
	// These must not run yet, since a repeat that is out of reach might later run with an older body.
	unsure map[int64]bool
	woken  []tables.Stream

	rows        map[int64]*tables.Message // those that it has locked
	ages        map[int64]int64           // the id in ack_repeat of each
	claims      tables.Claims
	now         sqldb.Time
	withdrawals []Withdrawal
}

// run collapses the repeats of those locked messages that have a unique key, and changes them in place.
func (c *collapse) run(messages []*tables.Message) error {
	given := map[string][]*tables.Message{}
	for _, m := range messages {
		if m.UniqueKey != "" {
			digest := uniqueKeyOf(m).digest()
			given[digest] = append(given[digest], m)
		}
	}
	if len(given) == 0 {
		return nil
	}
	c.ended, c.unsure = map[int64]bool{}, map[int64]bool{}
	p, err := repeatsOf(c.x, slices.Collect(maps.Keys(given)))
	if err != nil {
		return err
	}
	repeats := slices.Concat(slices.Collect(maps.Values(p.byKey))...)
	if err := c.lock(repeats, messages); err != nil {
		return err
	}
	for digest, own := range given {
		waiting, missed := c.reach(own, p.byKey[digest], p.hasAll(digest))
		for _, some := range between(waiting, c.ages, missed) {
			if err := c.merge(some); err != nil {
				return err
			}
		}
		for _, m := range own {
			c.unsure[m.ID] = len(missed) > 0 || !p.hasAll(digest)
		}
	}
	return c.withdraw(repeats)
}

// lock takes those of the repeats that the caller does not have already.
func (c *collapse) lock(repeats []repeat, given []*tables.Message) (err error) {
	ids := sqldb.NewIDs(each.Map(repeats, func(r repeat) int64 { return r.message }))
	if c.rows, err = tables.LockRows(c.x, ids.Without(tables.IDsOf(given)), c.maxBody, sqldb.SkipLock); err != nil {
		return err
	}
	for _, m := range given {
		c.rows[m.ID] = m
	}
	c.ages = map[int64]int64{}
	for _, r := range repeats {
		if c.ages[r.message] = max(c.ages[r.message], r.id); c.rows[r.message] != nil {
			c.rows[r.message].Deadline = r.deadline
		}
	}
	c.claims, c.now, err = tables.ReadClaims(c.x, c.node) // after the rows, as in a claim
	return err
}

// reach returns the messages of one key that wait and are locked, and the ages of those that are out of reach.
func (c *collapse) reach(
	own []*tables.Message, repeats []repeat, complete bool,
) (waiting []*tables.Message, missed []int64) {
	seen := map[int64]bool{}
	for _, m := range own {
		// One with no age is a replayed dead letter, or else is newer than all that were found.
		if seen[m.ID] = true; complete || c.ages[m.ID] != 0 {
			waiting = append(waiting, m)
		}
	}
	for _, r := range repeats {
		switch m := c.rows[r.message]; {
		case seen[r.message]:
		case r.unrouted && (m == nil || m.Queue != ""): // it may since have got copies, which were not found
			missed = append(missed, r.id)
		case c.claims.IDs.Has(r.message) || c.held.Has(r.message):
		case m == nil:
			missed = append(missed, r.id)
		case uniqueKeyOf(m) == uniqueKeyOf(own[0]):
			waiting, seen[m.ID] = append(waiting, m), true
		}
	}
	return slices.DeleteFunc(waiting, func(m *tables.Message) bool { return m.Size > c.maxBody }), missed
}

// between divides repeats at the ages of those that were missed. Each part can collapse by itself, since a body then
// never passes one that is out of reach. So nodes that contend for a key all make headway.
func between(repeats []*tables.Message, ages map[int64]int64, missed []int64) map[int][]*tables.Message {
	missed = slices.Sorted(slices.Values(missed))
	parts := map[int][]*tables.Message{}
	for _, m := range repeats {
		if part, same := slices.BinarySearch(missed, ages[m.ID]); !same {
			parts[part] = append(parts[part], m)
		}
	}
	return parts
}

// merge gives the newest body, and any later due time, to the rows that stay. It notes what the others lose.
func (c *collapse) merge(waiting []*tables.Message) error {
	if !slices.ContainsFunc(waiting, func(m *tables.Message) bool {
		return c.ages[m.ID] != c.ages[waiting[0].ID] || m.UID != waiting[0].UID
	}) {
		return nil
	}
	newest := slices.MaxFunc(waiting, func(a, b *tables.Message) int {
		return cmp.Or(cmp.Compare(c.ages[a.ID], c.ages[b.ID]), cmp.Compare(a.CreatedAt, b.CreatedAt))
	})
	later := debounce(waiting, c.now)
	stay, lose := survivors(c.catalogue, waiting, c.now)
	c.withdrawals = append(c.withdrawals, lose...)
	var err error
	if len(newest.Body) != newest.Size {
		err = c.x.SQL("SELECT {msg} FROM ack_message WHERE id = ?", newest.ID).Scan(&newest.Body)
	}
	for _, m := range stay {
		if err == nil && m != newest {
			err = takeBody(c.x, m, newest)
		}
		if err == nil && later[m] {
			c.ended[m.ID] = true
			err = park(c.x, sqldb.IDs{m.ID}, tables.ForDebounce, m.DueAt)
		}
	}
	return err
}

// withdraw sends the duplicates to history, and forgets them, so that the next claim need not read them.
func (c *collapse) withdraw(repeats []repeat) (err error) {
	gone := map[int64]bool{}
	for _, w := range c.withdrawals {
		if len(w.Queues) == len(c.catalogue.Of(w.Message)) {
			gone[w.ID], c.ended[w.ID] = true, true
		}
	}
	if c.woken, err = Withdraw(c.x, c.catalogue, c.withdrawals, tables.Duplicate); err != nil {
		return err
	}
	for i, r := range repeats {
		if gone[r.message] {
			repeats[i].message = 0
		}
	}
	return forgetFinished(c.x, repeats)
}

// survivors keeps for each queue the repeat that would have run first, so that no flow of repeats can put it off.
func survivors(
	c tables.Catalogue, repeats []*tables.Message, now sqldb.Time,
) (stay []*tables.Message, lose []Withdrawal) {
	wait := func(m *tables.Message) sqldb.Time {
		if m.StateAt(now) == tables.Blocked {
			return now
		}
		return max(m.DueAt, now)
	}
	slices.SortFunc(repeats, func(a, b *tables.Message) int {
		return cmp.Or(cmp.Compare(wait(a), wait(b)), cmp.Compare(a.Deadline, b.Deadline), a.Crashes-b.Crashes,
			b.Priority-a.Priority, cmp.Compare(a.ID, b.ID))
	})
	served := map[string]bool{}
	for _, m := range repeats {
		w, queues := Withdrawal{Message: m}, c.Of(m)
		for _, queue := range queues {
			if served[queue] {
				w.Queues = append(w.Queues, queue)
			}
			served[queue] = true
		}
		if len(w.Queues) < len(queues) {
			if _, err := skipList(m, w.Queues); err != nil {
				w.Queues = nil
			}
			stay = append(stay, m)
		}
		if len(w.Queues) > 0 {
			lose = append(lose, w)
		}
	}
	return stay, lose
}
