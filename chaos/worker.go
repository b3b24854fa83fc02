package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

// runsExtension marks the file in which a worker lists the runs that its plain handlers have completed.
const runsExtension = ".runs"

var errHiccup = errors.New("a planned failure")

// work is a worker process.
func work(ctx context.Context, r role, db *gorm.DB) error {
	file, err := r.create(runsExtension)
	if err != nil {
		return err
	}
	runs := runLog{file, r.Old}
	queues := map[string]engine.Queue{
		"journal": {Order: engine.ByKey},
		"mail":    {Concurrency: mailConcurrency},
		"sms":     {Concurrency: smsConcurrency, Rate: engine.Rate{Count: smsPerSecond}},
	}
	more := flowControl(queues, runs)
	eng, err := engine.New(db, engine.Config{
		Lease:     r.Lease,
		StopGrace: r.Lease,
		Timeout:   3 * r.Lease, // also how long a frozen worker keeps its business locks
		Retry:     engine.Retry{Backoff: 200 * time.Millisecond, MaxBackoff: time.Second},
		Queues:    queues,
		Schedules: []engine.Schedule{{Name: tick{}.TableName(), Every: time.Second}},
	})
	if err != nil {
		return err
	}
	err = eng.Register(
		batch[transfer]("ledger", move),
		batch[posting]("ledger", move),
		batch[payment]("debit", debit),
		batch[payment]("credit", credit),
		batch[entry]("journal", writeJournal),
		batch[posting]("journal", writeJournal),
		handlers.Tx("refunds", func(ctx context.Context, tx *gorm.DB, r refund) error {
			m := handlers.MessageFrom(ctx)
			if _, err := eng.PublishTx(ctx, tx, receipt(r), engine.WithUID(receiptUID(m.UID))); err != nil {
				return err
			}
			if err := move(ctx, tx, []movement{r.movement}); err != nil {
				return err
			}
			return hiccup(m, r.movement)
		}),
		plain[receipt]("receipts", 50*time.Millisecond, runs),
		plain[notice]("mail", 30*time.Millisecond, runs),
		plain[notice]("sms", 0, runs),
		plain[edit]("index", 80*time.Millisecond, runs),
		plain[edit]("cache", 20*time.Millisecond, runs),
		plain[reminder]("reminders", 20*time.Millisecond, runs),
		handlers.Tx("charges", func(ctx context.Context, tx *gorm.DB, r reminder) error {
			return move(ctx, tx, []movement{r.movement})
		}),
		handlers.Tx("fees", func(ctx context.Context, tx *gorm.DB, _ tick) error {
			return move(ctx, tx, []movement{{From: 0, To: 1, Cents: tickCents}})
		}),
	)
	if err := errors.Join(err, eng.Register(workflows(eng)...), eng.Register(more...)); err != nil {
		return err
	}
	insist(ctx, func() error { return eng.Migrate(ctx) }) // as applications do, even one that is rolled back
	insist(ctx, func() error { return eng.Start(ctx) })
	_, err = io.Copy(io.Discard, os.Stdin)
	if err := eng.Stop(ctx); err != nil {
		log.Print(err) // a fault may keep it from recording its results
	}
	return err
}

type payload interface {
	handlers.Payload
	body() movement
}

type runLog struct {
	file io.Writer // unbuffered, so that it survives kill -9
	old  bool
}

// plain is a handler that takes a while, and logs its run if it succeeds.
func plain[T payload](queue string, takes time.Duration, runs runLog) handlers.Handler {
	return handlers.Func(queue, func(ctx context.Context, p T) error {
		m, start := handlers.MessageFrom(ctx), time.Now()
		pause(ctx, takes)
		if err := errors.Join(ctx.Err(), hiccup(m, p.body())); err != nil {
			return err
		}
		return json.NewEncoder(runs.file).Encode(handled{
			Queue: queue, UID: m.UID, Start: start.UnixMicro(), End: time.Now().UnixMicro(), Old: runs.old,
			movement: p.body(),
		})
	})
}

func batch[T payload](queue string, apply func(context.Context, *gorm.DB, []movement) error) handlers.Handler {
	const most, wait = 200, 50 * time.Millisecond
	return handlers.BatchTx(queue, most, wait, func(ctx context.Context, tx *gorm.DB, payloads []T) error {
		movements, failures := make([]movement, len(payloads)), handlers.Failures{}
		for i, m := range handlers.MessagesFrom(ctx) {
			movements[i] = payloads[i].body()
			failures[i] = hiccup(m, movements[i])
		}
		if err := apply(ctx, tx, movements); err != nil {
			return err
		}
		return failures
	})
}

func hiccup(m *handlers.Message, body movement) error {
	if body.Hiccup && m.Attempt == 1 {
		return errHiccup
	}
	return nil
}

func move(_ context.Context, tx *gorm.DB, movements []movement) error {
	return book(tx, movements, 1, 1)
}

func debit(_ context.Context, tx *gorm.DB, movements []movement) error {
	return book(tx, movements, 1, 0)
}

func credit(_ context.Context, tx *gorm.DB, movements []movement) error {
	return book(tx, movements, 0, 1)
}

// book applies the debit side of movements, the credit side or both. It is not
// idempotent, so a repeat shows in the balances.
func book(tx *gorm.DB, movements []movement, debit, credit int64) error {
	stripe, changes := rand.N(stripes)*accounts, map[int]int64{}
	for _, m := range movements {
		changes[stripe+m.From] -= debit * m.Cents
		changes[stripe+m.To] += credit * m.Cents
	}
	var cases, ids []string
	for id, cents := range changes {
		cases, ids = append(cases, fmt.Sprintf("WHEN %d THEN %d", id, cents)), append(ids, fmt.Sprint(id))
	}
	return tx.Exec("UPDATE balances SET cents = cents + CASE id " + strings.Join(cases, " ") +
		" END WHERE id IN (" + strings.Join(ids, ",") + ")").Error
}

func writeJournal(ctx context.Context, tx *gorm.DB, _ []movement) error {
	var rows []journalRow
	for _, m := range handlers.MessagesFrom(ctx) {
		rows = append(rows, journalRow{UID: m.UID})
	}
	return tx.Create(rows).Error
}
