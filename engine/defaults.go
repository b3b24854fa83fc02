package engine

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/acktable/acktable/tables/sqldb"
)

const (
	defaultWorkers      = 32
	defaultPollInterval = 100 * time.Millisecond
	defaultTimeout      = 5 * time.Minute
	defaultAttempts     = 20
	defaultBackoff      = 2 * time.Second
	defaultMaxBackoff   = 24 * time.Hour
	defaultRetention    = 30 * 24 * time.Hour
	defaultLease        = 10 * time.Second
	defaultStopGrace    = 20 * time.Second
	defaultStuckAfter   = 10 * time.Minute
	defaultFailingAfter = 15 * time.Second
	defaultMaxBodyBytes = 4 << 20
)

func (c Config) withDefaults() Config {
	c.Prefix = cmp.Or(c.Prefix, sqldb.DefaultPrefix)
	c.Workers = cmp.Or(c.Workers, defaultWorkers)
	c.RetryWorkers = cmp.Or(c.RetryWorkers, quarter(c.Workers))
	c.PollInterval = cmp.Or(c.PollInterval, defaultPollInterval)
	c.Timeout = cmp.Or(c.Timeout, defaultTimeout)
	c.Retry = c.Retry.or(Retry{defaultAttempts, defaultBackoff, defaultMaxBackoff})
	c.Retention = cmp.Or(c.Retention, defaultRetention)
	c.MaxBodyBytes = cmp.Or(c.MaxBodyBytes, defaultMaxBodyBytes)
	c.Lease = cmp.Or(c.Lease, defaultLease)
	c.StopGrace = cmp.Or(c.StopGrace, defaultStopGrace)
	c.StuckAfter = cmp.Or(c.StuckAfter, defaultStuckAfter)
	c.FailingAfter = cmp.Or(c.FailingAfter, defaultFailingAfter)
	c.Logger = cmp.Or(c.Logger, slog.Default())

	// The copies keep later changes by the caller out.
	c.Lanes, c.OnlyLanes, c.Middleware = slices.Clone(c.Lanes), slices.Clone(c.OnlyLanes), slices.Clone(c.Middleware)
	c.Queues, c.Schedules = maps.Clone(c.Queues), slices.Clone(c.Schedules)
	for i, lane := range c.Lanes {
		c.Lanes[i] = c.lane(lane)
	}
	return c
}

// lane returns a lane with nothing left at its default.
func (c Config) lane(l Lane) Lane {
	l.Workers = cmp.Or(l.Workers, c.Workers)
	l.RetryWorkers = cmp.Or(l.RetryWorkers, quarter(l.Workers))
	l.PollInterval = cmp.Or(l.PollInterval, c.PollInterval)
	return l
}

func quarter(n int) int { return (n + 3) / 4 }

func (r Retry) or(other Retry) Retry {
	return Retry{
		cmp.Or(r.Attempts, other.Attempts), cmp.Or(r.Backoff, other.Backoff), cmp.Or(r.MaxBackoff, other.MaxBackoff),
	}
}

// queue returns a queue's settings with nothing left at its default.
func (c Config) queue(name string) Queue {
	q := c.Queues[name]
	q.Timeout = cmp.Or(q.Timeout, c.Timeout)
	q.Retry = q.Retry.or(c.Retry)
	q.Retention = cmp.Or(q.Retention, c.Retention)
	return q
}
