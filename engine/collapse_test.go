package engine_test

import (
	"bytes"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/testdb"
)

func TestCollapseFindsACopyThatIsMadeMeanwhile(t *testing.T) {
	each(t, func(r *rig) {
		r.node(engine.Config{}, on("search", succeed), on("cache", succeed)).runAllDue()
		unique := engine.WithUnique("doc", 0)
		old := r.publish(engine.Raw("orderPaid", "old"), unique, engine.WithDelay(time.Hour))
		r.publish(engine.Raw("orderPaid", "new"), unique)

		// Once the claim has listed the repeats, the old one is routed as another node would do it.
		var id int64
		require.NoError(r, r.sql.Raw("SELECT id FROM ack_message WHERE uid = ?", old).Scan(&id).Error)
		const columns = "uid, table_name, msg, unique_key, created_at, due_at"
		route := sync.OnceFunc(func() {
			assert.NoError(r, r.sql.Exec("UPDATE ack_message SET queue = 'search' WHERE id = ?", id).Error)
			assert.NoError(r, r.sql.Exec("INSERT INTO ack_message (queue, "+columns+") SELECT 'cache', "+columns+
				" FROM ack_message WHERE id = ?", id).Error)
		})
		proxy := r.Proxy(r.T)
		proxy.Rule(func(_ []byte, earlier [][]byte) testdb.Fate {
			if n := len(earlier); n > 0 && bytes.Contains(earlier[n-1], []byte("FROM ack_repeat WHERE digest")) {
				route()
			}
			return testdb.Pass
		})
		r.nodeOn(proxy.Open(r.T), engine.Config{}, on("cache", succeed)).start()

		r.awaitDone(1)
		require.Zero(r, r.count("ack_message WHERE msg = 'old'"), "it would run after the new one")
		require.Equal(r, 2, r.count("ack_history WHERE uid = ? AND outcome = 'duplicate'", old))
	}, mysqlFamily...) // whose statements the proxy can read
}
