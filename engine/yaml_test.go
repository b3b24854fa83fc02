package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/acktable/acktable/engine"
)

// Each case is read alone, and as a section of the host's file.
func TestYAMLAsPeopleTypeIt(t *testing.T) {
	t.Setenv("APP_ENV", "prod\n")
	t.Setenv("APP_WORKERS", "010")
	t.Setenv("APP_ODD", "a: ${b} #c")
	const day = 24 * time.Hour
	type config = engine.Config
	type queues = map[string]engine.Queue
	rate := func(count int, per time.Duration) config {
		return config{Queues: queues{"q": {Rate: engine.Rate{Count: count, Per: per}}}}
	}
	for text, want := range map[string]config{
		"retry: {backoff: 1 min, max_backoff: 1d}": {Retry: engine.Retry{Backoff: time.Minute, MaxBackoff: day}},
		"stuck_after: 1d12h\nretention: 2 weeks":   {StuckAfter: 36 * time.Hour, Retention: 14 * day},
		"retention: 7D":                            {Retention: 7 * day},
		"schedules: [{name: s, every: 1d}]":        {Schedules: []engine.Schedule{{Name: "s", Every: day}}},
		"queues: {q: {rate: 1000/1d}}":             rate(1000, day),
		"queues: {q: {rate: 1_000 / day}}":         rate(1000, day),
		"queues: {q: {rate: 010/min}}":             rate(10, time.Minute),

		"workers: 010\nretry_workers: 08":         {Workers: 10, RetryWorkers: 8},
		"workers: '8'\nmax_body_bytes: 1_000_000": {Workers: 8, MaxBodyBytes: 1_000_000},
		"lanes: [{name: 1.10, ack: 0100, table_names: [007, no, 2027-01-01]}]": {
			Lanes: []engine.Lane{{Name: "1.10", Ack: 100, TableNames: []string{"007", "no", "2027-01-01"}}}},
		"publish_only: yes\nworkers:\nretry: {attempts: }": {PublishOnly: true},

		"environment: ${APP_ENV}-eu\nworkers: ${APP_WORKERS}": {Environment: "prod-eu", Workers: 10},
		"environment: ${APP_ODD}":                             {Environment: "a: ${b} #c"},
		"environment: |\n  prod\n":                            {Environment: "prod"},
		"queues:\n  ${APP_ENV}:\n    rate: ${APP_WORKERS}/d": {
			Queues: queues{"prod": {Rate: engine.Rate{Count: 10, Per: day}}}},
		"schedules: [{name: s, every: 1h, body: 'Dear ${APP_ENV}'}]": {
			Schedules: []engine.Schedule{{Name: "s", Every: time.Hour, Body: "Dear ${APP_ENV}"}}},
		"x-unused: ${APP_UNSET}\nserve:\n  password: ${APP_UNSET}": {},

		"x-defaults: &d {timeout: 1d, workers: 2}\nqueues:\n  a: *d\n  x-b: {workers: 3, <<: [*d], x-owner: me}": {
			Queues: queues{"a": {Timeout: day, Workers: 2}, "x-b": {Timeout: day, Workers: 3}}},
		"environment: &both 1d\ntimeout: *both": {Environment: "1d", Timeout: day},
	} {
		got, err := engine.ParseConfig([]byte(text))
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)

		var host struct{ MQ config }
		assert.NoError(t, yaml.Unmarshal([]byte("mq:\n  "+strings.ReplaceAll(text, "\n", "\n  ")), &host), text)
		assert.Equal(t, want, host.MQ, text)
	}
}

func TestYAMLThatCouldBeMisreadIsRefused(t *testing.T) {
	t.Parallel()
	const schedule = "schedules:\n  - name: s\n    cron: "
	for want, texts := range map[string][]string{
		`line 1: "6M" is ambiguous`: {
			"retention: 6M", "timeout: 6M", "queues: {q: {idempotency_retention: 6M}}", "schedules: [{every: 6M}]",
		},
		`"100/M" is ambiguous`: {"queues: {q: {rate: 100/M}}"},
		"has no fixed length":  {"retention: 6 months", "retention: 1y", "queues: {q: {rate: 5/month}}"},
		"is not a duration":    {"timeout: 0", "timeout: 1.5", "timeout: 01:30", "timeout: PT30S"},
		"write a count and a": {"queues: {q: {rate: 1.5/s}}", "queues: {q: {rate: 5/0s}}",
			"queues: {q: {rate: 5/2}}"},
		"is not a whole number": {"workers: 1e3", "workers: 1,000", "workers: 99999999999999999999", "workers: ''"},
		"write 1 for no retry":  {"retry: {attempts: 0}", "queues: {q: {retry: {attempts: '00'}}}"},
		"true or false":         {"publish_only: 1", "publish_only: ''"},

		"line 2: the environment variable APP_UNSET is empty or not set": {"\nenvironment: ${APP_UNSET}"},
		"as ${NAME}": {
			"environment: $APP_ENV", "environment: ${APP_ENV:-dev}", "environment: a-$(APP_ENV)", "prefix: '%APP%'",
			"environment: '{{ .Values.env }}'", "environment: {{ hunter2 }}",
		},

		"line 3: a value that starts with * must be in quotes": {
			schedule + "*/5 * * * *", schedule + "* * * * *", "\nserve:\n  password: *hunter2",
		},
		"quote a value that starts with a symbol": {schedule + "@daily"},
		"quotes around a value with commas":       {"schedules: [{name: s, cron: 0,30 2 * * *}]", "{prefix:hunter2}"},
		"starts with ! or & must be in quotes":    {"environment: !hunter2", "environment: &hunter2"},
		"put it in quotes if it has brackets":     {`schedules: [{name: s, every: 1h, body: {"All": true}}]`},
		"only a plain comma":                      {"lanes: [{name: a, table_names: [b，c]}]"},
		"an item of the list is empty":            {"only_lanes:\n  -\n"},
		"a list belongs here":                     {"only_lanes: general, retry"},
		"a space after each colon":                {"workers:8", "retry:\n  attempts：8"},
		"write max_backoff":                       {"retry: {maxBackoff: 1h}", "retry: {max-backoff: 1h}"},
		"the fields here are attempts, backoff":   {"retry: {tries: 1}", "x-d: &d {tries: 1}\nretry: {<<: *d}"},
		"save the file as UTF-8":                  {"# \xb6\xd3\xc1\xd0\nworkers: 1"},
		"contains itself":                         {"x-a: &a {<<: *a}"},
	} {
		for _, text := range texts {
			if _, err := engine.ParseConfig([]byte(text)); assert.ErrorContains(t, err, want, text) {
				assert.NotContains(t, err.Error(), "hunter2")
			}
		}
	}
}

func TestAliasesThatMultiplyAreRefused(t *testing.T) {
	t.Parallel()
	text := "x-0: &a0 {workers: 1}\n"
	for i := range 40 {
		text += fmt.Sprintf("x-%[1]d: &a%[1]d {<<: [*a%[2]d, *a%[2]d]}\n", i+1, i)
	}
	_, err := engine.ParseConfig([]byte(text + "<<: *a40"))
	require.ErrorContains(t, err, "excessive aliasing")
}
