package redisguard_test

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/redisguard"
)

var errGateway = errors.New("the gateway is down")

func TestAbsentBusyDone(t *testing.T) {
	t.Parallel()
	r := newRig(t, redisguard.Config{Expiry: time.Hour})
	require.NoError(t, r.deliver(func(context.Context, *handlers.Message) error {
		require.Equal(t, handlers.ActionSnooze, action(r.deliver(succeed)))
		return nil
	}))
	require.Equal(t, handlers.ActionDuplicate, action(r.deliver(succeed)))
	require.InDelta(t, time.Hour, r.redis.PTTL(t.Context(), r.key()).Val(), float64(patience))
}

func TestKeysAreDistinct(t *testing.T) {
	t.Parallel()
	r := newRig(t, redisguard.Config{})
	require.NoError(t, r.deliver(succeed))
	byKey := func(_ context.Context, m *handlers.Message) (string, error) { return m.Key, nil }
	for _, want := range []error{nil, handlers.Duplicate()} {
		for _, pair := range [][2]string{
			{"sms", "u"}, {"sms", "abc"}, {"sms", "ABC"}, {"sms", "abc "}, {"sms", "ábc"}, {"sms", "abc\x00"},
			{"mail", "abc"}, {"a", "b:key:c"}, {"a:key:b", "c"},
		} {
			h := r.WrapBy(byKey, handlers.Raw(pair[0], "orderPaid", succeed))
			require.Equal(t, want, h.Handle(t.Context(), &handlers.Message{Key: pair[1]}), pair)
		}
	}
}

func TestFailureReleases(t *testing.T) {
	t.Parallel()
	r := newRig(t, redisguard.Config{})
	for _, err := range []error{
		errGateway, handlers.Reject(errGateway), handlers.Snooze(time.Hour), handlers.ErrNotAcked,
	} {
		require.Equal(t, err, r.deliver(func(context.Context, *handlers.Message) error { return err }))
		require.Empty(t, r.value())
	}
	require.PanicsWithValue(t, "boom", func() {
		_ = r.deliver(func(context.Context, *handlers.Message) error { panic("boom") })
	})
	require.Empty(t, r.value())

	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = r.deliver(func(context.Context, *handlers.Message) error { runtime.Goexit(); return nil })
	}()
	<-exited
	require.Empty(t, r.value())
}

func TestLongHandlerKeepsItsKeyEvenWhenCancelled(t *testing.T) {
	t.Parallel()
	r := newRig(t, redisguard.Config{Lease: shortLease})
	ctx, cancel := context.WithCancel(t.Context())
	require.NoError(t, r.Wrap(sms(func(held context.Context, _ *handlers.Message) error {
		outlast := func() {
			start := time.Now()
			r.until("a lease to pass", func() bool {
				require.Equal(t, handlers.ActionSnooze, action(r.deliver(succeed)))
				return time.Since(start) > shortLease*5/4
			})
		}
		outlast()
		require.NoError(t, held.Err())
		cancel()
		outlast()
		return nil
	})).Handle(ctx, &handlers.Message{UID: "u"}))
	require.Equal(t, "done", r.value())
}

func TestOnlyTheOwnerReleasesOrFinishes(t *testing.T) {
	t.Parallel()
	r := newRig(t, redisguard.Config{Lease: shortLease})
	for _, worked := range []bool{false, true} {
		r.redis.Del(t.Context(), r.key())
		err := r.deliver(func(ctx context.Context, _ *handlers.Message) error {
			r.redis.Set(ctx, r.key(), "running:another", 0)
			if err := r.awaitEnd(ctx); !worked {
				return err
			}
			return nil
		})
		if worked {
			require.NoError(t, err)
		} else {
			require.Equal(t, handlers.ActionSnooze, action(err))
		}
		require.Equal(t, "running:another", r.value())
	}
	require.Equal(t, 1, r.log.count("may happen twice"))
}

func TestSilentRedisCancelsTheHandler(t *testing.T) {
	t.Parallel()
	r := newRig(t, redisguard.Config{Lease: shortLease})
	err := r.deliver(func(ctx context.Context, _ *handlers.Message) error {
		r.all(testdb.Swallow)
		defer r.all(testdb.Pass)
		return r.awaitEnd(ctx)
	})
	require.Equal(t, handlers.ActionSnooze, action(err))
	require.NoError(t, r.deliver(succeed))
}

func TestOutageAfterTheWork(t *testing.T) {
	t.Parallel()
	r := newRig(t, redisguard.Config{Lease: shortLease})
	require.NoError(t, r.deliver(func(context.Context, *handlers.Message) error {
		r.all(testdb.Cut)
		return nil
	}))
	require.Equal(t, 1, r.log.count("has not recorded"))
	r.until("the lease to run out", func() bool { return r.value() == "" })
	r.all(testdb.Pass)
	r.until("the mark", func() bool { return r.value() == "done" })
}

func TestLostReplies(t *testing.T) {
	t.Parallel()
	r := newRig(t, redisguard.Config{})
	require.NoError(t, r.deliver(succeed)) // loads the scripts
	r.redis.Del(t.Context(), r.key())
	calls := make(chan struct{}, 100)
	r.proxy.Rule(func(packet []byte, _ [][]byte) testdb.Fate {
		if bytes.Contains(packet, []byte("evalsha")) {
			if calls <- (struct{}{}); len(calls)%2 == 1 {
				return testdb.LoseReply
			}
		}
		return testdb.Pass
	})
	require.NoError(t, r.deliver(succeed))
	require.Len(t, calls, 4)
	require.Equal(t, "done", r.value())
	require.Zero(t, r.log.count("level="))
}

func TestForeignValueIsLeftAndReported(t *testing.T) {
	t.Parallel()
	r := newRig(t, redisguard.Config{})
	r.redis.Set(t.Context(), r.key(), "cached page", 0)
	require.Equal(t, handlers.ActionSnooze, action(r.deliver(succeed)))
	require.Equal(t, "cached page", r.value())
	require.Equal(t, 1, r.log.count("choose another Prefix"))
}

type invalid struct{ handlers.Handler }

func (invalid) Validate() error { return errGateway }

func TestBadInput(t *testing.T) {
	t.Parallel()
	r := newRig(t, redisguard.Config{})
	_, err := redisguard.New((*redis.Client)(nil), redisguard.Config{})
	require.ErrorContains(t, err, "client is nil")
	_, err = redisguard.New(r.redis, redisguard.Config{Expiry: 3600})
	require.ErrorContains(t, err, "at least 1s")

	for reason, h := range map[string]handlers.Handler{
		"handler is nil":      r.Wrap(nil),
		"key function is nil": r.WrapBy(redisguard.Payload[OrderPaid](nil), sms(succeed)),
		"not made by New":     new(redisguard.Guard).Wrap(sms(succeed)),
		errGateway.Error():    r.Wrap(invalid{sms(succeed)}),
	} {
		require.ErrorContains(t, h.(interface{ Validate() error }).Validate(), reason)
	}
	for reason, body := range map[string]string{"key is empty": `{"OrderNo":""}`, "deriving the key": `{`} {
		require.ErrorContains(t,
			r.WrapBy(byOrder, sms(succeed)).Handle(t.Context(), &handlers.Message{Body: []byte(body)}), reason)
	}
}
