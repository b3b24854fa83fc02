package main

import "encoding/json"

// checkTenants holds each tenant's parcels to its limit, and requires one follow-up for each that has died. The
// balances show whether the follow-ups took effect once.
func (c *checker) checkTenants() {
	runsOf := map[string][]handled{}
	for _, r := range c.heldRuns("carrier") {
		group := c.owed[r.UID].Group
		runsOf[group] = append(runsOf[group], r)
	}
	for _, runs := range runsOf {
		c.checkConcurrency(runs, tenantConcurrency, ruleLimit)
	}

	type letter struct{ body, group string }
	unreturned := map[letter]int{}
	for _, r := range c.evidence.history {
		var body movement
		switch {
		case r.tableName == "returned":
			unreturned[letter{r.body, r.group}]--
			c.returns++
		case r.tableName == "parcel" && r.outcome == "dead" && json.Unmarshal([]byte(r.body), &body) == nil:
			unreturned[letter{r.body, r.group}]++
			c.book(body)
		}
	}
	for l, n := range unreturned {
		if n > 0 {
			c.found.add(ruleLost, "the dead parcel %s of %s has no follow-up", l.body, l.group)
		} else if n < 0 {
			c.found.add(ruleTwice, "the parcel %s of %s has more follow-ups than dead letters", l.body, l.group)
		}
	}
}
