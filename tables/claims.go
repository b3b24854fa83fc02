package tables

import (
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/acktable/acktable/tables/sqldb"
)

// Claims is the state of the other nodes' claims.
type Claims struct {
	Nodes  int
	IDs    sqldb.IDs
	Shares Shares
}

// ReadClaims reads the claims of every node but one, and the database's clock.
func ReadClaims(x sqldb.Session, except int64) (others Claims, now sqldb.Time, err error) {
	others.Shares = Shares{}
	st := x.SQL("SELECT node, CASE WHEN node = ? THEN '' ELSE {ids} END, {shares}, {now} FROM ack_claim", except).
		Latest()
	err = st.Each(func(rows *sql.Rows) error {
		var (
			node   int64
			text   string
			shares []byte
		)
		if err := rows.Scan(&node, &text, &shares, &now); err != nil || node == except {
			return err
		}
		ids, err := sqldb.ParseIDs(text)
		var own Shares
		if err == nil && len(shares) > 0 {
			err = json.Unmarshal(shares, &own)
		}
		for keyspace, n := range own {
			others.Shares[keyspace] += n
		}
		others.Nodes++
		others.IDs = append(others.IDs, ids...)
		return err
	})
	others.IDs = sqldb.NewIDs(others.IDs)
	return others, now, err
}

// Shares counts a node's messages: by a limited queue's keyspace and by [Queue.ShareOf] until their handlers return,
// and by a unique key's [Hold.Share] until their results are recorded. It is part of the node's claim.
type Shares map[string]int

// Node is a consuming process, under one lease.
type Node struct {
	ID     int64
	Name   string
	Serves Serves
	// Outdated says that it runs the first release, which stores no lease.
	Outdated bool
}

// Serves is what a node consumes.
type Serves struct {
	Pollers  []int    `json:"pollers"`
	Bindings Bindings `json:"bindings"`
}

// ReadNodes lists the nodes whose leases hold.
func ReadNodes(x sqldb.Session) ([]Node, error) {
	type row struct {
		Node
		serves []byte
	}
	rows, err := sqldb.Collect(
		x.SQL(`SELECT id, {name}, {serves}, lease = 0 FROM ack_node
			WHERE expires_at >= {now} AND stopped = 0 ORDER BY name`),
		func(r *row) []any { return []any{&r.ID, &r.Name, &r.serves, &r.Outdated} })
	nodes := make([]Node, len(rows))
	for i, r := range rows {
		if err := json.Unmarshal(r.serves, &r.Serves); err != nil {
			return nil, fmt.Errorf("node %q: %w", r.Name, err)
		}
		nodes[i] = r.Node
	}
	return nodes, err
}
