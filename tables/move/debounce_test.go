package move

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

func TestWhatADebouncePutsOff(t *testing.T) {
	const now = 100
	row := func(dueAt, deadline sqldb.Time, reason tables.Reason, attempts int) *tables.Message {
		hold := tables.Hold{Deadline: deadline}
		return &tables.Message{DueAt: dueAt, WaitsFor: reason, Attempts: attempts, Hold: hold}
	}
	fresh := func(dueAt, deadline sqldb.Time) *tables.Message { return row(dueAt, deadline, tables.ForDebounce, 0) }
	for name, c := range map[string]struct {
		first, last *tables.Message
		want        sqldb.Time
	}{
		"until the key is quiet":       {fresh(90, 500), fresh(150, 560), 150},
		"not beyond its deadline":      {fresh(90, 120), fresh(150, 560), 120},
		"not once that has passed":     {fresh(90, 95), fresh(150, 560), 90},
		"not if the key is quiet":      {fresh(80, 500), fresh(90, 560), 80},
		"a copy that routing has made": {row(90, 500, "", 0), fresh(150, 560), 150},
		"one whose key was running":    {row(110, 500, tables.ForUnique, 0), fresh(150, 560), 150},
		"not for such a one":           {fresh(90, 500), row(110, 560, tables.ForUnique, 0), 90},
		"not a retry":                  {row(120, 500, tables.ForRetry, 1), fresh(150, 560), 120},
		"not for an old node's retry":  {fresh(90, 500), row(150, 560, tables.ForDebounce, 1), 90},
		"not a snooze":                 {row(120, 500, tables.ForSnooze, 0), fresh(150, 560), 120},
		"not a plain unique message":   {row(90, 0, "", 0), fresh(150, 560), 90},
	} {
		before := c.first.DueAt
		later := debounce([]*tables.Message{c.first, c.last}, now)
		require.Equal(t, c.want, c.first.DueAt, name)
		require.Equal(t, c.want != before, later[c.first], name)
	}
}

func TestNoBodyPassesARepeatThatIsOutOfReach(t *testing.T) {
	ages := map[int64]int64{1: 0, 2: 10, 3: 20, 4: 30, 5: 40, 6: 60}
	all := each.Map([]int64{1, 2, 3, 4, 5, 6}, func(id int64) *tables.Message { return &tables.Message{ID: id} })
	require.Equal(t, map[int][]*tables.Message{0: all}, between(all, ages, nil))
	require.Equal(t, map[int][]*tables.Message{0: all[:2], 1: all[3:5], 2: all[5:]},
		between(all, ages, []int64{50, 20}))
}
