package dashboard_test

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/internal/testdb/migrated"
)

// checkOut starts runs that wait for the signal "paid". Until they are mended, they can neither ship nor release.
func (r *rig) checkOut(ids ...string) (mended *atomic.Bool) {
	mended = new(atomic.Bool)
	unless := func(err error) error { return map[bool]error{false: err}[mended.Load()] }
	w := flow.New(r.Engine, "checkout", func(ctx context.Context, _ string) (string, error) {
		flow.Undo(ctx, "release", func(context.Context) error { return unless(handlers.Reject(errors.New("locked"))) })
		note, err := flow.Wait[string](ctx, "paid", 0)
		if err != nil {
			return "", err
		}
		return flow.Step(ctx, "ship", func(context.Context) (string, error) {
			return note, unless(handlers.RetryAfter(time.Hour, errors.New("<b>no van</b>")))
		})
	})
	require.NoError(r.t, r.Register(w))
	for _, id := range ids {
		require.NoError(r.t, w.Start(r.t.Context(), id, id))
	}
	r.run()
	return mended
}

func TestARunIsSignalledRetriedCancelledAndReplayed(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, db)
		mended := r.checkOut("A1", "A2")
		const first, second = "run?id=A1&workflow=checkout", "run?id=A2&workflow=checkout"
		found := r.page("search?q=A1")
		assert.Equal(t, 2, strings.Count(found, html.EscapeString(first)), "from the run, and from its message")
		assert.Equal(t, "key=A1&queue=checkout", r.formFor(found, "cancel-run").Get("selection"))
		assert.NotContains(t, found, `data-action="cancel"`)
		assert.Contains(t, r.post(request("cancel", "queue=checkout")).body, "nothing undone: 2.")

		signal := r.formFor(r.page(first), "signal")
		require.Equal(t, "paid", signal.Get("signal"))
		signal.Set("value", "not JSON")
		assert.Equal(t, http.StatusBadRequest, r.post(signal).status)
		signal.Set("value", `"<i>rush</i>"`)
		sure, again := r.formFor(r.post(signal).body, ""), r.formFor(r.post(signal).body, "")

		r.header.Set("Role", "reader")
		assert.NotContains(t, r.page(first), `action="act"`)
		assert.Equal(t, http.StatusForbidden, r.post(sure).status)
		r.header.Set("Role", "writer")
		r.run()
		require.Contains(t, r.page(first), "awaits a signal")

		r.expect(r.post(sure).body, "The signal is sent.")
		r.run()
		r.expect(r.post(again).body, "gone past that")
		page := r.page(first)
		assert.Regexp(t, `(?s)Next attempt.*&lt;b&gt;no van.*>received<.*&lt;i&gt;rush`, page)

		r.confirm(r.page(second), "cancel-run", "The run is to stop")
		r.run()
		assert.Regexp(t, `(?s)An undo has given up.*locked.*abandoned.*release.*>dead<`, r.page(second))
		assert.NotContains(t, r.page(second), "cancel-run")

		mended.Store(true)
		r.expect(r.press(page, "retry"), "Messages made due now: 1.")
		r.confirm(r.page(second), "replay", "Dead letters replayed: 1.")
		r.run()
		assert.Regexp(t, `id="state"><span class="tag done"`, r.page(first))
		assert.Regexp(t, `id="state"><span class="tag cancelled"`, r.page(second))
		assert.Regexp(t, `(?s)Cancel run.*A2.*Send signal.*A1`, r.page("operations"))

		for address, status := range map[string]int{
			"run?workflow=checkout&id=A3": http.StatusNotFound, "run?id=A1": http.StatusBadRequest,
			"run?workflow=checkout&id=%00": http.StatusBadRequest, "runs?workflow=%FF": http.StatusBadRequest,
			"runs?state=due": http.StatusBadRequest, "runs?age=old": http.StatusBadRequest,
			"runs?cursor=x": http.StatusBadRequest, "runs?parent_id=A1": http.StatusBadRequest,
		} {
			assert.Equal(t, status, r.get(address).status, address)
		}
	})
}

func TestRunsAndStepsComeInPages(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, db)
		long := flow.New(r.Engine, "long", func(ctx context.Context, steps int) (_ int, err error) {
			for i := 0; i < steps && err == nil; i++ {
				err = flow.Sleep(ctx, fmt.Sprint("nap ", i), 0)
			}
			return steps, err
		})
		require.NoError(t, r.Register(long))
		require.NoError(t, long.Start(t.Context(), "L", 230))
		var ids []string
		for i := range 60 {
			ids = append(ids, fmt.Sprint("A", i))
		}
		r.checkOut(ids...)
		require.NoError(t, r.db.Exec("UPDATE ack_run SET changed_at = changed_at - ? WHERE run_key LIKE 'A5_'",
			(2*time.Hour).Microseconds()).Error)
		require.NoError(t, r.db.Exec(`INSERT INTO ack_signal (workflow, run_key, name, body, created_at)
			VALUES ('long', 'x', 'y', '1', 1)`).Error)
		r.run()
		assert.Contains(t, r.page(""), "Signals to workflow “long” whose runs have not come: 1.")
		assert.NotContains(t, r.page("queues"), `class="tag dead"`)

		follow := func(page, rel string) string {
			return r.page(html.UnescapeString(regexp.MustCompile(rel + `" href="([^"]+)"`).FindStringSubmatch(page)[1]))
		}
		rows := func(page string) int { return strings.Count(page, `<li class="message">`) }
		for query, want := range map[string]int{"workflow=long": 1, "state=done": 1, "age=1h0m0s": 10, "id=A7": 1} {
			assert.Equal(t, want, rows(r.page("runs?"+query)), query)
		}
		waiting := r.page("runs?state=waiting")
		assert.Equal(t, []int{50, 10}, []int{rows(waiting), rows(follow(waiting, "next"))})
		latest := r.page("run?workflow=long&id=L")
		assert.Equal(t, []int{200, 30},
			[]int{strings.Count(latest, ">nap "), strings.Count(follow(latest, "prev"), ">nap ")})
	}, testdb.SQLite)
}
