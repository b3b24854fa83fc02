package dispatcher

import (
	"context"
	"time"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables/sqldb"
)

// A dispatcher keeps one connection each to renew its lease, to claim and to settle.
const ownConnections = 3

// CheckPool says why a pool of this size, 0 for no limit, is too small for a node.
func CheckPool(size int, transactional bool) error {
	need, more := ownConnections+1, ""
	if transactional {
		need, more = need+1, " and a transactional handler 1"
	}
	if size > 0 && size < need {
		return fault.Invalid.Errorf("the pool allows %d connections; raise SetMaxOpenConns to at least %d, "+
			"of which the engine keeps %d%s", size, need, ownConnections, more)
	}
	return nil
}

// txSlotsFor gives transactions half of the connections that the node leaves. The rest are for the host, and for
// handlers that also query outside their transactions, so at least one of those is never lent.
func txSlotsFor(c sqldb.Capacity) txSlots {
	left := max(c.Conns-ownConnections, 0)
	slots := txSlots{size: left / 2, most: max(left-1, 1)}
	if c.Conns == 0 {
		slots = txSlots{size: c.LongTxs}
	}
	if c.Writers > 0 {
		slots = txSlots{size: min(slots.size, c.Writers), most: c.Writers}
	}
	return slots
}

// connections is what a node takes from the host's pool.
type connections struct {
	lease, claim, settle *sqldb.Conn
	overflow             *sqldb.Conn // a second for settling; nil if the pool cannot spare it
	txs                  *sqldb.TxPool
}

func connect(cfg Config, slots txSlots) connections {
	db := cfg.Store
	c := connections{lease: db.Reserve(cfg.Lease), claim: db.Reserve(cfg.Lease), settle: db.Reserve(cfg.Lease)}
	var longest time.Duration
	for _, q := range cfg.Queues {
		longest = max(longest, q.Policy.Timeout)
	}
	if room := db.Capacity(); room.Writers != 1 && (room.Conns == 0 || room.Conns > 2*ownConnections) {
		c.overflow = db.Reserve(cfg.Lease)
	}
	c.txs = db.TxPool(max(slots.size, slots.most), longest, cfg.Lease)
	return c
}

// any is the lease's connection or, if handlers have taken its place in the pool, another.
func (c connections) any() *sqldb.Conn {
	for _, conn := range []*sqldb.Conn{c.lease, c.settle, c.claim} {
		if conn.Ready() {
			return conn
		}
	}
	return c.lease
}

func (c connections) keepAlive(ctx context.Context) error {
	if err := c.claim.KeepAlive(ctx); err != nil {
		return err
	}
	return c.settle.KeepAlive(ctx)
}

func (c connections) close() {
	c.lease.Close()
	c.claim.Close()
	c.settle.Close()
	c.txs.Close()
}
