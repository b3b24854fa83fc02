package report

import (
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// A survey lists this many of a queue's held groups.
const listedGroups = 100

// Outages is those of one queue that people should know of.
type Outages struct {
	Whole      *tables.Outage   // nil unless it has an alarm or is held
	Groups     []*tables.Outage // the ones that have been held the longest
	HeldGroups int
	Now        sqldb.Time
}

// addHeldGroups counts as paused those that their breakers hold, or are letting go.
func addHeldGroups(x sqldb.Session, q tables.Queue, groups map[string]tables.Group) error {
	scopes, err := x.SQL("SELECT {scope} FROM ack_outage WHERE queue = ? AND scope <> '' AND held_at + ramp_end > 0",
		q.Keyspace).Texts()
	for _, scope := range scopes {
		groups[tables.Scope(scope).Group()] = tables.Group{Paused: true}
	}
	return err
}

// readOutages returns them by queue. A hold does not count once its breaker has been removed.
func readOutages(x sqldb.Session, queues tables.Queues) (map[string]Outages, error) {
	all := map[string]Outages{}
	for name, q := range queues {
		if q.Trouble == tables.Healthy {
			continue
		}
		o, err := outagesOf(x, queues.Get(name))
		if all[name] = o; err != nil {
			return nil, err
		}
	}
	return all, nil
}

func outagesOf(x sqldb.Session, q tables.Queue) (o Outages, err error) {
	found, err := tables.OutagesOf(x, q, []tables.Scope{tables.WholeQueue})
	if whole := found[tables.WholeQueue]; whole != nil {
		if !q.Breaker.Guards(tables.WholeQueue) {
			whole.HeldAt = 0
		}
		if whole.HeldAt != 0 || whole.Alarm != "" {
			o.Whole = whole
		}
	}
	if err == nil {
		o.Now, err = x.Now()
	}
	if err != nil || q.Breaker.Failures <= 0 || !q.Breaker.PerGroup {
		return o, err
	}
	const held = "queue = ? AND held_at > 0 AND scope <> ''"
	if o.Groups, err = tables.ReadOutages(x, held+" ORDER BY held_at LIMIT ?", q.Keyspace, listedGroups); err == nil {
		err = x.SQL("SELECT COUNT(*) FROM ack_outage WHERE "+held, q.Keyspace).Scan(&o.HeldGroups)
	}
	return o, err
}
