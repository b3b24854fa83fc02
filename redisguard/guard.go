// Package redisguard keeps a handler from repeating an effect outside the database,
// such as sending an SMS.
//
// The guard takes a key in Redis, runs the handler, and marks the key done. It is
// the weak check: a crash between the effect and the mark repeats the effect, and so
// does a Redis that loses the key. It never marks work done that did not finish.
package redisguard

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// The defaults of [Config].
const (
	DefaultPrefix = "acktable:"
	DefaultExpiry = 7 * 24 * time.Hour
	DefaultLease  = 15 * time.Second
)

// Config is a guard's settings. The zero value is fit for production.
type Config struct {
	// Prefix begins every key. Applications that share a Redis need different ones.
	Prefix string
	// Expiry is how long finished work is remembered.
	Expiry time.Duration
	// Lease is how long a key stays taken after its process was last heard from. It
	// does not limit how long a handler may run.
	Lease time.Duration
	// Logger receives Redis failures, never keys or payloads. Default slog.Default().
	Logger *slog.Logger
}

// Guard wraps handlers. One serves any number of queues.
type Guard struct {
	client redis.Scripter
	cfg    Config

	mu       sync.Mutex
	reported time.Time // when an outage was last logged
}

// New returns a guard on client, which may be any client of go-redis and stays the
// caller's to close. It does not contact Redis, so a program can start while it is down.
func New(client redis.Scripter, cfg Config) (*Guard, error) {
	if v := reflect.ValueOf(client); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, errors.New("redisguard: the Redis client is nil")
	}
	cfg.Prefix = cmp.Or(cfg.Prefix, DefaultPrefix)
	cfg.Expiry = cmp.Or(cfg.Expiry, DefaultExpiry)
	cfg.Lease = cmp.Or(cfg.Lease, DefaultLease)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	if cfg.Expiry < time.Second || cfg.Lease < time.Second {
		return nil, fmt.Errorf("redisguard: Expiry is %v and Lease is %v; each must be at least 1s",
			cfg.Expiry, cfg.Lease)
	}
	return &Guard{client: client, cfg: cfg}, nil
}

// beat is the time between renewals of a key, and between tries while Redis is down.
func (g *Guard) beat() time.Duration { return g.cfg.Lease / 5 }

// reportOutage logs at most once a minute, however many messages wait.
func (g *Guard) reportOutage(queue string, err error) {
	g.mu.Lock()
	due := time.Since(g.reported) >= time.Minute
	if due {
		g.reported = time.Now()
	}
	g.mu.Unlock()
	if due {
		g.cfg.Logger.Error("Redis is failing, so guarded messages wait", "queue", queue, "error", err)
	}
}
