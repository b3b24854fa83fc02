package dashboard_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

func TestQueuePageShowsWhatIsHeldAndWhy(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, db)
		hooks, err := engine.New(r.db, engine.Config{
			Logger: quiet, FailingAfter: time.Millisecond,
			Queues: map[string]engine.Queue{"hooks": {Breaker: engine.Breaker{Failures: 1, PerGroup: true}}},
		})
		require.NoError(t, err)
		require.NoError(t, hooks.Register(handlers.Raw("hooks", "hook", obey)))
		r.publish("hook", "", "later <b>down</b>", engine.WithGroup("<i>租户</i>"))
		for range 2 {
			_, err = hooks.RunDue(t.Context())
			require.NoError(t, err)
		}
		r.awaitPage("queue?name=hooks", "Breakers hold groups of queue “hooks”")
		page := r.page("queue?name=hooks")
		for _, text := range []string{"groups held: 1", "&lt;i&gt;租户", "&lt;b&gt;down", "for each group, after 1"} {
			assert.Contains(t, page, text)
		}
	}, testdb.SQLite)
}
