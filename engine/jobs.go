package engine

import (
	"context"
	"errors"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/jonboulle/clockwork"

	"github.com/acktable/acktable/dispatcher"
	"github.com/acktable/acktable/tables/sqldb"
)

// job is something that a running engine does on a timer. gocron is only the clock:
// a missed or doubled run breaks no promise.
type job struct {
	every  time.Duration
	atOnce bool
	run    func(context.Context)
}

func (e *Engine) jobs(r *run) []job {
	monitor := func(ctx context.Context) { e.monitor(ctx, r.alerts) }
	jobs := append(e.purges(r), job{every: e.monitorEvery(), run: monitor})
	jobs = append(jobs, job{every: lanesGoodFor / 2, run: func(ctx context.Context) {
		limited, cancel := context.WithTimeout(ctx, sqldb.Timeout)
		defer cancel()
		_, _ = e.readLanes(limited, nil) // or else a publish tries, and has the error
	}})
	jobs = append(jobs, e.scheduleJob(r))
	if r.node == nil {
		return jobs
	}
	beat := e.cfg.Lease / dispatcher.BeatsPerLease
	jobs = append(jobs, job{every: beat, run: r.node.Heartbeat}, job{every: beat, atOnce: true, run: r.node.Upkeep},
		job{every: dispatcher.SyncEvery, run: r.node.Sync})

	jobs = append(jobs, job{every: e.monitorEvery(), atOnce: true, run: e.audit(r)})

	ticking := map[time.Duration]bool{}
	for _, p := range r.pollers {
		if !ticking[p.Interval] {
			ticking[p.Interval] = true
			jobs = append(jobs, job{every: p.Interval, run: func(context.Context) { r.node.Tick(p.Interval) }})
		}
	}
	return jobs
}

// startJobs runs them on gocron. None overlaps with its own previous run.
func startJobs(jobs []job) (gocron.Scheduler, error) {
	scheduler, err := gocron.NewScheduler(
		gocron.WithClock(steadyClock{clockwork.NewRealClock(), time.Now()}),
		gocron.WithStopTimeout(stopOverrun/4),
	)
	if err != nil {
		return nil, err
	}
	for _, j := range jobs {
		options := []gocron.JobOption{gocron.WithSingletonMode(gocron.LimitModeReschedule)}
		if j.atOnce {
			options = append(options, gocron.WithStartAt(gocron.WithStartImmediately()))
		}
		if _, err := scheduler.NewJob(gocron.DurationJob(j.every), gocron.NewTask(j.run), options...); err != nil {
			return nil, errors.Join(err, scheduler.Shutdown())
		}
	}
	scheduler.Start()
	return scheduler, nil
}

// steadyClock never jumps. gocron plans by wall time, so a host clock that is set
// back would otherwise pause the heartbeat.
type steadyClock struct {
	clockwork.Clock
	start time.Time
}

func (c steadyClock) Now() time.Time { return c.start.Add(time.Since(c.start)) }
