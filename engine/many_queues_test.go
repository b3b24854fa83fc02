package engine_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/sandbox"
	"github.com/acktable/acktable/internal/servers"
)

// sessionCount sums MySQL's counters for the one connection of a pool.
func (r *rig) sessionCount(db *gorm.DB, like string) (sum int) {
	var counters []struct{ Value int }
	require.NoError(r, db.Raw("SHOW SESSION STATUS LIKE '"+like+"'").Scan(&counters).Error)
	for _, c := range counters {
		sum += c.Value
	}
	return sum
}

// manyQueues returns n ordered queues, each with a routing key of its own.
func manyQueues(n int) (cfg engine.Config, all []handlers.Handler) {
	cfg = engine.Config{PublishOnly: true, Queues: map[string]engine.Queue{}}
	for i := range n {
		name := fmt.Sprint("tenant", i)
		cfg.Queues[name] = engine.Queue{Order: engine.ByKey, Concurrency: 2}
		all = append(all, handlers.Raw(name, name, succeed))
	}
	return cfg, all
}

func TestManyQueuesCostRowsInLineWithTheirNumber(t *testing.T) {
	each(t, func(r *rig) {
		for _, queues := range []int{200 * scale(), 2000 * scale()} {
			db, _ := r.limitedPool(1)
			cfg, all := manyQueues(queues)
			cfg.Prefix, cfg.Lease = fmt.Sprint("q", queues, "_"), time.Hour
			n := r.nodeOn(db, cfg, all...)
			require.NoError(r, n.Migrate(r.Context()))
			costs := func(what string, rowsEach, statements int, do func()) {
				rows, sent := r.sessionCount(db, "Handler_read%"), r.sessionCount(db, "Questions")
				do()
				rows, sent = r.sessionCount(db, "Handler_read%")-rows, r.sessionCount(db, "Questions")-sent
				r.Logf("%s, %d queues: %d rows, %d statements", what, queues, rows, sent)
				require.Less(r, rows, rowsEach*queues, what)
				require.Less(r, sent, statements, what)
			}
			costs("the first start", 20, 200+queues/20, func() { n.start().stop() })
			costs("a restart", 20, 200, func() { n.start().stop() })
			costs("the stats", 10, 50, func() { require.Len(r, must(n.Stats(r.Context())).Queues, queues) })
			costs("the blocked keys", 10, 50, func() { require.Empty(r, must(n.BlockedKeys(r.Context()))) })
		}
	}, mysqlFamily...)
}

// It runs alone, since it counts the whole process's allocations.
func TestManyQueuesCostMemoryInLineWithTheirNumber(t *testing.T) {
	cost := func(queues int) (start, stats uint64) {
		cfg, all := manyQueues(queues)
		eng, _, remove := sandbox.Engine(cfg)
		defer remove()
		require.NoError(t, eng.Register(all...))
		start = allocatedBy(func() { must(eng.RunDue(t.Context())) })
		return start, allocatedBy(func() { require.Len(t, must(eng.Stats(t.Context())).Queues, queues) })
	}
	start, stats := cost(300)
	tenStart, tenStats := cost(3000)
	require.Less(t, tenStart, 20*start)
	require.Less(t, tenStats, 20*stats)
}

func TestStartThatIsCutShortKeepsWhatItHasDone(t *testing.T) {
	each(t, func(r *rig) {
		cfg, all := manyQueues(500)
		r.start(engine.Config{PublishOnly: true}, all...).stop()
		tx := r.begin()
		require.NoError(r, tx.Exec("UPDATE ack_queue SET paused = 1 WHERE name = 'tenant99'").Error) // the last
		ctx, cancel := context.WithCancel(r.Context())
		failed := make(chan error)
		n := r.node(cfg, all...)
		go func() { failed <- n.Start(ctx) }()
		r.until("some queues to be ordered", func() bool { return r.count("ack_queue WHERE ordering <> ''") > 0 })
		cancel()
		require.Error(r, <-failed)
		require.NoError(r, tx.Rollback().Error)
		require.Positive(r, r.count("ack_queue WHERE ordering <> ''"))
		n.start()
		require.Equal(r, 500, r.count("ack_queue WHERE ordering <> '' AND concurrency = 2"))
	}, servers.MySQL, servers.MariaDB, servers.Postgres)
}
