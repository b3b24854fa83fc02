package tables

import (
	"database/sql"
	"encoding/json"
	"maps"
	"slices"

	"github.com/acktable/acktable/tables/sqldb"
)

// Bindings says which queues a routing key reaches. Only its methods know how a key matches.
// The zero value has none.
type Bindings struct {
	queues     map[string][]string // by routing key
	tableNames map[string][]string // by queue
	lost       []string            // the queues that have no row in ack_queue
}

// Add binds a queue to a routing key.
func (b *Bindings) Add(tableName, queue string) {
	if b.queues == nil {
		b.queues, b.tableNames = map[string][]string{}, map[string][]string{}
	}
	b.queues[tableName] = withSorted(b.queues[tableName], queue)
	b.tableNames[queue] = withSorted(b.tableNames[queue], tableName)
}

func withSorted(names []string, name string) []string {
	if at, found := slices.BinarySearch(names, name); !found {
		return slices.Insert(names, at, name)
	}
	return names
}

// Match lists the queues that a routing key reaches, in order.
func (b Bindings) Match(tableName string) []string { return slices.Clip(b.queues[tableName]) }

// Has reports whether a routing key reaches a queue.
func (b Bindings) Has(tableName, queue string) bool {
	_, found := slices.BinarySearch(b.queues[tableName], queue)
	return found
}

// Queues lists the queues that are bound to anything, in order.
func (b Bindings) Queues() []string { return slices.Sorted(maps.Keys(b.tableNames)) }

// AllTableNames lists the routing keys that anything is bound to, in order.
func (b Bindings) AllTableNames() []string { return slices.Sorted(maps.Keys(b.queues)) }

// TableNames lists the routing keys that a queue is bound to, in order.
func (b Bindings) TableNames(queue string) []string { return slices.Clip(b.tableNames[queue]) }

// Lost lists the bound queues whose settings someone has deleted.
func (b Bindings) Lost() []string { return b.lost }

// LostQueue reports whether a routing key reaches one of those.
func (b Bindings) LostQueue(tableName string) bool {
	return slices.ContainsFunc(b.lost, func(queue string) bool { return b.Has(tableName, queue) })
}

// MarshalJSON writes the form that ack_node keeps: the queues of each routing key.
func (b Bindings) MarshalJSON() ([]byte, error) { return json.Marshal(b.queues) }

// UnmarshalJSON reads it.
func (b *Bindings) UnmarshalJSON(text []byte) error {
	var stored map[string][]string
	err := json.Unmarshal(text, &stored)
	for tableName, queues := range stored {
		for _, queue := range queues {
			b.Add(tableName, queue)
		}
	}
	return err
}

// readBindings reads those that some routing keys match, or all if it is given none.
func readBindings(x sqldb.Session, tableNames []string) (bindings Bindings, err error) {
	st := x.SQL(`SELECT {table_name}, {queue}, (SELECT 1 FROM ack_queue q WHERE q.name = b.queue) IS NULL
		FROM ack_binding b WHERE retired = 0`)
	if tableNames != nil {
		st.Add(" AND table_name ?", sqldb.OneOf(tableNames))
	}
	err = st.Each(func(rows *sql.Rows) error {
		var (
			tableName, queue string
			lost             bool
		)
		err := rows.Scan(&tableName, &queue, &lost)
		if bindings.Add(tableName, queue); lost {
			bindings.lost = withSorted(bindings.lost, queue)
		}
		return err
	})
	return bindings, err
}
