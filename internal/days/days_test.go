package days

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParse(t *testing.T) {
	for want, texts := range map[time.Duration][]string{
		36 * time.Hour:          {"36h", "1d12h", "1.5d", "1 day 12 hours", " 1D 12H\n", "+2160min", "036h"},
		14 * 24 * time.Hour:     {"2w", "14d", "2 Weeks"},
		1500 * time.Millisecond: {"1.5s", "1s500ms", "1500MS", "1500000µs", ".025m"},
		-5 * time.Minute:        {"-5m"},
		0:                       {"0", "0d"},
	} {
		for _, text := range texts {
			got, err := Parse(text)
			assert.NoError(t, err, text)
			assert.Equal(t, want, got, text)
		}
	}
	for want, texts := range map[error][]string{
		ErrSyntax: {"", "-", "30", "d", "1h30", "1,5h", "1 000s", "1e3s", "P1D", "01:30", "1h-5m", "--1h",
			"2 fortnights"},
		errAmbiguous: {"6M", "6 M", "1H30M"},
		errCalendar:  {"6mo", "6 months", "1y", "1Y"},
		errTooLong:   {"106752d", "100000d100000d", "99999999999999999999s"},
	} {
		for _, text := range texts {
			_, err := Parse(text)
			assert.Equal(t, want, err, text)
		}
	}
}

func FuzzParseReadsWhatGoPrints(f *testing.F) {
	f.Add(int64(90*time.Minute + time.Nanosecond))
	f.Add(int64(-1500))
	f.Fuzz(func(t *testing.T, n int64) {
		want := time.Duration(n / 2)
		got, err := Parse(want.String())
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}
