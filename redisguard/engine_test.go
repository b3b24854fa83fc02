package redisguard_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/connect"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/internal/testdb/migrated"
	"github.com/acktable/acktable/redisguard"
)

var byOrder = redisguard.Payload(func(o OrderPaid) string { return o.OrderNo })

func counting(n *atomic.Int64) handlers.Handler {
	return sms(func(context.Context, *handlers.Message) error {
		n.Add(1)
		return nil
	})
}

func (r *rig) publish(eng *engine.Engine, n int) {
	for range n {
		_, err := eng.Publish(r.Context(), OrderPaid{"A1"})
		require.NoError(r, err)
	}
}

func TestResendsWaitOutAnOutageAndRunOnce(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, redisguard.Config{Lease: shortLease})
		var sent, tries atomic.Int64
		guarded := r.WrapBy(byOrder, counting(&sent))
		eng := r.node(db, sms(func(ctx context.Context, m *handlers.Message) error {
			defer tries.Add(1)
			return guarded.Handle(ctx, m)
		}))
		r.all(testdb.Cut)
		require.NoError(t, eng.Start(t.Context()))
		r.publish(eng, 3)
		r.until("several tries", func() bool { return tries.Load() >= 6 })
		require.Zero(t, sent.Load())
		require.Equal(t, 1, r.log.count("Redis is failing"))

		r.all(testdb.Pass)
		require.Equal(t, []record{{"done", 1}, {"duplicate", 1}, {"duplicate", 1}}, r.awaitHistory(db, 3))
		require.EqualValues(t, 1, sent.Load())
	})
}

func TestAckModes(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, redisguard.Config{})
		value := func(queue string) string {
			return r.redis.Get(t.Context(), fmt.Sprintf("%s%d:%s:key:A1", r.prefix, len(queue), queue)).Val()
		}
		on := func(queue string, mode func(handlers.Handler) handlers.Handler,
			fn func(*handlers.Message) error) handlers.Handler {
			return r.WrapBy(byOrder, mode(handlers.Raw(queue,
				"orderPaid", func(_ context.Context, m *handlers.Message) error { return fn(m) })))
		}
		plain := func(h handlers.Handler) handlers.Handler { return h }
		forgetsOnce := func(m *handlers.Message) error {
			if m.Attempt == 1 {
				return nil
			}
			return m.Ack()
		}
		eng := r.node(db,
			on("acks", handlers.ManualAck, (*handlers.Message).Ack),
			on("nacks", plain, func(m *handlers.Message) error {
				return m.Nack(handlers.Reject(errGateway))
			}),
			on("forgets once", handlers.ManualAck, forgetsOnce),
			handlers.ManualAck(on("inside", plain, forgetsOnce)), // as under a queue's AckMode
			on("auto", handlers.AutoAck, func(*handlers.Message) error {
				assert.NotEqual(t, "done", value("auto"))
				return nil
			}),
			on("auto fails", handlers.AutoAck, func(*handlers.Message) error { return errGateway }),
		)
		require.NoError(t, eng.Start(t.Context()))
		r.publish(eng, 1)
		require.ElementsMatch(t, []record{{"done", 1}, {"dead", 1}, {"done", 2}, {"done", 2}, {"done", 1}, {"done", 1}},
			r.awaitHistory(db, 6))
		require.NoError(t, eng.Stop(t.Context()))
		for queue, want := range map[string]string{
			"acks": "done", "nacks": "", "forgets once": "done", "inside": "done", "auto": "done", "auto fails": "",
		} {
			require.Equal(t, want, value(queue), queue)
		}
	}, testdb.SQLite)
}

func TestTransactionsAndBatches(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, redisguard.Config{})
		var ran atomic.Int64
		inTx := r.WrapBy(byOrder, handlers.Tx("tx", func(context.Context, *gorm.DB, OrderPaid) error {
			ran.Add(1)
			return nil
		}))
		eng := r.node(db, inTx, r.WrapBy(byOrder,
			handlers.Batch("batch", 10, time.Millisecond, func(_ context.Context, orders []OrderPaid) error {
				ran.Add(int64(len(orders)))
				return nil
			})))
		require.ErrorContains(t, eng.Register(handlers.AutoAck(inTx)), "transactional")
		r.publish(eng, 2)
		require.NoError(t, eng.Start(t.Context()))
		require.Equal(t, []record{{"done", 1}, {"done", 1}, {"duplicate", 1}, {"duplicate", 1}}, r.awaitHistory(db, 4))
		require.EqualValues(t, 2, ran.Load())
	})
}

const childEnv = "ACKTABLE_TEST_CHILD"

// runChild is a node whose handler takes the key, says so, and never does the work.
func runChild(dbURL, redisURL, prefix string) {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	db, err := connect.Open(dbURL)
	check(err)
	options, err := redis.ParseURL(redisURL)
	check(err)
	guard, err := redisguard.New(redis.NewClient(options), redisguard.Config{Prefix: prefix, Lease: 2 * shortLease})
	check(err)
	eng, err := engine.New(db, engine.Config{Lease: shortLease})
	check(err)
	check(eng.Register(guard.Wrap(sms(func(context.Context, *handlers.Message) error {
		fmt.Println("taken")
		select {}
	}))))
	check(eng.Start(context.Background()))
	_, _ = io.Copy(io.Discard, os.Stdin) // until the test is gone
	os.Exit(0)
}

func TestKilledJustAfterTakingTheKey(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, redisguard.Config{})
		var sent atomic.Int64
		eng := r.node(db, r.Wrap(counting(&sent)))
		r.publish(eng, 1)

		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		child := exec.CommandContext(ctx, os.Args[0], db.URL, r.url, r.prefix)
		child.Env, child.Stderr = append(os.Environ(), childEnv+"=1"), os.Stderr
		_, err := child.StdinPipe()
		require.NoError(t, err)
		stdout, err := child.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		line, _ := bufio.NewReader(stdout).ReadString('\n')
		require.NoError(t, child.Process.Kill())
		require.ErrorContains(t, child.Wait(), "killed")
		require.Equal(t, "taken\n", line)
		require.Len(t, r.redis.Keys(ctx, r.prefix+"*").Val(), 1)

		require.NoError(t, eng.Start(ctx))
		require.Equal(t, []record{{"done", 1}}, r.awaitHistory(db, 1))
		require.EqualValues(t, 1, sent.Load())
	})
}
