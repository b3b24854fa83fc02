package dispatcher

import (
	"context"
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
		return fmt.Errorf("the pool allows %d connections; raise SetMaxOpenConns to at least %d, "+
			"of which the engine keeps %d%s", size, need, ownConnections, more)
	}
	return nil
}

// txSlotsFor gives transactions half of the connections that the node leaves. The rest are for the host, and for
// handlers that also query outside their transactions, so at least one of those is never lent.
func txSlotsFor(poolSize int, oneWriter bool) txSlots {
	left := max(poolSize-ownConnections, 0)
	slots := txSlots{size: left / 2, most: max(left-1, 1)}
	if poolSize == 0 {
		slots = txSlots{size: defaultTxSlots}
	}
	if oneWriter {
		slots = txSlots{size: min(slots.size, 1), most: 1}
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
	limit := max(longest+cfg.Lease, longest) // which may overflow
	if size := db.PoolSize(); db.OneWriter() {
		limit = cfg.Lease / 3 // since the heartbeat needs the lock too
	} else if size == 0 || size > 2*ownConnections {
		c.overflow = db.Reserve(cfg.Lease)
	}
	c.txs = db.TxPool(max(slots.size, slots.most), limit)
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
