package redisguard

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// state is how a script found its key.
type state string

const (
	absent state = "absent"
	mine   state = "mine"
	busy   state = "busy"
	done   state = "done"
)

// script makes one change of state, given the owner's token and a time to live in
// milliseconds. Each is safe to repeat, as go-redis does when a reply is lost.
func script(change string) *redis.Script {
	return redis.NewScript(`
local key, token, ttl = KEYS[1], ARGV[1], ARGV[2]
local value, found = redis.call('GET', key)
if not value then found = 'absent'
elseif value == token then found = 'mine'
elseif value == 'done' then found = 'done'
elseif value:find('^running:') then found = 'busy'
else return redis.error_reply('ERR a key holds a value that is not the guard\'s; choose another Prefix') end
` + change + `
return found`)
}

var (
	readScript    = script(``)
	takeScript    = script(`if found == 'absent' or found == 'mine' then redis.call('SET', key, token, 'PX', ttl) end`)
	renewScript   = script(`if found == 'mine' then redis.call('PEXPIRE', key, ttl) end`)
	releaseScript = script(`if found == 'mine' then redis.call('DEL', key) end`)
	// A key that ran out has no other owner, and the work did happen.
	finishScript = script(`if found == 'absent' or found == 'mine' then redis.call('SET', key, 'done', 'PX', ttl) end`)
)

var errLost = errors.New("redisguard: the key's lease was lost")

// lock is one delivery's hold on a key.
type lock struct {
	*Guard
	key, token string
	queue, uid string    // for the log
	taken      time.Time // no later than Redis began to count the lease
}

func (g *Guard) newLock(key, queue, uid string) *lock {
	return &lock{Guard: g, key: key, token: "running:" + rand.Text(), queue: queue, uid: uid}
}

// patience bounds a call to Redis. By default go-redis applies it to dials and
// retries, but lets a read run on to its own ReadTimeout.
func (l *lock) patience() time.Duration { return l.cfg.Lease / 2 }

func (l *lock) call(ctx context.Context, s *redis.Script, ttl time.Duration) (state, error) {
	bounded, cancel := context.WithTimeout(ctx, l.patience())
	defer cancel()
	found, err := s.Run(bounded, l.client, []string{l.key}, l.token, ttl.Milliseconds()).Text()
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		l.reportOutage(l.queue, err)
	}
	return state(found), err
}

// take holds the key afterwards, unless it fails or finds it busy or done. It also heeds the same key
// under a renamed queue's later names, which is where the first release stored it.
func (l *lock) take(ctx context.Context, aliases []string) (state, error) {
	for _, alias := range aliases {
		if found, err := l.newLock(alias, l.queue, l.uid).call(ctx, readScript, 0); found != absent {
			return found, err
		}
	}
	l.taken = time.Now()
	found, err := l.call(ctx, takeScript, l.cfg.Lease)
	if took := time.Since(l.taken); err == nil && found != done && took > l.patience() {
		err = fmt.Errorf("the reply took %v, too much of a lease of %v", took, l.cfg.Lease)
		l.reportOutage(l.queue, err)
		l.release(ctx)
	}
	return found, err
}

// keep renews the key until stop is called, even after ctx ends, because the handler
// may still be running. The context that it returns ends when the key is lost.
func (l *lock) keep(ctx context.Context) (held context.Context, stop func()) {
	held, cancel := context.WithCancelCause(ctx)
	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	lose := func() {
		if renewing.Err() == nil {
			stopRenewing()
			l.cfg.Logger.Warn("the Redis key was lost, so its handler is cancelled", "queue", l.queue, "uid", l.uid)
			cancel(errLost)
		}
	}
	// A timer of its own fires even while a renewal hangs.
	expiry := time.AfterFunc(time.Until(l.taken.Add(l.cfg.Lease)), lose)
	go func() {
		defer expiry.Stop()
		beats := time.NewTicker(l.beat())
		defer beats.Stop()
		for {
			select {
			case <-renewing.Done():
				return
			case <-beats.C:
			}
			asked := time.Now()
			switch found, err := l.call(renewing, renewScript, l.cfg.Lease); {
			case found == mine:
				expiry.Reset(time.Until(asked.Add(l.cfg.Lease)))
			case err == nil:
				lose()
			}
		}
	}()
	return held, func() {
		stopRenewing()
		cancel(nil)
	}
}

// release frees the key. If Redis fails, the end of the lease does.
func (l *lock) release(ctx context.Context) { _, _ = l.call(ctx, releaseScript, 0) }

// finish marks the key done. If Redis fails, the message is acked all the same,
// since failing it would repeat the work, and the mark is retried in the background.
func (l *lock) finish(ctx context.Context) {
	found, err := l.call(ctx, finishScript, l.cfg.Expiry)
	if found == busy {
		l.cfg.Logger.Warn("the work finished after another delivery took its Redis key, so it may happen twice",
			"queue", l.queue, "uid", l.uid)
	}
	if err == nil {
		return
	}
	l.cfg.Logger.Warn("the work finished, but Redis has not recorded that yet",
		"queue", l.queue, "uid", l.uid, "error", err)
	go func() {
		end := time.Now().Add(l.cfg.Expiry)
		for err != nil && !errors.Is(err, redis.ErrClosed) && time.Now().Before(end) {
			time.Sleep(l.beat() / 5)
			_, err = l.call(ctx, finishScript, l.cfg.Expiry)
		}
	}()
}
