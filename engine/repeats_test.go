package engine_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

// edits is a document whose every edit is published under one unique key, and what each queue has made of it.
type edits struct {
	r       *rig
	version atomic.Int64
	seen    recorder[string] // queue:body, at the start of each run
}

func (e *edits) next() (handlers.Payload, engine.Option) {
	return engine.Raw("orderPaid", fmt.Sprint(e.version.Add(1))), engine.WithUnique("doc", 0)
}

func (e *edits) publish() { e.r.publish(e.next()) }

func (e *edits) publishIn(tx *gorm.DB) {
	payload, unique := e.next()
	_, err := e.r.pub.PublishTx(e.r.Context(), tx, payload, unique)
	require.NoError(e.r, err)
}

func (e *edits) commit() {
	tx := e.r.begin()
	e.publishIn(tx)
	require.NoError(e.r, tx.Commit().Error)
}

// on is a handler that fails the test if two of its runs overlap.
func (e *edits) on(queue string, fn handlers.HandleFunc) handlers.Handler {
	var running atomic.Bool
	return on(queue, func(ctx context.Context, m *handlers.Message) error {
		assert.False(e.r, running.Swap(true), "two runs overlap")
		defer running.Store(false)
		e.seen.add(queue + ":" + string(m.Body))
		return fn(ctx, m)
	})
}

func (e *edits) await(run string) {
	e.r.Helper()
	e.r.until("the run "+run, func() bool { return slices.Contains(e.seen.all(), run) })
}

func TestEditWhileItsKeyRunsIsRunAfterwards(t *testing.T) {
	each(t, func(r *rig) {
		e, g := &edits{r: r}, r.gate()
		h := e.on("search", func(ctx context.Context, m *handlers.Message) error {
			return errors.Join(m.Ack(), g.wait(ctx, m)) // so it runs on with no row
		})
		r.start(engine.Config{}, h)
		r.start(engine.Config{}, h)
		e.publish()
		e.await("search:1")
		for range 5 {
			e.publish()
			e.commit()
		}
		r.awaitCount(1, "ack_message WHERE waits_for = 'unique' AND msg = '11'")
		r.awaitCount(1, "ack_message")
		g.open()
		r.awaitCount(0, "ack_message")
		require.Equal(r, []string{"search:1", "search:11"}, e.seen.all())
	})
}

func TestEditInAnOpenTransactionHoldsUpNothingAndIsRun(t *testing.T) {
	each(t, func(r *rig) {
		for _, level := range []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead} {
			e := &edits{r: r}
			e.publish()
			before, after := r.sql.Begin(&sql.TxOptions{Isolation: level}), r.sql.Begin(
				&sql.TxOptions{Isolation: level})
			require.NoError(r, after.Table("ack_message").Count(new(int64)).Error) // which takes its snapshot
			e.publishIn(before)
			n := r.start(engine.Config{}, e.on("search", succeed))
			e.await("search:1")
			r.awaitCount(0, "ack_message")
			require.NoError(r, before.Commit().Error)
			e.await("search:2")
			e.publishIn(after)
			require.NoError(r, after.Commit().Error)
			e.await("search:3")
			n.stop()
		}
	}, withRowLocks...)
}

func TestEditWhileAQueueRetriesReachesEveryQueueAtOnce(t *testing.T) {
	each(t, func(r *rig) {
		e := &edits{r: r}
		r.start(engine.Config{}, e.on("search", succeed),
			e.on("cache", returning(handlers.RetryAfter(time.Hour, errBoom))))
		e.publish()
		r.awaitCount(1, "ack_message WHERE waits_for = 'fixed_retry'")
		e.publish()
		e.await("search:2")
		e.await("cache:2")
		r.awaitCount(1, "ack_history WHERE outcome = 'duplicate' AND queue = 'cache' AND msg = '1'")
	})
}

func TestWaitingRepeatsCollapseIntoTheLastBody(t *testing.T) {
	for _, order := range []engine.Order{"", engine.ByKey} {
		t.Run(string(order), func(t *testing.T) {
			each(t, func(r *rig) {
				e := &edits{r: r}
				cfg := engine.Config{Workers: 2, Queues: map[string]engine.Queue{"search": {Order: order}}}
				n := r.node(cfg, e.on("search", succeed), e.on("cache", succeed))
				n.runAllDue()
				require.NoError(r, r.pub.PauseQueue(r.Context(), "cache"))
				for round := range 3 {
					tx := r.begin()
					for range 40 {
						payload, unique := e.next()
						must(r.pub.PublishTx(r.Context(), tx, payload, unique, engine.WithKey("A1")))
					}
					require.NoError(r, tx.Commit().Error)
					n.runAllDue()
					require.Equal(r, fmt.Sprint(40*(round+1)), r.awaitRow("ack_message").Msg,
						"what waits for the paused queue")
				}
				require.NoError(r, r.pub.ResumeQueue(r.Context(), "cache"))
				n.runAllDue()
				require.Equal(r, []string{"search:40", "search:80", "search:120", "cache:120"}, e.seen.all())
			})
		})
	}
}

func TestMoreRepeatsThanOneClaimCollapsesRunOnce(t *testing.T) {
	each(t, func(r *rig) {
		e := &edits{r: r}
		tx := r.begin()
		for range 2500 {
			e.publishIn(tx)
		}
		require.NoError(r, tx.Commit().Error)
		r.start(engine.Config{}, e.on("search", succeed))
		r.awaitCount(0, "ack_message")
		require.Equal(r, []string{"search:2500"}, e.seen.all())
	})
}

func TestPublishGivesItsBodyToTheRepeatThatWaits(t *testing.T) {
	each(t, func(r *rig) {
		unique := engine.WithUnique("k", 0)
		first := r.publish(engine.Raw("job", "old"), unique, engine.WithDelay(time.Hour))
		require.Equal(r, first, r.publish(engine.Raw("job", "new"), unique, engine.WithDelay(time.Hour)))
		require.Equal(r, "new", r.awaitRow("ack_message").Msg)
		require.NotEqual(r, first, r.publish(engine.Raw("job", "urgent"), unique), "it would have waited an hour")

		_, err := r.pub.PublishMany(r.Context(), orders(3), unique)
		require.ErrorContains(r, err, "Envelope")
		require.Equal(r, 2, r.count("ack_message"))
	})
}

func TestHandlerPublishesItsOwnSuccessor(t *testing.T) {
	each(t, func(r *rig) {
		var n *node
		n = r.node(engine.Config{},
			handlers.Tx("pages", func(ctx context.Context, _ *gorm.DB, o OrderPaid) (err error) {
				if o.Cents < 5 {
					_, err = n.Publish(ctx, OrderPaid{"A1", o.Cents + 1}, engine.WithUnique("A1", 0))
				}
				return err
			}))
		n.start()
		r.publish(OrderPaid{"A1", 1}, engine.WithUnique("A1", 0))
		r.awaitDone(5)
	})
}

func TestBusyKeyRunsMeanwhileAndEndsOnItsLastEdit(t *testing.T) {
	each(t, func(r *rig) {
		e := &edits{r: r}
		slow := func(context.Context, *handlers.Message) error {
			time.Sleep(5 * time.Millisecond)
			return nil
		}
		search, cache := e.on("search", slow), e.on("cache", slow)
		r.start(engine.Config{}, search, cache)
		r.start(engine.Config{}, search)
		r.start(engine.Config{}, cache)
		for deadline := time.Now().Add(patience); e.seen.len() < 12; {
			require.True(r, time.Now().Before(deadline), "the edits keep the key from running")
			e.commit()
			e.publish()
		}
		r.awaitCount(0, "ack_message")
		last := map[string]int64{}
		for _, run := range e.seen.all() {
			queue, body, _ := strings.Cut(run, ":")
			version := must(strconv.ParseInt(body, 10, 64))
			require.Greater(r, version, last[queue], "an older edit ran after a newer one")
			last[queue] = version
		}
		require.Equal(r, map[string]int64{"search": e.version.Load(), "cache": e.version.Load()}, last)
	})
}

func TestCancelEndsAWindow(t *testing.T) {
	each(t, func(r *rig) {
		r.node(engine.Config{}, on("points", succeed), on("sms", succeed)).runAllDue()
		first, _ := r.publishUnique("A1", time.Hour)
		r.cancel(engine.Filter{Key: "k", Queue: "sms"})
		r.requireRepeat("A1", first)
		r.cancel(engine.Filter{Key: "k"})
		_, repeat := r.publishUnique("A1", time.Hour)
		require.False(r, repeat)

		require.NoError(r, r.sql.Transaction(func(tx *gorm.DB) error {
			must(r.pub.CancelTx(r.Context(), tx, engine.Filter{Key: "k"}))
			_, err := r.pub.PublishTx(r.Context(), tx, OrderPaid{}, engine.WithUnique("A1", time.Hour),
				engine.ReportRepeat(&repeat))
			return err
		}))
		require.False(r, repeat)
		require.Equal(r, 1, r.count("ack_message"))
	})
}
