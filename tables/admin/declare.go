package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// A transaction that changes settings locks this many queues at most, and takes no more of them after this long.
const (
	settingsBatch = 200
	settingsFor   = time.Second
)

// Declaration is a queue as a starting process knows it. A setting that is zero keeps the stored one, and a
// negative limit removes it.
type Declaration struct {
	Name, RenamedFrom string
	Keys              []string // of its bindings
	Broadcast         bool     // which is never left as it was
	Order             tables.Order
	Limits, PerGroup  tables.Limits

	DeadLetterTo   string
	Breaker        tables.Breaker
	DefaultBreaker tables.Breaker // if none was ever declared or removed
}

// over returns what a stored queue becomes.
func (d Declaration) over(q tables.Queue) tables.Queue {
	if q.Name != d.Name || q.RenamedTo != "" {
		return q // the process is older than the rename, and so are its settings
	}
	if q.Order = cmp.Or(d.Order, q.Order); q.Order == tables.Unordered {
		q.Order = ""
	}
	q.Breaker = cmp.Or(d.Breaker, q.Breaker, d.DefaultBreaker)
	if q.DeadLetterTo = cmp.Or(d.DeadLetterTo, q.DeadLetterTo); q.DeadLetterTo == tables.Nowhere {
		q.DeadLetterTo = ""
	}
	q.Broadcast = d.Broadcast
	q.Limits, q.PerGroup = d.Limits.Over(q.Limits), d.PerGroup.Over(q.PerGroup)
	return q
}

// Declare stores queues, which come in the order of their names. It writes only what differs, so that a plain
// restart waits for no lock, and one that is cut short keeps what it has done. The bindings come last and together,
// so that no message misses a queue's order, or reaches only some of the queues.
func Declare(ctx context.Context, db *sqldb.DB, all []Declaration) (c tables.Catalogue, err error) {
	write := func(fn func(sqldb.Session) error) error {
		limited, cancel := context.WithTimeout(ctx, sqldb.Timeout)
		defer cancel()
		return db.Write(limited, fn)
	}
	err = write(func(x sqldb.Session) error {
		c, err = addQueues(x, all)
		return err
	})
	changed := slices.DeleteFunc(slices.Clone(all), func(d Declaration) bool {
		return d.over(c.Queues.Get(d.Name)) == c.Queues.Get(d.Name)
	})
	for done := 0; len(changed) > 0 && err == nil; changed = changed[done:] {
		err = write(func(x sqldb.Session) error {
			done, err = storeSettings(x, c, changed[:min(len(changed), settingsBatch)])
			return err
		})
	}
	if err == nil {
		err = write(func(x sqldb.Session) error {
			c, err = bind(x, all)
			return err
		})
	}
	return c, err
}

// addQueues gives each queue its row, which may be that of its former name.
func addQueues(x sqldb.Session, all []Declaration) (c tables.Catalogue, err error) {
	before, err := tables.ReadQueues(x)
	for _, d := range all {
		if err == nil && d.RenamedFrom != "" && before.Current(d.RenamedFrom) != before.Current(d.Name) {
			err = rename(x, d.RenamedFrom, d.Name)
		}
	}
	if err != nil {
		return c, err
	}
	known, err := x.SQL("SELECT {name} FROM ack_queue").Texts()
	if err != nil {
		return c, err
	}
	slices.Sort(known)
	missing := slices.DeleteFunc(slices.Clone(all), func(d Declaration) bool {
		_, found := slices.BinarySearch(known, d.Name)
		return found
	})
	err = insertNew(x, "ack_queue (name)", missing, func(st *sqldb.Statement, d Declaration) { st.Add("(?)", d.Name) })
	if err != nil {
		return c, err
	}
	return tables.ReadCatalogue(x, nil)
}

// insertNew adds those of the rows that a table does not have.
func insertNew[T any](x sqldb.Session, into string, rows []T, write func(*sqldb.Statement, T)) error {
	for chunk := range slices.Chunk(rows, sqldb.BatchRows) {
		st := x.SQL("INSERT {ignore} INTO " + into + " VALUES ")
		sqldb.List(st, chunk, func(row T) { write(st, row) })
		if err := st.Add(" {do nothing}").Exec(); err != nil {
			return err
		}
	}
	return nil
}

// storeSettings returns how many of the first queues it has dealt with. It leaves the time of a rate's next
// message alone, so that no start or change lets a burst through.
func storeSettings(x sqldb.Session, c tables.Catalogue, some []Declaration) (done int, err error) {
	start := time.Now()
	stored, err := tables.LockAndReadQueues(x, each.Map(some, func(d Declaration) string { return d.Name }))
	if err != nil {
		return 0, err
	}
	alike := map[tables.Queue][]string{} // names, by their new settings
	for ; done < len(some) && (done == 0 || time.Since(start) < settingsFor); done++ {
		was := stored.Get(some[done].Name)
		q := some[done].over(was)
		switch {
		case q == was:
			continue
		case was.Order == "" && q.Order != "":
			err = move.BeginOrder(x, c, q)
		case was.Order != "" && q.Order == "":
			err = move.EndOrder(x, q)
		}
		if err != nil {
			return 0, fmt.Errorf("changing the order of the backlog of queue %q: %w", q.Name, err)
		}
		settings := tables.Queue{
			Broadcast: q.Broadcast, Order: q.Order, Limits: q.Limits, PerGroup: q.PerGroup,
			DeadLetterTo: q.DeadLetterTo, Breaker: q.Breaker,
		}
		alike[settings] = append(alike[settings], q.Name)
	}
	for q, names := range alike {
		if err := writeSettings(x, q, names...); err != nil {
			return 0, err
		}
	}
	return done, nil
}

// writeSettings gives queues what a config can say of q.
func writeSettings(x sqldb.Session, q tables.Queue, names ...string) error {
	return x.SQL("UPDATE ack_queue SET ordering = ?, concurrency = ?, rate = ?, rate_per = ?",
		q.Order, q.Concurrency, q.Rate, q.Per.Microseconds()).
		Add(", group_concurrency = ?, group_rate = ?, group_rate_per = ?",
			q.PerGroup.Concurrency, q.PerGroup.Rate, q.PerGroup.Per.Microseconds()).
		Add(", broadcast = ?", q.Broadcast).
		Add(", dead_letter_to = ?", q.DeadLetterTo).
		Add(", breaker = ?, breaker_per_group = ?", q.Breaker.Failures, q.Breaker.PerGroup).
		Add(" WHERE name ?", sqldb.OneOf(names)).Exec()
}

// bind stores the bindings that are missing. One that is retired stays so, and is marked as deployed again.
func bind(x sqldb.Session, all []Declaration) (tables.Catalogue, error) {
	c, err := tables.ReadCatalogue(x, nil)
	unbound := func() []binding { return missingBindings(c, all) }
	if err != nil || len(unbound()) == 0 {
		return c, err
	}
	row := func(st *sqldb.Statement, b binding) {
		text, isPattern := tables.SplitKey(b.key)
		st.Add("(?, ?, ?, {now})", text, isPattern, b.queue)
	}
	if err = insertNew(x, "ack_binding (table_name, pattern, queue, created_at)", unbound(), row); err == nil {
		c, err = tables.ReadCatalogue(x, nil)
	}
	left := unbound()
	for _, b := range left {
		text, isPattern := tables.SplitKey(b.key)
		if err == nil { // a routing key becomes a pattern once a handler takes it for one
			err = x.SQL(`UPDATE ack_binding SET pattern = {greatest}(pattern, ?),
				retired = CASE WHEN retired = 0 THEN 0 ELSE ? END WHERE table_name = ? AND queue = ?`,
				isPattern, tables.Redeployed, text, b.queue).Exec()
		}
	}
	if len(left) == 0 || err != nil {
		return c, err
	}
	return tables.ReadCatalogue(x, nil)
}

type binding struct{ key, queue string }

func missingBindings(c tables.Catalogue, all []Declaration) (missing []binding) {
	for _, d := range all {
		queue := c.Queues.Current(d.Name)
		for _, key := range d.Keys {
			if !c.Bindings.Stores(key, queue) && !c.Bindings.Stores(tables.PatternKey(key), queue) {
				missing = append(missing, binding{key, queue})
			}
		}
	}
	return missing
}
