package engine

import (
	"errors"
	"fmt"
	"time"
)

// calendar gives a schedule's first tick after a time, or zero if there is none.
type calendar func(after time.Time) time.Time

// checkTimes is stricter than calendar, by which an ambiguous expression that an earlier release
// has stored goes on ticking.
func (s Schedule) checkTimes() error {
	if _, err := s.calendar(); err != nil {
		return err
	}
	if c, _ := parseCron(s.Cron); c.ambiguity != nil {
		return fmt.Errorf("the Cron is %q, which is ambiguous: %w", s.Cron, c.ambiguity)
	}
	return nil
}

func (s Schedule) calendar() (calendar, error) {
	switch {
	case (s.Cron == "") == (s.Every == 0):
		return nil, errors.New("set either Cron or Every")
	case s.Cron == "" && s.Zone != "":
		return nil, errors.New("a Zone goes only with Cron")
	case s.Cron == "":
		// Whole multiples, so that every node and restart agrees.
		next := func(after time.Time) time.Time { return after.Truncate(s.Every).Add(s.Every) }
		return next, atLeast("Every", s.Every, time.Second)
	case s.Zone == "" || s.Zone == "Local":
		return nil, errors.New(`the Cron needs a Zone, such as "Asia/Shanghai" or "UTC", so that all processes agree`)
	}
	zone, err := time.LoadLocation(s.Zone)
	if err != nil {
		return nil, fmt.Errorf("the Zone: %w; write a name such as Asia/Shanghai, "+
			"and on a host with no zone files import time/tzdata", err)
	}
	c, err := parseCron(s.Cron)
	if err != nil {
		return nil, fmt.Errorf("the Cron is %q: %w", s.Cron, err)
	}
	next := func(after time.Time) time.Time { return c.next(after, zone) }
	if next(time.Now()).IsZero() {
		return nil, fmt.Errorf("the Cron is %q, which names no day in the next five years", s.Cron)
	}
	return next, nil
}

// next looks through the zone's periods, each of which has one offset. A wall-clock time that comes
// twice runs the first time, and one that is skipped runs when it would have come. An expression that
// covers every hour runs whenever the clock shows one of its times, which keeps its pace.
func (c cronExpr) next(after time.Time, zone *time.Location) time.Time {
	from := after.Truncate(time.Second).Add(time.Second)
	for horizon := from.AddDate(6, 0, 0); from.Before(horizon); {
		start, end := from.In(zone).ZoneBounds()
		if !end.After(from) { // there is no end, or Go has cut a leap year a day short
			end = from.Truncate(24 * time.Hour).Add(24 * time.Hour)
		}
		offset, before := offsetAt(from, zone), offsetAt(start.Add(-time.Second), zone)
		settled := start.Add((offset - before).Abs()) // the end of the skipped or repeated times
		var tick time.Time
		switch {
		case c.everyHour() || !from.Before(settled):
			tick = c.first(from, end, offset)
		case offset < before:
			tick = c.first(settled, end, offset)
		default:
			tick = c.first(from, end, offset)
			if skipped := c.first(from, settled, before); skipped.Before(settled) && skipped.Before(tick) {
				tick = skipped
			}
		}
		if tick.Before(end) {
			return tick
		}
		from = end
	}
	return time.Time{}
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// due returns the ticks to publish at now, when first is the earliest that has not been: all
// of them if that is only a moment late, and after downtime the latest.
func (next calendar) due(first, now time.Time) (ticks []time.Time) {
	const moment = 3 * time.Second
	for back := moment; len(ticks) == 0 && !first.After(now); back *= 2 {
		tick := first
		if now.Sub(first) > back {
			tick = next(now.Add(-back))
		}
		for ; !tick.IsZero() && !tick.After(now); tick = next(tick) {
			ticks = append(ticks, tick)
		}
	}
	if now.Sub(first) > moment {
		return ticks[len(ticks)-1:]
	}
	return ticks
}
