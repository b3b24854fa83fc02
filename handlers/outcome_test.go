package handlers_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/handlers"
)

// several hides its errors behind As, as the multi-errors from before errors.Join do.
type several []error

func (s several) Error() string      { return "several" }
func (s several) As(target any) bool { return errors.As(errors.Join(s...), target) }

func TestTheGravestOfJoinedErrorsCounts(t *testing.T) {
	failed, duplicate, snooze := errors.New("failed"), handlers.Duplicate(), handlers.Snooze(time.Hour)
	for want, errs := range map[handlers.Action][]error{
		"": {
			nil, failed, errors.Join(failed, duplicate), errors.Join(snooze, failed),
			fmt.Errorf("%w: %w", failed, snooze),
			fmt.Errorf("outer: %w", errors.Join(duplicate, errors.Join(nil, failed))), several{duplicate, failed},
			(*handlers.Outcome)(nil), (*fs.PathError)(nil), errors.Join(duplicate, (*handlers.Outcome)(nil)),
			handlers.Failures{0: duplicate},
		},
		handlers.ActionDuplicate: {
			duplicate, fmt.Errorf("seen: %w", duplicate), errors.Join(nil, duplicate, duplicate),
		},
		handlers.ActionSnooze:     {errors.Join(duplicate, snooze), errors.Join(snooze, nil)},
		handlers.ActionRetryAfter: {errors.Join(failed, handlers.RetryAfter(time.Hour, failed))},
		handlers.ActionReject: {
			handlers.Reject(duplicate), errors.Join(duplicate, handlers.Reject(nil)),
			several{failed, handlers.Reject(nil)},
		},
	} {
		for i, err := range errs {
			require.Equal(t, want, handlers.OutcomeOf(err).Action, "case %d of %q", i, want)
		}
	}
	require.Equal(t, time.Hour, handlers.OutcomeOf(errors.Join(duplicate, snooze)).Delay)
}
