package dispatcher

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/tables"
)

func entryOf(id, node int64, size int) entry {
	return entry{job: &job{Message: &tables.Message{ID: id, Size: size}, node: node}}
}

func TestOneSettleHasOneLeaseAndKeepsToItsLimits(t *testing.T) {
	var r results
	for id := range int64(settleRows + 1) {
		require.Equal(t, id >= settleRows, r.full())
		r.add(entryOf(id, 1, 1))
	}
	for id := range int64(3) {
		r.add(entryOf(-id, 2, settleBytes/2))
	}
	for _, want := range []int{settleRows, 1, 2, 1, 0} {
		entries, _ := r.take(epoch)
		require.Len(t, entries, want)
	}
	require.Zero(t, r.bytes)
}

func TestARefusedRowSoonHoldsUpNoOther(t *testing.T) {
	var r results
	for id := range int64(1000) {
		r.add(entryOf(id, 1, 1))
	}
	now, recorded := epoch, 0
	for recorded < 999 {
		switch entries, retryAt := r.take(now); {
		case len(entries) == 0:
			require.True(t, retryAt.After(now))
			now = retryAt
		case slices.ContainsFunc(entries, func(e entry) bool { return e.ID == 123 }):
			r.retry(entries, true, now)
		default:
			recorded += len(entries)
		}
	}
	require.LessOrEqual(t, now.Sub(epoch), 10*errorPause)
}

func TestRetriesAndFreshResultsTakeTurns(t *testing.T) {
	var r results
	r.retry([]entry{entryOf(1, 1, 1), entryOf(2, 1, 1)}, true, epoch)
	r.add(entryOf(3, 1, 1))
	for _, want := range []int64{1, 3, 2} {
		entries, _ := r.take(epoch.Add(errorPause))
		require.Equal(t, want, entries[0].ID)
	}
}
