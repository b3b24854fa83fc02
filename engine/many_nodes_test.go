package engine_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// The nodes share a clock and so poll at the same instant, which is the worst case for races.
func TestTenTimesTheNodesSendFewMoreStatements(t *testing.T) {
	each(t, func(r *rig) {
		statements := func(nodes int) (sent int64) {
			var packets, ran atomic.Int64
			proxy := r.Proxy(r.T)
			proxy.Rule(func([]byte, [][]byte) testdb.Fate { packets.Add(1); return testdb.Pass })
			slow := on("points", func(context.Context, *handlers.Message) error {
				time.Sleep(50 * time.Millisecond)
				ran.Add(1)
				return nil
			})
			r.onOwnClock(func(r *rig) {
				for range nodes {
					r.nodeOn(proxy.Open(r.T), engine.Config{}, slow).start()
				}
				time.Sleep(150 * time.Millisecond)
				packets.Store(0)
				r.publishMany(orders(1000))
				time.Sleep(time.Second)
				sent = packets.Load()
				require.EqualValues(r, 1000, ran.Load())
			})
			return sent
		}
		few, many := statements(3), statements(30)
		r.Logf("3 nodes sent %d statements, and 30 sent %d", few, many)
		require.Less(r, float64(many)/float64(few), 3.3)
	}, servers.MySQL)
}
