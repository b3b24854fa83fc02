package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/servers"
)

const (
	hourly = `{"table_name":"orderPaid","every":3600000000000}`
	yearly = `{"table_name":"orderPaid","cron":"0 9 1 1 *","zone":"Asia/Shanghai"}`
)

// addSchedules stores n as SetSchedule would, only faster.
func (r *rig) addSchedules(prefix string, n int, definition string, nextAt int64) {
	r.Helper()
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf("('%[1]s%[2]d', '%[3]s', 0, %[4]d, 0, 'tenant%[2]d')", prefix, i, definition, nextAt)
	}
	for some := range slices.Chunk(rows, 2000) {
		r.exec("INSERT INTO ack_schedule (name, definition, last_at, next_at, declared, group_key) VALUES " +
			strings.Join(some, ","))
	}
}

// rowsRead is how many rows and index entries a pool of one connection has read. On PostgreSQL it is the whole
// database's, of one table.
func (r *rig) rowsRead(db *gorm.DB, table string) (n int) {
	if r.Kind != servers.Postgres {
		return r.sessionCount(db, "Handler_read%")
	}
	require.NoError(r, db.Exec("SELECT pg_stat_force_next_flush()").Error)
	require.NoError(r, db.Raw(`SELECT seq_tup_read + (SELECT SUM(idx_tup_read) FROM pg_stat_user_indexes i
		WHERE i.relid = t.relid) FROM pg_stat_user_tables t WHERE relid = ?::regclass`, table).Scan(&n).Error)
	return n
}

func TestManySchedulesCostNothingUntilTheyAreDue(t *testing.T) {
	each(t, func(r *rig) {
		many := 10_000 * scale()
		r.addSchedules("idle", many, yearly, time.Now().AddDate(0, 1, 0).UnixMicro())
		r.onOwnClock(func(own *rig) {
			db, _ := own.limitedPool(1)
			n := own.nodeOn(db, scheduled(engine.Schedule{Name: "close", Cron: "@yearly", Zone: "UTC"}))
			before := own.rowsRead(db, "ack_schedule")
			n.start()
			time.Sleep(30 * time.Second)
			n.stop()
			require.Less(own, own.rowsRead(db, "ack_schedule")-before, 1000, "a start, and half a minute idle")
		})
		db, _ := r.limitedPool(1)
		n := r.nodeOn(db, engine.Config{})
		costs := func(what string, most int, do func()) {
			before := r.rowsRead(db, "ack_schedule")
			do()
			require.Less(r, r.rowsRead(db, "ack_schedule")-before, most, what)
		}
		for _, q := range []engine.ScheduleSearch{{}, {Prefix: "idle77", After: "idle770"}, {Group: "tenant9999"}} {
			costs(fmt.Sprintf("%+v", q), 300, func() { require.NotEmpty(r, must(n.Schedules(r.Context(), q))) })
		}
		costs("a change", 100, func() { require.NoError(r, n.PauseSchedule(r.Context(), "idle7")) })
		stats := must(n.Stats(r.Context()))
		require.Len(r, stats.Schedules, 21)
		require.Equal(r, engine.ScheduleCounts{Active: many - 1, Paused: 1}, stats.RunTimeSchedules)
	}, withRowLocks...) // SQLite has no count of rows read
}

// With -long it has the sizes of the manual's figures, and logs them.
func TestSchedulesThatFallDueTogetherArePublishedOnceEach(t *testing.T) {
	each(t, func(r *rig) {
		due, idle := 1000*scale(), 0
		if scale() > 1 {
			idle = 9 * due
		}
		later := time.Now().AddDate(0, 1, 0).UnixMicro()
		r.addSchedules("idle", idle, yearly, later)
		r.addSchedules("due", due, yearly, later)
		for round, added := range []int{1, 2} { // so one process, and then three
			start := time.Now()
			for range added {
				r.start(engine.Config{})
			}
			started, start := time.Since(start)/time.Duration(added), time.Now()
			r.stats()
			counted := time.Since(start)

			at := time.Now().Add(time.Duration(1+scale()/5) * time.Second).UnixMicro()
			r.exec("UPDATE ack_schedule SET next_at = ? WHERE name LIKE 'due%'", at)
			r.awaitCount(0, "(SELECT 1 AS one FROM ack_schedule WHERE declared = 0 AND next_at = ? LIMIT 1) due", at)
			r.Logf("%s, %d schedules, %d processes: Start %v, Stats %v, and %d ticks committed %v after they were due",
				r.Kind, idle+due, 1+2*round, started, counted, due, time.Since(time.UnixMicro(at)))
			require.Equal(r, []int{(round + 1) * due, (round + 1) * due, due}, []int{
				r.count("ack_message"), r.count("(SELECT DISTINCT biz_key, group_key, headers FROM ack_message) k"),
				r.count("ack_schedule WHERE last_at = ?", at),
			})
		}
	})
}
