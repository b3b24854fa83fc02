package move

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Join starts a lease under a new node id. It removes what is left of the process's former one, unless that is 0.
func Join(ctx context.Context, conn *sqldb.Conn, name string, serves tables.Serves, former int64) (int64, error) {
	text, err := json.Marshal(serves)
	if err != nil {
		return 0, err
	}
	id := rand.Int64N(1<<53) + 1 // exact as a JSON number
	return id, conn.Write(ctx, func(x sqldb.Session) error {
		if former != 0 {
			if err := forget(x, former); err != nil {
				return err
			}
		}
		err := x.SQL("INSERT INTO ack_node (id, name, serves, lease, expires_at) VALUES (?, ?, ?, ?, {now} + ?)",
			id, name, string(text), conn.Lease.Microseconds(), conn.Lease.Microseconds()).Exec()
		if err != nil {
			return err
		}
		return x.SQL("INSERT INTO ack_claim (node, ids, shares) VALUES (?, '', '')", id).Exec()
	})
}

// Renew extends a lease, even one that has run out, unless it was taken over or its rows were deleted.
func Renew(ctx context.Context, conn *sqldb.Conn, node int64) error {
	return conn.Write(ctx, func(x sqldb.Session) error {
		found, err := x.SQL("UPDATE ack_node SET expires_at = {now} + ? WHERE id = ? AND stopped = 0",
			conn.Lease.Microseconds(), node).Affected()
		switch {
		case err != nil:
			return err
		case found == 0:
			return ErrSuperseded
		}
		return checkClaim(x, node)
	})
}

// Leave ends a lease. Messages whose handlers still run stay held until it would
// have run out, and are then freed without a crash being counted.
func Leave(ctx context.Context, conn *sqldb.Conn, node int64, running sqldb.IDs, shares tables.Shares) error {
	return conn.Write(ctx, func(x sqldb.Session) error {
		if len(running) == 0 {
			return forget(x, node)
		}
		if err := x.SQL("UPDATE ack_node SET stopped = 1 WHERE id = ?", node).Exec(); err != nil {
			return err
		}
		return hold(x, node, running, shares)
	})
}

func forget(x sqldb.Session, node int64) error {
	if err := x.SQL("DELETE FROM ack_node WHERE id = ?", node).Exec(); err != nil {
		return err
	}
	return x.SQL("DELETE FROM ack_claim WHERE node = ?", node).Exec()
}

// Takeover is a node whose lease ran out.
type Takeover struct {
	Name     string
	Stopped  bool // it left in good order
	Messages int
}

// Expired lists the other nodes whose leases have run out, and gives the database's clock unless self has no row.
func Expired(ctx context.Context, conn *sqldb.Conn, self int64) (expired sqldb.IDs, now sqldb.Time, err error) {
	err = conn.Read(ctx, func(x sqldb.Session) error {
		ids, err := sqldb.Collect(x.SQL("SELECT id, {now} FROM ack_node WHERE expires_at < {now} OR id = ?", self),
			func(id *int64) []any { return []any{id, &now} })
		expired = sqldb.NewIDs(ids).Without(sqldb.IDs{self})
		return err
	})
	return expired, now, err
}

// TakeOver frees the messages of those nodes whose leases are still over.
func TakeOver(ctx context.Context, conn *sqldb.Conn, expired sqldb.IDs) (taken []Takeover, err error) {
	for _, node := range expired {
		var one []Takeover
		err = conn.Write(ctx, func(x sqldb.Session) error {
			one, err = takeOver(x, node)
			return err
		})
		if err != nil {
			break
		}
		taken = append(taken, one...)
	}
	return taken, err
}

// takeOver returns nothing if the node has renewed, or another is taking it over.
func takeOver(x sqldb.Session, node int64) ([]Takeover, error) {
	var claim string
	taken, err := sqldb.Collect(x.SQL(`SELECT {name}, stopped, ids FROM ack_node n JOIN ack_claim c ON c.node = n.id
		WHERE n.id = ? AND expires_at < {now} {skip locked}`, node),
		func(t *Takeover) []any { return []any{&t.Name, &t.Stopped, &claim} })
	if err != nil || len(taken) == 0 {
		return nil, err
	}
	held, err := sqldb.ParseIDs(claim)
	if err != nil {
		return nil, err
	}
	if held, err = x.Lock(tables.MessageTable, held); err != nil {
		return nil, err
	}
	taken[0].Messages = len(held)
	if !taken[0].Stopped {
		err := x.Update(tables.MessageTable, held,
			"crashes = CASE WHEN crashes < 100 THEN crashes + 1 ELSE crashes END")
		if err != nil {
			return nil, err
		}
	}
	return taken, forget(x, node)
}

// ErrSuperseded says that a node's lease ran out and its messages were taken over.
var ErrSuperseded = errors.New("this node's lease ran out, and its messages were taken over")
