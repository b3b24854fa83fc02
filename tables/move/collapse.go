package move

import (
	"cmp"
	"slices"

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

	// Of the messages that it was given.
	ended map[int64]bool
	// These must not run yet, since a repeat that is out of reach might later run with an older body.
	unsure map[int64]bool
	woken  []tables.Stream
}

// run collapses the repeats of those locked messages that have a unique key, and changes them in place.
func (c *collapse) run(messages []*tables.Message) error {
	given := map[string][]*tables.Message{}
	var firsts []*tables.Message
	for _, m := range messages {
		if m.UniqueKey != "" {
			digest := uniqueKeyOf(m).digest()
			if given[digest] = append(given[digest], m); len(given[digest]) == 1 {
				firsts = append(firsts, m)
			}
		}
	}
	if len(given) == 0 {
		return nil
	}
	c.ended, c.unsure = map[int64]bool{}, map[int64]bool{}
	byKey, more, err := repeatsOf(c.x, firsts)
	if err != nil {
		return err
	}
	ages, others := map[int64]int64{}, []int64{}
	for _, repeats := range byKey {
		for _, r := range repeats {
			ages[r.message], others = max(ages[r.message], r.id), append(others, r.message)
		}
	}
	rows, err := tables.LockRows(c.x, sqldb.NewIDs(others).Without(tables.IDsOf(messages)), c.maxBody, sqldb.SkipLock)
	if err != nil {
		return err
	}
	claims, now, err := tables.ReadClaims(c.x, c.node) // after the rows, as in a claim
	if err != nil {
		return err
	}
	var withdrawals []Withdrawal
	for digest, own := range given {
		waiting, sure := slices.Clone(own), !more
		if more { // so one that was not found may be newer, where otherwise it is a replayed dead letter
			waiting = slices.DeleteFunc(waiting, func(m *tables.Message) bool { return ages[m.ID] == 0 })
		}
		reached := true
		for _, r := range byKey[digest] {
			switch m := rows[r.message]; {
			case slices.ContainsFunc(own, func(m *tables.Message) bool { return m.ID == r.message }):
			case r.unrouted && (m == nil || m.Queue != ""): // it may since have got copies, which were not found
				reached = false
			case claims.IDs.Has(r.message) || c.held.Has(r.message):
			case m == nil:
				reached = false
			case uniqueKeyOf(m) == uniqueKeyOf(own[0]):
				waiting = append(waiting, m)
				delete(rows, m.ID)
			}
		}
		if reached {
			some, err := c.merge(waiting, ages, now)
			if withdrawals = append(withdrawals, some...); err != nil {
				return err
			}
		}
		for _, m := range own {
			c.unsure[m.ID] = !reached || !sure
		}
	}
	for _, w := range withdrawals {
		c.ended[w.ID] = len(w.Queues) == len(c.catalogue.Of(w.Message))
	}
	c.woken, err = Withdraw(c.x, c.catalogue, withdrawals, tables.Duplicate)
	return err
}

// merge gives the newest body to the rows that stay, and returns what the others lose.
func (c *collapse) merge(waiting []*tables.Message, ages map[int64]int64, now sqldb.Time) ([]Withdrawal, error) {
	waiting = slices.DeleteFunc(waiting, func(m *tables.Message) bool { return m.Size > c.maxBody })
	if !slices.ContainsFunc(waiting, func(m *tables.Message) bool {
		return ages[m.ID] != ages[waiting[0].ID] || m.UID != waiting[0].UID
	}) {
		return nil, nil
	}
	newest := slices.MaxFunc(waiting, func(a, b *tables.Message) int {
		return cmp.Or(cmp.Compare(ages[a.ID], ages[b.ID]), cmp.Compare(a.CreatedAt, b.CreatedAt))
	})
	stay, lose := survivors(c.catalogue, waiting, now)
	err := tables.LoadBodies(c.x, []*tables.Message{newest}, c.maxBody)
	for _, m := range stay {
		if err == nil && m != newest {
			err = takeBody(c.x, m, newest)
		}
	}
	return lose, err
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
		return cmp.Or(cmp.Compare(wait(a), wait(b)), a.Crashes-b.Crashes, b.Priority-a.Priority,
			cmp.Compare(a.ID, b.ID))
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
