// Package acktest runs an application's handlers and workflows in its tests, step by step, on the
// real engine and a real database.
package acktest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/work"
	"github.com/acktable/acktable/tables/admin"
	"github.com/acktable/acktable/tables/sqldb"
)

// Kit is an engine whose handlers run only when the test says so. Hand its Engine to
// the application's wiring, and do not start it.
type Kit struct {
	*engine.Engine
	t     testing.TB
	store *sqldb.DB
	clock *sqldb.TestClock
	since admin.Mark // the last Advance

	crashing atomic.Bool
	paths    sync.Map // of *path, by the queue, key and uid of a run's message

	mu         sync.Mutex
	deliveries []Delivery
}

// Delivery is one run of a handler.
type Delivery struct {
	handlers.Message
	Err error // what the handler returned
}

// New migrates db, which should be the test's own, and returns a kit on it. Unless cfg
// says otherwise, each lane has one worker and the log goes to t. Rates are ignored.
func New(t testing.TB, db *gorm.DB, cfg engine.Config) *Kit {
	t.Helper()
	k := &Kit{t: t}
	cfg.Workers = cmp.Or(cfg.Workers, 1)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.NewTextHandler(t.Output(), nil)))
	cfg.Middleware = append([]handlers.Middleware{k.record, k.crash}, cfg.Middleware...)
	cfg.Queues = maps.Clone(cfg.Queues)
	for name, q := range cfg.Queues {
		q.Rate = engine.Rate{Count: engine.Unlimited}
		q.PerGroup.Rate = q.Rate
		cfg.Queues[name] = q
	}
	var err error
	k.clock, err = sqldb.UseTestClock(db)
	k.check(err)
	k.Engine, err = engine.New(db, cfg)
	k.check(err)
	k.store, err = sqldb.Open(db, cmp.Or(cfg.Prefix, sqldb.DefaultPrefix))
	k.check(err)
	k.check(k.Migrate(t.Context()))
	return k
}

func (k *Kit) record(next handlers.HandleFunc) handlers.HandleFunc {
	return func(ctx context.Context, m *handlers.Message) error {
		err := errors.New("the handler panicked")
		defer func() {
			k.mu.Lock()
			defer k.mu.Unlock()
			k.deliveries = append(k.deliveries, Delivery{*m, err})
		}()
		err = next(ctx, m)
		return err
	}
}

// Run runs each due message once, and those that the handlers publish. It returns when
// their results are recorded. A message that fails waits for its retry; see [Kit.Advance].
func (k *Kit) Run() []Delivery {
	k.t.Helper()
	return k.run(k.t.Context())
}

// RunStopping is Run as during a deploy: each handler finds [handlers.Stopping] closed.
func (k *Kit) RunStopping() []Delivery {
	k.t.Helper()
	stopping := make(chan struct{})
	close(stopping)
	return k.run(work.WithStopping(k.t.Context(), stopping))
}

func (k *Kit) run(ctx context.Context) []Delivery {
	k.t.Helper()
	k.catchUp()
	_, err := k.RunDue(ctx)
	k.check(err)
	k.mu.Lock()
	defer k.mu.Unlock()
	deliveries := k.deliveries
	k.deliveries = nil
	return deliveries
}

// RunTwice is Run, after which each message that succeeded is delivered again, as after
// a crash or a resend. Use it to show that handlers are safe to repeat.
func (k *Kit) RunTwice() []Delivery {
	k.t.Helper()
	first := k.Run()
	for _, d := range first {
		if d.Err == nil {
			k.check(admin.Redeliver(k.t.Context(), k.store, d.Queue, d.UID))
		}
	}
	return slices.Concat(first, k.Run())
}

// Now is the test's time: the real one, and all that Advance has added. The engine goes by it, so give
// it to the application as its clock.
func (k *Kit) Now() time.Time { return time.Now().Add(k.clock.Ahead()) }

// Advance moves [Kit.Now] forward, and with it delays, due times, debounces, retries, expiries, windows,
// schedules and retention.
func (k *Kit) Advance(d time.Duration) {
	k.t.Helper()
	if d < 0 {
		k.t.Fatalf("acktest: Advance(%v): time only moves forward", d)
	}
	k.catchUp()
	k.clock.Advance(d)
	var err error
	k.since, err = admin.Now(k.t.Context(), k.store)
	k.check(err)
}

func (k *Kit) catchUp() {
	k.t.Helper()
	if ahead := k.clock.Ahead(); ahead > 0 {
		k.check(admin.CatchUp(k.t.Context(), k.store, k.since, ahead))
	}
}

// Messages lists what has been published under a routing key and committed, whether or
// not it has run, oldest first.
func (k *Kit) Messages(tableName string) []handlers.Message {
	k.t.Helper()
	k.catchUp()
	rows, err := admin.Published(k.t.Context(), k.store, tableName)
	k.check(err)
	var messages []handlers.Message
	for _, r := range rows {
		body, err := k.Internal().Keys().Open(r.Body)
		k.check(err)
		m := handlers.Message{
			UID: r.UID, TableName: tableName, Body: []byte(body), Key: r.Key, Remark: r.Remark,
			Group: r.Group, PublishedAt: r.CreatedAt.Std(),
		}
		if r.Headers != "" {
			k.check(json.Unmarshal([]byte(r.Headers), &m.Headers))
		}
		messages = append(messages, m)
	}
	return messages
}

// Published is [Kit.Messages] as payloads.
func Published[T handlers.Payload](k *Kit) []T {
	k.t.Helper()
	var blank T
	if t := reflect.TypeFor[T](); t.Kind() == reflect.Pointer {
		blank, _ = reflect.TypeAssert[T](reflect.New(t.Elem()))
	}
	var payloads []T
	for _, m := range k.Messages(blank.TableName()) {
		var payload T
		k.check(json.Unmarshal(m.Body, &payload))
		payloads = append(payloads, payload)
	}
	return payloads
}

func (k *Kit) check(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatal(err)
	}
}
