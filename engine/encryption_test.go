package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/acktest"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/sandbox"
	"github.com/acktable/acktable/internal/testdb"
)

// withKeys encrypts with one key, and has the named ones. Each id is one letter.
func withKeys(use string, ids ...string) engine.Encryption {
	c := engine.Encryption{Use: use, Keys: map[string]engine.Secret{}}
	for _, id := range ids {
		c.Keys[id] = engine.Secret(strings.Repeat(fmt.Sprintf("%x", id), 32))
	}
	return c
}

// tablesWith names the tables in which any column has a text.
func (r *rig) tablesWith(text string) (found []string) {
	names, err := r.sql.Migrator().GetTables()
	require.NoError(r, err)
	for _, name := range names {
		var rows []map[string]any
		require.NoError(r, r.sql.Table(name).Find(&rows).Error)
		if strings.Contains(fmt.Sprintf("%s", rows), text) {
			found = append(found, name)
		}
	}
	return found
}

func TestNoTableHoldsAnEncryptedBody(t *testing.T) {
	each(t, func(r *rig) {
		var got recorder[string]
		note := func(_ context.Context, m *handlers.Message) error {
			got.add(m.Queue + " " + string(m.Body))
			return nil
		}
		n := r.node(engine.Config{
			Encryption: withKeys("a", "a"), Queues: map[string]engine.Queue{"pay": {DeadLetterTo: "payFailed"}},
			Schedules: []engine.Schedule{{Name: "declared", Every: time.Hour, Body: "SECRET declared"}},
		}, handlers.Raw("pay", "paid", returning(handlers.Reject(errors.New("no")))), handlers.Raw("sms", "paid", note),
			handlers.Raw("refund", "payFailed", note), handlers.Broadcast(handlers.Raw("cache", "paid", note)),
			handlers.Raw("cron", "declared", note), handlers.Raw("clock", "tick", note))
		child := flow.New(n.Engine, "child", func(_ context.Context, in string) (string, error) {
			return in + "!", nil
		})
		parent := flow.New(n.Engine, "parent", func(ctx context.Context, in string) ([]string, error) {
			step, err := flow.Step(ctx, "step", func(context.Context) (string, error) { return in + " step", nil })
			called, err2 := flow.Call(ctx, "call", child, in)
			first, err3 := flow.Wait[string](ctx, "first", 0)
			second, err4 := flow.Wait[string](ctx, "second", 0)
			return []string{step, called, first, second}, errors.Join(err, err2, err3, err4)
		})
		require.NoError(r, n.Register(parent, child))
		n.start()

		must(n.Publish(r.Context(), engine.Raw("paid", "SECRET paid"), engine.WithKey("A1")))
		for _, body := range []string{"SECRET old", "SECRET new"} {
			must(n.Publish(r.Context(), engine.Raw("later", body),
				engine.WithUnique("u", 0), engine.WithDelay(time.Hour)))
		}
		must(n.RunSchedule(r.Context(), "declared"))
		tick := engine.Schedule{Name: "tick", Every: time.Hour, Body: "SECRET tick"}
		require.NoError(r, n.SetSchedule(r.Context(), tick))
		r.exec("UPDATE ack_schedule SET next_at = next_at - ? WHERE name = 'tick'", time.Hour.Microseconds())
		require.NoError(r, errors.Join(parent.Start(r.Context(), "R1", "SECRET"),
			parent.Signal(r.Context(), "R1", "first", "SECRET 1")))
		op := must(n.Propose(r.Context(), engine.Request{Action: engine.SignalAction,
			Filter: engine.Filter{Queue: "parent", Key: "R1"}, Signal: "second", Value: `"SECRET 2"`}))
		assert.Equal(r, `"SECRET 2"`, must(n.Confirm(r.Context(), op.ID, nil)).Value)
		assert.Equal(r, []string{"SECRET step", "SECRET!", "SECRET 1", "SECRET 2"},
			must(parent.Result(r.Context(), "R1")))
		r.until("all have run", func() bool { return got.len() >= 5 })
		n.stop()
		assert.ElementsMatch(r, []string{"sms SECRET paid", "refund SECRET paid", "cache SECRET paid",
			"cron SECRET declared", "clock SECRET tick"}, got.all())

		assert.Empty(r, r.tablesWith("SECRET"))
		assert.ElementsMatch(r, []string{"ack_message", "ack_history", "ack_broadcast", "ack_schedule", "ack_operation",
			"ack_run", "ack_step", "ack_signal"}, r.tablesWith("acktable:sealed:a:"))

		dead := engine.Search{Key: "A1", State: engine.Dead}
		m := must(n.Search(r.Context(), dead)).Messages[0]
		assert.Equal(r, []any{"SECRET paid", 11, ""}, []any{m.Body, m.Size, m.MissingKey})
		assert.Equal(r, "SECRET tick", must(n.Schedule(r.Context(), "tick")).Body)
		status := must(parent.Status(r.Context(), "R1"))
		assert.Equal(r, `"SECRET" "SECRET step" "SECRET 1" true`, fmt.Sprintf("%s %s %s %t",
			status.Message.Body, status.Steps[0].Result, status.Signals[0].Value, status.Signals[0].Received))
		children := flow.Query{Workflow: "child"}
		assert.Equal(r, `"SECRET!"`, string(must(flow.List(r.Context(), n.Engine, children))[0].Result))

		blind := r.node(engine.Config{})
		m = must(blind.Search(r.Context(), dead)).Messages[0]
		assert.Equal(r, []string{"", "a"}, []string{m.Body, m.MissingKey})
		assert.Equal(r, "a", must(blind.Operation(r.Context(), op.ID)).MissingKey)
		assert.Equal(r, "a", must(blind.Schedules(r.Context(), engine.ScheduleSearch{}))[0].MissingKey)
		assert.Equal(r, `"(needs the key a)"`, string(must(flow.List(r.Context(), blind.Engine, children))[0].Result))
		_, err := blind.Schedule(r.Context(), "tick")
		require.ErrorContains(r, err, `key "a"`)
		_, err = blind.RunSchedule(r.Context(), "tick")
		require.ErrorContains(r, err, `key "a"`)
	})
}

func TestAMissingKeyLosesNothing(t *testing.T) {
	each(t, func(r *rig) {
		var got recorder[string]
		deploy := func(keys engine.Encryption) (*node, *flow.Workflow[int, string]) {
			n := r.node(engine.Config{Encryption: keys, Retry: engine.Retry{Attempts: 1, MaxBackoff: time.Hour}},
				handlers.Raw("sms", "text", func(_ context.Context, m *handlers.Message) error {
					got.add(fmt.Sprint(m.Attempt, " ", string(m.Body)))
					return nil
				}))
			w := flow.New(n.Engine, "wait", func(ctx context.Context, _ int) (string, error) {
				return flow.Wait[string](ctx, "go", 0)
			})
			require.NoError(r, n.Register(w))
			return n, w
		}
		old, oldFlow := deploy(withKeys("a", "a"))
		rotated, newFlow := deploy(withKeys("b", "a", "b"))
		must(old.Publish(r.Context(), engine.Raw("text", "under a")))
		must(rotated.Publish(r.Context(), engine.Raw("text", "under b")))
		require.NoError(r, errors.Join(oldFlow.Start(r.Context(), "R1", 0),
			newFlow.Signal(r.Context(), "R1", "go", "first"), oldFlow.Signal(r.Context(), "R1", "go", "second")))
		lookalike := "acktable:sealed:a:" + strings.Repeat("A", 80)
		r.exec("INSERT INTO ack_message (table_name, msg) VALUES ('text', 'plain'), ('text', ?)", lookalike)

		for range 3 {
			must(old.RunDue(r.Context()))
			waiting := must(old.Search(r.Context(), engine.Search{State: engine.Waiting})).Messages
			require.Len(r, waiting, 2)
			for _, m := range waiting {
				assert.Contains(r, m.Error, `encrypted with key "b", which this process lacks`)
			}
			must(old.RetryNow(r.Context(), engine.Filter{All: true}))
		}
		assert.Contains(r, old.awaitAlert(engine.AlertMissingKey).Text, `key "b"`)

		must(rotated.RunDue(r.Context()))
		assert.ElementsMatch(r, []string{"1 under a", "1 under b", "1 plain", "1 " + lookalike}, got.all())
		require.Zero(r, r.count("ack_message"))
		assert.Equal(r, "first", must(newFlow.Result(r.Context(), "R1")))
		_, err := oldFlow.Result(r.Context(), "R1")
		require.ErrorContains(r, err, `key "b"`)
	})
}

func TestEncryptedBodiesInAKitAndAtTheLimit(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		kit := acktest.New(t, db.Open(t), engine.Config{Encryption: withKeys("a", "a"), MaxBodyBytes: 1000})
		fits := strings.Repeat("x", 680)
		must(kit.Publish(t.Context(), engine.Raw("text", fits)))
		assert.Equal(t, fits, string(kit.Messages("text")[0].Body))
		_, err := kit.Publish(t.Context(), engine.Raw("text", strings.Repeat("x", 700)))
		require.ErrorIs(t, err, engine.ErrTooLarge)
		require.ErrorContains(t, err, "once it is encrypted")
	}, testdb.SQLite)
}

func TestEncryptionSettings(t *testing.T) {
	const secret = "c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0IT8="
	t.Setenv("BODY_KEY", secret+"\n")
	for text, want := range map[string]string{
		`{use: 2027, keys: {2027: "${BODY_KEY}"}}`: "",
		`{use: none, keys: {a: SECRET}}`:           "",
		`{keys: {a: SECRET}}`:                      `must be one of ["a"], or "none"`,
		`{use: SECRET, keys: {a: SECRET}}`:         `must be one of ["a"]`,
		`{use: a}`:                                 "no Keys",
		`{use: a, keys: {a: xSECRET}}`:             `key "a" is not 32 bytes`,
		`{use: a, keys: {a: }}`:                    `"a"`,
		`{use: a, keys: {SECRET: a}}`:              "an id in Encryption.Keys",
		`{use: a, keys: SECRET}`:                   "line 1",
		`{use: a, keys: [SECRET]}`:                 "line 1",
		`SECRET`:                                   "line 1",
	} {
		cfg, err := engine.ParseConfig([]byte("encryption: " + strings.ReplaceAll(text, "SECRET", secret)))
		if want == "" {
			assert.NoError(t, err, text)
		} else {
			assert.ErrorContains(t, err, want, text)
		}
		shown := fmt.Sprintf("%+v %#[1]v %s", cfg, must(json.Marshal(cfg.Encryption)))
		if err != nil {
			shown = err.Error()
		}
		assert.NotContains(t, shown, secret[:16], text)
	}
}

// A real secret comes from your secret store.
func ExampleEncryption() {
	ctx := context.Background()
	eng, db, remove := sandbox.Engine(engine.Config{Encryption: engine.Encryption{
		Use:  "2027",
		Keys: map[string]engine.Secret{"2027": "c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0IT8="},
	}})
	defer remove()

	check(eng.Register(handlers.Raw("sms", "codeWanted", func(_ context.Context, m *handlers.Message) error {
		fmt.Println("the handler sees", string(m.Body))
		return nil
	})))
	must(eng.Publish(ctx, engine.Raw("codeWanted", "+1 555 0100")))
	must(eng.RunDue(ctx))

	var stored string
	check(db.Raw("SELECT msg FROM ack_history").Scan(&stored).Error)
	fmt.Printf("the database holds %.21s...\n", stored)
	// Output:
	// the handler sees +1 555 0100
	// the database holds acktable:sealed:2027:...
}
