package dispatcher

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/tables"
)

func TestDealEvensOutTheLoads(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var hands []*hand
		loads, n, offered, waits := map[string]int{}, 1+random.IntN(30), 0, false
		for i := range 1 + random.IntN(6) {
			h := &hand{turn: &turn{group: fmt.Sprint(i)}, rows: make([]tables.Position, random.IntN(12))}
			h.dry, loads[h.group] = random.IntN(3) > 0, random.IntN(10)
			hands, offered, waits = append(hands, h), offered+len(h.rows), waits || !h.dry
		}
		dealt := deal(hands, loads, n)
		require.LessOrEqual(t, len(dealt), n)
		if !waits {
			require.Len(t, dealt, min(n, offered), "no worker is left idle")
		}
		for _, served := range dealt {
			for _, other := range hands {
				if other.dealt < len(other.rows) || !other.dry {
					require.LessOrEqual(t, loads[served.group], loads[other.group]+1)
				}
			}
		}
	}
}

func TestNewGroupsAndServedOnesStarveNeither(t *testing.T) {
	var ts turns
	now, always, turnsOfOld := time.Now(), func(*turn) bool { return true }, 0
	ts.add("old", tables.Position{}, now)
	ts.advance(ts.next(1, always), nil)
	for i := range 100 {
		ts.add(fmt.Sprint("a", i), tables.Position{}, now) // more arrive than can be served
		ts.add(fmt.Sprint("b", i), tables.Position{}, now)
		if next := ts.next(1, always); next[0].group == "old" {
			ts.advance(next, nil)
			turnsOfOld++
		} else {
			ts.advance(nil, next)
		}
	}
	require.Equal(t, 50, turnsOfOld)
	require.Equal(t, "a25", ts.new[0].group)
}

func TestSearchesTakeAFifthOfTheTimeAtMost(t *testing.T) {
	var ts turns
	start := time.Now()
	end := start.Add(20 * time.Millisecond)
	delayed := make([]tables.GroupHead, groupsPage)
	for i := range delayed {
		delayed[i] = tables.GroupHead{Group: fmt.Sprintf("%05d", i), DueAt: 1}
	}
	ts.found(delayed, start, end)
	require.False(t, ts.named())
	require.Equal(t, end.Add(80*time.Millisecond), ts.searchAt(end, 0))
	ts.found(nil, start, end)
	require.Zero(t, ts.searchAt(end, 0), "the lap is over")
	ts.stale = true
	require.NotZero(t, ts.searchAt(end, 0))
}
