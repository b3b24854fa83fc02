package main

import "math"

// bar bounds a median, or its ratio to another.
type bar struct {
	this, over  string // over may be empty
	least, most float64
}

func atLeast(this string, ratio float64, over string) bar { return bar{this, over, ratio, math.Inf(1)} }
func atMost(this string, limit float64, over string) bar  { return bar{this, over, 0, limit} }

const (
	plainDrain, riverDrain    = "drain/acktable/mysql", "drain/river/postgres"
	stepsPostgres, stepsMySQL = "flow-steps/acktable/postgres", "flow-steps/acktable/mysql"
	stepsDBOS                 = "flow-steps/dbos/postgres"
)

var bars = []bar{
	atLeast(plainDrain, 5, "drain/watermill/mysql"),
	atLeast(plainDrain, 1.5, riverDrain),
	atLeast("drain/acktable/mariadb", 3, riverDrain),
	atLeast("drain/acktable/postgres", 2.5, riverDrain),
	atLeast("drain/acktable/sqlite", 20, "drain/river/sqlite"),
	atLeast("drain-fan-out-3/acktable/mysql", 0.6, plainDrain),
	atLeast("drain-200-queues/acktable/mysql", 0.6, plainDrain),
	atLeast("drain-3-processes/acktable/mysql", 0.6, plainDrain),
	atLeast("drain-ordered/acktable/mysql", 0.333, plainDrain),
	atLeast("drain-1000-groups/acktable/mysql", 0.7, plainDrain),
	atLeast("drain-100000-groups/acktable/mysql", 0.5, plainDrain),
	atLeast("drain-1000-groups/acktable/postgres", 0.7, "drain/acktable/postgres"),
	atLeast("drain-100000-groups/acktable/postgres", 0.5, "drain/acktable/postgres"),
	atLeast("drain-watched/acktable/mysql", 0.95, plainDrain),
	atLeast("drain-snapshot/acktable/mysql", 0.67, plainDrain),
	atLeast("drain-10M-history/acktable/mysql", 0.8, plainDrain),
	atLeast("drain-2M/acktable/mysql", 0.8, plainDrain),
	atLeast("handlers-10ms/acktable/mysql", 0.9*3*32*100, ""), // processes, workers and runs a second
	atLeast("handlers-1s/acktable/mysql", 0.9*3*32, ""),
	{"rate-500/acktable/mysql", "", 475, 525},
	atLeast("tx/acktable/postgres", 2, "tx/river/postgres"),
	atLeast("tx-shared/acktable/mysql", 4, "tx/acktable/mysql"),
	atLeast("sustained/acktable/mysql", 2, "sustained/river/postgres"),
	atLeast("publish/acktable/mysql", 2, "publish/watermill/mysql"),
	atLeast("publish/acktable/mysql", 2, "publish/watermill-blob/mysql"),
	atLeast("publish-tx/acktable/mysql", 0.8, "publish-tx/bare-sql/mysql"),
	atLeast("publish-bulk/acktable/mysql", 0.8, "publish-bulk/bare-sql/mysql"),
	atLeast("publish-bulk-chinese/acktable/mysql", 0.8, "publish-bulk-chinese/bare-sql/mysql"),
	atLeast("publish-file/acktable/mysql", 0.8, "publish-file/bare-sql/mysql"),
	atMost("latency/acktable/mysql", 0.5, "latency/river/postgres"),
	atMost("latency-across/acktable/mysql", 15, ""),
	atMost("latency-across-idle/acktable/mysql", 100, ""),
	atMost("latency-beside-backlog/acktable/mysql", 100, ""),
	atMost("idle/acktable/mysql", 20, ""),
	atMost("operate/acktable/mysql", 300, ""),
	atLeast(stepsPostgres, 5, stepsDBOS),
	atLeast(stepsMySQL, 3, stepsDBOS),
	atLeast("flow-tx/acktable/postgres", 1.5, "flow-tx/dbos/postgres"),
	atLeast("flow-each/acktable/postgres", 1, stepsPostgres),
	atLeast("flow-each/acktable/mysql", 1, stepsMySQL),
	atMost("flow-1M-idle/acktable/mysql", 1.1, "flow-none-idle/acktable/mysql"),
	atLeast("flow-1M-drain/acktable/mysql", 0.9, "flow-none-drain/acktable/mysql"),
	atMost("flow-signal/acktable/postgres", 2, "latency/acktable/postgres"),
	atMost("flow-signal/acktable/mysql", 2, "latency/acktable/mysql"),
}

// memoryLimit is what a process must stay under, in MB.
func (m measurement) memoryLimit() float64 {
	switch {
	case m.system != acktable:
		return math.Inf(1)
	case m.shape.bytes >= 1<<20:
		return 300
	case m.name == "flow-each":
		return 200
	default:
		return 150
	}
}
