package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/testdb"
)

func TestLookingAtMessages(t *testing.T) {
	each(t, func(r *rig) {
		r.sell("A1", "A2", "A2")
		trace := r.ok("trace", "A1")
		require.Regexp(r, `(?s)^orderPaid  \S+\n.*msg +no tax number\n`+
			`.*invoice +dead .*no tax number\n +points +done .*sms +retrying .*网关超时\n$`, trace)
		require.Equal(r, trace, r.ok("trace", strings.Fields(trace)[1]), "by uid")
		r.exits(exitNoMatch, "trace", "A3")

		require.Len(r, decode[page](r, "search", "--state", "retrying", "--since", "1h").Messages, 3)
		require.Empty(r, decode[page](r, "search", "--until", "2020-01-02 15:04").Messages)
		first := decode[page](r, "dead", "--limit", "1")
		second := decode[page](r, "dead", "--cursor", first.Next)
		require.ElementsMatch(r, []any{"A1", "A2"}, []any{first.Messages[0]["key"], second.Messages[0]["key"]})
		require.Empty(r, second.Next)

		require.Regexp(r, `invoice +2 .* no tax number\n`, r.ok("errors"))
		require.Regexp(r, `invoice +A2 +1 `, r.ok("blocked"))
		require.Regexp(r, `invoice +0 +0 +0 +0 +1 +- +2 +- +by_key +orderPaid\n`, r.ok("queues"))
		require.Equal(r, "3 5 2", sumActivity(decode[[]object](r, "activity")))
		require.Regexp(r, `warning +dead_letter .*\n +fix: `, r.ok("doctor"))
		r.exits(exitUnhealthy, "doctor", "--strict")
		r.ok("publish", "typo", "{}")
		require.Contains(r, r.exits(exitUnhealthy, "doctor").out.String(), "unrouted")
	})
}

func sumActivity(points []object) string {
	var done, failed, dead float64
	for _, p := range points {
		done, failed, dead = done+p["done"].(float64), failed+p["failed"].(float64), dead+p["dead"].(float64)
	}
	return fmt.Sprint(done, failed, dead)
}

func TestJSONFieldsAreStable(t *testing.T) {
	each(t, func(r *rig) {
		r.sell("A1")
		fields := func(o object) string { return strings.Join(slices.Sorted(maps.Keys(o)), " ") }
		require.Equal(r, "ack attempts due_at error expires_at finished_at group headers id key msg priority "+
			"published_at queue remark run_id size state table_name uid",
			fields(decode[page](r, "trace", "A1").Messages[0]))
		require.Equal(r, "lanes nodes outages problems queues routes run_time_schedules schedules",
			fields(decode[object](r, "stats")))
		for command, want := range map[string]string{
			"queues": "blocked breaker breaker_per_group broadcast concurrency dead dead_letter_to due estimated " +
				"held held_groups name oldest_due_seconds order paused paused_groups per_group rate " +
				"rate_per_seconds retrying running scheduled table_names",
			"lanes": "ack blocked dead due estimated name nodes oldest_due_seconds paused retrying running scheduled",
			"routes": "blocked due estimated lanes oldest_due_seconds pattern queues retrying running " +
				"scheduled table_name",
			"blocked": "dead_letter_id key queue uid waiting",
			"doctor":  "check fix text verdict",
		} {
			require.Equal(r, want, fields(decode[[]object](r, command)[0]))
		}
		require.Equal(r, "[]\n", r.ok("schedules", "--json"))
	}, testdb.SQLite)
}

func TestChangingMessages(t *testing.T) {
	each(t, func(r *rig) {
		r.sell("A1", "A2", "A3", "A4")
		id := fmt.Sprint(decode[page](r, "dead", "--key", "A1").Messages[0]["id"])
		require.Equal(r, "Discarded 1.\n", r.ok("discard", "--id", id, "-y"))
		r.exits(exitNoMatch, "discard", "--id", id, "-y")
		require.Equal(r, "Replayed 2.\n", r.ok("replay", "--error", "no tax number", "--limit", "2", "-y"))
		require.Equal(r, "Retried 1.\n", r.ok("retry", "--key", "A1"))
		require.JSONEq(r, `{"cancelled":1,"running":0,"done":0}`,
			r.ok("cancel", "--key", "A1", "--queue", "sms", "-y", "--json"))
		require.Regexp(r, `^Cancelled [12]\.`, r.exits(exitTooLate, "cancel", "--key", "A2", "-y").out.String())
		require.Equal(r, "Erased 3.\n", r.ok("erase", "A3", "-y"))
		r.exits(exitNoMatch, "trace", "A3")
		r.exits(exitNoMatch, "purge", "--until", "1d", "-y")
		require.Equal(r, "Purged 3.\n", r.ok("purge", "--queue", "points", "-y"))
	})
}

func TestChangingQueues(t *testing.T) {
	each(t, func(r *rig) {
		r.sell("A1", "A2")
		r.ok("pause", "queue", "sms")
		r.ok("pause", "lane", "retry")
		require.Equal(r, 2, r.count("ack_queue WHERE name = 'sms' AND paused = 1")+
			r.count("ack_lane WHERE name = 'retry' AND paused = 1"))
		r.ok("resume", "queue", "sms")
		r.ok("resume", "lane", "retry")
		require.NotContains(r, r.ok("stats"), "yes")
		require.Contains(r, r.exits(exitFailed, "pause", "queue", "smss").errOut.String(), `no queue "smss"`)

		r.register("search", func(string) error { return nil })
		r.runDue()
		require.Equal(r, "It would add 2.\n", r.ok("backfill", "search", "--dry-run"))
		require.Equal(r, "Added 2.\n", r.ok("backfill", "search", "--since", "1h", "-y"))
		r.ok("rename", "sms", "texts", "-y")
		require.JSONEq(r, `{"queue":"texts","cancelled":2}`, r.ok("retire", "texts", "--cancel", "-y", "--json"))
	})
}

func TestDestructiveCommandsAskFirst(t *testing.T) {
	each(t, func(r *rig) {
		r.sell("A1")
		state := func() string { return r.ok("trace", "A1") + r.ok("queues") }
		before, terminal := state(), app{watched: true, attended: true}
		for _, line := range []string{"cancel --all", "discard --all", "replay --all", "purge --all", "erase A1",
			"retire sms", "rename sms texts", "backfill sms"} {
			args := strings.Fields(line)
			require.Contains(r, r.start(app{}, "y\n", args...).expect(r.T, exitUnconfirmed).errOut.String(),
				"add --yes")
			for _, answer := range []string{"", "\n", "no\n"} {
				r.start(terminal, answer, args...).expect(r.T, exitUnconfirmed)
			}
		}
		require.Equal(r, before, state())

		p := r.start(terminal, "y\n", "discard", "--queue", "invoice").expect(r.T, exitOK)
		require.Regexp(r, `(?s)discard 1 dead letters \(queue "invoice"\)\..*\[[= ]+\] [01] of 1`,
			p.errOut.String())
		require.Equal(r, "Discarded 1.\n", p.out.String())
	}, testdb.SQLite)
}

func TestEnvironmentPin(t *testing.T) {
	each(t, func(r *rig) {
		staging := app{getenv: env(map[string]string{"ACKTABLE_ENVIRONMENT": "staging"})}
		r.start(staging, "", "pause", "queue", "sms").expect(r.T, exitFailed)
		require.Zero(r, r.count("ack_environment"), "a name in the shell must not pin the database")

		r.ok("migrate", "--environment", "live")
		for _, line := range []string{"pause queue sms", "publish k {}", "purge --all -y", "demo"} {
			require.Contains(r, r.exits(exitFailed, strings.Fields(line)...).errOut.String(), "--environment")
		}
		r.ok("stats")
		r.start(staging, "", "stats").expect(r.T, exitFailed)
		r.start(staging, "", "pause", "queue", "sms", "--environment", "live").expect(r.T, exitOK)
		r.ok("resume", "queue", "sms", "--config", writeFile(r.T, "environment: live"))
	})
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	each(t, func(r *rig) {
		const evil = "a\x1b[2J\u009b\x7f\u202e\r\U000e0001z"
		r.ok("publish", "orderPaid", evil, "--key", evil, "--uid", evil, "--remark", evil, "--header", "h="+evil)
		r.runDue()
		require.NoError(r, r.sql.Exec("INSERT INTO ack_message (table_name, msg) VALUES (?, '')", evil).Error)
		var said buffer
		for _, args := range [][]string{
			{"trace", evil}, {"search"}, {"errors"}, {"blocked"}, {"stats"}, {"doctor"}, {"erase", evil},
			{"stats", "--" + evil},
			{"stats", "--config", evil}, {"__complete", "search", "--table-name", ""},
		} {
			for _, format := range []string{"--json=false", "--json"} {
				p := r.start(app{}, "", append([]string{format}, args...)...)
				p.wait()
				_, _ = fmt.Fprint(&said, &p.out, &p.errOut)
			}
		}
		(&app{errOut: &said}).logger().Error(evil, "uid", "\x7f")
		(&app{errOut: &said, json: true}).logger().Error(evil)
		require.NotContains(r, strings.Map(func(c rune) rune {
			if c != '\n' && !unicode.IsGraphic(c) {
				return '☠'
			}
			return c
		}, said.String()), "☠")
		require.Equal(r, evil, decode[page](r, "trace", evil).Messages[0]["msg"])
	}, testdb.SQLite)
}

func TestCompletion(t *testing.T) {
	each(t, func(r *rig) {
		for line, want := range map[string]string{
			"pause ": "queue\nlane\nschedule\n", "pause queue ": "invoice\npoints\nsms\n",
			"resume lane ": "general\nretry\n", "retire p": "points\n", "rename sms ": "",
			"replay --queue s": "sms\n", "publish o": "orderPaid\n", "search --state ru": "running\n",
		} {
			require.Equal(r, want+":4\n", r.ok(strings.Split("__complete "+line, " ")...), line)
		}
	}, testdb.SQLite)
}

func TestTablesAlignWideText(t *testing.T) {
	t.Parallel()
	require.Equal(t, "KEY     N\n订单Ａ  1\ne\u0301       1\na\\nb    1\n",
		new(table).format(records([]string{"订单Ａ", "e\u0301", "a\nb"},
			func(key string) record { return record{text("key", key), number("n", 1)} })))
}

func TestProgressBar(t *testing.T) {
	t.Parallel()
	require.Equal(t, "[==========                    ] 1 of 3  2s", bar(1, 3, 2*time.Second))
	require.Equal(t, "[==============================] 5 of 5  0s", bar(5, 3, 0))
	require.Equal(t, "[  ===                         ] 7  0s", bar(7, 0, 2*barEvery))
}

func TestPublishUsesTheApplicationsLanes(t *testing.T) {
	each(t, func(r *rig) {
		application, err := engine.New(r.sql,
			engine.Config{Lanes: []engine.Lane{{Name: "billing", TableNames: []string{"invoiceDue", "refund"}}}})
		require.NoError(r, err)
		require.NoError(r, application.Migrate(r.Context()))
		config := writeFile(r.T, "lanes: [{name: billing}, {name: risk, table_names: [refund]}]")

		expect := func(ack int, stdin string, args ...string) {
			r.start(app{}, stdin, append([]string{"publish"}, args...)...).expect(r.T, exitOK)
			var acks []int
			require.NoError(r, r.sql.Raw("SELECT ack FROM ack_message ORDER BY id DESC LIMIT 1").Scan(&acks).Error)
			require.Equal(r, []int{ack}, acks, args)
		}
		expect(100, "", "invoiceDue", "{}")
		expect(0, "", "invoiceDue", "{}", "--lane", "general")
		expect(100, `{"table_name": "refund", "msg": {}}`)
		expect(0, "", "orderPaid", "{}")
		require.Contains(r, r.exits(exitFailed, "publish", "refund", "{}", "--config", config).errOut.String(),
			`has lane "risk", but the database's special lanes are ["billing"]`)
		r.ok("migrate", "--config", writeFile(r.T, "lanes: [{name: risk}]"))
		expect(200, "", "refund", "{}", "--config", config)
		expect(100, "", "invoiceDue", "{}", "--config", config)
		expect(100, "", "refund", "{}") // a publish stores no routing key's lane

		require.NoError(r, r.sql.Exec("DELETE FROM ack_lane WHERE name = 'billing'").Error)
		expect(0, "", "invoiceDue", "{}")
	})
}
