package main

import (
	"fmt"

	"github.com/acktable/acktable/engine"
)

func outageRecords(stats engine.Stats) []record {
	rows := []record{} // which is not null in JSON
	for _, q := range stats.Queues {
		describe := func(o engine.Outage) record {
			return record{
				text("queue", q.Name).headed("OUTAGE IN"), text("group", o.Group), text("state", outageState(o)),
				moment("since", o.Since), number("failures", o.Failures), text("error", o.Error),
			}
		}
		if q.Outage != nil {
			rows = append(rows, describe(*q.Outage))
		}
		rows = append(rows, records(q.HeldGroups, describe)...)
	}
	return rows
}

func outageState(o engine.Outage) string {
	switch {
	case o.Stopped:
		return "stopped"
	case o.Held:
		return "held"
	}
	return "failing"
}

func breakerRule(b engine.Breaker) string {
	if b.PerGroup {
		return fmt.Sprint("breaker at ", b.Failures, " per group")
	}
	return fmt.Sprint("breaker at ", b.Failures)
}
