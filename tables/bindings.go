package tables

import (
	"database/sql"
	"encoding/json"
	"maps"
	"slices"

	"github.com/acktable/acktable/tables/sqldb"
)

// Bindings says which queues a routing key reaches. The zero value has none.
type Bindings struct {
	queues   map[string][]string // by binding key
	keys     map[string][]string // by queue
	patterns []string            // those of the keys that are
	matched  map[string][]string // if there are any, the queues of the routing keys that are known to be in use
	lost     []string            // the queues that have no row in ack_queue
}

// Add binds a queue to a routing key, or to a [PatternKey].
func (b *Bindings) Add(key, queue string) {
	if b.queues == nil {
		b.queues, b.keys = map[string][]string{}, map[string][]string{}
	}
	b.queues[key], b.keys[queue] = withSorted(b.queues[key], queue), withSorted(b.keys[queue], key)
	if _, isPattern := SplitKey(key); isPattern {
		b.patterns = withSorted(b.patterns, key)
	}
}

func withSorted(names []string, name string) []string {
	if at, found := slices.BinarySearch(names, name); !found {
		return slices.Insert(names, at, name)
	}
	return names
}

// Match lists the queues that a routing key reaches, in order and once each.
func (b Bindings) Match(tableName string) []string {
	queues, known := b.matched[tableName]
	if known {
		return queues
	}
	queues = slices.Clip(b.queues[tableName])
	for _, key := range b.patterns {
		if Matches(key, tableName) {
			queues = slices.Compact(slices.Sorted(slices.Values(slices.Concat(queues, b.queues[key]))))
		}
	}
	return slices.Clip(queues)
}

// Has reports whether a routing key reaches a queue.
func (b Bindings) Has(tableName, queue string) bool {
	_, found := slices.BinarySearch(b.Match(tableName), queue)
	return found
}

// Stores reports whether a queue has this very binding key.
func (b Bindings) Stores(key, queue string) bool {
	_, found := slices.BinarySearch(b.queues[key], queue)
	return found
}

// Queues lists the queues that are bound to anything, in order.
func (b Bindings) Queues() []string { return slices.Sorted(maps.Keys(b.keys)) }

// AllKeys lists the binding keys in order, the patterns first.
func (b Bindings) AllKeys() []string { return slices.Sorted(maps.Keys(b.queues)) }

// Keys is AllKeys for one queue.
func (b Bindings) Keys(queue string) []string { return slices.Clip(b.keys[queue]) }

// QueuesWith lists the queues that have a binding key.
func (b Bindings) QueuesWith(key string) []string { return slices.Clip(b.queues[key]) }

// HasPatterns reports whether any binding is one.
func (b Bindings) HasPatterns() bool { return len(b.patterns) > 0 }

// TableNames lists in order the routing keys that a queue is bound to, and those in use that its patterns match.
func (b Bindings) TableNames(queue string) []string {
	if !b.HasPatterns() {
		return b.Keys(queue)
	}
	isPattern := func(key string) bool { return slices.Contains(b.patterns, key) }
	names := slices.DeleteFunc(slices.Clone(b.keys[queue]), isPattern)
	for tableName := range b.matched {
		if b.Has(tableName, queue) {
			names = withSorted(names, tableName)
		}
	}
	return names
}

// OnlyCaught reports whether a routing key reaches queues, but only through catch-alls.
func (b Bindings) OnlyCaught(tableName string) (caught bool) {
	for _, key := range b.patterns {
		if Matches(key, tableName) {
			if caught = FixedWords(key) == 0; !caught {
				break
			}
		}
	}
	return caught && len(b.queues[tableName]) == 0
}

// Lost lists the bound queues whose settings someone has deleted.
func (b Bindings) Lost() []string { return b.lost }

// LostQueue reports whether a routing key reaches one of those.
func (b Bindings) LostQueue(tableName string) bool {
	return slices.ContainsFunc(b.lost, func(queue string) bool { return b.Has(tableName, queue) })
}

// MarshalJSON writes the form that ack_node keeps: the queues of each binding key.
func (b Bindings) MarshalJSON() ([]byte, error) { return json.Marshal(b.queues) }

// UnmarshalJSON reads it.
func (b *Bindings) UnmarshalJSON(text []byte) error {
	var stored map[string][]string
	err := json.Unmarshal(text, &stored)
	for key, queues := range stored {
		for _, queue := range queues {
			b.Add(key, queue)
		}
	}
	return err
}

// readBindings reads those that some routing keys may match, or all if it is given none.
func readBindings(x sqldb.Session, tableNames []string) (Bindings, error) {
	b, err := ReadBindingRows(x, "retired = 0", tableNames)
	if err != nil || !b.HasPatterns() {
		return b, err
	}
	if tableNames == nil {
		tableNames, err = TableNamesInUse(x)
	}
	matched := make(map[string][]string, len(tableNames))
	for _, tableName := range tableNames {
		matched[tableName] = b.Match(tableName)
	}
	b.matched = matched
	return b, err
}

// ReadBindingRows reads those that meet a condition. Given routing keys, it reads only theirs and the patterns.
func ReadBindingRows(x sqldb.Session, condition string, tableNames []string) (bindings Bindings, err error) {
	read := `SELECT {table_name}, pattern, {queue}, (SELECT 1 FROM ack_queue q WHERE q.name = b.queue) IS NULL
		FROM ack_binding b WHERE ` + condition
	st := x.SQL(read)
	if tableNames != nil {
		st.Add(" AND table_name ? UNION ALL "+read+" AND pattern = 1", sqldb.OneOf(tableNames))
	}
	err = st.Each(func(rows *sql.Rows) error {
		var (
			key, queue      string
			isPattern, lost bool
		)
		err := rows.Scan(&key, &isPattern, &queue, &lost)
		if isPattern {
			key = PatternKey(key)
		}
		if bindings.Add(key, queue); lost {
			bindings.lost = withSorted(bindings.lost, queue)
		}
		return err
	})
	return bindings, err
}

// TableNamesInUse lists the routing keys that ack_message has, in order.
func TableNamesInUse(x sqldb.Session) (tableNames []string, err error) {
	heads, err := AllHeads(x, nil)
	for _, head := range heads {
		tableNames = withSorted(tableNames, head.TableName)
	}
	return tableNames, err
}
