package move

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Pick is rows that a scan found in one stream, wanted for one queue.
type Pick struct {
	tables.Stream
	For       string
	Rows      []tables.Position
	Broadcast bool // the queue is one
	Sequenced bool // they come from a Sequencing

	Picked
}

// Picked is what a claim made of a pick.
type Picked struct {
	Got     []*tables.Message // in the order of Rows; a Body over the size limit is not loaded
	Sent    int               // to all processes, in place of being got
	Cut     bool              // rows were left behind, to be picked again
	Wait    time.Duration     // until the queue may have room for them
	Unbound bool              // all were left, since the queue's binding is retired
	Ordered bool              // all were left, since they need a Sequencing

	// Held is the groups whose rows were left, each with the time until it may have room.
	Held         map[string]time.Duration
	GroupChanges int64 // the queue's, by which they were held
}

func (p *Picked) hold(group string, wait time.Duration) {
	if p.Held == nil {
		p.Held = map[string]time.Duration{}
	}
	p.Held[group] = wait
}

// Claim is one request for messages.
type Claim struct {
	Node    int64
	Held    sqldb.IDs // what the node still holds from earlier claims
	Shares  tables.Shares
	Picks   []*Pick
	MaxBody int

	// Set by Take.
	Now     sqldb.Time
	Others  tables.Claims
	Changed int // rows that it ended or moved in place of running them
	Routed
}

// Take gives the node those picked rows that no other node holds and that are admitted, and routes them.
//
// It writes no message row, only the node's row in ack_claim. That is safe because
// it locks the rows before it reads the claims: whoever claimed one earlier held
// the same lock until its claim had committed.
func Take(ctx context.Context, conn *sqldb.Conn, claim *Claim) error {
	return conn.Write(ctx, func(x sqldb.Session) error {
		claim.Routed, claim.Changed = Routed{}, 0
		a := &admission{x: x, Claim: claim}
		steps := []func() error{
			a.lockRows, a.lockQueues, a.readBreakers, a.takeFree, a.collapse, a.admit, a.route,
			a.noteCaught, a.broadcast, a.record,
		}
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	})
}

// admission is a claim's transaction.
type admission struct {
	*Claim
	x         sqldb.Session
	rows      map[int64]*tables.Message
	catalogue tables.Catalogue
	gates     map[string]*gate // by queue
	shares    tables.Shares    // the node's, with what it is taking
	unsure    map[int64]bool   // see [collapse]
	parked    map[*tables.Message]verdict
}

// lockRows reads the bindings after the rows, so it sees every binding that is older
// than a message, including those of queues that this process has never heard of.
func (a *admission) lockRows() (err error) {
	var (
		picked     []int64
		tableNames []string
	)
	for _, pick := range a.Picks {
		picked, tableNames = append(picked, tables.IDsAt(pick.Rows)...), append(tableNames, pick.TableName)
	}
	a.rows, err = tables.LockRows(a.x, sqldb.NewIDs(picked), a.MaxBody, sqldb.SkipLock)
	if len(a.rows) > 0 && err == nil {
		a.catalogue, err = tables.ReadCatalogue(a.x, tableNames)
	}
	return err
}

// takeFree gives each pick its rows that are free and unchanged since the scan.
func (a *admission) takeFree() (err error) {
	if a.Others, a.Now, err = tables.ReadClaims(a.x, a.Node); err != nil {
		return err
	}
	bytes, found := 0, len(a.rows) > 0
	for _, pick := range a.Picks {
		if pick.Picked = (Picked{}); pick.Queue == "" && found {
			bound := a.catalogue.Bindings.Match(pick.TableName)
			pick.Unbound = !slices.Contains(bound, pick.For)
			pick.Ordered = len(a.catalogue.Ordered(bound)) > 0 && (!pick.Sequenced || len(bound) > 1)
		}
		if a.catalogue.Bindings.LostQueue(pick.TableName) { // whose order and limits are unknown until an audit
			pick.Picked = Picked{Cut: true, Wait: concurrencyWait}
			continue
		}
		for _, at := range pick.Rows {
			m := a.rows[at.ID]
			if pick.Unbound || pick.Ordered || m == nil || m.DueAt != at.DueAt || m.Stream() != pick.Stream ||
				a.Others.IDs.Has(m.ID) {
				continue
			}
			if m.Unloaded(a.MaxBody) {
				if pick.Cut = bytes > 0 && bytes+m.Size > tables.ClaimBytes; pick.Cut {
					break
				}
				bytes += m.Size
			}
			pick.Got = append(pick.Got, m)
			delete(a.rows, m.ID)
			m.ClaimedAt = a.Now
		}
	}
	return fillUIDs(a.x, a.got())
}

func (a *admission) collapse() error {
	c := collapse{x: a.x, catalogue: a.catalogue, maxBody: a.MaxBody, node: a.Node, held: a.Held}
	if err := c.run(a.got()); err != nil || c.ended == nil {
		return err
	}
	for _, pick := range a.Picks {
		pick.Got = slices.DeleteFunc(pick.Got, func(m *tables.Message) bool { return c.ended[m.ID] })
	}
	a.unsure, a.Woken, a.Changed = c.unsure, c.woken, len(c.ended)
	return nil
}

// route makes each row that has no queue yet a message of its pick's queue, and gives every other bound queue a copy.
// With one bound queue it writes nothing, unless later repeats must see that the message has been taken.
func (a *admission) route() error {
	if err := tables.LoadBodies(a.x, a.got(), a.MaxBody); err != nil {
		return err
	}
	r := NewRouter(a.x, a.MaxBody)
	r.Routed = a.Routed
	for _, pick := range a.Picks {
		if pick.Queue != "" {
			continue
		}
		pick.Got = slices.DeleteFunc(pick.Got, func(m *tables.Message) bool {
			queues := a.catalogue.Of(m)
			ours := slices.Contains(queues, pick.For)
			if !ours || len(queues) > 1 || m.UniqueKey != "" {
				r.send(m, queues, pick.For)
			}
			return !ours
		})
	}
	var err error
	a.Routed, err = r.Flush()
	return err
}

// record parks what must wait, charges the rates and stores the node's claim.
func (a *admission) record() error {
	byVerdict := map[verdict][]int64{}
	for _, pick := range a.Picks {
		pick.Got = slices.DeleteFunc(pick.Got, func(m *tables.Message) bool {
			v, parked := a.parked[m]
			if parked {
				byVerdict[v] = append(byVerdict[v], m.ID)
			}
			return parked
		})
	}
	for v, ids := range byVerdict {
		if err := park(a.x, sqldb.NewIDs(ids), v.reason, a.Now.Add(v.wait)); err != nil {
			return err
		}
	}
	for _, g := range a.gates {
		if err := g.charge(a.x); err != nil {
			return err
		}
	}
	return hold(a.x, a.Node, sqldb.NewIDs(slices.Concat(a.Held, tables.IDsOf(a.got()))), a.shares)
}

func (claim *Claim) got() []*tables.Message {
	return slices.Concat(each.Map(claim.Picks, func(p *Pick) []*tables.Message { return p.Got })...)
}

// Others reads what the other nodes hold, to spare a claim rows that it cannot get.
func Others(ctx context.Context, conn *sqldb.Conn, node int64) (others tables.Claims, err error) {
	err = conn.Read(ctx, func(x sqldb.Session) error {
		others, _, err = tables.ReadClaims(x, node)
		return err
	})
	return others, err
}

// hold replaces the node's whole claim. So it also frees what an earlier claim
// took without the node knowing, when a COMMIT landed but its reply was lost.
func hold(x sqldb.Session, node int64, ids sqldb.IDs, shares tables.Shares) error {
	var text []byte
	if len(shares) > 0 {
		text, _ = json.Marshal(shares)
	}
	found, err := x.SQL("UPDATE ack_claim SET ids = ?, shares = ?, writes = writes + 1 WHERE node = ?",
		ids.String(), string(text), node).Affected()
	if err == nil && found == 0 {
		return ErrSuperseded
	}
	return err
}
