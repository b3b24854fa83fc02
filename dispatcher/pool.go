package dispatcher

import (
	"fmt"
	"time"

	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// A dispatcher keeps one connection each to renew its lease, to claim and to settle.
	ownConnections = 3
	// How many handlers' transactions run at once on a pool with no limit.
	defaultTxSlots = 16
)

// CheckPool says why a pool of this size, 0 for no limit, is too small for a node.
func CheckPool(size int, transactional bool) error {
	need, more := ownConnections+1, ""
	if transactional {
		need, more = need+1, " and a transactional handler 1"
	}
	if size > 0 && size < need {
		return fmt.Errorf("the pool allows %d connections; raise SetMaxOpenConns to at least %d, of which the engine keeps %d%s",
			size, need, ownConnections, more)
	}
	return nil
}

// openTxPool gives transactions half of the connections that the node leaves. The rest
// are for the host, and for handlers that also query outside their transactions.
func (d *Dispatcher) openTxPool() {
	store, size := d.cfg.Store, d.cfg.Store.PoolSize()
	d.txSlots = max(size-ownConnections, 0) / 2
	if size == 0 {
		d.txSlots, d.txElastic = defaultTxSlots, true
	}
	var longest time.Duration
	for _, q := range d.cfg.Queues {
		longest = max(longest, q.Policy.Timeout)
	}
	limit := max(longest+d.cfg.Lease, longest) // which may overflow
	if store.OneWriter() {                     // whose lock the heartbeat needs too
		d.txSlots, d.txElastic, limit = min(d.txSlots, 1), false, d.cfg.Lease/3
	}
	d.txs = store.TxPool(d.txSlots, limit)
}

// mayTransact reports whether a seat could start one more transaction, after n more of
// its own. Slots are shared as workers are, and where the pool has no limit each seat
// can always have one.
func (d *Dispatcher) mayTransact(s *seat, n int) bool {
	running, free := s.running+n, d.txSlots-d.transacting-n
	if running == 0 {
		return free > 0 || d.txElastic
	}
	return running < greed*free
}

// assisted reports whether the pool can spare a second connection for settling.
func assisted(store *sqldb.DB) bool {
	size := store.PoolSize()
	return !store.OneWriter() && (size == 0 || size > 2*ownConnections)
}
