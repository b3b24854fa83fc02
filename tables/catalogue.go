package tables

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables/sqldb"
)

// Catalogue is which queues exist, and what they are bound to.
type Catalogue struct {
	Bindings Bindings
	Queues   Queues
}

// Of lists the queues that a message is still to reach.
func (c Catalogue) Of(m *Message) []string {
	if m.Queue != "" {
		return []string{c.Queues.Current(m.Queue)}
	}
	if m.SkipQueues == "" {
		return c.Bindings.Match(m.TableName)
	}
	skipped := each.Map(m.Skipped(), c.Queues.Current)
	return slices.DeleteFunc(slices.Clone(c.Bindings.Match(m.TableName)), func(queue string) bool {
		return slices.Contains(skipped, queue)
	})
}

// Skipped lists the queues that an unrouted message is withdrawn from.
func (m *Message) Skipped() (queues []string) {
	_ = json.Unmarshal([]byte(m.SkipQueues), &queues) // none if it is empty
	return queues
}

// The values of ack_binding.retired, besides 0.
const (
	Retired    = 1
	Redeployed = 2 // and a process has since started with its handler
)

// Order is whether a queue runs one message per business key at a time.
type Order string

// The values of ack_queue.ordering, which is empty for no order.
const (
	ByKey        Order = "by_key"
	ByKeyCarryOn Order = "by_key_carry_on" // past dead letters
	Unordered    Order = "none"            // only in a config
)

// Limits bound a queue or a group across all nodes. Zero is no limit.
type Limits struct {
	Concurrency int
	Rate        int
	Per         time.Duration
}

// Queue is a row of ack_queue.
type Queue struct {
	Name      string
	Keyspace  string // its first name, under which its keys stay
	RenamedTo string
	Order     Order
	Paused    bool
	Broadcast bool
	Limits

	PerGroup     Limits
	GroupRules   GroupRules
	GroupChanges int64

	DeadLetterTo string // a routing key
	Breaker      Breaker
	Trouble      Trouble
}

// Nowhere is a DeadLetterTo that only a config has.
const Nowhere = "none"

// Queues holds the queues that differ from the default in any way.
type Queues map[string]Queue

// Current follows a rename.
func (qs Queues) Current(name string) string { return cmp.Or(qs[name].RenamedTo, name) }

// Get returns the queue that has, or once had, this name.
func (qs Queues) Get(name string) Queue {
	q := qs[qs.Current(name)]
	q.Name = qs.Current(name)
	q.Keyspace = cmp.Or(q.Keyspace, q.Name)
	return q
}

// Names lists a queue's name and then its former ones, which its older rows keep.
func (qs Queues) Names(name string) []string {
	names := []string{qs.Current(name)}
	if qs[names[0]].Keyspace == "" { // it has never been renamed
		return names
	}
	for _, q := range qs {
		if q.RenamedTo == names[0] {
			names = append(names, q.Name)
		}
	}
	return names
}

// ReadCatalogue reads the bindings of every routing key if it is given none.
func ReadCatalogue(x sqldb.Session, tableNames []string) (c Catalogue, err error) {
	if c.Bindings, err = readBindings(x, tableNames); err == nil {
		c.Queues, err = ReadQueues(x)
	}
	return c, err
}

// ReadQueues reads the queues that differ from the default.
func ReadQueues(x sqldb.Session) (Queues, error) {
	return readQueues(x, `keyspace <> '' OR renamed_to <> '' OR ordering <> '' OR dead_letter_to <> '' OR breaker <> 0
		OR paused + broadcast + group_changes + concurrency + rate + group_concurrency + group_rate + outage > 0`)
}

// LockAndReadQueues is [LockQueues] for a caller that will change their settings.
func LockAndReadQueues(x sqldb.Session, names []string) (Queues, error) {
	return readQueues(x, "name ? ORDER BY name {locked}", sqldb.OneOf(names))
}

func readQueues(x sqldb.Session, condition string, values ...any) (Queues, error) {
	queues := Queues{}
	st := x.SQL(`SELECT {name}, {keyspace}, {renamed_to}, {ordering}, paused, broadcast,
		concurrency, rate, rate_per,
		group_concurrency, group_rate, group_rate_per, group_rules, group_changes, {dead_letter_to},
		breaker, breaker_per_group, outage
		FROM ack_queue {by id} WHERE `)
	return queues, st.Add(condition, values...).Each(func(rows *sql.Rows) error {
		var q Queue
		err := rows.Scan(&q.Name, &q.Keyspace, &q.RenamedTo, &q.Order, &q.Paused, &q.Broadcast,
			&q.Concurrency, &q.Rate, &q.Per,
			&q.PerGroup.Concurrency, &q.PerGroup.Rate, &q.PerGroup.Per, &q.GroupRules, &q.GroupChanges,
			&q.DeadLetterTo, &q.Breaker.Failures, &q.Breaker.PerGroup, &q.Trouble)
		q.Per *= time.Microsecond
		q.PerGroup.Per *= time.Microsecond
		queues[q.Name] = q
		return err
	})
}

// MustExist returns the queue that has or had a name, or an error that lists the others.
func MustExist(x sqldb.Session, c Catalogue, name string) (Queue, error) {
	if err := CheckName("the queue name", name); err != nil {
		return Queue{}, err
	}
	found, err := x.SQL("SELECT {name} FROM ack_queue WHERE name = ?", name).Texts()
	if err == nil && len(found) == 0 {
		err = fault.NoQueue.Errorf("there is no queue %q; the queues are %.2000s, "+
			"each from the first Start of its handler", name, fmt.Sprintf("%q", c.Bindings.Queues()))
	}
	return c.Queues.Get(name), err
}

// LockQueues takes the rows that serialise a queue's order, limits, unique keys and backfill, and
// reports whether it got them all.
func LockQueues(x sqldb.Session, names []string, how sqldb.Locking) (bool, error) {
	st := x.SQL("SELECT {name} FROM ack_queue WHERE name ? ORDER BY name"+string(how), sqldb.OneOf(names))
	got, err := st.Texts()
	return len(got) == len(names), err
}

// Ordered returns those of the queues that are.
func (c Catalogue) Ordered(queues []string) []string {
	return slices.DeleteFunc(slices.Clone(queues), func(name string) bool { return c.Queues[name].Order == "" })
}

// Keyspace returns the name under which a scope's idempotency keys are stored, in a transaction that will write.
func Keyspace(x sqldb.Session, scope string) (string, error) {
	if err := x.BeginByWriting(); err != nil {
		return "", err
	}
	queues, err := ReadQueues(x)
	return queues.Get(scope).Keyspace, err
}

// Linked returns the routing keys and ordered queues that a routing key's order depends on.
func (c Catalogue) Linked(tableName string) (tableNames, queues []string) {
	tableNames = []string{tableName}
	for i := 0; i < len(tableNames); i++ {
		for _, queue := range c.Ordered(c.Bindings.Match(tableNames[i])) {
			if slices.Contains(queues, queue) {
				continue
			}
			queues = append(queues, queue)
			for _, name := range c.Bindings.TableNames(queue) {
				if !slices.Contains(tableNames, name) {
					tableNames = append(tableNames, name)
				}
			}
		}
	}
	slices.Sort(queues)
	return tableNames, queues
}
