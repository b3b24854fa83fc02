package engine_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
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
)

const oneDay = 24 * time.Hour

func billing(customer string) engine.Schedule {
	return engine.Schedule{
		Name: "billing:" + customer, TableName: "orderPaid", Body: customer, Group: customer, Every: oneDay,
	}
}

func TestScheduleIsSetChangedPausedRunAndDeleted(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		ctx, bill := r.Context(), billing("张三's")
		s := r.stepped(r.hostPool(), engine.Config{}, on("bills", in.then(succeed)))
		require.NoError(r, s.SetSchedule(ctx, bill))
		first := must(s.Schedule(ctx, bill.Name))
		require.Equal(r, engine.ScheduleStats{Schedule: bill, Next: s.now().UTC().Truncate(oneDay).Add(oneDay)}, first)
		s.after(0)
		require.Zero(r, in.len(), "it has missed nothing")

		s.clock.Advance(oneDay)
		bill.Body = "changed"
		require.NoError(r, s.SetSchedule(ctx, bill))
		s.after(0)
		m := in.all()[0]
		require.Equal(r, []string{bill.Name, bill.Group, "changed", first.Next.Format(time.RFC3339)},
			[]string{m.Key, m.Group, string(m.Body), m.Headers["scheduled_at"]}, "the same times keep their tick")

		require.NoError(r, s.PauseSchedule(ctx, bill.Name))
		bill.Every, bill.Cron, bill.Zone = 0, "0 9 * * *", "Asia/Shanghai"
		require.NoError(r, s.SetSchedule(ctx, bill))
		s.after(3 * oneDay)
		require.Equal(r, engine.ScheduleStats{Schedule: bill, Last: first.Next, Paused: true},
			must(s.Schedule(ctx, bill.Name)))
		require.Equal(r, engine.ScheduleCounts{Paused: 1}, r.stats().RunTimeSchedules)
		uid := must(s.RunSchedule(ctx, bill.Name))
		require.NoError(r, s.ResumeSchedule(ctx, bill.Name))
		s.after(0)
		require.Equal(r, []string{m.UID, uid}, in.uids(), "the ticks of the pause are left out")
		require.Equal(r, bill.Group, in.all()[1].Group)

		s.clock.Advance(oneDay)
		require.NoError(r, s.ResumeSchedule(ctx, bill.Name), "which is not paused, and keeps its tick")
		s.after(0)
		require.Contains(r, in.all()[2].Headers["scheduled_at"], "T09:00:00+08:00")

		require.NoError(r, s.DeleteSchedule(ctx, bill.Name))
		s.after(2 * oneDay)
		require.Equal(r, 3, in.len())
		_, unread := s.Schedule(ctx, bill.Name)
		_, unrun := s.RunSchedule(ctx, bill.Name)
		for _, err := range []error{
			unread, unrun, s.PauseSchedule(ctx, bill.Name), s.ResumeSchedule(ctx, bill.Name),
			s.DeleteSchedule(ctx, bill.Name),
		} {
			require.ErrorIs(r, err, engine.ErrNoSchedule)
		}
		require.Zero(r, r.count("ack_schedule"))
	})
}

func TestScheduleChangesCommitWithTheirTransaction(t *testing.T) {
	each(t, func(r *rig) {
		ctx, a, b := r.Context(), billing("a"), billing("b")
		require.NoError(r, r.pub.SetSchedule(ctx, b))
		before := must(r.pub.Schedules(ctx, engine.ScheduleSearch{}))
		change := func() *gorm.DB {
			tx := r.begin()
			require.ErrorIs(r, r.pub.PauseScheduleTx(ctx, tx, "none"), engine.ErrNoSchedule, "which leaves tx usable")
			require.NoError(r, r.pub.SetScheduleTx(ctx, tx, a))
			require.NoError(r, r.pub.PauseScheduleTx(ctx, tx, a.Name))
			require.NoError(r, r.pub.ResumeScheduleTx(ctx, tx, a.Name))
			must(r.pub.RunScheduleTx(ctx, tx, a.Name))
			require.NoError(r, r.pub.DeleteScheduleTx(ctx, tx, b.Name))
			return tx
		}
		require.NoError(r, change().Rollback().Error)
		require.Equal(r, before, must(r.pub.Schedules(ctx, engine.ScheduleSearch{})))
		require.Zero(r, r.count("ack_message"))
		require.NoError(r, change().Commit().Error)
		require.Equal(r, []engine.ScheduleStats{{Schedule: a, Next: before[0].Next}},
			must(r.pub.Schedules(ctx, engine.ScheduleSearch{})))
		require.Equal(r, a.Name, r.awaitRow("ack_message").BizKey)
		require.ErrorIs(r, r.pub.SetScheduleTx(ctx, r.sql, b), engine.ErrNotInTransaction)

		var n *node
		n = r.node(engine.Config{}, handlers.Tx("signUp", func(ctx context.Context, _ *gorm.DB, _ Receipt) error {
			assert.NoError(r, n.SetSchedule(ctx, b))
			return handlers.Reject(errBoom)
		}))
		r.publish(Receipt{})
		n.runAllDue()
		require.Equal(r, []int{1, 1}, []int{r.count("ack_history"), r.count("ack_schedule")}, "a handler's rolls back")
	})
}

func TestOpenTransactionsOnSchedulesHoldUpNoOthers(t *testing.T) {
	each(t, func(r *rig) {
		ctx := r.Context()
		s := r.stepped(r.hostPool(), engine.Config{})
		for _, name := range []string{"a", "c", "e"} {
			require.NoError(r, s.SetSchedule(ctx, billing(name)))
		}
		one, other := r.snapshot(r.sql), r.snapshot(r.sql)
		require.ErrorIs(r, r.pub.DeleteScheduleTx(ctx, one, "billing:d1"), engine.ErrNoSchedule)
		require.ErrorIs(r, r.pub.DeleteScheduleTx(ctx, other, "billing:d2"), engine.ErrNoSchedule)
		require.NoError(r, r.pub.SetScheduleTx(ctx, one, billing("d1")))
		require.NoError(r, r.pub.SetScheduleTx(ctx, other, billing("d2")))
		require.NoError(r, r.pub.PauseScheduleTx(ctx, one, "billing:e"))
		s.after(oneDay)
		require.Equal(r, 2, r.count("ack_message"))
		require.NoError(r, one.Rollback().Error)
		require.NoError(r, other.Rollback().Error)
		s.after(0)
		require.Equal(r, 3, r.count("ack_message"))

		old := r.snapshot(r.sql)
		require.NoError(r, s.SetSchedule(ctx, billing("newer")))
		if err := r.pub.PauseScheduleTx(ctx, old, "billing:newer"); r.Kind == servers.Postgres {
			require.ErrorContains(r, err, "40001")
		} else {
			require.NoError(r, err, "it sees past its snapshot")
		}
	}, withRowLocks...)
}

// Each definition has a routing key, body and group that agree, so a message shows whether it mixes two.
func TestScheduleThatChangesAsItTicksOnThreeNodes(t *testing.T) {
	each(t, func(r *rig) {
		const schedules = 12
		version := func(name, v int) engine.Schedule {
			text := fmt.Sprint("v", v)
			return engine.Schedule{Name: fmt.Sprint("s", name), TableName: text, Body: text, Group: text,
				Every: time.Duration(1+v%2) * time.Second}
		}
		for range 3 {
			r.start(engine.Config{})
		}
		var changers sync.WaitGroup
		for name := range schedules {
			changers.Go(func() {
				ctx, random := r.Context(), rand.New(rand.NewPCG(uint64(name), 0))
				mine := func() int { return r.count("ack_message WHERE biz_key = ?", version(name, 0).Name) }
				assert.NoError(r, r.pub.SetSchedule(ctx, version(name, 0)))
				for v, deadline := 0, time.Now().Add(patience); v < 3 || mine() == 0; {
					if !assert.True(r, time.Now().Before(deadline), "it never ticks") {
						return
					}
					// Within the tenth of a second after a tick is due, in which the nodes publish it.
					time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)) +
						time.Duration(random.IntN(120))*time.Millisecond)
					if v++; name%3 == 0 {
						assert.NoError(r, r.pub.DeleteSchedule(ctx, version(name, v).Name))
					}
					assert.NoError(r, r.pub.SetSchedule(ctx, version(name, v*(1+min(v/3, 1)))))
				}
				assert.NoError(r, r.pub.DeleteSchedule(ctx, version(name, 0).Name))
				assert.NoError(r, r.sql.Exec("UPDATE ack_message SET remark = 'before' WHERE biz_key = ?",
					version(name, 0).Name).Error)
			})
		}
		changers.Wait()
		require.NoError(r, r.pub.SetSchedule(r.Context(), engine.Schedule{Name: "later", Every: time.Second}))
		r.until("a later tick", func() bool { return r.count("ack_message WHERE biz_key = 'later'") > 0 })

		require.Zero(r, r.count("ack_message WHERE remark = '' AND biz_key <> 'later'"), "ticks after a delete")
		require.Zero(r, r.count("ack_message WHERE remark <> '' AND (msg <> table_name OR msg <> group_key)"))
		require.Zero(r, r.count("(SELECT biz_key FROM ack_message GROUP BY biz_key, headers HAVING COUNT(*) > 1) t"))
	})
}

func TestRunTimeSchedulesLiveBesideDeclaredOnes(t *testing.T) {
	each(t, func(r *rig) {
		ctx, declared := r.Context(), billing("config")
		db := r.hostPool()
		s := r.stepped(db, scheduled(declared))
		require.NoError(r, s.SetSchedule(ctx, billing("a")))
		require.ErrorIs(r, s.SetSchedule(ctx, declared), engine.ErrConflict)
		require.ErrorIs(r, s.DeleteSchedule(ctx, declared.Name), engine.ErrConflict)
		require.ErrorIs(r, s.ForgetSchedule(ctx, "billing:a"), engine.ErrConflict)
		require.ErrorIs(r, r.node(scheduled(billing("a"))).Start(ctx), engine.ErrConflict)

		r.stepped(db, engine.Config{}).after(oneDay)
		require.Equal(r, "a", r.awaitRow("ack_message").Msg, "only a process that declares a schedule publishes it")
		s.after(0)
		r.awaitRow("ack_message WHERE group_key = 'config'")

		require.NoError(r, s.PauseSchedule(ctx, declared.Name))
		declared.Every = time.Hour
		r.stepped(db, scheduled(declared)).after(oneDay)
		require.Equal(r, 1, r.count("ack_message WHERE group_key = 'config'"), "a pause outlasts a deploy")
		require.Equal(r, 1, r.count("ack_schedule WHERE name = ? AND next_at > ?", declared.Name,
			s.now().AddDate(100, 0, 0).UnixMicro()), "which is all that the first release looks at")
		require.NotContains(r, r.examine(r.DB, engine.Config{}), "schedule")

		r.exec("INSERT INTO ack_schedule (name, definition, last_at, next_at) VALUES ('old', ?, 0, 1)",
			`{"table_name":"old","every":1000000000}`) // as the first release stores one
		s.after(0)
		require.True(r, must(s.Schedule(ctx, "old")).Declared)
		require.Zero(r, r.count("ack_message WHERE table_name = 'old'"))
	})
}

func TestSchedulesThatCannotTickHoldUpNoOthers(t *testing.T) {
	each(t, func(r *rig) {
		r.addSchedules("broken", 600, `{"table_name":"t","cron":"@daily","zone":"Mars/Olympus"}`, 1)
		r.addSchedules("sound", 3, hourly, 2)
		n := r.start(engine.Config{})
		r.awaitCount(3, "(SELECT DISTINCT biz_key FROM ack_message) k")
		require.Contains(r, n.awaitAlert(engine.AlertDatabase).Text, `schedule "broken`)
	})
}

func TestRunTimeScheduleGoesOnAfterTheClockWasAhead(t *testing.T) {
	each(t, func(r *rig) {
		wrong := r.stepped(r.hostPool(), engine.Config{})
		wrong.clock.Advance(oneDay)
		require.NoError(r, wrong.SetSchedule(r.Context(), engine.Schedule{Name: "tick", Every: time.Second}))
		r.start(engine.Config{})
		r.until("a tick", func() bool { return r.count("ack_message") > 0 })
	})
}

func TestSchedulesAreListedByPage(t *testing.T) {
	each(t, func(r *rig) {
		for _, name := range []string{"a", "a%", "a_1", "a张", "a\U0010FFFF", "b", "B"} {
			s := billing(name)
			s.Name, s.Group = name, name[:1]
			require.NoError(r, r.pub.SetSchedule(r.Context(), s))
		}
		for want, q := range map[string]engine.ScheduleSearch{
			"B a a% a_1 a张 a\U0010FFFF b": {},
			"a a% a_1 a张 a\U0010FFFF":     {Prefix: "a"},
			"a%":                          {Prefix: "a%"},
			"a_1 a张":                      {Group: "a", After: "a%", Limit: 2},
			"b":                           {Prefix: "b", After: "a"},
			"":                            {Prefix: "a", Group: "b"},
		} {
			var names []string
			for _, s := range must(r.pub.Schedules(r.Context(), q)) {
				names = append(names, s.Name)
			}
			require.Equal(r, want, strings.Join(names, " "))
		}
	})
}

func TestSetScheduleRefuses(t *testing.T) {
	each(t, func(r *rig) {
		for want, s := range map[string]engine.Schedule{
			"name of a schedule is empty": {Every: time.Hour},
			"needs a Zone":                {Name: "s", Cron: "@daily"},
			"ambiguous":                   {Name: "s", Cron: "0 0 12 ? * 2", Zone: "UTC"},
			"the group is longer":         {Name: "s", Every: time.Hour, Group: strings.Repeat("g", 192)},
			"over the limit of 65536":     {Name: "s", Every: time.Hour, Body: strings.Repeat("b", 65537)},
		} {
			err := r.pub.SetSchedule(r.Context(), s)
			require.ErrorIs(r, err, engine.ErrInvalid)
			require.ErrorContains(r, err, want)
		}
		_, err := r.pub.Schedules(r.Context(), engine.ScheduleSearch{Limit: 1001})
		require.ErrorIs(r, err, engine.ErrInvalid)
		require.Zero(r, r.count("ack_schedule"))
	}, testdb.SQLite)
}
