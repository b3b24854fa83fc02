package engine_test

import (
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/testdb"
)

func TestBadConfigIsRefused(t *testing.T) {
	t.Parallel()
	db := testdb.DB{URL: filepath.Join(t.TempDir(), "test.db")}.Open(t)
	for want, cfg := range map[string]engine.Config{
		`lane "billing" wants ack 100, which lane "risk" holds`: lanes(
			engine.Lane{Name: "risk", Ack: 100}, engine.Lane{Name: "billing", Ack: 100}),
		`lane "risk" wants ack 150`:    lanes(engine.Lane{Name: "risk", Ack: 150}),
		`lane "risk" wants ack -100`:   lanes(engine.Lane{Name: "risk", Ack: -100}),
		`already a lane named "retry"`: lanes(engine.Lane{Name: "retry"}),
		`name of a lane is empty`:      lanes(engine.Lane{}),
		`lane "b" wants routing key "k", which lane "a" has`: lanes(
			engine.Lane{Name: "a", TableNames: []string{"k"}}, engine.Lane{Name: "b", TableNames: []string{"k"}}),
		`lane "a": Workers is -1`:   lanes(engine.Lane{Name: "a", Workers: -1}),
		`OnlyLanes names "billing"`: {OnlyLanes: []string{"billing"}},
		`the Order is "fifo"`:       queueConfig("q", engine.Queue{Order: "fifo"}),
		`Per but no Count`:          queueConfig("q", engine.Queue{Rate: engine.Rate{Per: time.Second}}),
		`its own name`:              queueConfig("q", engine.Queue{RenamedFrom: "q"}),
		`schedule "s": the Cron is "61 * * * *"`: scheduled(
			engine.Schedule{Name: "s", Cron: "61 * * * *", Zone: "UTC"}),
		`names no day`: scheduled(engine.Schedule{Name: "s", Cron: "0 0 30 2 *", Zone: "UTC"}),
		`unknown time zone Asia/Beijing`: scheduled(
			engine.Schedule{Name: "s", Cron: "@daily", Zone: "Asia/Beijing"}),
		`needs a Zone`:                scheduled(engine.Schedule{Name: "s", Cron: "@daily"}),
		`either Cron or Every`:        scheduled(engine.Schedule{Name: "s"}),
		`Every is 5ns`:                scheduled(engine.Schedule{Name: "s", Every: 5}),
		`Timeout is 30ns`:             {Timeout: 30},
		`Retention is 30ns`:           {Retention: 30},
		`Lease is 500ms`:              {Lease: time.Second / 2},
		`queue "q": AckMode is "off"`: {Queues: map[string]engine.Queue{"q": {AckMode: "off"}}},
		`table prefix "a; DROP"`:      {Prefix: "a; DROP"},
	} {
		_, err := engine.New(db, cfg)
		require.ErrorContains(t, err, want)
	}
	_, err := engine.New(nil, engine.Config{})
	require.Error(t, err)
}

const sampleYAML = `# 队列
workers: 8
poll_interval: 250ms
retention: 7d
retry: {attempts: 5, max_backoff: 1h}
lanes:
  - name: billing
    ack: 200
    table_names: [invoiceDue]

queues:
  sms:
    ack_mode: auto
    retention: off
    order: by_key
    rate: 10/5m
schedules:
  - {name: close, cron: "0 2 * * *", zone: Asia/Shanghai}
`

func TestParseConfig(t *testing.T) {
	t.Parallel()
	want := engine.Config{
		Workers: 8, PollInterval: 250 * time.Millisecond, Retention: 7 * 24 * time.Hour,
		Retry: engine.Retry{Attempts: 5, MaxBackoff: time.Hour},
		Lanes: []engine.Lane{{Name: "billing", Ack: 200, TableNames: []string{"invoiceDue"}}},
		Queues: map[string]engine.Queue{"sms": {AckMode: engine.AutoAck, Retention: engine.Forever,
			Order: engine.ByKey, Rate: engine.Rate{Count: 10, Per: 5 * time.Minute}}},
		Schedules: []engine.Schedule{{Name: "close", Cron: "0 2 * * *", Zone: "Asia/Shanghai"}},
	}
	for _, text := range []string{sampleYAML, "\uFEFF" + strings.ReplaceAll(sampleYAML, "\n", "\r\n"),
		"---\n" + sampleYAML + "---\n", sampleYAML + "serve: {password: 1.5}"} {
		got, err := engine.ParseConfig([]byte(text))
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	got, err := engine.ParseConfig([]byte("# nothing yet\n"))
	require.NoError(t, err)
	require.Zero(t, got)
}

func TestBadYAMLIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"workers: 1\nwrokers: 2":           `line 2: unknown field "wrokers"`,
		"queues:\n  sms:\n    Timeout: 1s": `line 3: unknown field "Timeout"`,
		"\ntimeout: 30":                    `line 2: "30" is not a duration`,
		"\nworkers: 2.5":                   `line 2: "2.5" is not a whole number`,
		"max_body_bytes: 4MiB":             `line 1: "4MiB" is not a whole number`,
		"queues: [sms]":                    "line 1: a mapping",
		"queues: {q: {rate: 500}}":         `line 1: rate is "500"`,
		"retention: 0":                     `line 1: retention is "0"`,
		"workers: 1\nworkers: 2":           "line 2",
		"workers: 1\n---\nworkers: 2":      "second document",
		"lanes: [{name: a, ack: 1}]":       "multiple of 100",
		strings.Repeat("#", 1<<20+1):       "over the limit",
	} {
		_, err := engine.ParseConfig([]byte(text))
		require.ErrorContains(t, err, want)
	}
}

func TestConfigAsASectionOfTheHostsYAML(t *testing.T) {
	host := struct{ MQ engine.Config }{engine.Config{Logger: slog.Default()}}
	require.NoError(t, yaml.Unmarshal([]byte("mq: {workers: 8, retention: off, timeout: 1m, "+
		"queues: {ledger: {order: by_key, rate: 5/s}}}"), &host))
	require.Equal(t, engine.Config{Logger: slog.Default(), Workers: 8, Retention: engine.Forever, Timeout: time.Minute,
		Queues: map[string]engine.Queue{"ledger": {Order: engine.ByKey,
			Rate: engine.Rate{Count: 5, Per: time.Second}}}}, host.MQ)
	require.ErrorContains(t, yaml.Unmarshal([]byte("mq: {wrokers: 8}"), &host),
		`acktable: config: unknown field "wrokers"`)
}
