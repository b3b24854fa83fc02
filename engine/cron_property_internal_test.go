package engine

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// oracle knows what a made-up expression means without parsing it. A nil field is *.
type oracle struct {
	minutes, hours, days, weekdays []int
	lastDay                        bool
}

func (o oracle) String() string {
	list := func(values []int) string {
		if values == nil {
			return "*"
		}
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ",")
	}
	days := list(o.days)
	if o.lastDay {
		days += ",L"
	}
	return strings.Join([]string{list(o.minutes), list(o.hours), days, "*", list(o.weekdays)}, " ")
}

// matches takes what a clock shows, as a time in UTC.
func (o oracle) matches(clock time.Time) bool {
	in := func(values []int, n int) bool { return values == nil || slices.Contains(values, n) }
	if !in(o.minutes, clock.Minute()) || !in(o.hours, clock.Hour()) {
		return false
	}
	weekday := int(clock.Weekday())
	return (in(o.days, clock.Day()) || o.lastDay && clock.AddDate(0, 0, 1).Day() == 1) &&
		(in(o.weekdays, weekday) || weekday == 0 && in(o.weekdays, 7))
}

// ticks watches a clock minute by minute, and returns the minutes in which to run.
func (o oracle) ticks(clocks []time.Time) (ticks []int) {
	var latest time.Time   // that the clock has shown
	late := map[int]bool{} // the minutes in which skipped times would have come
	for i, clock := range clocks {
		for n := 1; i > 0 && latest.Add(time.Duration(n)*time.Minute).Before(clock); n++ {
			late[i+n-1] = o.matches(latest.Add(time.Duration(n) * time.Minute))
		}
		fresh := clock.After(latest)
		if fresh {
			latest = clock
		}
		if o.matches(clock) && (fresh || o.hours == nil) || late[i] && o.hours != nil {
			ticks = append(ticks, i)
		}
	}
	return ticks
}

// madeUp returns an expression with times close to what the clock shows as it changes.
func madeUp(random *rand.Rand, clock time.Time) (o oracle) {
	some := func(of func() int) (values []int) {
		for range random.IntN(4) {
			values = append(values, of())
		}
		return values
	}
	near := func(step time.Duration) time.Time { return clock.Add(time.Duration(random.IntN(4)-1) * step) }
	o.minutes = some(func() int { return []int{0, 30, 59, random.IntN(60)}[random.IntN(4)] })
	o.hours = some(func() int { return near(time.Hour).Hour() })
	if o.minutes == nil && random.IntN(20) > 0 { // every minute is slow to check
		o.minutes = []int{0, 15, 30, 45}
	}
	switch random.IntN(4) {
	case 0:
		o.days = some(func() int { return near(24 * time.Hour).Day() })
		o.lastDay = o.days != nil
	case 1:
		o.weekdays = some(func() int { return (int(near(24*time.Hour).Weekday())+6)%7 + 1 })
	}
	return o
}

// zoneNames lists the zones that Go ships.
func zoneNames(t *testing.T) (names []string) {
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	require.NoError(t, err)
	zones, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	require.NoError(t, err)
	defer func() { _ = zones.Close() }()
	require.NoError(t, fs.WalkDir(zones, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func TestCronAgreesWithAClockWatcherInEveryZone(t *testing.T) {
	t.Parallel()
	const day, seed = 24 * time.Hour, 1
	random := rand.New(rand.NewPCG(seed, seed))
	changing := map[string]bool{}
	for _, name := range zoneNames(t) {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		offset := func(at time.Time) time.Duration {
			_, seconds := at.In(zone).Zone()
			return time.Duration(seconds) * time.Second
		}
		// Samoa skipped a day in 2011. By 2040, a leap year, the zone files give only rules.
		for _, year := range []int{2011, 2027, 2040} {
			for at := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC); at.Year() == year; at = at.Add(day) {
				if offset(at) == offset(at.Add(day)) {
					continue
				}
				changing[name] = true
				start, clocks := at.Add(-4*time.Hour), make([]time.Time, 32*60)
				var lastBefore time.Time
				for i := range clocks {
					now := start.Add(time.Duration(i) * time.Minute)
					if clocks[i] = now.Add(offset(now)); offset(now) == offset(start) {
						lastBefore = clocks[i]
					}
				}
				for range 2 {
					compareTicks(t, madeUp(random, lastBefore), name, start, clocks)
				}
			}
		}
	}
	require.Greater(t, len(changing), 150)
	require.True(t, changing["Australia/Lord_Howe"] && changing["Antarctica/Troll"] && changing["Pacific/Apia"])
}

// compareTicks asks for each tick from the one before, from halfway, and from a moment before it.
func compareTicks(t *testing.T, o oracle, zone string, start time.Time, clocks []time.Time) {
	next, err := Schedule{Cron: o.String(), Zone: zone}.calendar()
	require.NoError(t, err)
	previous := start.Add(-time.Second)
	for _, minute := range o.ticks(clocks) {
		want := start.Add(time.Duration(minute) * time.Minute)
		for _, after := range []time.Time{previous, previous.Add(want.Sub(previous) / 2), want.Add(-1)} {
			if got := next(after); !got.Equal(want) {
				t.Fatalf("%q in %s: after %v comes %v, and not %v", o, zone, after, want, got)
			}
		}
		previous = want
	}
	end := start.Add(time.Duration(len(clocks)) * time.Minute)
	require.False(t, next(previous).Before(end), "%q in %s has a tick too many after %v", o, zone, previous)
}
