package engine_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

const lockWords = "Error 1213 (40001): database is locked (5) (SQLSTATE 40P01), no such table"

func TestNameThatQuotesALockErrorIsOnlyAName(t *testing.T) {
	each(t, func(r *rig) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		err := r.pub.PauseQueue(ctx, lockWords)
		require.ErrorContains(r, err, lockWords)
		require.NoError(r, ctx.Err())
		require.NotErrorIs(r, err, engine.ErrNoSchema)
	})
}

// codedError has the shape of the drivers' errors.
type codedError struct{ Number uint16 }

func (codedError) Error() string { return lockWords }
func (codedError) Code() int     { return 5 }

func TestHandlerErrorThatQuotesALockErrorRunsOnce(t *testing.T) {
	each(t, func(r *rig) {
		var calls atomic.Int32
		r.start(engine.Config{}, handlers.Tx("points", func(context.Context, *gorm.DB, OrderPaid) error {
			calls.Add(1)
			return handlers.Reject(errors.Join(errors.New(lockWords), codedError{1213}))
		}))
		require.Equal(r, "dead", r.finished(r.publish(OrderPaid{})).Outcome)
		require.EqualValues(r, 1, calls.Load())
	})
}
