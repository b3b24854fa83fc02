package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
)

const (
	mostWorkers   = 10_000
	mostLimit     = 1_000_000_000
	mostBodyBytes = 16 << 20
)

func (c Config) validate() error {
	errs := []error{
		Lane{Workers: c.Workers, RetryWorkers: c.RetryWorkers, PollInterval: c.PollInterval}.validate(),
		Queue{Timeout: c.Timeout, Retry: c.Retry, Retention: c.Retention}.validate(),
		inRange("MaxBodyBytes", c.MaxBodyBytes, mostBodyBytes),
		atLeast("Lease", c.Lease, time.Second),
		atLeast("StopGrace", c.StopGrace, time.Millisecond),
		atLeast("StuckAfter", c.StuckAfter, time.Millisecond),
		atLeast("FailingAfter", c.FailingAfter, time.Millisecond),
		tables.CheckText("Environment", c.Environment, tables.MaxName),
		c.Encryption.validate(),
		c.validateLanes(),
		c.validateSchedules(),
	}
	for _, name := range slices.Sorted(maps.Keys(c.Queues)) {
		errs = append(errs, naming("queue", name, cmp.Or(c.Queues[name].validate(), c.validateRename(name))))
	}
	if slices.ContainsFunc(c.Middleware, func(m handlers.Middleware) bool { return m == nil }) {
		errs = append(errs, errors.New("a Middleware is nil"))
	}
	return fault.Invalid.Mark(errors.Join(errs...))
}

func (l Lane) validate() error {
	return errors.Join(
		inRange("Workers", l.Workers, mostWorkers),
		inRange("RetryWorkers", l.RetryWorkers, mostWorkers),
		atLeast("PollInterval", l.PollInterval, time.Millisecond),
	)
}

func (q Queue) validate() error {
	errs := []error{
		inRange("Workers", q.Workers, mostWorkers),
		Limits{q.Concurrency, q.Rate}.validate(),
		atLeast("Timeout", q.Timeout, time.Millisecond),
		inRange("Retry.Attempts", q.Retry.Attempts, 1<<30),
		atLeast("Retry.Backoff", q.Retry.Backoff, time.Millisecond),
		atLeast("Retry.MaxBackoff", q.Retry.MaxBackoff, time.Millisecond),
		q.Breaker.validate(),
		tables.CheckText("DeadLetterTo", q.DeadLetterTo, tables.MaxName),
	}
	if err := q.PerGroup.validate(); err != nil {
		errs = append(errs, fmt.Errorf("in PerGroup, %w", err))
	}
	if !slices.Contains([]Order{"", ByKey, ByKeyCarryOn, Unordered}, q.Order) {
		errs = append(errs, fmt.Errorf("the Order is %q; use %q, %q or %q", q.Order, ByKey, ByKeyCarryOn, Unordered))
	}
	if q.Retention != Forever {
		errs = append(errs, atLeast("Retention", q.Retention, time.Millisecond))
	}
	if q.IdempotencyRetention != Forever {
		errs = append(errs, atLeast("IdempotencyRetention", q.IdempotencyRetention, time.Millisecond))
	}
	if q.AckMode != "" && q.AckMode != ManualAck && q.AckMode != AutoAck {
		errs = append(errs, fmt.Errorf("AckMode is %q; use %q or %q, or leave it out",
			q.AckMode, ManualAck, AutoAck))
	}
	return errors.Join(errs...)
}

func (c Config) validateRename(name string) error {
	from := c.Queues[name].RenamedFrom
	if from == name && from != "" {
		return errors.New("RenamedFrom is its own name")
	}
	for other, q := range c.Queues {
		if other != name && from != "" && q.RenamedFrom == from {
			return fmt.Errorf("it is renamed from %q, and so is queue %q", from, other)
		}
	}
	return tables.CheckText("RenamedFrom", from, tables.MaxName)
}

func checkLimit(field string, n int) error {
	if n == Unlimited {
		return nil
	}
	return inRange(field, n, mostLimit)
}

func inRange(field string, n, most int) error {
	if n < 0 || n > most {
		return fault.Invalid.Errorf("%s is %d; it must be from 1 to %d", field, n, most)
	}
	return nil
}

// atLeast also catches a bare number, which Go takes for nanoseconds.
func atLeast(field string, d, least time.Duration) error {
	if d != 0 && d < least {
		return fmt.Errorf("%s is %v; it must be at least %v", field, d, least)
	}
	return nil
}

func naming(kind, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %q: %w", kind, name, err)
}

const highestBase = 1_000_000_000 // within the ack column

func (c Config) validateLanes() error {
	names := []string{tables.RetryLane}
	byKey, byAck := map[string]string{}, tables.Lanes{}
	for _, lane := range c.Lanes {
		if err := tables.CheckName("the name of a lane", lane.Name); err != nil {
			return err
		}
		if slices.Contains(names, lane.Name) {
			return fmt.Errorf("there is already a lane named %q", lane.Name)
		}
		names = append(names, lane.Name)
		if err := lane.validate(); err != nil {
			return naming("lane", lane.Name, err)
		}
		if lane.Name == tables.GeneralLane && lane.Ack+lane.Workers+lane.RetryWorkers+int(lane.PollInterval) != 0 {
			return fmt.Errorf("lane %q takes only TableNames; its other settings are the Config's own", lane.Name)
		}
		if lane.Ack < 0 || lane.Ack > highestBase || lane.Ack%tables.LaneWidth != 0 {
			return fmt.Errorf("lane %q wants ack %d, but a base must be a positive multiple of 100, up to %d",
				lane.Name, lane.Ack, highestBase)
		}
		if lane.Ack != 0 {
			if err := lane.take(byAck); err != nil {
				return err
			}
		}
		for _, tableName := range lane.TableNames {
			if err := tables.CheckName("a routing key", tableName); err != nil {
				return naming("lane", lane.Name, err)
			}
			if other, ok := byKey[tableName]; ok && other != lane.Name {
				return fmt.Errorf("lane %q wants routing key %q, which lane %q has", lane.Name, tableName, other)
			}
			byKey[tableName] = lane.Name
		}
	}
	if !slices.Contains(names, tables.GeneralLane) {
		names = slices.Insert(names, 0, tables.GeneralLane)
	}
	for _, name := range c.OnlyLanes {
		if !slices.Contains(names, name) {
			return fmt.Errorf("OnlyLanes names %q, but the lanes are %q", name, names)
		}
	}
	return nil
}
