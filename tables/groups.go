package tables

import (
	"cmp"
	"database/sql"
	"time"

	"github.com/acktable/acktable/tables/sqldb"
)

// GroupRules is what some of a queue's groups have of their own, as ack_queue.group_rules stores it.
type GroupRules int

// Each includes those before it.
const (
	NoRules GroupRules = iota
	SomeRules
	SomeRates
)

// Group is a row of ack_group. A limit that is zero is the queue's PerGroup, and a negative one is none.
type Group struct {
	Name   string
	Paused bool
	Limits
	NextAt sqldb.Time // when its rate next admits a message
}

// HasRule is the condition for the rows of ack_group that a person has set.
const HasRule = "(paused <> 0 OR concurrency <> 0 OR rate <> 0)"

// Over returns the limits that result if l's zeros stand for other's, and its negative values for none.
func (l Limits) Over(other Limits) Limits {
	other.Concurrency = max(cmp.Or(l.Concurrency, other.Concurrency), 0)
	if l.Rate != 0 {
		other.Rate, other.Per = max(l.Rate, 0), l.Per
	}
	return other
}

// LimitsGroups reports whether any of the queue's groups may have to wait.
func (q Queue) LimitsGroups() bool { return q.PerGroup != Limits{} || q.GroupRules != NoRules }

// ShareOf names a group's messages in [Shares].
func (q Queue) ShareOf(group string) string { return q.Keyspace + "\x00" + group }

// ReadGroups reads those rows of a queue's that meet a condition.
func ReadGroups(x sqldb.Session, q Queue, condition string, values ...any) (map[string]Group, error) {
	groups := map[string]Group{}
	st := x.SQL(`SELECT {group_key}, paused, concurrency, rate, rate_per, rate_next_at
		FROM ack_group {by id} WHERE queue = ? AND `, q.Keyspace)
	return groups, st.Add(condition, values...).Each(func(rows *sql.Rows) error {
		var g Group
		err := rows.Scan(&g.Name, &g.Paused, &g.Concurrency, &g.Rate, &g.Per, &g.NextAt)
		g.Per *= time.Microsecond
		groups[g.Name] = g
		return err
	})
}

// GroupHead is the first row that a group has in a stream.
type GroupHead struct {
	Group      string
	DueAt, Now sqldb.Time
}

// GroupHeads lists a stream's groups that come after one, by name. The empty group comes after none.
func GroupHeads(x sqldb.Session, s Stream, after string, limit int) ([]GroupHead, error) {
	return sqldb.Collect(x.GroupsQuery(s.Test, after, limit), func(h *GroupHead) []any {
		return []any{&h.Group, &h.DueAt, &h.Now}
	})
}
