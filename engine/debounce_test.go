package engine_test

import (
	"database/sql"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// stepped is a node that runs only when it is told to, by a database clock that the test moves.
type stepped struct {
	*node
	clock *sqldb.TestClock
}

func (r *rig) stepped(db *gorm.DB, cfg engine.Config, all ...handlers.Handler) stepped {
	clock := must(sqldb.UseTestClock(db))
	s := stepped{r.nodeOn(db, cfg, all...), clock}
	s.runAllDue()
	return s
}

// after moves the clock on, and runs what is then due.
func (s stepped) after(d time.Duration) {
	s.r.Helper()
	s.clock.Advance(d)
	s.runAllDue()
}

func (s stepped) now() time.Time { return time.Now().Add(s.clock.Ahead()) }

func edit(version int) handlers.Payload { return engine.Raw("orderPaid", strconv.Itoa(version)) }

// eachRouting runs a test with the queue "search" alone, ordered, and beside another.
func eachRouting(t *testing.T, test func(r *rig, s stepped, e *edits, runs func(bodies ...int) []string)) {
	for name, c := range map[string]struct {
		order  engine.Order
		queues []string
	}{
		"alone": {"", []string{"search"}}, "ordered": {engine.ByKey, []string{"search"}},
		"fan-out": {"", []string{"search", "cache"}}, "ordered fan-out": {engine.ByKey, []string{"search", "cache"}},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(r *rig) {
				e, all := &edits{r: r}, []handlers.Handler{}
				for _, queue := range c.queues {
					all = append(all, e.on(queue, succeed))
				}
				cfg := engine.Config{Queues: map[string]engine.Queue{"search": {Order: c.order}}}
				test(r, r.stepped(r.hostPool(), cfg, all...), e, func(bodies ...int) (runs []string) {
					for _, body := range bodies {
						for _, queue := range c.queues {
							runs = append(runs, fmt.Sprint(queue, ":", body))
						}
					}
					return runs
				})
			})
		})
	}
}

func TestDebounceRunsOnceQuietAndAtEachLongestWait(t *testing.T) {
	eachRouting(t, func(r *rig, s stepped, e *edits, runs func(...int) []string) {
		opts := []engine.Option{engine.WithDebounce("P1", time.Hour, 150*time.Minute), engine.WithKey("P1")}
		publish := func(version int) {
			require.NoError(r, s.db.Transaction(func(tx *gorm.DB) error {
				_, err := s.PublishTx(r.Context(), tx, edit(version), opts...)
				return err
			}))
		}
		publish(1)
		s.after(40 * time.Minute)
		must(s.Publish(r.Context(), edit(2), opts...))
		s.after(40 * time.Minute)
		require.Empty(r, e.seen.all(), "the first has waited for its quiet time, but the key has not been quiet")
		require.Equal(r, "2", r.awaitRow("ack_message WHERE waits_for = 'debounce'").Msg)
		require.Equal(r, engine.Counts{Scheduled: 1}, must(s.Stats(r.Context())).Routes[0].Counts)

		must(s.Publish(r.Context(), edit(0), engine.WithKey("P1")))
		s.after(19 * time.Minute)
		require.ElementsMatch(r, runs(0), e.seen.all(), "it does not hold its business key while it waits")
		s.after(2 * time.Minute)
		require.ElementsMatch(r, runs(0, 2), e.seen.all())

		for version := 3; version <= 10; version++ { // which never stop
			publish(version)
			s.after(40 * time.Minute)
		}
		require.ElementsMatch(r, runs(0, 2, 6, 10), e.seen.all())
		require.Zero(r, r.count("ack_message"))
	})
}

func TestDebouncedPublishWhileItsKeyRunsBringsOneMoreRun(t *testing.T) {
	each(t, func(r *rig) {
		e, g, debounce := &edits{r: r}, r.gate(), engine.WithDebounce("P1", 20*time.Millisecond, time.Hour)
		h := e.on("search", g.wait)
		r.start(engine.Config{}, h)
		r.start(engine.Config{}, h)
		r.publish(edit(1), debounce)
		e.await("search:1")
		for version := 2; version <= 6; version++ {
			r.publish(edit(version), debounce)
		}
		r.awaitCount(1, "ack_message WHERE waits_for = 'unique' AND msg = '6'")
		r.awaitCount(2, "ack_message")
		g.open()
		r.awaitCount(0, "ack_message")
		require.Equal(r, []string{"search:1", "search:6"}, e.seen.all())
	})
}

func TestDebouncedPublishThatCommitsAfterTheRunBringsOneMore(t *testing.T) {
	each(t, func(r *rig) {
		debounce := engine.WithDebounce("P1", time.Hour, 5*time.Hour)
		e := &edits{r: r}
		s := r.stepped(r.hostPool(), engine.Config{}, e.on("search", succeed))
		for i, level := range []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead} {
			must(s.Publish(r.Context(), edit(10*i+1), debounce))
			tx := s.db.Begin(&sql.TxOptions{Isolation: level})
			must(s.PublishTx(r.Context(), tx, edit(10*i+2), debounce))
			must(s.PublishTx(r.Context(), tx, edit(10*i+3), debounce))
			if r.Kind == testdb.SQLite { // whose one writer would hold up the run
				require.NoError(r, tx.Rollback().Error)
				s.after(2 * time.Hour)
				tx = s.db.Begin()
				must(s.PublishTx(r.Context(), tx, edit(10*i+3), debounce))
			} else {
				s.after(2 * time.Hour)
			}
			require.NoError(r, tx.Commit().Error)
			s.after(2 * time.Hour)
		}
		require.Equal(r, []string{"search:1", "search:3", "search:11", "search:13"}, e.seen.all())
	})
}

func TestDebouncedPublishesThatNeverStopAreRunMeanwhile(t *testing.T) {
	each(t, func(r *rig) {
		e, debounce := &edits{r: r}, engine.WithDebounce("P1", 300*time.Millisecond, 400*time.Millisecond)
		h := e.on("search", succeed)
		for range 3 {
			r.start(engine.Config{}, h)
		}
		var publishers sync.WaitGroup
		for range 4 {
			publishers.Go(func() {
				for deadline := time.Now().Add(patience); e.seen.len() < 3 && time.Now().Before(deadline); {
					_, err := r.pub.Publish(r.Context(), edit(0), debounce)
					assert.NoError(r, err)
				}
			})
		}
		publishers.Wait()
		require.GreaterOrEqual(r, e.seen.len(), 3)
		r.publish(edit(1), debounce)
		r.awaitCount(0, "ack_message")
		require.Equal(r, "search:1", e.seen.all()[e.seen.len()-1])
	})
}

// burst publishes n edits of one key, in one transaction.
func (r *rig) burst(eng *engine.Engine, db *gorm.DB, n int, debounce engine.Option) {
	require.NoError(r, db.Transaction(func(tx *gorm.DB) error {
		for version := range n {
			must(eng.PublishTx(r.Context(), tx, edit(version+1), debounce))
		}
		return nil
	}))
}

func TestThousandsOfDebouncedPublishesRunOnceOnThreeNodes(t *testing.T) {
	each(t, func(r *rig) {
		e := &edits{r: r}
		r.burst(r.pub, r.sql, 2100, engine.WithDebounce("P1", time.Millisecond, time.Hour))
		h := e.on("search", succeed)
		for range 3 {
			r.start(engine.Config{}, h)
		}
		r.awaitCount(0, "ack_message")
		require.Equal(r, []string{"search:2100"}, e.seen.all())
	})
}

func TestDebounceCostsRowsInLineWithThePublishes(t *testing.T) {
	each(t, func(r *rig) {
		const publishes = 10_000
		e, db := &edits{r: r}, r.With(r.T, "application_name=burst").Open(r.T)
		s := r.stepped(db, engine.Config{}, e.on("search", succeed))
		r.exec(`INSERT INTO ack_message (uid, table_name, msg, unique_key, waits_for)
			SELECT i, 'orderPaid', i, 'P1', 'debounce' FROM generate_series(1, ?) i`, publishes)
		r.exec(`INSERT INTO ack_repeat (digest, uid, biz_key, deadline, sweep_at)
			SELECT ?, i, '', 1e16, 1e16 FROM generate_series(1, ?) i`, move.Digest("orderPaid", "P1"), publishes)
		for r.count("ack_message") > 0 {
			s.after(time.Second)
		}
		require.Equal(r, []string{fmt.Sprint("search:", publishes)}, e.seen.all())
		require.NoError(r, must(db.DB()).Close()) // so that its counts are in
		r.awaitCount(0, "pg_stat_activity WHERE datname = current_database() AND application_name = 'burst'")
		read := r.rowsRead(r.sql, "ack_repeat")
		r.Logf("%d rows of ack_repeat", read)
		require.Greater(r, read, publishes)
		require.Less(r, read, 10*publishes)
	}, servers.Postgres) // which counts the rows of each table
}

func TestDebounceRefuses(t *testing.T) {
	each(t, func(r *rig) {
		debounce := engine.WithDebounce("P1", time.Second, time.Minute)
		for want, opts := range map[string][]engine.Option{
			"the debounce key is empty":        {engine.WithDebounce("", time.Second, time.Minute)},
			"the debounce key contains a NUL":  {engine.WithDebounce("\x00", time.Second, time.Minute)},
			"quiet time is 2ns":                {engine.WithDebounce("P1", 2, time.Minute)},
			"must be at least the quiet time":  {engine.WithDebounce("P1", time.Second, 0)},
			"leave out WithUnique":             {debounce, engine.WithUnique("P1", 0)},
			"leave out the delay":              {engine.WithDelay(time.Hour), debounce},
			"it would expire before it is due": {debounce, engine.WithExpiry(time.Second)},
		} {
			_, err := r.pub.Publish(r.Context(), OrderPaid{}, opts...)
			require.ErrorIs(r, err, engine.ErrInvalid)
			require.ErrorContains(r, err, want)
		}
		_, err := r.pub.PublishMany(r.Context(), orders(2), debounce)
		require.ErrorContains(r, err, "Envelope")
		require.Zero(r, r.count("ack_message"))
	}, testdb.SQLite)
}
