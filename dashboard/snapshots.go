package dashboard

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"
)

const (
	// Within these bounds, a snapshot lasts for this many times the cost of all that are watched, so that together
	// they keep one connection busy for a fortieth of the time.
	restFactor                = 40
	shortestLife, longestLife = 2 * time.Second, 30 * time.Second
	// A failure is tried again after this long at the latest, however long it took.
	longestFailure = 10 * time.Second
	// A page does not call older data live.
	liveFor = 10 * time.Second
	// Open pages ask every two seconds, so nobody is watching a snapshot that is idle for this long.
	watchedFor = 10 * time.Second
)

// snapshots shares the results of reads among viewers.
type snapshots struct {
	mu     sync.Mutex
	byName map[string]*snapshot
}

type snapshot struct {
	ready chan struct{} // closed once the read has ended
	value any
	err   error

	asked, began, ended time.Time // ended is zero during the read
	// cost is the shorter of this read and the one before, since a single slow one may only have met a hang.
	took, cost time.Duration
}

// shared returns the named snapshot, which the caller must not change, and makes the view live.
func shared[T any](
	ctx context.Context, s *snapshots, v *view, name string, read func(context.Context) (T, error),
) (value T, err error) {
	snap, isNew := s.get(name)
	if isNew {
		s.take(ctx, snap, func(ctx context.Context) (any, error) { return read(ctx) })
	}
	if <-snap.ready; snap.err != nil {
		return value, outage(snap.err)
	}
	if v.Live = true; v.AsOf.IsZero() || snap.began.Before(v.AsOf) {
		v.AsOf = snap.began
	}
	return snap.value.(T), nil
}

// current reads afresh for a person, and gives the script's refreshes a snapshot. What read returns may be
// masked, so a viewer with masks shares none.
func current[T any](
	ctx context.Context, d *dashboard, v *view, name string, read func(context.Context) (T, error),
) (T, error) {
	if v.refreshing() && !v.Masked() {
		return shared(ctx, &d.snapshots, v, name, read)
	}
	v.AsOf = time.Now()
	return read(ctx)
}

func (s *snapshots) get(name string) (snap *snapshot, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, last := time.Now(), s.byName[name]
	if last != nil {
		if last.asked = now; !s.stale(last, now) {
			return last, false
		}
	}
	maps.DeleteFunc(s.byName, func(_ string, old *snapshot) bool { return !old.watched(now) && s.stale(old, now) })
	snap = &snapshot{ready: make(chan struct{}), asked: now, began: now}
	if last != nil {
		snap.took, snap.cost = last.took, last.cost // until they are known
	}
	if s.byName == nil {
		s.byName = map[string]*snapshot{}
	}
	s.byName[name] = snap
	return snap, true
}

// take outlives a viewer who leaves, since others wait for it.
func (s *snapshots) take(ctx context.Context, snap *snapshot, read func(context.Context) (any, error)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
	defer cancel()
	err := errors.New("the read panicked")
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		took := time.Since(snap.began)
		snap.ended, snap.took, snap.cost, snap.err = time.Now(), took, min(took, snap.took), err
		close(snap.ready)
	}()
	snap.value, err = read(ctx)
}

func (snap *snapshot) watched(now time.Time) bool { return now.Sub(snap.asked) < watchedFor }

func (s *snapshots) stale(snap *snapshot, now time.Time) bool {
	age := now.Sub(snap.ended)
	if snap.ended.IsZero() || age < shortestLife {
		return false
	}
	if snap.err != nil {
		return age >= min(restFactor*snap.cost, longestFailure)
	}
	cost := snap.cost
	for _, other := range s.byName {
		if other != snap && other.watched(now) && other.err == nil {
			cost += other.cost
		}
	}
	return age >= min(restFactor*cost, longestLife)
}

// forget makes the next pages show what an action changed.
func (s *snapshots) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.byName)
}
