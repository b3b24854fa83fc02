package move

import (
	"maps"
	"slices"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// One statement names at most this many keys.
	mostKeys = 4000
	// A transaction passes a key on at most this often, past messages that have gone.
	advanceRounds = 20
)

// departure is a message that has left an ordered queue. Its JSON is stored in ack_recheck.
type departure struct {
	Key    string `json:"key"`
	ID     int64  `json:"id,omitempty"`
	Parked bool   `json:"parked,omitempty"` // so it was a waiter
	Unsure bool   `json:"unsure,omitempty"` // it may still hold its key, as a dead letter does
}

// freeKeys lets the next message of each finished key run. What it cannot do at once it leaves to [Recheck].
func freeKeys(x sqldb.Session, f *finish) error {
	now, later := map[string][]departure{}, map[string][]departure{}
	var returned []int64
	for _, e := range f.endings {
		if !e.Ordered {
			continue
		}
		d, queue := departure{e.Key, e.ID, e.Parked(), e.Result.Outcome == tables.Dead || e.ID == 0}, e.Result.Queue
		if e.Later {
			later[queue] = append(later[queue], d)
		} else {
			now[queue], returned = append(now[queue], d), append(returned, e.ID)
		}
	}
	if len(now) > 0 {
		a, err := newAdvance(x, 0, nil)
		a.running = a.running.Without(sqldb.NewIDs(returned))
		for queue, departures := range now {
			if err == nil {
				departures, _, err = a.run(queue, departures)
				later[queue] = append(later[queue], departures...)
			}
		}
		if f.Woken = withStream(f.Woken, a.woken...); err != nil {
			return err
		}
	}
	for queue, departures := range later {
		f.Recheck = f.Recheck || len(departures) > 0
		if err := noteDepartures(x, queue, f.node, departures); err != nil {
			return err
		}
	}
	return nil
}

// Abandon does what follows when dead letters are discarded: their keys are freed, and their runs end.
func Abandon(x sqldb.Session, c tables.Catalogue, letters []*tables.Message) error {
	f := &finish{endings: each.Map(letters, func(m *tables.Message) Ending {
		q, gone := c.Queues.Get(m.Queue), *m
		gone.ID, gone.Ordered = 0, q.Order != "" && m.Key != ""
		return Ending{Message: &gone, Result: Result{Queue: q.Name, Outcome: tables.Discarded}}
	})}
	return f.follow(x)
}

// advance passes keys on to their waiters.
type advance struct {
	x       sqldb.Session
	queues  tables.Queues
	running sqldb.IDs // an early ack or a cancel leaves a handler running, which keeps its key
	woken   []tables.Stream
}

// newAdvance takes a node's word for what it holds, since its stored claim may name more.
func newAdvance(x sqldb.Session, node int64, held sqldb.IDs) (a advance, err error) {
	var claims tables.Claims
	if a.queues, err = tables.ReadQueues(x); err == nil {
		claims, _, err = tables.ReadClaims(x, node)
	}
	a.x, a.running = x, sqldb.NewIDs(append(claims.IDs, held...))
	return a, err
}

// run returns the departures to look at again, and whether that is because another transaction has the queue.
func (a *advance) run(queue string, all []departure) (again []departure, busy bool, err error) {
	q := a.queues.Get(queue)
	if q.Order == "" {
		return nil, false, nil
	}
	if locked, err := tables.LockQueues(a.x, []string{q.Name}, sqldb.SkipLock); !locked || err != nil {
		return all, true, err
	}
	again, all = each.Split(all, func(d departure) bool { return a.running.Has(d.ID) && !d.Parked })
	for departures := range slices.Chunk(all, mostKeys) {
		keys, err := a.dropPlaces(q, departures)
		if err == nil {
			keys, err = a.moveOn(q, keys)
		}
		if err != nil {
			return nil, false, err
		}
		again = append(again, each.Map(keys, func(key string) departure { return departure{Key: key} })...)
	}
	return again, false, nil
}

// dropPlaces is the short way for a waiter, and for the usual key, which has no waiters.
// It returns the keys that need a closer look.
func (a *advance) dropPlaces(q tables.Queue, departures []departure) (keys []string, err error) {
	const fewest = 16 // that are worth two more statements
	var waiters, holders []int64
	for _, d := range departures {
		if keys = append(keys, d.Key); d.Parked {
			waiters = append(waiters, d.ID)
		} else if !d.Unsure {
			holders = append(holders, d.ID)
		}
	}
	slices.Sort(keys)
	if keys = slices.Compact(keys); len(waiters) > 0 {
		places, err := a.x.SQL("SELECT id FROM ack_turn {by waiter} WHERE ? AND queue = ?",
			sqldb.IDIn{Column: "message_id", IDs: sqldb.NewIDs(waiters)}, q.Keyspace).IDs()
		if err == nil {
			_, err = a.x.Remove(waiterTable, places)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(holders) < fewest {
		return keys, nil
	}
	waited, err := a.x.SQL("SELECT {biz_key} FROM ack_turn {by waited key} WHERE queue = ? AND biz_key ? LIMIT ?",
		q.Keyspace, sqldb.OneOf(keys), 4*len(keys)).Texts()
	if err != nil || len(waited) == 4*len(keys) {
		return keys, err
	}
	slices.Sort(waited)
	waited, lone := each.Split(keys, func(key string) bool {
		_, found := slices.BinarySearch(waited, key)
		return found
	})
	if len(lone) == 0 {
		return keys, nil
	}
	freed, err := a.x.SQL("DELETE FROM ack_key WHERE queue = ? AND biz_key ? AND ?",
		q.Keyspace, sqldb.OneOf(lone), sqldb.IDIn{Column: "message_id", IDs: sqldb.NewIDs(holders)}).Affected()
	if freed < len(lone) {
		return keys, err
	}
	return waited, err
}

// moveOn gives each key whose holder has finished to its first waiter. It returns those that it could not.
func (a *advance) moveOn(q tables.Queue, keys []string) (again []string, err error) {
	parked := map[int64]string{}
	for round := 0; len(keys) > 0 && round < advanceRounds; round++ {
		holders, err := tables.ReadHolders(a.x, a.queues, q, "k.biz_key ?", sqldb.OneOf(keys))
		if err != nil {
			return nil, err
		}
		var finished []tables.Holder
		for _, h := range holders {
			switch {
			case h.Parked():
				parked[h.ID] = h.Key
			case h.Finished(q) && a.running.Has(h.ID):
				again = append(again, h.Key)
			case h.Finished(q):
				finished = append(finished, h)
			}
		}
		if keys, err = a.promote(q, finished); err != nil {
			return nil, err
		}
	}
	woken, missed, err := release(a.x, slices.Sorted(maps.Keys(parked)), sqldb.SkipLock)
	a.woken = withStream(a.woken, woken...)
	return slices.Concat(again, keys, each.Map(missed, func(id int64) string { return parked[id] })), err
}

// promote replaces finished holders with their first waiters, and returns the keys that have one.
func (a *advance) promote(q tables.Queue, finished []tables.Holder) ([]string, error) {
	if len(finished) == 0 {
		return nil, nil
	}
	keys := each.Map(finished, func(h tables.Holder) string { return h.Key })
	err := a.x.SQL("DELETE FROM ack_key WHERE queue = ? AND biz_key ?", q.Keyspace, sqldb.OneOf(keys)).Exec()
	places := sqldb.NewIDs(each.Map(finished, func(h tables.Holder) int64 { return h.Next })).Without(sqldb.IDs{0})
	if err != nil || len(places) == 0 {
		return nil, err
	}
	next, err := sqldb.Collect(a.x.SQL("SELECT {biz_key}, {uid}, message_id FROM ack_turn WHERE ?",
		waiterTable.Has(places)),
		func(m *tables.Message) []any { return []any{&m.Key, &m.UID, &m.ID} })
	if err != nil {
		return nil, err
	}
	if _, err := a.x.Remove(waiterTable, places); err != nil {
		return nil, err
	}
	o := keyOrder{keyspace: q.Keyspace, newHolders: each.Pointer(next)}
	return tables.KeysOf(o.newHolders), o.save(a.x)
}
