package ackprom_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/acktable/acktable/ackprom"
	"github.com/acktable/acktable/acktest"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// scrape returns the values by series, such as acktable_queue_paused{queue="sms"}.
func scrape(t *testing.T, collectors ...prometheus.Collector) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collectors...)
	families, err := registry.Gather()
	require.NoError(t, err)
	values := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			var labels []string
			for _, label := range m.GetLabel() {
				labels = append(labels, fmt.Sprintf("%s=%q", label.GetName(), label.GetValue()))
			}
			values[family.GetName()+"{"+strings.Join(labels, ",")+"}"] = m.GetGauge().GetValue() + m.GetCounter().
				GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return values
}

// scrapeWhenUp repeats a scrape that could not read the database in time.
func scrapeWhenUp(t *testing.T, collectors ...prometheus.Collector) map[string]float64 {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if values := scrape(t, collectors...); values["acktable_up{}"] == 1 {
			return values
		}
		require.True(t, time.Now().Before(deadline), "the database stays down")
	}
}

// busy returns the collectors of an engine that has had every kind of result.
func busy(t *testing.T, db testdb.DB) []prometheus.Collector {
	deliveries := ackprom.NewDeliveries()
	kit := acktest.New(t, db.Open(t), engine.Config{
		Middleware: []handlers.Middleware{deliveries.Middleware},
		Retry:      engine.Retry{Backoff: time.Hour},
		Schedules:  []engine.Schedule{{Name: "close", Every: time.Hour}},
	})
	checkOut(t, kit)
	boom := errors.New("boom")
	results := map[string]handlers.HandleFunc{
		"ack":       func(_ context.Context, m *handlers.Message) error { return m.Ack() },
		"nack":      func(_ context.Context, m *handlers.Message) error { return m.Nack(handlers.Reject(boom)) },
		"forget":    func(context.Context, *handlers.Message) error { return nil },
		"snooze":    func(context.Context, *handlers.Message) error { return handlers.Snooze(time.Hour) },
		"duplicate": func(context.Context, *handlers.Message) error { return handlers.Duplicate() },
		"panic":     func(context.Context, *handlers.Message) error { panic(boom) },
	}
	for name, fn := range results {
		require.NoError(t, kit.Register(handlers.ManualAck(handlers.Raw("短信", name, fn))))
		_, err := kit.Publish(t.Context(), engine.Raw(name, "{}"))
		require.NoError(t, err)
	}
	kit.Run()
	_, err := kit.PublishMany(t.Context(), []handlers.Payload{
		engine.Raw("ack", "{}"), engine.Raw("typo\"\n", "{}"), engine.Raw("typo\"\n", "{}"),
	})
	require.NoError(t, err)
	kit.Advance(time.Minute)
	return []prometheus.Collector{ackprom.NewCollector(kit.Engine), deliveries}
}

func TestSchedulesOfRunTimeShareOneLabel(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		cfg := engine.Config{Schedules: []engine.Schedule{{Name: "close", Every: time.Hour}}}
		kit := acktest.New(t, db.Open(t), cfg)
		kit.Run()
		for name, every := range map[string]time.Duration{"a": 1000 * time.Hour, "b": time.Hour, "c": time.Second} {
			require.NoError(t, kit.SetSchedule(t.Context(), engine.Schedule{Name: name, Every: every}))
		}
		require.NoError(t, errors.Join(kit.PauseSchedule(t.Context(), "close"), kit.PauseSchedule(t.Context(), "c")))
		first, err := kit.Schedule(t.Context(), "b")
		require.NoError(t, err)
		got := scrapeWhenUp(t, ackprom.NewCollector(kit.Engine))
		maps.DeleteFunc(got, func(name string, _ float64) bool {
			return !strings.Contains(name, "schedule_") && !strings.Contains(name, "_schedules")
		})
		require.Equal(t, map[string]float64{
			`acktable_schedule_paused{schedule="close"}`:                      1,
			`acktable_schedule_next_timestamp_seconds{schedule="(run time)"}`: float64(first.Next.Unix()),
			`acktable_run_time_schedules{state="active"}`:                     2,
			`acktable_run_time_schedules{state="paused"}`:                     1,
		}, got)
	})
}

func TestMetricsShowTheQueuesAndTheRuns(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		collectors := busy(t, db)
		got := scrapeWhenUp(t, collectors...)
		require.Subset(t, got, map[string]float64{
			`acktable_up{}`: 1,
			`acktable_queue_dead_letters{queue="短信"}`:                1,
			`acktable_queue_nodes{queue="短信"}`:                       0,
			`acktable_queue_messages{queue="短信",state="due"}`:        3,
			`acktable_lane_messages{lane="general",state="running"}`: 0,
			`acktable_unrouted_messages{table_name="typo\"\n"}`:      2,
			`acktable_problems{kind="unrouted"}`:                     1,
			`acktable_problems{kind="stuck"}`:                        0,
			`acktable_deliveries_running{queue="短信"}`:                0,
			`acktable_delivery_duration_seconds{queue="短信"}`:         6,
		})
		require.GreaterOrEqual(t, got[`acktable_queue_oldest_due_seconds{queue="短信"}`], 60.0)
		for name, result := range map[string]string{
			"ack": "done", "nack": "rejected", "forget": "failed", "snooze": "snoozed", "duplicate": "duplicate",
			"panic": "panicked",
		} {
			series := fmt.Sprintf(`acktable_deliveries_total{queue="短信",result=%q,table_name=%q}`, result, name)
			require.Subset(t, got, map[string]float64{series: 1})
		}
		for _, c := range collectors {
			problems, err := testutil.CollectAndLint(c)
			require.NoError(t, err)
			require.Empty(t, problems)
		}
	})
}

func TestRulesAndDocsNameRealMetrics(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		var exported string
		for series := range scrapeWhenUp(t, busy(t, db)...) {
			exported += series + "\n"
		}
		text, err := os.ReadFile("rules.yml")
		require.NoError(t, err)
		var file struct {
			Groups []struct {
				Rules []struct{ Alert, Expr string }
			}
		}
		require.NoError(t, yaml.Unmarshal(text, &file))
		require.NotEmpty(t, file.Groups[0].Rules)
		for _, rule := range file.Groups[0].Rules {
			selectors := regexp.MustCompile(`(acktable_\w+)(?:\{(\w+)=~?"(.*?)"\})?`).
				FindAllStringSubmatch(rule.Expr, -1)
			require.NotEmpty(t, selectors, rule.Alert)
			for _, s := range selectors {
				require.Contains(t, exported, s[1]+"{", rule.Alert)
				for value := range strings.FieldsFuncSeq(s[3], func(r rune) bool { return r == '|' }) {
					require.Regexp(t, fmt.Sprintf(`%s\{.*%s=%q`, s[1], s[2], value), exported, rule.Alert)
				}
			}
		}

		docs, err := os.ReadFile("../docs/monitoring.md")
		require.NoError(t, err)
		name := regexp.MustCompile(`acktable_\w+`)
		require.Subset(t, name.FindAllString(string(docs), -1), name.FindAllString(exported, -1))
		require.Subset(t, name.FindAllString(exported, -1), name.FindAllString(string(docs), -1))
	}, testdb.SQLite)
}

func TestMadeUpRoutingKeysMakeFewValidSeries(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		sql := db.Open(t)
		kit := acktest.New(t, sql, engine.Config{})
		var payloads []handlers.Payload
		for i := range 210 {
			payloads = append(payloads, engine.Raw(fmt.Sprint("key", i), "{}"))
		}
		_, err := kit.PublishMany(t.Context(), payloads)
		require.NoError(t, err)
		if db.Kind == testdb.SQLite { // the others refuse such text
			require.NoError(t,
				sql.Exec("UPDATE ack_message SET table_name = CAST(X'61FF' AS TEXT) WHERE table_name = 'key0'").Error)
			require.NoError(t,
				sql.Exec("UPDATE ack_message SET table_name = CAST(X'61FE' AS TEXT) WHERE table_name = 'key1'").Error)
		}

		series, total := 0, 0
		for name, value := range scrapeWhenUp(t, ackprom.NewCollector(kit.Engine)) {
			if strings.HasPrefix(name, "acktable_unrouted_messages") {
				series, total = series+1, total+int(value)
			}
		}
		require.LessOrEqual(t, series, 201)
		require.Equal(t, len(payloads), total)
	})
}

func TestStalledDatabaseShowsAsDown(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		proxy := db.Proxy(t)
		collector := ackprom.NewCollector(acktest.New(t, proxy.Open(t), engine.Config{}).Engine)
		proxy.Rule(func([]byte, [][]byte) testdb.Fate { return testdb.Swallow })
		require.Equal(t, map[string]float64{"acktable_up{}": 0}, scrape(t, collector))
		proxy.Rule(nil)
		proxy.CutAll()
		scrapeWhenUp(t, collector)
	}, servers.Kinds...)
}
