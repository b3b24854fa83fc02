package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"gorm.io/gorm"

	"github.com/acktable/acktable/capture"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/redisguard"
	"github.com/acktable/acktable/webhook"
)

// feature replaces parts of a workload. Any of them may be nil.
type feature struct {
	setUp   func(context.Context, *ours) error
	option  func(n int) engine.Option
	publish func(ctx context.Context, s *ours, n int) error
	handler func(s *ours, queue string, handled func(int)) handlers.Handler
}

const specialLane = "special"

// line is a business row.
type line struct {
	ID      int64
	No      int `gorm:"uniqueIndex"`
	Version int64
	Note    string
}

func instant(queue string, handled func(int)) handlers.Handler {
	return handlers.Func(queue, func(context.Context, order) error {
		handled(1)
		return nil
	})
}

func groups(count int) feature {
	return feature{option: func(n int) engine.Option { return engine.WithGroup(fmt.Sprint("tenant", n%count)) }}
}

var (
	inLane     = feature{option: func(int) engine.Option { return engine.WithLane(specialLane) }}
	priorities = feature{option: func(n int) engine.Option { return engine.WithPriority(n % 3) }}
	unique     = feature{option: func(n int) engine.Option { return engine.WithUnique(fmt.Sprint(n), 0) }}

	// Every message fails its first attempt, with an error of its own.
	retried = feature{handler: func(_ *ours, queue string, handled func(int)) handlers.Handler {
		return handlers.Func(queue, func(ctx context.Context, o order) error {
			if handlers.MessageFrom(ctx).Attempt == 1 {
				return fmt.Errorf("order %d is not ready", o.No)
			}
			handled(1)
			return nil
		})
	}, setUp: func(context.Context, *ours) error {
		slog.SetLogLoggerLevel(slog.LevelError)
		return nil
	}}

	batched = feature{handler: func(_ *ours, queue string, handled func(int)) handlers.Handler {
		return handlers.Batch(queue, 100, 10*time.Millisecond, func(_ context.Context, orders []order) error {
			handled(len(orders))
			return nil
		})
	}}

	manualAck = feature{handler: func(_ *ours, queue string, handled func(int)) handlers.Handler {
		return handlers.ManualAck(handlers.Func(queue, func(ctx context.Context, _ order) error {
			handled(1)
			return handlers.MessageFrom(ctx).Ack()
		}))
	}}

	guarded = feature{setUp: func(ctx context.Context, s *ours) error {
		server, err := servers.Start(ctx, servers.Redis, false)
		if err != nil {
			return err
		}
		s.cleanups = append(s.cleanups, server.Stop)
		s.guard, err = redisguard.New(
			redis.NewClient(&redis.Options{Addr: strings.TrimPrefix(server.URL, "redis://")}), redisguard.Config{})
		return err
	}, handler: func(s *ours, queue string, handled func(int)) handlers.Handler {
		return s.guard.Wrap(instant(queue, handled))
	}}

	posted = feature{handler: func(s *ours, queue string, handled func(int)) handlers.Handler {
		receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { handled(1) }))
		s.cleanups = append(s.cleanups, receiver.Close)
		return webhook.Handler(queue, order{}.TableName(), webhook.Endpoint{
			URL: receiver.URL, Secret: "whsec_" + letters[:32],
		})
	}}

	idempotent = feature{handler: func(_ *ours, queue string, handled func(int)) handlers.Handler {
		return handlers.Tx(queue, crediting(handled), handlers.Once(func(o order) string { return fmt.Sprint(o.No) }))
	}}

	versioned = feature{setUp: func(_ context.Context, s *ours) error {
		return s.db.AutoMigrate(&line{})
	}, handler: func(_ *ours, queue string, handled func(int)) handlers.Handler {
		lines := &handlers.Versioned[line]{Key: []string{"No"}, Version: "Version"}
		return handlers.Tx(queue, func(_ context.Context, tx *gorm.DB, o order) error {
			_, err := lines.Upsert(tx, &line{No: o.No, Version: 1, Note: o.Note})
			if err == nil {
				handled(1)
			}
			return err
		})
	}}

	captured = feature{setUp: func(_ context.Context, s *ours) error {
		return errors.Join(s.db.AutoMigrate(&line{}), s.db.Use(capture.New(s.eng, &line{})))
	}, publish: func(ctx context.Context, s *ours, n int) error {
		return s.db.WithContext(ctx).Create(&line{No: n, Note: s.newOrder(n).Note}).Error
	}}
)
