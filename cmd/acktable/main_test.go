package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

func writeFile(t *testing.T, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "input")
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

func TestDemo(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		for range 2 { // the second run finds the tables of the first
			out := mustRun(t, "", "demo", "--db", db.URL)
			for _, want := range []string{
				`A4 rolled back`, `ack_demo_message: 4 rows`, `ack_demo_history: 10 rows`,
				`refund +order A1 +ack 100 +done`,
				`(?s)sms +order A2 +ack 0 +failed.*sms +order A2 +ack 1 +failed.*sms +order A2 +ack 2 +done`,
				`ALERT: queue "invoice"`, `A3 +invoice +1 +1 +dead +cannot invoice`,
				`(?s)A5: the order is saved.*callback.*A5: no parcel.*A5: 995 cents are refunded.*A5: the order is del`,
				`(?s)run A5 of checkout\s+state +failed.*ship +step +failed.*refund +undo +done.*unplace +undo +done`,
			} {
				require.Regexp(t, want, out)
			}
		}
	})
}

func TestMigratePublishAndStats(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		flags := []string{"--db", db.URL, "--config",
			writeFile(t, "lanes: [{name: billing, table_names: [invoiceDue]}]")}
		with := func(args ...string) []string { return append(args, flags...) }
		require.Contains(t, mustFail(t, exitFailed, "", with("stats")...), "acktable migrate")
		mustRun(t, "", with("migrate")...)

		uid := mustRun(t, "", with("publish", "orderPaid", "纯文本", "--key", "A1", "--header", "a=b=c", "--priority",
			"2")...)
		require.Equal(t, "Published 2.\n", mustRun(t, "",
			with("publish", "invoiceDue", "-f", writeFile(t, "\uFEFF{\"n\":1}\r\n\r\n[9007199254740993]"))...))
		require.Equal(t, "Published 2.\n", mustRun(t,
			`{"table_name":"orderPaid","msg":{"n":2},"uid":"u1","delay":"1h"}`+"\n"+
				`{"table_name":"evil\u001b[2J","msg":"a\nb","lane":"billing"}`,
			with("publish", "--key", "all")...))

		type row struct {
			Msg, BizKey, Headers string
			Ack, Priority        int
		}
		var rows []row
		require.NoError(t, db.Open(t).Raw("SELECT * FROM ack_message ORDER BY id").Scan(&rows).Error)
		require.Equal(t, []row{
			{"纯文本", "A1", `{"a":"b=c"}`, 0, 2}, {`{"n":1}`, "", "", 100, 0}, {`[9007199254740993]`, "", "", 100, 0},
			{`{"n":2}`, "all", "", 0, 0}, {"a\nb", "all", "", 100, 0},
		}, rows)
		require.Len(t, uid, 36+1)

		stats := mustRun(t, "", with("stats")...)
		require.Regexp(t, `billing +3 +0 +0 +0 +0 +\S+ +0 +100 +0 +-\n`, stats)
		require.Regexp(t, `orderPaid +1 +0 +1 +0`, stats)
		require.Contains(t, stats, `evil\x1b[2J`)
		require.NotContains(t, stats, "\x1b")
	})
}

func TestBadLinePublishesNothing(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		mustRun(t, "", "migrate", "--db", db.URL)
		good := strings.Repeat(`{"table_name":"k","msg":{}}`+"\n", batchLines+1)
		for bad, want := range map[string]string{
			`{"table_name":"k","msg":`:                     "unexpected end",
			`{"table_name":"k","msg":"a\ud83d"}`:           "surrogate",
			`{"table_name":"k","msg":1,"key":7}`:           `"key" is a number, and must be a string`,
			`[`:                                            "one object on each line",
			`{"table_name":"k"}`:                           `needs "table_name" and "msg"`,
			`{"table_name":"k","msg":1,"dealy":"1s"}`:      `unknown field "dealy"`,
			`{"table_name":"k","msg":1,"delay":"soon"}`:    `the delay is "soon"`,
			`{"table_name":"k","msg":1,"lane":"x"}`:        `no special lane "x"`,
			`{"table_name":"k","msg":1}{"table_name":"k"}`: "after top-level value",
			"{\"table_name\":\"k\",\"msg\":\"\xb6\xa9\"}":  "not valid UTF-8",
		} {
			said := mustFail(t, exitFailed, good+bad, "publish", "--db", db.URL)
			require.Contains(t, said, "line 1002")
			require.Contains(t, said, want)
		}
		var n int64
		require.NoError(t, db.Open(t).Table("ack_message").Count(&n).Error)
		require.Zero(t, n)
	})
}

func TestPrintedSQLIsAWholeSchema(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		pool, err := db.Open(t).DB()
		require.NoError(t, err)
		script := mustRun(t, "", "migrate", "--print", string(db.Kind), "--prefix", "mq_")
		if db.Kind == testdb.SQLite {
			script += "PRAGMA journal_mode = WAL;\n"
		}
		for statement := range strings.SplitSeq(strings.TrimSuffix(script, ";\n"), ";\n") {
			_, err := pool.ExecContext(t.Context(), statement)
			require.NoError(t, err)
		}
		mustRun(t, "", "publish", "k", "{}", "--db", db.URL, "--prefix", "mq_")
	})
}

func TestMistypedSQLitePathCreatesNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "typo.db")
	require.Contains(t, mustFail(t, exitFailed, "", "publish", "k", "{}", "--db", path), "typo.db")
	require.NoFileExists(t, path)
}

func TestMistakesInTheCommandLine(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"Did you mean":            {"quues"},
		"unknown flag":            {"stats", "--jsno"},
		"name a database":         {"stats"},
		"or give --all":           {"purge", "--yes"},
		"--key is empty":          {"cancel", "--queue", "sms", "--key", "", "--yes"},
		"an argument is empty":    {"erase", "", "--yes"},
		"at least 1":              {"discard", "--all", "--limit", "0"},
		"write how long ago":      {"purge", "--until", "01/02/2030"},
		"use one of waiting, due": {"search", "--state", "failed"},
		"`pause queue NAME`":      {"pause", "sms"},
	} {
		require.Contains(t, mustFail(t, exitUsage, "", args...), want)
	}
}

func TestPasswordsAreNeverEchoed(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{
		{"stats", "mysql://app:hunter2@127.0.0.1/shop"},
		{"app:hunter2@tcp(127.0.0.1)/shop"},
		{"stats", "-db=postgres://app:hunter2@127.0.0.1/shop"},
		{"stats", "--config", "postgres://127.0.0.1/shop?password=hunter2"},
		{"stats", "--db", "postgres://127.0.0.1:1/hunter2@127.0.0.1/shop"},
		{"stats", "--db", "postgres://app:hunter2@127.0.0.1/shop?sslmode=bad"},
		{"stats", "Server=h;Uid=u;Pwd=hunter2"},
		{"stats", "host=h password = 'a hunter2'"},
		{"stats", "app:hunter2@(127.0.0.1)/shop"},
		{"stats", "app:hunter2@127.0.0.1/shop"},
		{"stats", "--db", "app:hunter2@127.0.0.1/shop"},
		{"stats", "--db", "mysql:/app:hunter2@127.0.0.1/shop"},
		{"stats", "--config", writeFile(t, "serve: {password: *hunter2}")},
		{"stats", "--config", writeFile(t, "serve: {password: [hunter2]}")},
	} {
		p := start(t, app{}, "", args...)
		require.NotEqual(t, exitOK, p.wait())
		require.NotContains(t, p.errOut.String(), "hunter2")
	}
}

func TestTimesWithAnOffset(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"2030-01-02T07:00:00Z", "2030-01-02 15:00:00+08:00", "2030-01-02T15:00:00+0800",
		"2030-01-02 15:00:00.000+08"} {
		at, _ := parseTime(text)
		require.Equal(t, time.Date(2030, 1, 2, 7, 0, 0, 0, time.UTC), at.UTC(), text)
	}
	_, err := fields{DueAt: "2030-01-02 15:00:00"}.options()
	require.ErrorContains(t, err, "with its zone")
}

func TestNoConnection(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		proxy := db.Proxy(t)
		proxy.Rule(func([]byte, [][]byte) testdb.Fate { return testdb.Cut })
		url := proxy.With(t, "sslmode=prefer").URL // which tries twice, and lists the errors
		require.NotContains(t, mustFail(t, exitFailed, "", "stats", "--db", url), `\u0009`)
		require.Regexp(t, `^\[\{"verdict":"failed","check":"connection","text":"connecting to .+","fix":".+"\}\]\n$`,
			start(t, app{}, "", "doctor", "--json", "--db", url).expect(t, exitUnhealthy).out.String())
	}, servers.Postgres)
}
