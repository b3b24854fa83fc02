package dispatcher

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/tables"
)

// newBusyWorkflow has two workers at work on runs that have so far taken some time, and 3,000 runs that wait.
func newBusyWorkflow(t *testing.T, took time.Duration, policy Policy) (*sim, *consumer) {
	m := newSim(t, txSlots{}, []int{2}, Queue{Workflow: true, Policy: policy})
	c := m.consumer(0, 0)
	for id := range int64(3001) {
		m.admit(c, &tables.Message{ID: id})
	}
	m.now = m.now.Add(took)
	m.finish(m.started[0])
	m.started = m.started[1:]
	return m, c
}

func (m *sim) stepAside(j *job) (lent bool) {
	m.tell(func(s *scheduler) { lent = s.stepAside(j) })
	return lent
}

func (m *sim) comeBack(j *job) { m.tell(func(s *scheduler) { s.comeBack(j) }) }

func TestRunsUnderWayFollowTheirSpeed(t *testing.T) {
	for _, test := range []struct {
		took   time.Duration
		policy Policy
		want   int
	}{
		{time.Microsecond, Policy{}, 2 + maxAside},
		{10 * time.Millisecond, Policy{}, 2 + 20},
		{time.Second, Policy{}, 2},
		{time.Microsecond, Policy{Workers: 2}, 2},
	} {
		m, c := newBusyWorkflow(t, test.took, test.policy)
		for i := 0; i < len(m.started); i++ {
			m.stepAside(m.started[i])
		}
		require.Len(t, m.started, test.want, test)
		require.Zero(t, m.s.demand(c, 0).startable)
	}
}

func TestRunThatComesBackGoesBeforeNewOnes(t *testing.T) {
	m, c := newBusyWorkflow(t, time.Millisecond, Policy{})
	j := m.started[0]
	require.True(t, m.stepAside(j))
	m.comeBack(j)
	require.Empty(t, m.resumed)
	m.finish(m.started[1])
	require.Equal(t, []*job{j}, m.resumed)
	require.False(t, j.absence.yields)
	require.Len(t, m.started, 3)
	require.Equal(t, 2, c.running)

	j.Crashes = 1
	require.False(t, m.stepAside(j))
}

func TestRunThatCannotWaitForAWorkerOnlyLeaves(t *testing.T) {
	for why, event := range map[string]func(*sim){
		"slow steps": func(m *sim) { m.pass(maxReturn) },
		"a stop":     func(m *sim) { m.tell((*scheduler).stop) },
		"a pause":    func(m *sim) { m.sync(tables.Queues{"q0": {Paused: true}}) },
		"no lease":   func(m *sim) { m.tell((*scheduler).loseLease) },
	} {
		m, c := newBusyWorkflow(t, time.Millisecond, Policy{})
		j := m.started[0]
		require.True(t, m.stepAside(j))
		m.comeBack(j)
		event(m)
		require.Equal(t, []*job{j}, m.resumed, why)
		require.True(t, j.absence.yields, why)
		m.finish(j)
		require.Len(t, m.started, 3, why)
		require.Equal(t, 2, c.running, why)
		require.Zero(t, c.aside.load, why)
	}
}
