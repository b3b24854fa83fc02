package sqldb

import (
	"math"
	"time"
)

// seconds rounds up.
func seconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }

// Time is microseconds since 1970 by the database's clock.
type Time int64

// At converts t.
func At(t time.Time) Time { return Time(max(t.UnixMicro(), 1)) }

// Std converts t.
func (t Time) Std() time.Time { return time.UnixMicro(int64(t)).UTC() }

// OrZero is Std for a column in which zero means never.
func (t Time) OrZero() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return t.Std()
}

// Add returns the time d after t.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Microseconds()) }

// Sub returns the time from u to t, which saturates instead of overflowing.
func (t Time) Sub(u Time) time.Duration { return t.Std().Sub(u.Std()) }
