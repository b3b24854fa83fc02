package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// epoch is far from this machine's clock, which must not matter.
var epoch = time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)

// finish commits history rows that were stamped at a time after the epoch.
func (r *rig) finish(at time.Duration, uids ...string) {
	for _, uid := range uids {
		require.NoError(r, r.sql.Exec(`INSERT INTO ack_history (uid, table_name, msg, remark, ack, queue, outcome,
				attempts, error, biz_key, headers, priority, created_at, expires_at, finished_at)
				VALUES (?, 'orderPaid', '', '', 0, 'points', 'done', 1, '', '', '', 0, 1, 0, ?)`,
			uid, epoch.Add(at).UnixMicro()).Error)
	}
}

func uidsOf(n news) string {
	var uids []string
	for _, m := range n.messages {
		uids = append(uids, m.UID)
	}
	return strings.Join(uids, " ")
}

func TestTailShowsLateCommitsOnce(t *testing.T) {
	each(t, func(r *rig) {
		r.finish(0, "old", "recent")
		w := &follower{target: target{Engine: r.eng, db: r.sql}, backlog: 3}
		first, err := w.begin(r.Context(), 1)
		require.NoError(r, err)
		require.Equal(r, "recent", uidsOf(first))
		pollAt := func(elapsed time.Duration) news {
			n, err := w.poll(r.Context(), w.newestSeen.Add(elapsed))
			require.NoError(r, err)
			return n
		}
		require.Empty(r, pollAt(0).messages)

		r.finish(-time.Second, "open-at-the-start")
		r.finish(time.Second, "new")
		require.Equal(r, "open-at-the-start new", uidsOf(pollAt(0)))
		r.finish(time.Second/2, "late")
		require.Equal(r, "late", uidsOf(pollAt(3*time.Second)))
		r.finish(time.Second/2, "very-late")
		require.Equal(r, "very-late", uidsOf(pollAt(time.Minute)))
		require.Empty(r, w.seen, "it must forget what it will not read again")

		for i := range 5 {
			r.finish(time.Hour+time.Duration(i)*time.Second, fmt.Sprint(i))
		}
		flood := pollAt(time.Minute)
		require.Equal(r, "2 3 4", uidsOf(flood))
		var said buffer
		require.NoError(r, (&app{out: new(buffer), errOut: &said}).printNews(new(table), flood))
		require.Contains(r, said.String(), "cannot keep up")
		require.Zero(r, pollAt(time.Minute))
	})
}

func TestTailFollowsUntilInterrupted(t *testing.T) {
	each(t, func(r *rig) {
		p := r.start(app{}, "", "tail", "--dead", "--json")
		for _, key := range []string{"A1", "A2"} {
			r.sell(key)
			p.out.await(r.T, key)
		}
		p.interrupt()
		require.Regexp(r, `^(\{.*"state":"dead".*\}\n){2}$`, p.expect(r.T, exitOK).out.String())
	}, testdb.SQLite)
}

func TestTailOutlastsALostConnection(t *testing.T) {
	each(t, func(r *rig) {
		r.exits(exitFailed, "tail", "--queue", "nobody")
		proxy := testdb.DB{URL: r.url}.Proxy(r.T)
		r.finish(0, "before")
		p := start(r.T, app{}, "", "tail", "--db", proxy.URL)
		p.out.await(r.T, "before")

		proxy.Rule(func([]byte, [][]byte) testdb.Fate { return testdb.Cut })
		p.errOut.await(r.T, "keeps trying")
		r.finish(time.Second, "during")
		proxy.Rule(nil)
		p.out.await(r.T, "during")
		p.interrupt()
		require.Regexp(r, `(?s)^acktable: .*keeps trying\nacktable: the database answers again\n$`,
			p.expect(r.T, exitOK).errOut.String())
	}, servers.Kinds...)
}
