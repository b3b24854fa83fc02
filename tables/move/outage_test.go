package move

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

const outageStart = sqldb.Time(1e15)

func TestCourseOfAnOutage(t *testing.T) {
	type step struct {
		after time.Duration
		fail  []int64 // first attempts
		ok    *Run    // which has just ended
		want  []ChangeKind
	}
	old, trial := &Run{Began: time.Unix(0, 0)}, &Run{Trial: true}
	for name, test := range map[string]struct {
		breaker int
		steps   []step
		forward bool
	}{
		"a short one": {steps: []step{{fail: []int64{1, 2, 3}}, {after: time.Second, ok: old}}},
		"too few":     {steps: []step{{fail: []int64{1, 2}}, {after: time.Hour}}},
		"one that lasts": {forward: true, steps: []step{
			{fail: []int64{1, 2, 3}}, {after: 14 * time.Second},
			{after: time.Second, want: []ChangeKind{Alarmed}}, {after: time.Hour},
			{ok: old, want: []ChangeKind{Recovered}},
		}},
		"one message opens no breaker": {breaker: 2, steps: []step{{fail: []int64{1, 1}}}},
		"only a trial closes it": {breaker: 2, forward: true, steps: []step{
			{fail: []int64{1, 2}, want: []ChangeKind{Opened}}, {after: time.Second, ok: old},
			{ok: trial, want: []ChangeKind{Closed}},
		}},
	} {
		c := course{
			Outage: &tables.Outage{}, queue: tables.Queue{Breaker: tables.Breaker{Failures: test.breaker}},
			policy: OutagePolicy{FailingAfter: 15 * time.Second}, now: outageStart, host: time.Unix(100, 0),
		}
		for i, s := range test.steps {
			c.now, c.host, c.changes = c.now.Add(s.after), c.host.Add(s.after), nil
			var seen Seen
			if s.ok != nil {
				seen.Success = Run{Began: s.ok.Began, Ended: c.host, Trial: s.ok.Trial}
			}
			for _, id := range s.fail {
				seen.Fail(Run{ID: id, Ended: c.host, Error: "down", Fresh: true})
			}
			c.advance(seen)
			var got []ChangeKind
			for _, change := range c.changes {
				got = append(got, change.Kind)
			}
			require.Equal(t, s.want, got, "%s, step %d", name, i)
		}
		require.Equal(t, test.forward, c.Forward.Pending(), name)
	}
}

func TestBreakerAdmitsByTheClock(t *testing.T) {
	admitted := func(o tables.Outage, within time.Duration) (n int) {
		b := &breaker{Outage: &o}
		for now := outageStart; now.Sub(outageStart) <= within; now = now.Add(10 * time.Millisecond) {
			for ; b.wait(now) == 0; n++ {
				b.take(now)
			}
		}
		return n
	}
	held := tables.Outage{Streak: tables.Streak{HeldAt: outageStart}}
	require.InDelta(t, 30, admitted(held, 15*time.Second), 3)
	require.InDelta(t, 400, admitted(held, time.Hour), 10)
	closed := tables.Outage{Ramp: rampAfter(time.Hour, outageStart)}
	for within, want := range map[time.Duration]int{0: 20, time.Second: 40, 9 * time.Second: 10240} {
		require.InDelta(t, want, admitted(closed, within), 1)
	}
}

func TestSweepPassesNoRowThatItHasNotRead(t *testing.T) {
	row := func(id int64, failedAt sqldb.Time) failedRow {
		return failedRow{tables.Position{DueAt: sqldb.Time(id), ID: id}, failedAt}
	}
	pages := [][]failedRow{{row(1, 10), row(3, 0), row(4, 10)}, {row(2, 99), row(5, 10)}}
	for _, test := range []struct {
		page, most int
		want       []int64
		end        sqldb.Time
	}{{3, 9, []int64{1, 4}, 4}, {3, 1, []int64{1}, 1}, {4, 9, []int64{1, 4, 5}, math.MaxInt64}} {
		ids, end := firstFailed(pages, test.page, test.most, 5, 20)
		require.Equal(t, []any{test.want, test.end}, []any{ids, end.DueAt})
	}
}
