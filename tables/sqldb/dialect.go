package sqldb

import "database/sql"

// dialect is all that differs between the databases.
type dialect struct {
	// macros are the texts that statements write as {name}. Any other name is a
	// text column, read through readText.
	macros   map[string]string
	readText string
	// writeText puts a string into a statement, as a literal or as a parameter.
	writeText func(st *Statement, text string)
	// hint adds what proxies and the server must know about a finished statement. Unless lockWait
	// is zero, the server is to give up on a table's lock after that many seconds.
	hint func(statement string, lockWait int) string

	// arrays says that every value is a parameter and every list an array, so that
	// the driver's statement cache sees few different texts.
	arrays bool
	// moves says that one statement can delete rows and insert them elsewhere.
	moves bool
	// looseScan says that GROUP BY hops from group to group in an index.
	looseScan bool
	// locksNeighbour says that a write by id range or list also locks the next row.
	locksNeighbour bool
	// uidFollowsKey says that ack_message has its uid indexed only after the business key.
	uidFollowsKey bool
	// oneWriter says that the database is a file, which runs one write at a time and has no proxy.
	oneWriter bool

	isolation             sql.IsolationLevel
	isolate               string // sets it for good on a reserved connection, which spares a round trip each time
	beginRead, beginWrite string // the first statement of a transaction
	// reserve sets up a connection that will never go back to the pool. $seconds is the lease.
	reserve string
	// replan drops a connection's cached plans. One that was made while the table was
	// nearly empty may walk a whole index.
	replan string
	// seesCommits tells whether a caller's transaction reads what others have committed since it began. If
	// not, shareLock makes a query do so, or else failStale ends the transaction as one to try again.
	seesCommits, shareLock, failStale string

	handler   handlerStatements
	migration migrationSteps

	// version returns what the server calls itself, for identify.
	version  string
	identify func(version string) server
	// settings returns whether lone statements commit, the packet limit, and
	// what to change if the server cannot run the engine.
	settings string
	advice   []setting
	// backend returns the id of the server's side of a connection, where poolers are known to share those out.
	backend string

	errorCode  func(error) string   // empty unless the error is the driver's own
	errorKinds map[string]errorKind // by that code
}

// handlerStatements keep a handler's transaction whole, even if the database rolls it
// back and the handler carries on. $seconds is how long the handler may be silent.
type handlerStatements struct {
	reserve string // sets up a connection that will never go back to the pool
	begin   string
	rescue  string // follows any error, so that later writes do not commit by themselves
	end     string // fails unless the transaction is still the one that began
}

// dialects is keyed by GORM's name for the driver.
var dialects = map[string]*dialect{"mysql": &mysql, "postgres": &postgres, "sqlite": &sqlite}

// addActivity is the macro "or add activity" in the form that PostgreSQL and SQLite share.
const addActivity = `ON CONFLICT (queue, at) DO UPDATE SET runs = ack_activity.runs + excluded.runs,
	done = ack_activity.done + excluded.done, failed = ack_activity.failed + excluded.failed,
	dead = ack_activity.dead + excluded.dead, waited = ack_activity.waited + excluded.waited`
