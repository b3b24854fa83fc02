package main

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os/exec"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/connect"
	"github.com/acktable/acktable/redisguard"
)

func (order) TableName() string { return "orderPaid" }

// routedOrder is an order under one of many routing keys.
type routedOrder struct {
	order
	key int
}

func (o routedOrder) TableName() string { return fmt.Sprint("order", o.key) }

// rebound is a typed handler under another routing key.
type rebound struct {
	handlers.Handler
	tableName string
}

func (h rebound) TableName() string { return h.tableName }

// ours runs on the zero Config and an untouched pool.
type ours struct {
	shape
	url      string
	db       *gorm.DB
	pool     *sql.DB
	eng      *engine.Engine
	others   processes
	guard    *redisguard.Guard
	cleanups []func()
	earlier  int64 // the last history row from before the run
}

func openAcktable(ctx context.Context, url string, s shape) (system, error) {
	return newOurs(ctx, url, s)
}

func newOurs(ctx context.Context, url string, s shape) (sys *ours, err error) {
	sys = &ours{shape: s, url: url}
	if sys.db, sys.eng, err = s.newEngine(url); err != nil {
		return nil, err
	}
	if sys.pool, err = sys.db.DB(); err != nil {
		return nil, err
	}
	if s.inTx { // the callers' own transactions need connections that stay open
		sys.pool.SetMaxIdleConns(20)
	}
	err = sys.eng.Migrate(ctx)
	switch {
	case err != nil:
	case s.feature.setUp != nil:
		err = s.feature.setUp(ctx, sys)
	case s.credit:
		err = openAccounts(ctx, sys.pool)
	case s.history:
		err = sys.fillHistory(ctx)
	case s.workflow:
		err = sys.fillAsleep(ctx)
	case s.snapshot: // held until the process ends
		err = sys.db.Begin().Exec("SELECT COUNT(*) FROM ack_lane").Error
	default:
		sys.others, err = startProcesses(ctx, s.processes)
	}
	return sys, err
}

func (s *ours) close() error {
	for _, cleanup := range s.cleanups {
		cleanup()
	}
	return s.others.stop()
}

func (s *ours) waiting(ctx context.Context) (n int, err error) {
	err = s.pool.QueryRowContext(ctx, "SELECT COUNT(*) FROM ack_message").Scan(&n)
	return n, err
}

func (s *ours) gorm() *gorm.DB { return s.db }

func (s shape) newEngine(url string) (*gorm.DB, *engine.Engine, error) {
	db, err := connect.Open(url)
	if err != nil {
		return nil, nil, err
	}
	var cfg engine.Config
	switch {
	case s.lane:
		cfg.Lanes = []engine.Lane{{Name: specialLane}}
	case s.ordered:
		cfg.Queues = map[string]engine.Queue{"queue0": {Order: engine.ByKey}}
	case s.rate > 0:
		cfg.Queues = map[string]engine.Queue{"queue0": {Rate: engine.Rate{Count: s.rate}}}
	}
	eng, err := engine.New(db, cfg)
	return db, eng, err
}

func (s *ours) payload(n int) handlers.Payload {
	o := s.newOrder(n)
	switch {
	case s.feature.option != nil:
		return engine.Envelope(o, s.feature.option(n))
	case s.delay > 0:
		return engine.Envelope(routedOrder{o, n % s.keys}, engine.WithDelay(s.delay))
	case s.keys > 0:
		return routedOrder{o, n % s.keys}
	case s.ordered: // at random, so that neighbours do collide
		return engine.Envelope(o, engine.WithKey(fmt.Sprint(rand.New(rand.NewPCG(uint64(n), 1)).IntN(10_000))))
	case s.keyed: // in no order, which is the worst case for the index
		return engine.Envelope(o, engine.WithKey(fmt.Sprintf("%08x", crc32.ChecksumIEEE(fmt.Append(nil, n)))))
	default:
		return o
	}
}

func (s *ours) publish(ctx context.Context, first, count int) (err error) {
	switch {
	case s.feature.publish != nil:
		err = s.feature.publish(ctx, s, first)
	case s.inTx:
		err = s.db.Transaction(func(tx *gorm.DB) error {
			_, err := s.eng.PublishTx(ctx, tx, s.payload(first))
			return err
		})
	case count == 1:
		_, err = s.eng.Publish(ctx, s.payload(first))
	default:
		payloads := make([]handlers.Payload, count)
		for i := range payloads {
			payloads[i] = s.payload(first + i)
		}
		_, err = s.eng.PublishMany(ctx, payloads)
	}
	return err
}

func (s *ours) load(ctx context.Context, file string) error {
	out, err := exec.CommandContext(ctx, commandLine(), "publish", "orderPaid", "--file", file, "--db", s.url).
		CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func crediting(handled func(int)) func(context.Context, *gorm.DB, order) error {
	return func(_ context.Context, tx *gorm.DB, o order) error {
		defer handled(1)
		return tx.Exec("UPDATE account SET cents = cents + ? WHERE id = ?", orderCents, o.account()).Error
	}
}

func (s *ours) handler(queue string, handled func(int)) handlers.Handler {
	credit := crediting(handled)
	switch {
	case s.feature.handler != nil:
		return s.feature.handler(s, queue, handled)
	case s.shared > 0:
		return handlers.BatchTx(queue, s.shared,
			10*time.Millisecond, func(ctx context.Context, tx *gorm.DB, orders []order) error {
				for _, o := range orders {
					if err := credit(ctx, tx, o); err != nil {
						return err
					}
				}
				return nil
			})
	case s.credit:
		return handlers.Tx(queue, credit)
	default:
		return handlers.Func(queue, func(context.Context, order) error {
			time.Sleep(s.work)
			handled(1)
			return nil
		})
	}
}

func (s *ours) consume(ctx context.Context, handled func(int)) error {
	if s.others != nil {
		return s.others.consume(handled)
	}
	var all []handlers.Handler
	for i := range max(s.fanOut, s.keys, 1) {
		h := s.handler(fmt.Sprint("queue", i), handled)
		if s.keys > 0 {
			h = rebound{h, routedOrder{key: i}.TableName()}
		}
		all = append(all, h)
	}
	if err := s.serve(ctx, all...); err != nil {
		return err
	}
	if s.watched {
		return s.watch(ctx)
	}
	return nil
}

func (s *ours) settled(ctx context.Context) (bool, error) {
	var ids []int64
	query := "SELECT id FROM ack_message LIMIT 1"
	if s.workflow {
		query = "SELECT id FROM ack_message WHERE table_name = 'orderPaid' LIMIT 1"
	}
	err := s.db.WithContext(ctx).Raw(query).Scan(&ids).Error
	return len(ids) == 0, err
}

func (s *ours) verify(ctx context.Context, total int) error {
	if s.credit {
		if err := verifyAccounts(ctx, s.pool, total); err != nil {
			return err
		}
	}
	if s.ordered {
		if err := s.verifyOrder(ctx); err != nil {
			return err
		}
	}
	var n int
	err := s.db.WithContext(ctx).Raw("SELECT COUNT(*) FROM ack_history WHERE outcome = 'done' AND hisid > ?",
		s.earlier).Scan(&n).Error
	if err != nil {
		return err
	}
	return expectCount("history rows", n, total)
}

// verifyOrder goes by the uids, which one publisher makes in ascending order.
func (s *ours) verifyOrder(ctx context.Context) error {
	var early int
	err := s.pool.QueryRowContext(ctx,
		`SELECT COUNT(*) FROM (SELECT uid, LAG(uid) OVER (PARTITION BY biz_key ORDER BY hisid) AS previous
		FROM ack_history) h WHERE uid < previous`).Scan(&early)
	return cmp.Or(err, expectCount("messages out of order", early, 0))
}
