package engine_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// Promise 2.

// script is what a handler does on each delivery of a message, and so how that ends.
type script struct {
	steps    []error
	outcome  string
	attempts int
}

const scriptAttempts = 4

func newScript(random *rand.Rand) script {
	var s script
	for s.outcome == "" {
		var step error
		switch random.IntN(10) {
		case 0:
			s.steps = append(s.steps, handlers.Snooze(time.Millisecond))
			continue
		case 1:
			step, s.outcome = handlers.Reject(errBoom), "dead"
		case 2:
			step = handlers.RetryLater(errBoom)
		case 3, 4:
			step = errBoom
		default:
			s.outcome = "done"
		}
		s.steps = append(s.steps, step)
		if s.attempts++; s.attempts == scriptAttempts && s.outcome == "" {
			s.outcome = "dead"
		}
	}
	return s
}

func TestRandomOutcomesOnThreeNodes(t *testing.T) {
	each(t, func(r *rig) {
		const seed, messages = 20270102, 400
		random := rand.New(rand.NewPCG(seed, 0))
		queues := []string{"points", "sms", "audit"}
		scripts, payloads := map[string]script{}, make([]handlers.Payload, messages)
		for i := range payloads {
			uid := fmt.Sprint("m", i)
			payloads[i] = engine.Envelope(OrderPaid{uid, 1}, engine.WithUID(uid), engine.WithPriority(random.IntN(3)),
				engine.WithLane([]string{"general", "bulk"}[random.IntN(2)]))
			for _, queue := range queues {
				scripts[queue+uid] = newScript(random)
			}
		}

		var (
			mu      sync.Mutex
			runs    = map[string]int{}
			running = map[string]bool{}
		)
		follow := func(_ context.Context, m *handlers.Message) error {
			name := m.Queue + m.UID
			mu.Lock()
			step, overlap := runs[name], running[name]
			runs[name], running[name] = step+1, true
			mu.Unlock()
			time.Sleep(time.Millisecond)
			mu.Lock()
			defer mu.Unlock()
			running[name] = false
			if !assert.False(r, overlap, name) || !assert.Less(r, step, len(scripts[name].steps), name) {
				return nil
			}
			return scripts[name].steps[step]
		}
		cfg := engine.Config{
			Lanes: []engine.Lane{{Name: "bulk"}},
			Retry: engine.Retry{Attempts: scriptAttempts, Backoff: time.Millisecond},
		}
		var nodes []*node
		for i := range queues { // each node lacks one queue
			nodes = append(nodes, r.start(cfg, on(queues[i], follow), on(queues[(i+1)%3], follow)))
		}

		published := 0
		for batch := range slices.Chunk(payloads, 40) {
			n := nodes[random.IntN(3)]
			_, err := n.PublishMany(r.Context(), batch)
			require.NoError(r, err)
			published += len(batch)
			n.stop()
			n.start()
			// One statement sees one moment. An unrouted row stands for all three queues.
			require.Equal(r, published, r.count(`(SELECT uid FROM (
				SELECT uid, CASE WHEN queue = '' THEN 3 ELSE 1 END AS n FROM ack_message UNION ALL SELECT uid, 1
				FROM ack_history) u
				GROUP BY uid HAVING SUM(n) = 3) whole`))
		}

		r.awaitCount(len(scripts), "ack_history")
		require.Zero(r, r.count("ack_message"))
		mu.Lock()
		defer mu.Unlock()
		for _, got := range r.rows("ack_history") {
			name := got.Queue + got.UID
			want := scripts[name]
			require.Equal(r, []any{want.outcome, want.attempts, len(want.steps)},
				[]any{got.Outcome, got.Attempts, runs[name]}, name)
		}
	})
}

func TestLostCommitRepliesChangeNothing(t *testing.T) {
	each(t, func(r *rig) {
		const messages = 60
		var in inbox
		proxy := r.Proxy(r.T)
		n := r.nodeOn(proxy.Open(r.T), engine.Config{Workers: 8}, on("points", in.then(succeed)),
			on("sms", in.then(failOnce))).start()
		commits := 0
		proxy.Rule(func(packet []byte, earlier [][]byte) testdb.Fate {
			if !testdb.IsCommit(packet) || len(earlier) < 6 { // leave reads and heartbeats alone
				return testdb.Pass
			}
			commits++
			return []testdb.Fate{testdb.Pass, testdb.LoseReply, testdb.Pass, testdb.Cut, testdb.Pass}[commits%5]
		})
		r.publishMany(orders(messages))

		r.awaitDone(2 * messages)
		require.Equal(r, messages, r.count("ack_history WHERE queue = 'points' AND attempts = 1"))
		require.Equal(r, messages, r.count("ack_history WHERE queue = 'sms' AND attempts = 2 AND ack = 1"))
		require.Equal(r, 3*messages, in.len())
		n.awaitAlert(engine.AlertDatabase)
	}, servers.Kinds...)
}

func TestRowThatHistoryRefusesHoldsUpNoOther(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		held := r.gate()
		r.exec("CREATE UNIQUE INDEX by_the_dba ON ack_history (biz_key, queue)")
		var payloads []handlers.Payload
		for i := range 21 {
			payloads = append(payloads, engine.Envelope(OrderPaid{}, engine.WithKey(fmt.Sprint(i%20))))
		}
		r.publishMany(payloads)
		n := r.start(engine.Config{}, on("points", in.then(held.wait)))
		r.awaitDeliveries(&in, 21)
		held.open()

		r.awaitDone(20)
		require.Contains(r, n.awaitAlert(engine.AlertDatabase).Text, "settle")
		r.exec("UPDATE ack_history SET biz_key = 'other' WHERE biz_key = '0'")
		r.awaitDone(21)
		require.Equal(r, 21, in.len())
	})
}

var errBoom = errors.New("boom")

func failOnce(_ context.Context, m *handlers.Message) error {
	if m.Attempt == 1 {
		return errBoom
	}
	return nil
}

func mentions(packets [][]byte, text string) bool {
	return slices.ContainsFunc(packets, func(p []byte) bool { return bytes.Contains(p, []byte(text)) })
}
