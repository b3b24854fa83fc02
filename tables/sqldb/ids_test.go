package sqldb

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIDsSurviveTheirTextAndTheirSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		raw := []int64{math.MaxInt64, math.MinInt64}[:random.IntN(3)]
		for range random.IntN(8) {
			first := random.Int64N(400) - 100
			for n := range random.Int64N(70) {
				raw = append(raw, first+n)
			}
		}
		ids := NewIDs(raw)

		parsed, err := ParseIDs(ids.String())
		require.NoError(t, err)
		require.True(t, slices.Equal(ids, parsed), ids)

		runs, rest := ids.longRuns()
		for _, run := range runs {
			require.Len(t, run, int(run[len(run)-1]-run[0]+1), "a range must cover no other id")
		}
		require.True(t, slices.Equal(ids, slices.Sorted(slices.Values(append(slices.Concat(runs...), rest...)))), ids)
	}
	require.Equal(t, "7,10-12", NewIDs([]int64{11, 7, 12, 10, 7}).String())
}

func TestDamagedClaimIsAnError(t *testing.T) {
	for _, text := range []string{
		"x", "-", "3-1", "1-2-3", "1-9223372036854775807", "-9223372036854775808-9223372036854775807",
	} {
		_, err := ParseIDs(text)
		require.ErrorContains(t, err, "not a range of ids", text)
	}
}

func FuzzParseIDs(f *testing.F) {
	f.Add("-3--1,7,10-19")
	f.Fuzz(func(t *testing.T, text string) {
		if ids, err := ParseIDs(text); err == nil {
			again, err := ParseIDs(ids.String())
			require.NoError(t, err)
			require.True(t, slices.Equal(ids, again))
		}
	})
}
