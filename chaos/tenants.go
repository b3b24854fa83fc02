//go:build !first

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

// The carrier is down for a part of each period, by the clock that all the processes share.
const carrierPeriod, carrierDown = 8 * time.Second, 1500 * time.Millisecond

var errNoAddress = errors.New("there is no such address")

// flowControl adds the queue that takes parcels. Each that it gives up is refunded by its follow-up.
func flowControl(queues map[string]engine.Queue, runs runLog) []handlers.Handler {
	queues["carrier"] = engine.Queue{
		PerGroup: engine.Limits{Concurrency: tenantConcurrency}, Breaker: engine.Breaker{Failures: 5},
		DeadLetterTo: returned{}.TableName(),
	}
	ship := plain[parcel]("carrier", 20*time.Millisecond, runs)
	return []handlers.Handler{
		handlers.Func("carrier", func(ctx context.Context, p parcel) error {
			switch {
			case time.Duration(time.Now().UnixNano())%carrierPeriod < carrierDown:
				return errHiccup
			case p.Cents%5 == 0:
				return handlers.Reject(errNoAddress)
			}
			return ship.Handle(ctx, handlers.MessageFrom(ctx))
		}),
		handlers.Tx("returns", func(ctx context.Context, tx *gorm.DB, r returned) error {
			return move(ctx, tx, []movement{r.movement})
		}),
	}
}

func inGroup(group string) engine.Option { return engine.WithGroup(group) }

// editOption debounces every other document, which changes nothing that the checker asks of its edits.
func editOption(document int) engine.Option {
	if document%2 == 0 {
		return engine.WithDebounce(fmt.Sprint(document), 100*time.Millisecond, time.Second)
	}
	return engine.WithUnique(fmt.Sprint(document), 0)
}

// reschedule keeps setting, changing and deleting a tenant's schedule while it ticks.
func (h *harness) reschedule(ctx context.Context) {
	for i := 0; pause(ctx, 1300*time.Millisecond); i++ {
		s := engine.Schedule{Name: "billing", TableName: tick{}.TableName(), Group: "tenant0", Every: time.Second}
		switch s.SkipMissed = i%2 == 0; {
		case !h.allCurrent.Load():
		case i%5 == 4:
			_ = h.operator.DeleteSchedule(ctx, s.Name) // the database is down at times
		default:
			_ = h.operator.SetSchedule(ctx, s)
		}
	}
}
