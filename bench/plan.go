package main

import (
	"time"
)

const (
	mysql    = "mysql"
	mariadb  = "mariadb"
	postgres = "postgres"
	sqlite   = "sqlite"

	acktable  = "acktable"
	bare      = "bare-sql"
	river     = "river"
	watermill = "watermill"
	// watermill with binary columns in place of its JSON ones, so that it can do without prepared statements
	watermillBlob = "watermill-blob"
	dbos          = "dbos"
	goWorkflows   = "go-workflows"
)

// side is a system on a database.
type side struct{ system, database string }

func (s side) String() string { return s.system + "/" + s.database }

var (
	onMySQL, onMariaDB   = side{acktable, mysql}, side{acktable, mariadb}
	onPostgres, onSQLite = side{acktable, postgres}, side{acktable, sqlite}

	floor, floorPostgres                       = side{bare, mysql}, side{bare, postgres}
	riverPostgres, riverSQLite, watermillMySQL = side{river, postgres}, side{river, sqlite}, side{watermill, mysql}
)

// workload is one row of the plan.
type workload struct {
	name  string
	run   method
	unit  unit
	shape shape
	sides []side
}

// shape varies a workload. Its zero value is one queue with instant handlers and 200-byte bodies.
type shape struct {
	count     int           // of deliveries, if not 200,000
	bytes     int           // of a body
	chinese   bool          // and its text, if not ASCII
	work      time.Duration // that a handler takes
	fanOut    int           // queues on each routing key
	keys      int           // routing keys, whose rows interleave
	processes int           // that consume, if not the publisher's own
	keyed     bool          // every message has a business key
	ordered   bool          // and the queue is ordered over 10,000 of them
	rate      int           // the limit of the queue, a second
	delay     time.Duration // of every message
	pause     time.Duration // between messages
	inTx      bool          // publish through a transaction, or run each step in one
	credit    bool          // each handler updates an account, in a transaction with its ack
	shared    int           // messages that share that transaction
	watched   bool          // on the dashboard
	snapshot  bool          // an unrelated one stays open
	history   bool          // the database has 10 million history rows, and is kept between runs
	lane      bool          // a special one is declared
	asleep    int           // runs of a workflow that sleep or wait, in a database that is kept between runs
	workflow  bool          // that workflow is registered
	feature   feature
	once      bool // it takes too long to repeat
}

var workloads = []workload{
	{"drain", queued(drain), perSecond, shape{}, []side{
		onMySQL, floor, watermillMySQL, {watermillBlob, mysql}, onMariaDB, {bare, mariadb}, onPostgres,
		floorPostgres, riverPostgres, onSQLite, {bare, sqlite}, riverSQLite,
	}},
	{"drain-keyed", queued(drain), perSecond, shape{keyed: true}, []side{onMySQL, floor}},
	{"drain-fan-out-3", queued(drain), perSecond, shape{fanOut: 3}, []side{onMySQL, floor}},
	{"drain-200-queues", queued(drain), perSecond, shape{keys: 200}, []side{onMySQL, floor}},
	{"drain-3-processes", queued(drain), perSecond, shape{processes: 3}, []side{onMySQL}},
	{"drain-ordered", queued(drain), perSecond, shape{ordered: true}, []side{onMySQL}},
	{"drain-watched", queued(drain), perSecond, shape{watched: true}, []side{onMySQL}},
	{"drain-snapshot", queued(drain), perSecond, shape{snapshot: true}, []side{onMySQL, floor}},
	{"drain-10M-history", queued(drain), perSecond, shape{history: true}, []side{onMySQL, floor}},
	{"drain-20B", queued(drain), perSecond, shape{bytes: 20}, []side{onMySQL, floor, riverPostgres}},
	{
		"drain-64KiB", queued(drain), perSecond, shape{bytes: 64 << 10, count: 4000},
		[]side{onMySQL, floor, onPostgres, floorPostgres, riverPostgres},
	},
	{"drain-2M", queued(drain), perSecond, shape{count: 2_000_000}, []side{onMySQL}},
	{"drain-lane", queued(drain), perSecond, shape{feature: inLane, lane: true, count: 50_000}, []side{onMySQL}},
	{"drain-priorities", queued(drain), perSecond, shape{feature: priorities, count: 50_000}, []side{onMySQL}},
	{"drain-1000-groups", queued(drain), perSecond, shape{feature: groups(1000)}, []side{onMySQL, onPostgres}},
	{
		"drain-100000-groups", queued(drain), perSecond, shape{feature: groups(100_000), count: 100_000},
		[]side{onMySQL, onPostgres},
	},
	{"drain-retried", queued(drain), perSecond, shape{feature: retried, count: 20_000}, []side{onMySQL}},
	{"drain-batch", queued(drain), perSecond, shape{feature: batched, count: 50_000}, []side{onMySQL}},
	{"drain-manual-ack", queued(drain), perSecond, shape{feature: manualAck, count: 15_000}, []side{onMySQL}},
	{"drain-redis-guard", queued(drain), perSecond, shape{feature: guarded, count: 20_000}, []side{onMySQL}},
	{"drain-webhook", queued(drain), perSecond, shape{feature: posted, count: 20_000}, []side{onMySQL}},
	{
		"handlers-10ms", queued(drain), perSecond, shape{work: 10 * time.Millisecond, processes: 3, count: 75_000},
		[]side{onMySQL},
	},
	{"handlers-1s", queued(drain), perSecond, shape{work: time.Second, processes: 3, count: 576}, []side{onMySQL}},
	{"rate-500", queued(drain), perSecond, shape{rate: 500, processes: 3, count: 5000}, []side{onMySQL}},
	{
		"tx", queued(drain), perSecond, shape{credit: true, count: 15_000},
		[]side{onMySQL, floor, onPostgres, floorPostgres, riverPostgres},
	},
	{"tx-shared", queued(drain), perSecond, shape{credit: true, shared: 100, count: 60_000}, []side{onMySQL}},
	{"tx-once", queued(drain), perSecond, shape{feature: idempotent, credit: true, count: 4000}, []side{onMySQL}},
	{"tx-versioned", queued(drain), perSecond, shape{feature: versioned, count: 4000}, []side{onMySQL}},
	{"sustained", queued(sustain), perSecond, shape{}, []side{onMySQL, riverPostgres}},
	{
		"publish", queued(publish), perSecond, shape{},
		[]side{onMySQL, floor, watermillMySQL, {watermillBlob, mysql}, onPostgres, floorPostgres, riverPostgres},
	},
	{
		"publish-64KiB", queued(publish), perSecond, shape{bytes: 64 << 10},
		[]side{onMySQL, floor, {watermillBlob, mysql}, onPostgres, floorPostgres, riverPostgres},
	},
	{"publish-tx", queued(publish), perSecond, shape{inTx: true}, []side{onMySQL, floor}},
	{"publish-unique", queued(publish), perSecond, shape{feature: unique}, []side{onMySQL}},
	{"publish-captured", queued(publish), perSecond, shape{feature: captured, inTx: true}, []side{onMySQL}},
	{"publish-bulk", queued(publishBulk), perSecond, shape{}, []side{onMySQL, floor}},
	{
		"publish-bulk-chinese", queued(publishBulk), perSecond, shape{chinese: true, count: 100_000},
		[]side{onMySQL, floor},
	},
	{"publish-file", queued(publishFile), perSecond, shape{}, []side{onMySQL, floor}},
	{
		"latency", queued(latency), milliseconds, shape{pause: 20 * time.Millisecond},
		[]side{onMySQL, floor, watermillMySQL, onPostgres, floorPostgres, riverPostgres},
	},
	{
		"latency-tx", queued(latency), milliseconds, shape{pause: 20 * time.Millisecond, inTx: true},
		[]side{onMySQL, floor},
	},
	{
		"latency-across", queued(latency), milliseconds, shape{pause: 20 * time.Millisecond, processes: 1},
		[]side{onMySQL},
	},
	{
		"latency-across-idle", queued(latency), milliseconds,
		shape{pause: 400 * time.Millisecond, processes: 1, count: 15}, []side{onMySQL},
	},
	{"latency-beside-backlog", queued(besideBacklog), milliseconds, shape{lane: true}, []side{onMySQL}},
	{"idle", queued(idle), perSecond, shape{keys: 200, delay: 24 * time.Hour, count: 1_000_000}, []side{onMySQL}},
	{"operate", queued(operate), milliseconds, shape{history: true, once: true}, []side{onMySQL}},
	{"drain-1MiB", queued(drain), perSecond, shape{bytes: 1 << 20, count: 5000, once: true}, []side{onMySQL}},

	{"flow-steps", runs, perSecond, shape{}, []side{onPostgres, {dbos, postgres}, onMySQL, {goWorkflows, mysql}}},
	{"flow-tx", runs, perSecond, shape{inTx: true}, []side{onPostgres, {dbos, postgres}, onMySQL}},
	{"flow-each", fanIn, perSecond, shape{count: 100_000}, []side{onPostgres, onMySQL}},
	{"flow-signal", signalLatency, milliseconds, shape{pause: 20 * time.Millisecond}, []side{onPostgres, onMySQL}},
	{"flow-none-idle", queued(idle), perSecond, shape{workflow: true}, []side{onMySQL}},
	{"flow-1M-idle", queued(idle), perSecond, shape{workflow: true, asleep: 1_000_000}, []side{onMySQL}},
	{"flow-none-drain", queued(drain), perSecond, shape{workflow: true}, []side{onMySQL}},
	{"flow-1M-drain", queued(drain), perSecond, shape{workflow: true, asleep: 1_000_000}, []side{onMySQL}},
}

// measurement is one workload on one side.
type measurement struct {
	*workload
	side
}

func (m measurement) String() string { return m.name + "/" + m.side.String() }

func measurements() (all []measurement) {
	for i := range workloads {
		for _, s := range workloads[i].sides {
			all = append(all, measurement{&workloads[i], s})
		}
	}
	return all
}
