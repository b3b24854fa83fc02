package engine

import (
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTicks(t *testing.T) {
	const newYork = "America/New_York"
	for _, c := range []struct{ zone, cron, from, want string }{
		{newYork, "30 2 * * *", "2027-03-13T12", "03-14 03:30 -04, 03-15 02:30 -04"},
		{newYork, "0,30 2 * * *", "2027-03-13T12", "03-14 03:00 -04, 03-14 03:30 -04, 03-15 02:00 -04"},
		{newYork, "30 2,3 * * *", "2027-03-13T12", "03-14 03:30 -04, 03-15 02:30 -04"},
		{newYork, "30 1 * * *", "2027-11-06T12", "11-07 01:30 -04, 11-08 01:30 -05"},
		{newYork, "30 * * * *", "2027-11-07T05", "11-07 01:30 -04, 11-07 01:30 -05, 11-07 02:30 -05"},
		{newYork, "0 12 * * *", "2040-12-30T00", "12-30 12:00 -05, 12-31 12:00 -05, 01-01 12:00 -05"},
		{"Europe/Berlin", "30 2 * * *", "2027-03-27T12", "03-28 03:30 +02, 03-29 02:30 +02"},
		{"Europe/Berlin", "30 2 * * *", "2027-10-30T12", "10-31 02:30 +02, 11-01 02:30 +01"},
		{"America/Santiago", "@daily", "2027-09-04T12", "09-05 01:00 -03, 09-06 00:00 -03"},

		{"Asia/Shanghai", "0 0 L * *", "2028-01-01T00", "01-31 00:00 +08, 02-29 00:00 +08, 03-31 00:00 +08"},
		{"UTC", "0 0 18 L-1,15 * ? *", "2027-02-01T00", "02-15 18:00 +00, 02-27 18:00 +00, 03-15 18:00 +00"},
		{"UTC", "0 0 29 2 *", "2028-03-01T00", "02-29 00:00 +00"},
		// The first of March 2027 is a Monday.
		{"UTC", "0 9 * * 7", "2027-03-01T00", "03-07 09:00 +00, 03-14 09:00 +00"},
		{"UTC", "0 9 * * SAT-SUN", "2027-03-01T00", "03-06 09:00 +00, 03-07 09:00 +00, 03-13 09:00 +00"},
		{"UTC", "0 9 * * 4-7/2", "2027-03-01T00", "03-04 09:00 +00, 03-06 09:00 +00, 03-11 09:00 +00"},
		{"UTC", "0 0 12 ? * MON", "2027-03-01T00", "03-01 12:00 +00, 03-08 12:00 +00"},
		{"UTC", "0 0 12 * * 2", "2027-03-01T00", "03-02 12:00 +00"},
		{"UTC", "0 9 3 * 1", "2027-03-01T00", "03-01 09:00 +00, 03-03 09:00 +00, 03-08 09:00 +00"},
		{"UTC", " @Weekly\n", "2027-03-01T00", "03-07 00:00 +00"},
	} {
		s := Schedule{Cron: c.cron, Zone: c.zone}
		require.NoError(t, s.checkTimes())
		next, _ := s.calendar()
		zone, _ := time.LoadLocation(c.zone)
		at, _ := time.Parse("2006-01-02T15", c.from)
		for want := range strings.SplitSeq(c.want, ", ") {
			at = next(at)
			require.Equal(t, want, at.In(zone).Format("01-02 15:04 -07"), c)
		}
	}
}

func TestCronThatCouldBeMisreadIsRefused(t *testing.T) {
	for want, expressions := range map[string][]string{
		"write the day's name": {"0 0 12 ? * 2", "0 0 12 ? * 2-6", "0 0 12 ? * MON,7", "0 0 12 * * 2 *", "0 12 ? * 2"},
		"have no year":         {"0 12 ? * 2 *", "0 10 1 * ? *"},
		"and no year":          {"0 0 12 * * ? 2027", "0 12 * *", "daily"},
		"use Every":            {"*/90 * * * *", "0 0/36 * * *"},
		"make one of them *":   {"0 0 */2 * MON", "0 0 1 * */2", "0 0 9 1-7 * MON", "0 0 L * FRI"},
		"the words are":        {"@reboot"},

		`the day of the month is "LW"; write 1 to 31, L`: {"0 0 LW * *"},
		`the day of the month is`:                        {"0 0 15W * *", "0 0 L-31 * *", "0 0 0 * *", "0 0 25-L * *"},
		`the day of the week is`:                         {"0 0 * * 8", "0 0 * * 5L", "0 0 * * 5#3", "0 0 * * FRI-MON"},
		`the hour is "22-2"`:                             {"0 22-2 * * *"},
		`the minute is`:                                  {"H * * * *", "0，30 * * * *", "*/0 * * * *"},
	} {
		for _, expression := range expressions {
			assert.ErrorContains(t, Schedule{Cron: expression, Zone: "UTC"}.checkTimes(), want, expression)
		}
	}
}

// The first release stored whatever the library reads, and ticked as that does.
func TestStoredExpressionsKeepTheirTicks(t *testing.T) {
	released := cron.NewParser(
		cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	for _, expression := range []string{
		"0 0 12 ? * 2", "0 12 ? * 2 *", "*/90 * * * *", "0 0 */2 * MON", "0 0 9 1-7 * MON", "0 0 */1 * 1/2",
		"+5 *-3 1,,2, jul *", "*/20 0 0 31 * sun-sun", "0 0 * * sun-sat/3", "@midnight", "@annually",
	} {
		old, err := released.Parse("TZ=UTC " + expression)
		require.NoError(t, err)
		next, err := Schedule{Cron: expression, Zone: "UTC"}.calendar()
		require.NoError(t, err)
		at := time.Date(2027, 1, 1, 0, 0, 0, 500, time.UTC)
		for range 50 {
			require.Equal(t, old.Next(at), next(at), expression)
			at = next(at)
		}
	}
}

func TestDueTicks(t *testing.T) {
	next, err := Schedule{Every: time.Second}.calendar()
	require.NoError(t, err)
	first := time.Unix(1000, 0)
	require.Len(t, next.due(first, first.Add(1500*time.Millisecond)), 2, "a moment late is not missed")
	require.Equal(t, []time.Time{first.Add(time.Hour)}, next.due(first, first.Add(time.Hour+500*time.Millisecond)))
}
