package engine_test

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

func (r *rig) publishUnique(key string, window time.Duration) (uid string, repeat bool) {
	r.Helper()
	repeat = true
	uid = r.publish(OrderPaid{OrderNo: key}, engine.WithKey("k"), engine.WithUnique(key, window),
		engine.ReportRepeat(&repeat))
	return uid, repeat
}

func (r *rig) requireRepeat(key, of string) {
	r.Helper()
	uid, repeat := r.publishUnique(key, 0)
	require.True(r, repeat)
	require.Equal(r, of, uid)
}

func TestUniqueHoldsUntilAQueueTakesItAndInItsWindow(t *testing.T) {
	each(t, func(r *rig) {
		first, repeat := r.publishUnique("A1", 0)
		require.False(r, repeat)
		r.requireRepeat("A1", first)

		g := r.gate()
		r.start(noRetry, on("points", returning(errors.New("no"))), on("sms", g.wait))
		r.awaitCount(1, "ack_history")
		g.open()
		r.awaitCount(2, "ack_history")

		second, repeat := r.publishUnique("A1", time.Hour)
		require.False(r, repeat)
		r.awaitCount(4, "ack_history")
		r.requireRepeat("A1", second)

		_, err := r.pub.Discard(r.Context(), engine.Filter{Key: ""})
		require.ErrorContains(r, err, "the filter is empty")
		replayed, err := r.pub.Replay(r.Context(), engine.Filter{All: true})
		require.NoError(r, err)
		require.Equal(r, 2, replayed)
	})
}

func TestUniqueKeysAreExactAndPerRoutingKey(t *testing.T) {
	each(t, func(r *rig) {
		var (
			batch   []handlers.Payload
			repeats [6]bool
		)
		for i, key := range []string{"abc", "ABC", "abc ", "ábc", "abc", "ábc"} {
			batch = append(batch,
				engine.Envelope(OrderPaid{}, engine.WithUnique(key, 0), engine.ReportRepeat(&repeats[i])))
		}
		uids := r.publishMany(append(batch, engine.Envelope(Receipt{}, engine.WithUnique("abc", 0)), OrderPaid{}))
		require.Equal(r, [6]bool{4: true, 5: true}, repeats)
		require.Equal(r, []string{uids[0], uids[3]}, uids[4:6])
		require.Equal(r, 6, r.count("ack_message"))
		require.Equal(r, uids[:6], r.publishMany(batch))

		for cause, opt := range map[string]engine.Option{
			"unique key is empty": engine.WithUnique("", 0),
			"longer than 191":     engine.WithUnique(strings.Repeat("x", 192), 0),
			"window is -1s":       engine.WithUnique("k", -time.Second),
		} {
			_, err := r.pub.Publish(r.Context(), OrderPaid{}, opt)
			require.ErrorContains(r, err, cause)
		}
	})
}

func TestUniqueBetweenTwoTransactions(t *testing.T) {
	each(t, func(r *rig) {
		r.openLedger()
		for key, commits := range map[string]bool{"commits": true, "rolls back": false} {
			first, second := r.begin(), r.begin()
			var n int64
			// Its snapshot is older than the first message.
			require.NoError(r, second.Table("ack_message").Count(&n).Error)
			firstUID, err := r.pub.PublishTx(r.Context(), first, Receipt{key}, engine.WithUnique(key, time.Hour))
			require.NoError(r, err)
			var ending sync.WaitGroup
			ending.Go(func() {
				time.Sleep(100 * time.Millisecond) // so that the second is most likely waiting
				if commits {
					first.Commit()
				} else {
					first.Rollback()
				}
			})
			var repeat bool
			uid, err := r.pub.PublishTx(r.Context(), second, Receipt{key}, engine.WithUnique(key, time.Hour),
				engine.ReportRepeat(&repeat))
			ending.Wait()
			require.NoError(r, err)
			require.Equal(r, [2]bool{commits, commits}, [2]bool{repeat, uid == firstUID})
			require.NoError(r, errors.Join(credit(r.Context(), second, OrderPaid{OrderNo: key}), second.Commit().Error))
			require.Equal(r, 1, r.count("ack_message WHERE uid = ?", uid))
		}
		require.Equal(r, 2, r.count("ack_message"))
		r.creditedOnce(2)
	}, withRowLocks...)
}

func TestConcurrentUniquePublishesStoreOne(t *testing.T) {
	each(t, func(r *rig) {
		r.publishUnique("A1", time.Hour)
		r.exec("DELETE FROM ack_message")
		r.exec("UPDATE ack_unique SET window_ends_at = 1") // so the key is stored, and free
		var (
			callers sync.WaitGroup
			uids    recorder[string]
		)
		for range 10 {
			callers.Go(func() {
				assert.NoError(r, r.sql.Transaction(func(tx *gorm.DB) error {
					uid, err := r.pub.PublishTx(r.Context(), tx, OrderPaid{}, engine.WithUnique("A1", time.Hour))
					uids.add(uid)
					return err
				}))
			})
		}
		callers.Wait()
		only := r.awaitRow("ack_message").UID
		for _, uid := range uids.all() {
			require.Equal(r, only, uid)
		}
	})
}
