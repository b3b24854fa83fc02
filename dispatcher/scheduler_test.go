package dispatcher

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

func TestAWorkersStepAllocatesNothing(t *testing.T) {
	m := newSim(t, txSlots{}, []int{1}, Queue{})
	for id := range int64(200) {
		m.admit(m.consumer(0, 0), &tables.Message{ID: id})
	}
	j := m.started[0]
	require.Zero(t, testing.AllocsPerRun(100, func() {
		j = m.s.step(m.now, func(s *scheduler) { s.returned(j, done, true) }).first
	}))
	require.EqualValues(t, 101, j.ID)
}

func TestClaimsFollowTheHandlersSpeed(t *testing.T) {
	for cost, want := range map[time.Duration]int{time.Millisecond: 404, 100 * time.Millisecond: 8, time.Second: 4} {
		m := newSim(t, txSlots{}, []int{4}, Queue{})
		c := m.consumer(0, 0)
		m.fill(c, claimRows)
		require.Len(t, m.started, 4)
		require.Zero(t, m.s.demand(c, 0).room)
		m.pass(cost)
		for _, j := range m.started {
			m.finish(j)
		}
		require.Equal(t, want, m.s.demand(c, 0).room, cost)
	}
}

func TestWhatWaitsTooLongOrAtAStopIsHandedBack(t *testing.T) {
	m := newSim(t, txSlots{}, []int{1}, Queue{})
	c := m.consumer(0, 0)
	m.admit(c, &tables.Message{ID: 1}, &tables.Message{ID: 2})
	m.pass(maxWait - 1)
	m.admit(c, &tables.Message{ID: 3})
	m.tell((*scheduler).tick)
	require.Equal(t, claimCurrent, m.s.claim)
	m.pass(1)
	m.tell((*scheduler).tick)
	require.EqualValues(t, []int64{1, 3}, m.s.heldIDs(anyJob))
	require.Equal(t, claimBlocking, m.s.claim)

	m.tell((*scheduler).stop)
	m.admit(c, &tables.Message{ID: 4})
	require.EqualValues(t, []int64{1}, m.s.heldIDs(anyJob))
	require.NoError(t, m.started[0].lease.Err(), "what runs has its grace period")
}

func TestSuspectsStartApart(t *testing.T) {
	m := newSim(t, txSlots{}, []int{8}, Queue{})
	c := m.consumer(0, 0)
	limits := func() (all []int) {
		for crashes := range maxCrashes + 1 {
			all = append(all, m.s.demand(c, 0).limit(crashes))
		}
		return all
	}
	require.Equal(t, []int{8, 8, 1, 1, 1, 8}, limits())
	m.admit(c, &tables.Message{ID: 1, Crashes: 2})
	require.Equal(t, []int{7, 7, 0, 0, 0, 7}, limits())
	m.pass(probation)
	require.Equal(t, []int{7, 7, 1, 1, 0, 7}, limits())
	m.finish(m.started[0])
	m.admit(c, &tables.Message{ID: 2, Crashes: 4})
	m.pass(probation)
	require.Equal(t, []int{0, 0, 0}, limits()[2:5])
}

func TestBatchClosesWhenFullOrDue(t *testing.T) {
	m := newSim(t, txSlots{}, []int{8}, Queue{})
	c, p := m.consumer(0, 0), &plan{Size: 3, Wait: time.Second}
	m.admit(c, &tables.Message{ID: 1}, &tables.Message{ID: 2}, &tables.Message{ID: 3}, &tables.Message{ID: 4},
		&tables.Message{ID: 5, Size: tables.ClaimBytes}, &tables.Message{ID: 6})
	for _, j := range m.started {
		m.gather(j, p)
	}
	require.Equal(t, 2, c.running, "a batch takes one worker")
	require.Equal(t, 2, m.s.batcher.missing(c))
	require.Equal(t, m.now.Add(time.Second), m.s.alarm)
	m.pass(time.Second - 1)
	require.Len(t, m.batches, 2)
	m.pass(1)
	for i, size := range []int{3, 2, 1} {
		require.Len(t, m.batches[i].members, size)
	}
}

func TestLeaseEndsBeforeOthersMayTakeOver(t *testing.T) {
	m := newSim(t, txSlots{}, []int{1}, Queue{})
	m.admit(m.consumer(0, 0), &tables.Message{ID: 1}, &tables.Message{ID: 2})
	require.Less(t, m.s.alarm.Sub(epoch), testLease)
	m.now = m.s.alarm // as in a frozen process, whose handler returns before its timer fires
	m.finish(m.started[0])
	m.pass(time.Hour)
	require.Len(t, m.started, 1)
	require.ErrorIs(t, context.Cause(m.started[0].lease), errLeaseLost)
	require.Equal(t, 1, m.lost)
	require.Empty(t, m.s.held.byID)
}

func TestWhenANodeMayTakeOver(t *testing.T) {
	const beat = testLease / BeatsPerLease
	l, now := lease{length: testLease}, epoch
	wait := func() (waited time.Duration) {
		for l.renew(1, now, now); !l.mayTakeOver(now); l.renew(1, now, now) {
			now, waited = now.Add(beat), waited+beat
		}
		return waited
	}
	require.Equal(t, 3*beat, wait(), "after its start")
	now = now.Add(2 * beat)
	require.Zero(t, wait(), "after one missed beat")
	now = now.Add(4 * beat)
	require.Equal(t, testLease, wait(), "after an outage")
	l.sawClock(sqldb.At(now.Add(-time.Minute)), now.Add(-time.Minute), now.Add(-time.Minute))
	l.sawClock(sqldb.At(now), now.Add(-testLease), now)
	require.Zero(t, wait(), "after a slow read of the database's clock")
	l.sawClock(sqldb.At(now.Add(time.Hour)), now, now)
	require.Equal(t, testLease, wait(), "after that clock has leapt")
	require.False(t, l.mayTakeOver(now.Add(testLease)), "with no lease of its own")
}
