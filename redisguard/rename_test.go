package redisguard_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/internal/testdb/migrated"
	"github.com/acktable/acktable/redisguard"
)

func TestKeysSurviveRenames(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, redisguard.Config{})
		var sent []string
		deploy := func(queue string, orders ...string) {
			eng := r.node(db, r.WrapBy(byOrder, handlers.Func(queue, func(_ context.Context, o OrderPaid) error {
				sent = append(sent, o.OrderNo)
				return nil
			})))
			for _, order := range orders {
				_, err := eng.Publish(t.Context(), OrderPaid{order})
				require.NoError(t, err)
				ran, err := eng.RunDue(t.Context())
				require.NoError(t, err)
				require.Equal(t, 1, ran)
			}
		}
		admin := r.node(db)
		deploy("sms", "A1")
		require.NoError(t, admin.RenameQueue(t.Context(), "sms", "text"))
		deploy("text", "A1", "A2")
		deploy("sms", "A2") // an old build
		// The first release stored keys under whatever name the queue then had.
		require.NoError(t, r.redis.Set(t.Context(), r.prefix+"4:text:key:A3", "done", patience).Err())
		deploy("text", "A3")
		require.NoError(t, admin.RenameQueue(t.Context(), "text", "notify"))
		deploy("notify", "A1", "A2", "A3", "A4")
		require.Equal(t, []string{"A1", "A2", "A4"}, sent)
		require.Equal(t, "done", r.redis.Get(t.Context(), r.prefix+"3:sms:key:A4").Val())
	})
}

func TestDuplicateJoinedWithAFailureMarksNothing(t *testing.T) {
	r := newRig(t, redisguard.Config{})
	require.Error(t, r.deliver(func(context.Context, *handlers.Message) error {
		return errors.Join(handlers.Duplicate(), errGateway)
	}))
	require.Empty(t, r.value())
}
