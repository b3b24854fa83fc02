package dispatcher

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
)

func testStreams() (*streams, *consumer) {
	c := &consumer{}
	return &streams{
		tableNames: []string{"a", "b"}, all: map[tables.Stream]*stream{},
		timers:      map[int]*pollTimer{0: {interval: time.Second}},
		consumersOf: func(tables.Stream) ([]*consumer, bool) { return []*consumer{c}, false },
	}, c
}

func pickOf(s *stream, rows, got int, dry bool) pick {
	p := &move.Pick{Stream: s.Stream, Rows: make([]tables.Position, rows)}
	p.Got = make([]*tables.Message, got)
	return pick{Pick: p, consumer: s.consumers[0], stream: s, dry: dry}
}

func TestLooksThinOutAfterActivity(t *testing.T) {
	ss, _ := testStreams()
	require.Zero(t, ss.wakeAt())
	ss.announce(tables.Stream{TableName: "a"}, epoch)
	var at []int64
	for now := ss.wakeAt(); !now.IsZero(); now = ss.wakeAt() {
		require.Empty(t, ss.dueLook(now.Add(-1)).pollers)
		require.Equal(t, []int{0}, ss.dueLook(now).pollers)
		at = append(at, now.Sub(epoch).Milliseconds())
	}
	require.Equal(t, []int64{2, 6, 14, 30, 62, 126}, at)
}

func TestSlowLooksTakeATenthOfTheTime(t *testing.T) {
	ss, _ := testStreams()
	now := epoch
	for _, pause := range []time.Duration{0, 90 * time.Millisecond} {
		ss.tick(time.Second, now)
		ss.found(ss.dueLook(now), nil, now, now.Add(10*time.Millisecond))
		now = now.Add(10 * time.Millisecond)
		ss.tick(time.Second, now)
		require.Equal(t, pause, ss.wakeAt().Sub(now))
	}
}

func TestStreamRestsWhileMessagesKeepComing(t *testing.T) {
	ss, c := testStreams()
	key := tables.Stream{TableName: "a"}
	ss.announce(key, epoch)
	ss.claimed(pickOf(ss.get(key), 3, 3, true), epoch, true)
	require.False(t, ss.announce(key, epoch))
	require.Empty(t, ss.offers(epoch))
	ss.endRests(epoch.Add(rest))
	require.Len(t, ss.offers(epoch.Add(rest))[c], 1)
}

func TestABacklogHidesNoOtherRoutingKey(t *testing.T) {
	ss, _ := testStreams()
	key := tables.Stream{TableName: "a"}
	ss.announce(key, epoch)
	require.Empty(t, ss.lookAside(epoch).pollers)
	ss.claimed(pickOf(ss.get(key), 100, 100, false), epoch, true)
	require.Equal(t, []string{"b"}, ss.lookAside(epoch).tableNames)
}

func TestStreamsAreOfferedByPriorityCrashesAndAge(t *testing.T) {
	ss, c := testStreams()
	heads := []tables.Head{
		{Stream: tables.Stream{TableName: "a", Priority: 1}, DueAt: 9},
		{Stream: tables.Stream{TableName: "a", Crashes: 1}, DueAt: 8},
		{Stream: tables.Stream{TableName: "b"}, DueAt: 1}, {Stream: tables.Stream{TableName: "a"}, DueAt: 2},
	}
	ss.tick(time.Second, epoch)
	ss.found(ss.dueLook(epoch), heads, epoch, epoch)
	offered := ss.offers(epoch)[c]
	for i, head := range heads {
		require.Equal(t, head.Stream, offered[i].Stream)
	}
}

func TestNodeThatLosesRacesBacksOffUntilItPublishes(t *testing.T) {
	for rivals, longest := range map[int]time.Duration{1: time.Second / 3, 29: time.Second} {
		ss, c := testStreams()
		key := tables.Stream{TableName: "a"}
		ss.rivals = rivals
		ss.announce(key, epoch)
		s := ss.get(key)
		ss.lost(s, epoch)
		require.LessOrEqual(t, s.notBefore.Sub(epoch), 4*rest)
		for range 5 {
			ss.lost(s, epoch)
		}
		require.WithinRange(t, s.notBefore, epoch.Add(longest/2), epoch.Add(longest))
		require.Empty(t, ss.offers(epoch))
		ss.announce(key, epoch)
		require.Len(t, ss.offers(epoch)[c], 1)
	}
}

func TestRowsThatOthersHoldAreNotReadAtEachLook(t *testing.T) {
	ss, _ := testStreams()
	head := tables.Head{Stream: tables.Stream{TableName: "a"}, DueAt: 1}
	ss.rivals = 29
	s := ss.get(head.Stream)
	rewinds := func(after time.Duration) bool {
		now := epoch.Add(after)
		s.cursor, s.ready, s.taken = tables.Before(5), false, true
		ss.found(look{pollers: []int{0}, pace: &pace{}}, []tables.Head{head}, now, now)
		require.True(t, s.ready, "new rows are found at once")
		return s.cursor == tables.Before(1)
	}
	require.Equal(t, []bool{true, false, true}, []bool{rewinds(0), rewinds(rewindEvery / 2), rewinds(rewindEvery)})
}
