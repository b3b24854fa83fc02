package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// These tests are of what one process stores for all of them.

func TestSilenceKeepsEachLimitAndRemovalIsExplicit(t *testing.T) {
	each(t, func(r *rig) {
		deploy := func(yaml string) []any {
			cfg := must(engine.ParseConfig([]byte("publish_only: true\nqueues: {sms: {" + yaml + "}}")))
			r.start(cfg, on("sms", succeed)).stop()
			q := r.stats().Queues[0]
			return []any{q.Order, q.Concurrency, q.Rate}
		}
		hourly, none := engine.Rate{Count: 5, Per: time.Hour}, engine.Rate{}
		require.Equal(r, []any{engine.ByKey, 3, hourly}, deploy("order: by_key, concurrency: 3, rate: 5/h"))
		require.Equal(r, []any{engine.ByKey, 3, hourly}, deploy(""))
		require.Equal(r, []any{engine.ByKey, 10, hourly}, deploy("concurrency: 010"))
		require.Equal(r, []any{engine.Order(""), 10, hourly}, deploy("order: none"))
		require.Equal(r, []any{engine.Order(""), 10, none}, deploy("rate: none"))
		require.Equal(r, []any{engine.Order(""), 0, hourly}, deploy("concurrency: none, rate: 5/h"))

		r.start(queueConfig("sms", engine.Queue{Rate: engine.Rate{Count: engine.Unlimited}}), on("sms", succeed))
		require.Zero(r, r.stats().Queues[0].Rate)
	})
}

func TestNoStartResetsARate(t *testing.T) {
	each(t, func(r *rig) {
		hourly := engine.Rate{Count: 1, Per: time.Hour}
		r.publishMany(orders(10))
		ran := 0
		for _, q := range []engine.Queue{{Rate: hourly}, {}, {Rate: hourly}, {Concurrency: 2}, {Order: engine.ByKey}} {
			ran += must(r.node(queueConfig("sms", q), on("sms", succeed)).RunDue(r.Context()))
		}
		require.Equal(r, 1, ran)
	})
}

func TestPublishersFollowTheStoredLanes(t *testing.T) {
	each(t, func(r *rig) {
		ctx := r.Context()
		db, _ := r.limitedPool(1)
		inTx, plain := r.nodeOn(db, engine.Config{}), r.node(engine.Config{})
		started := r.start(engine.Config{})
		ackOf := func(uid string) int { return r.awaitRow("ack_message WHERE uid = ?", uid).Ack }
		publishers := []func() string{
			func() string { return must(plain.Publish(ctx, OrderPaid{})) },
			func() string { return must(started.Publish(ctx, OrderPaid{})) },
			func() (uid string) {
				require.NoError(r, db.Transaction(func(tx *gorm.DB) (err error) {
					uid, err = inTx.PublishTx(ctx, tx, OrderPaid{})
					return err
				}))
				return uid
			},
		}
		allUse := func(ack int) {
			for i, publish := range publishers {
				r.until(fmt.Sprint("publisher ", i, " to use ", ack), func() bool { return ackOf(publish()) == ack })
			}
		}
		allUse(0)
		owner := r.start(lanes(engine.Lane{Name: "billing", TableNames: []string{"orderPaid"}}))
		require.Equal(r, 100, ackOf(must(r.node(engine.Config{}).Publish(ctx, OrderPaid{}))))
		publishers = append(publishers, func() string { return must(owner.Publish(ctx, OrderPaid{})) })
		allUse(100)

		require.ErrorIs(r, r.pub.AssignLane(ctx, "orderPaid", "biling"), engine.ErrNoLane)
		require.NoError(r, r.pub.AssignLane(ctx, "orderPaid", "general"))
		allUse(0)
	})
}

func TestFollowingLanesCostsAPublishNoStatement(t *testing.T) {
	each(t, func(r *rig) {
		db, _ := r.limitedPool(1)
		n := r.nodeOn(db, engine.Config{})
		must(n.Publish(r.Context(), OrderPaid{}))
		start, before := time.Now(), r.sessionCount(db, "Com_select")
		for range 100 {
			must(n.Publish(r.Context(), OrderPaid{}))
		}
		require.LessOrEqual(r, r.sessionCount(db, "Com_select")-before, 1+int(time.Since(start).Seconds()))
	}, mysqlFamily...)
}

func TestAssignedLaneIsPolledOrReported(t *testing.T) {
	each(t, func(r *rig) {
		ctx := r.Context()
		before := r.start(engine.Config{Lease: shortLease}, on("points", succeed))
		require.NoError(r, r.node(lanes(engine.Lane{Name: "billing", TableNames: []string{"orderPaid"}})).Migrate(ctx))
		uid := r.publish(OrderPaid{})
		require.Equal(r, "billing", before.awaitAlert(engine.AlertUnpolledLane).Lane)

		rolledBack := r.start(engine.Config{}, on("points", succeed))
		require.Equal(r, 100, r.finished(uid).Ack)

		require.ErrorContains(r, r.pub.ForgetLane(ctx, "billing"), `has routing key "orderPaid"`)
		require.NoError(r, r.pub.AssignLane(ctx, "orderPaid", "general"))
		require.ErrorContains(r, r.pub.ForgetLane(ctx, "billing"), "polls lane")
		rolledBack.stop()
		uid = r.publish(OrderPaid{}, engine.WithLane("billing"), engine.WithDelay(time.Hour))
		require.ErrorContains(r, r.pub.ForgetLane(ctx, "billing"), "has messages")
		r.cancel(engine.Filter{UID: uid})
		require.NoError(r, r.pub.ForgetLane(ctx, "billing"))
		require.ErrorIs(r, r.pub.ForgetLane(ctx, "billing"), engine.ErrNoLane)
		require.NoError(r, r.node(lanes(engine.Lane{Name: "billing", Ack: 300})).Migrate(ctx))
	})
}

func TestRedeployedRetiredQueueIsReportedUntilUnretired(t *testing.T) {
	each(t, func(r *rig) {
		ctx, cfg := r.Context(), engine.Config{Lease: shortLease}
		first := r.start(cfg, on("fax", succeed), on("mail", succeed))
		r.publish(OrderPaid{}, engine.WithDelay(time.Hour))
		must(r.pub.RetireQueue(ctx, engine.Retirement{Queue: "fax"}))
		first.stop()

		again := r.start(cfg, on("fax", succeed), on("mail", succeed))
		require.Empty(r, r.stats().Problems, "while it has something to drain")
		r.exec("UPDATE ack_message SET due_at = created_at")
		r.awaitDone(2)
		require.Equal(r, "fax", again.awaitAlert(engine.AlertRetired).Queue)
		require.Equal(r, engine.AlertRetired, r.stats().Problems[0].Kind)
		require.Contains(r, r.examine(r.DB, engine.Config{})["retired"].Fix, "acktable unretire")

		r.exec("UPDATE ack_binding SET created_at = 1")
		missed := r.publish(OrderPaid{})
		require.Equal(r, "mail", r.finished(missed).Queue)
		require.ErrorIs(r, r.pub.UnretireQueue(ctx, "fax", "receipt"), engine.ErrNoQueue)
		require.NoError(r, r.pub.UnretireQueue(ctx, "fax", ""))
		require.Empty(r, r.stats().Problems)
		r.publish(OrderPaid{})
		r.awaitDone(5)
		require.Equal(r, 1, must(r.pub.Backfill(ctx, engine.Backfill{Queue: "fax"})))
		r.awaitCount(2, "ack_history WHERE uid = ?", missed)

		must(r.pub.RetireQueue(ctx, engine.Retirement{Queue: "fax"}))
		require.Empty(r, r.stats().Problems, "for a process that is older than the retirement")
	})
}

func TestRetiredOrderedQueueKeepsTheOrderOfItsDelayedMessages(t *testing.T) {
	each(t, func(r *rig) {
		const keys, steps = 3, 8
		cfg, handler := ordered("sync"), handlers.Raw("sync", "a", r.orderCheck().then(failOnce))
		r.start(engine.Config{PublishOnly: true, Queues: cfg.Queues}, handler, handlers.Raw("other", "a", succeed))
		for n := steps - 1; n >= 0; n-- { // against the order of the ids
			for key := range keys {
				r.publish(step("a", fmt.Sprint(key), n, engine.WithDelay(time.Duration(n+1)*time.Hour)))
			}
		}
		must(r.pub.RetireQueue(r.Context(), engine.Retirement{Queue: "sync"}))
		require.Equal(r, engine.Counts{Scheduled: keys * steps}, r.stats().Queues[1].Counts)

		r.start(cfg, handler)
		r.start(cfg, handler)
		r.exec("UPDATE ack_message SET due_at = due_at - ? WHERE queue = 'sync'", (24 * time.Hour).Microseconds())
		r.awaitDone(keys * steps)
	})
}

func TestForgettingASchedule(t *testing.T) {
	each(t, func(r *rig) {
		ctx, cfg := r.Context(), scheduled(engine.Schedule{Name: "tick", Every: time.Second})
		n := r.start(cfg)
		require.ErrorIs(r, r.pub.ForgetSchedule(ctx, "tock"), engine.ErrNoSchedule)
		require.NoError(r, r.pub.ForgetSchedule(ctx, "tick"))
		r.awaitCount(1, "ack_schedule WHERE last_at > 0")
		n.stop()
		require.NoError(r, r.pub.ForgetSchedule(ctx, "tick"))
		require.Empty(r, r.stats().Schedules)
	})
}

func TestChangingTheEnvironment(t *testing.T) {
	each(t, func(r *rig) {
		ctx := r.Context()
		in := func(name string) *node { return r.node(engine.Config{Environment: name}) }
		production := in("production")
		require.NoError(r, production.Migrate(ctx))
		require.ErrorIs(r, in("").ChangeEnvironment(ctx, "staging"), engine.ErrWrongEnvironment)
		require.NoError(r, production.ChangeEnvironment(ctx, "staging"))
		require.ErrorIs(r, production.ChangeEnvironment(ctx, "test"), engine.ErrWrongEnvironment)
		require.ErrorIs(r, in("production").Start(ctx), engine.ErrWrongEnvironment)
		require.Equal(r, "staging", must(r.pub.Environment(ctx)))
		require.NoError(r, in("staging").ChangeEnvironment(ctx, ""))
		require.NoError(r, in("").Start(ctx))
	})
}

func TestTimesThatAWrongClockStoredHoldNothingUp(t *testing.T) {
	each(t, func(r *rig) {
		const day = 24 * 3600 * 1_000_000
		cfg := scheduled(engine.Schedule{Name: "tick", Every: time.Second},
			engine.Schedule{Name: "yearly", Cron: "@yearly", Zone: "UTC"})
		cfg.Lease, cfg.Queues = shortLease, map[string]engine.Queue{"sms": {Rate: engine.Rate{Count: 100}}}
		handler := on("sms", returning(handlers.Reject(errBoom)))
		n := r.start(cfg, handler)
		r.publish(OrderPaid{})
		n.awaitAlert(engine.AlertDeadLetter)
		n.awaitAlert(engine.AlertUnrouted) // of the ticks
		yearly := r.stats().Schedules[1].Next
		n.stop()

		r.exec("UPDATE ack_schedule SET last_at = last_at + ?, next_at = next_at + ? WHERE name = 'tick'", day, day)
		r.exec("UPDATE ack_queue SET rate_next_at = rate_next_at + ?", day)
		r.exec("UPDATE ack_alert SET sent_at = sent_at + ?, quiet_until = quiet_until + ?", day, day)
		ticks := r.count("ack_message")
		n = r.start(cfg, handler)
		r.finished(r.publish(OrderPaid{}))
		r.until("more ticks", func() bool { return r.count("ack_message") > ticks })
		n.awaitAlert(engine.AlertDeadLetter)
		n.awaitAlert(engine.AlertUnrouted)
		require.Equal(r, yearly, r.stats().Schedules[1].Next)
	})
}

func (r *rig) namesReadOnly(readOnly func() testdb.DB) {
	must(r.node(scheduled(engine.Schedule{Name: "s", Every: time.Hour}), on("sms", succeed)).RunDue(r.Context()))
	r.publish(OrderPaid{})
	r.exec("UPDATE ack_schedule SET next_at = 1")
	require.Equal(r, engine.AlertNoConsumer, r.stats().Problems[0].Kind)

	db := readOnly()
	problems := must(r.nodeOn(db.Open(r.T), engine.Config{}).Stats(r.Context())).Problems
	require.Len(r, problems, 1)
	require.Contains(r, problems[0].Text, "read-only")
	findings := r.examine(db, engine.Config{})
	require.Contains(r, findings["database"].Fix, "make it writable")
	require.NotRegexp(r, "retire|forget", fmt.Sprint(findings))
}

func TestReadOnlyServerIsNamedAsTheCause(t *testing.T) {
	each(t, func(r *rig) {
		option := map[servers.Kind]string{
			servers.Postgres: "default_transaction_read_only=on", testdb.SQLite: "_pragma=query_only(1)",
		}[r.Kind]
		r.namesReadOnly(func() testdb.DB { return r.With(r.T, option) })
	}, servers.Postgres, testdb.SQLite)
}

func TestReadOnlyMariaDBIsNamedAsTheCause(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		server := must(servers.Start(t.Context(), db.Kind, false))
		t.Cleanup(server.Stop)
		db.URL, _, _ = servers.CreateDatabase(server.URL, "acktable")
		r := newRig(t, db)
		r.namesReadOnly(func() testdb.DB {
			r.exec("SET GLOBAL read_only = 1")
			return db
		})
	}, servers.MariaDB)
}
