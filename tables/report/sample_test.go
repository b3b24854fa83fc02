package report

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/each"
)

func TestSampleIsNearHoweverTheIDsAreSpread(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// clumps returns n runs of ids, at random distances of about gap.
	clumps := func(from int64, n, size int, gap int64) (ids []int64) {
		for range n {
			from += 1 + random.Int64N(2*gap)
			for range size {
				ids, from = append(ids, from), from+1
			}
		}
		return ids
	}
	then := func(a []int64, n, size int, gap int64) []int64 {
		return append(a, clumps(a[len(a)-1], n, size, gap)...)
	}
	for name, ids := range map[string][]int64{
		"dense":                  clumps(0, 1, 500_000, 1),
		"one in a hundred":       clumps(0, 200_000, 1, 100),
		"one in a million":       clumps(0, 200_000, 1, 1e6),
		"small batches":          clumps(0, 2000, 100, 1e6),
		"large batches":          clumps(0, 20, 10_000, 1e9),
		"a straggler":            then([]int64{1}, 1, 200_000, 1e12),
		"a straggler after thin": then(clumps(0, 200_000, 1, 1000), 1, 1, 1e14),
		"a burst after thin":     then(clumps(0, 50_000, 1, 1e6), 1, 500_000, 1),
		"thin after a burst":     then(clumps(0, 1, 500_000, 1), 50_000, 1, 1e6),
		"a burst between two":    then(then([]int64{1}, 1, 200_000, 1e12), 1, 1, 1e12),
	} {
		within := func(s span) []int64 {
			from, _ := slices.BinarySearch(ids, s.from)
			to, _ := slices.BinarySearch(ids, s.to+1)
			return ids[from:to]
		}
		for range 20 {
			estimate, rows, seeks := 0.0, 0, 0
			require.NoError(t, sampler[int64]{
				read: func(spans []span) ([][]int64, error) {
					return each.Map(spans, func(s span) []int64 {
						found := within(s)[:min(len(within(s)), windowRows)]
						rows, seeks = rows+len(found), seeks+1
						return found
					}), nil
				},
				last: func(spans []span) ([]int64, error) {
					return each.Map(spans, func(s span) int64 {
						if found := within(s); len(found) > 0 {
							return found[len(found)-1]
						}
						return 0
					}), nil
				},
				id:     func(id int64) int64 { return id },
				count:  func(_ int64, weight float64) { estimate += weight },
				random: random,
			}.run(ids[:1]))
			require.InEpsilon(t, len(ids), estimate, 0.35, name)
			require.Less(t, rows, 50_000, name)
			require.Less(t, seeks, 10_000, name)
		}
	}
}
