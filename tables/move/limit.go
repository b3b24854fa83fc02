package move

import (
	"math"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	// A rate's unused allowance lapses after this long, which bounds a burst.
	rateBurst = 40 * time.Millisecond
	// When a node that got less than it wanted asks again: at the soonest, and while the other nodes use all of the
	// concurrency.
	rateStep, concurrencyWait = 10 * time.Millisecond, 100 * time.Millisecond
)

// limit is the concurrency and rate of a queue or of one of its groups, during one claim.
type limit struct {
	tables.Limits
	share  string     // under which nodes count its messages
	nextAt sqldb.Time // when the rate next admits a message
	used   int        // of the rate, by this claim
}

// open sets the limit to a time. A rate that is further ahead than one message was stored by a clock that was wrong.
func (l *limit) open(now sqldb.Time) {
	if l.Rate > 0 && l.used == 0 {
		if l.nextAt > now.Add(l.Per/time.Duration(l.Rate)+time.Second) {
			l.nextAt = now
		}
		l.nextAt = max(l.nextAt, now.Add(-min(rateBurst, l.Per/25)))
	}
}

// wait is how long until there may be room for another message, or zero if there is.
func (l *limit) wait(now sqldb.Time, running func(share string) int) time.Duration {
	switch l.open(now); {
	case l.Concurrency > 0 && running(l.share) >= l.Concurrency:
		return concurrencyWait
	case l.Rate > 0 && l.next() > now:
		return max(l.next().Sub(now), rateStep)
	}
	return 0
}

// take admits a message, and adds the share that it uses.
func (l *limit) take(shares []string) []string {
	if l.Rate > 0 {
		l.used++
	}
	if l.Limits == (tables.Limits{}) {
		return shares
	}
	return append(shares, l.share)
}

// next is when the rate admits another message, after those of this claim.
func (l *limit) next() sqldb.Time {
	return l.nextAt + sqldb.Time(math.Ceil(float64(l.used)*float64(l.Per.Microseconds())/float64(l.Rate)))
}
