package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/acktable/acktable/handlers"
)

// history makes up n events of the asset system, in the order in which they happened.
// Each line gets about four, so it is corrected, reversed and posted again.
func history(random *rand.Rand, n int) []event {
	const linesPerBill = 10
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	start := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

	events := make([]event, n)
	for i := range events {
		version, bill := int64(i+1), random.IntN(1+n/(6*linesPerBill))
		billNo, assetCode := fmt.Sprintf("B%05d", bill), fmt.Sprintf("A%05d", 3*bill+random.IntN(linesPerBill))
		month := start.AddDate(0, bill%12, 0).Format("2006-01")
		switch dice := random.IntN(100); {
		case dice < 50:
			events[i] = linePosted{billNo, assetCode, version, random.Int64N(100_000)}
		case dice < 65:
			events[i] = lineReversed{billNo, assetCode, version, start.Add(time.Duration(i) * time.Minute)}
		case dice < 85:
			events[i] = cardChanged{
				assetCode, version, pick("Sales", "Plant", "Research", ""), random.Int64N(9_000_000), dice%2 == 0,
			}
		case dice < 97:
			events[i] = billStatusChanged{billNo, version, month, pick("draft", "submitted", "approved", "void")}
		default:
			events[i] = periodClosed{month, version, pick("Li", "Wang", "Zhang")}
		}
	}
	return events
}

// garble is the network at its worst: every event twice, in any order.
func garble(random *rand.Rand, events []event) []handlers.Payload {
	twice := slices.Repeat(events, 2)
	payloads := make([]handlers.Payload, len(twice))
	for i, from := range random.Perm(len(twice)) {
		payloads[i] = twice[from]
	}
	return payloads
}
