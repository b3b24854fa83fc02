package engine_test

import (
	"context"
	"flag"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

var long = flag.Bool("long", false, "use 200,000 rows and an outage of a minute, where tests otherwise use a tenth")

func scale() int {
	if *long {
		return 10
	}
	return 1
}

// fill runs an INSERT ... SELECT once for each of 20,000 numbers i, or 200,000.
func (r *rig) fill(insert string) (rows int) {
	r.exec("CREATE TABLE digit (d INT)")
	r.exec("INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)")
	for part := range 2 * scale() {
		r.exec(fmt.Sprintf("%s FROM (SELECT %d + a.d * 1000 + b.d * 100 + c.d * 10 + e.d AS i FROM digit a, "+
			"digit b, digit c, digit e) n", insert, part*10_000))
	}
	return 20_000 * scale()
}

func TestThreeNodesPurgeUnderTraffic(t *testing.T) {
	each(t, func(r *rig) {
		r.fill(
			`INSERT INTO ack_history (uid, table_name, msg, remark, ack, queue, outcome, attempts, error, biz_key,
			headers, priority,
			created_at, expires_at, finished_at) SELECT CAST(i AS CHAR(6)), 'orderPaid', '{}', '', 0, 'points',
			'done', 1, '', '', '', 0, 1, 0, 1`)
		var nodes []*node
		for range 3 {
			nodes = append(nodes, r.start(engine.Config{}, on("points", succeed)))
		}
		published := 0
		for r.count("(SELECT 1 FROM ack_history WHERE outcome = 'done' AND queue = 'points' AND finished_at = 1 "+
			"LIMIT 1) old") > 0 {
			published += len(r.publishMany(orders(10)))
			time.Sleep(20 * time.Millisecond)
		}
		r.awaitDone(published)
		for _, n := range nodes {
			require.Empty(r, n.alerts.all())
		}
	})
}

func TestDueRowsPassFutureAndFailingOnes(t *testing.T) {
	each(t, func(r *rig) {
		future := r.fill("INSERT INTO ack_message (uid, table_name, msg, due_at) SELECT CAST(i AS CHAR(6)), " +
			"'orderPaid', '', 2000000000000000000")
		r.publishMany(orders(3000), engine.WithRemark("fails"))
		r.exec("UPDATE ack_message SET ack = 2, attempts = 2, queue = 'points' WHERE remark = 'fails'")
		r.publishMany(orders(100))
		g := r.gate()
		r.start(engine.Config{}, on("points", func(ctx context.Context, m *handlers.Message) error {
			if m.Remark == "fails" {
				_ = g.wait(ctx, m)
				return errBoom
			}
			return nil
		}))
		r.awaitDone(100)
		require.Equal(r, future+3000, r.count("ack_message"))
	})
}

// survives runs messages through an outage, which begins when it is called and ends when it returns.
func (r *rig) survives(db testdb.DB, outage func(wait func())) {
	var in inbox
	g := r.gate()
	n := r.nodeOn(db.Open(r.T), engine.Config{Lease: shortLease}, on("points", in.then(g.wait))).start()
	r.publishMany(orders(50))
	r.awaitDeliveries(&in, 32)
	outage(func() {
		g.open()
		n.awaitAlert(engine.AlertDatabase)
		time.Sleep(time.Duration(scale()) * 6 * time.Second)
	})
	r.publishMany(orders(50))
	r.awaitCount(100, "ack_history WHERE outcome = 'done' AND attempts = 1")
	require.Equal(r, 100, in.len())
}

func TestWorkResumesAfterTheDatabaseIsDownOrStalls(t *testing.T) {
	for name, fate := range map[string]testdb.Fate{"down": testdb.Cut, "stalled": testdb.Swallow} {
		t.Run(name, func(t *testing.T) {
			each(t, func(r *rig) {
				proxy := r.Proxy(r.T)
				r.survives(proxy.DB, func(wait func()) {
					proxy.Rule(func([]byte, [][]byte) testdb.Fate { return fate })
					wait()
					proxy.Rule(nil)
				})
			}, servers.Kinds...)
		})
	}
}

func TestWorkResumesAfterTheDatabaseWasReadOnly(t *testing.T) {
	each(t, func(r *rig) {
		u, err := url.Parse(r.URL)
		require.NoError(r, err)
		db, name := r.DB, strings.TrimPrefix(u.Path, "/")
		on, off := "ALTER DATABASE "+name+" READ ONLY = 1", "ALTER DATABASE "+name+" READ ONLY = 0"
		admin := testdb.DB{URL: os.Getenv(r.Kind.EnvVar())}.Open(r.T)
		switch r.Kind {
		case servers.Postgres: // whose sessions stay as they began, like those of a demoted primary
			on, off = "ALTER DATABASE "+name+" SET default_transaction_read_only = on; "+
				"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = '"+name+
				"'", "ALTER DATABASE "+name+" RESET ALL"
			db = db.With(r.T, "application_name="+name)
		case servers.MariaDB: // which has only the global switch, and so needs a server of its own
			server, err := servers.Start(r.Context(), r.Kind, false)
			require.NoError(r, err)
			r.Cleanup(server.Stop)
			own, _, err := servers.CreateDatabase(server.URL, name)
			require.NoError(r, err)
			r = newRig(r.T, testdb.DB{Kind: r.Kind, URL: own})
			db, admin, on, off = r.leastPrivileged(), r.sql, "SET GLOBAL read_only = 1", "SET GLOBAL read_only = 0"
		}
		r.survives(db, func(wait func()) {
			for statement := range strings.SplitSeq(on, ";") {
				require.NoError(r, admin.Exec(statement).Error)
			}
			defer func() { require.NoError(r, admin.Exec(off).Error) }()
			wait()
		})
	}, servers.Kinds...)
}

func TestOversizedRowIsNeverLoaded(t *testing.T) {
	each(t, func(r *rig) {
		r.start(engine.Config{PublishOnly: true}, on("sms", succeed))
		r.exec("INSERT INTO ack_message (table_name, msg) VALUES ('orderPaid', REPEAT('x', 15000000))")
		c := r.spawn(childSpec{})
		r.awaitCount(2, "ack_history WHERE outcome = 'dead' AND octet_length(msg) = 15000000")
		io, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", c.Pid))
		if err != nil {
			r.Skip("the system does not count what a process reads")
		}
		read, err := strconv.Atoi(string(regexp.MustCompile(`rchar: (\d+)`).FindSubmatch(io)[1]))
		require.NoError(r, err)
		require.Less(r, read, 3_000_000)
	}, servers.Kinds...)
}

func TestDeepNestingIsRefused(t *testing.T) {
	each(t, func(r *rig) {
		_, err := engine.ParseConfig([]byte("lanes: " + strings.Repeat("[", 500_000)))
		require.ErrorContains(r, err, "max depth")
		_, err = r.pub.Cancel(r.Context(), engine.Filter{IDs: make([]int64, 10_001)})
		require.ErrorContains(r, err, "at most 10000")

		r.start(noRetry, handlers.Func("points", func(context.Context, OrderPaid) error { return nil }))
		require.Contains(r, r.finished(r.publish(engine.Raw("orderPaid", `{"x":`+strings.Repeat("[", 4_000_000)))).
			Error, "max depth")
	}, testdb.SQLite)
}

func TestCommitThatIsNeverAnsweredHangsNothing(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		proxy, swallowed := r.Proxy(r.T), map[string]bool{}
		proxy.Rule(func(packet []byte, earlier [][]byte) testdb.Fate {
			// A heartbeat, a claim and a handler.
			for _, statement := range []string{"ack_node SET", "ack_claim SET", "RELEASE"} {
				if testdb.IsCommit(packet) && mentions(earlier, statement) && !swallowed[statement] {
					swallowed[statement] = true
					return testdb.Hang
				}
			}
			return testdb.Pass
		})
		n := r.nodeOn(proxy.Open(r.T), engine.Config{Lease: shortLease, Timeout: 2 * time.Second},
			handlers.Tx("points", credit)).start()
		r.Cleanup(proxy.CutAll)
		r.publishMany(orders(5))
		r.awaitDone(5)
		r.creditedOnce(5)
		n.awaitAlert(engine.AlertDatabase)
	}, mysqlFamily...)
}
