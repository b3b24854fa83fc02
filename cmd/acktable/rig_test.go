package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/internal/testdb/migrated"
)

// patience is how long a condition may take on a loaded machine. No test waits it out.
const patience = 60 * time.Second

type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *buffer) await(t *testing.T, want string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(b.String(), want) }, patience, 10*time.Millisecond,
		"no %q in %s", want, b)
}

// process is a run of the program within the test.
type process struct {
	out, errOut buffer
	interrupt   func()
	wait        func() exitCode
}

func start(t *testing.T, a app, stdin string, args ...string) *process {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan exitCode, 1)
	p := &process{interrupt: cancel, wait: sync.OnceValue(func() exitCode { return <-done })}
	if a.in, a.out, a.errOut = strings.NewReader(stdin), &p.out, &p.errOut; a.getenv == nil {
		a.getenv = env(nil)
	}
	go func() { done <- a.run(ctx, args) }()
	t.Cleanup(func() { p.wait() })
	return p
}

func env(values map[string]string) func(string) string {
	return func(name string) string { return values[name] }
}

func (p *process) expect(t *testing.T, code exitCode) *process {
	t.Helper()
	require.Equal(t, code, p.wait(), "%s%s", &p.out, &p.errOut)
	return p
}

func mustRun(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	return start(t, app{}, stdin, args...).expect(t, exitOK).out.String()
}

// mustFail returns standard error.
func mustFail(t *testing.T, code exitCode, stdin string, args ...string) string {
	t.Helper()
	return start(t, app{}, stdin, args...).expect(t, code).errOut.String()
}

// rig is a database with three queues of orderPaid: points succeeds, invoice, which is ordered,
// rejects with the body as its error, and sms fails for an hour.
type rig struct {
	*testing.T
	url string
	sql *gorm.DB
	eng *engine.Engine
}

func each(t *testing.T, test func(*rig), kinds ...servers.Kind) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := &rig{T: t, url: db.URL, sql: db.Open(t)}
		var err error
		r.eng, err = engine.New(r.sql, engine.Config{Logger: slog.New(slog.DiscardHandler),
			Queues: map[string]engine.Queue{"invoice": {Order: engine.ByKey}}})
		require.NoError(t, err)
		require.NoError(t, r.eng.Migrate(t.Context()))
		r.register("points", func(string) error { return nil })
		r.register("invoice", func(body string) error { return handlers.Reject(errors.New(body)) })
		r.register("sms", func(string) error { return handlers.RetryAfter(time.Hour, errors.New("网关超时")) })
		r.runDue()
		test(r)
	}, kinds...)
}

type queue struct {
	name   string
	handle func(body string) error
}

func (q queue) Queue() string                                       { return q.name }
func (q queue) TableName() string                                   { return "orderPaid" }
func (q queue) Handle(_ context.Context, m *handlers.Message) error { return q.handle(string(m.Body)) }

func (r *rig) register(name string, handle func(string) error) {
	require.NoError(r, r.eng.Register(queue{name, handle}))
}

func (r *rig) runDue() {
	_, err := r.eng.RunDue(r.Context())
	require.NoError(r, err)
}

// sell publishes and runs an order for each key.
func (r *rig) sell(keys ...string) {
	for _, key := range keys {
		r.ok("publish", "orderPaid", "no tax number", "--key", key)
	}
	r.runDue()
}

func (r *rig) start(a app, stdin string, args ...string) *process {
	return start(r.T, a, stdin, append([]string{"--db", r.url}, args...)...)
}

func (r *rig) exits(code exitCode, args ...string) *process {
	r.Helper()
	return r.start(app{}, "", args...).expect(r.T, code)
}

func (r *rig) ok(args ...string) string {
	r.Helper()
	return r.exits(exitOK, args...).out.String()
}

func (r *rig) count(from string) (n int) {
	require.NoError(r, r.sql.Raw("SELECT COUNT(*) FROM "+from).Scan(&n).Error)
	return n
}

type object = map[string]any

type page struct {
	Messages []object
	Next     string
}

func decode[T any](r *rig, args ...string) (value T) {
	r.Helper()
	require.NoError(r, json.Unmarshal([]byte(r.ok(append(args, "--json")...)), &value))
	return value
}
