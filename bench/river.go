package main

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	riverqueue "github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
)

func (order) Kind() string { return "orderPaid" }

// riverPeer is River, tuned for throughput and latency.
type riverPeer[Tx any] struct {
	shape
	db      *sql.DB
	client  *riverqueue.Client[Tx]
	handled func(int)
	credit  func(context.Context, *riverqueue.Job[order]) error // nil for a handler that does nothing
}

func openRiver(ctx context.Context, url string, s shape) (system, error) {
	if !strings.HasPrefix(url, "postgres:") {
		db, err := sql.Open("sqlite", url+"?_pragma=journal_mode(WAL)&_pragma=busy_timeout(5000)")
		if err != nil {
			return nil, err
		}
		db.SetMaxOpenConns(1) // as its driver advises
		return newRiver(ctx, s, db, riversqlite.New(db), nil)
	}
	pool, err := pgxpool.New(ctx, url+"&pool_max_conns=20")
	if err != nil {
		return nil, err
	}
	db := stdlib.OpenDBFromPool(pool)
	if !s.credit {
		return newRiver(ctx, s, db, riverpgxv5.New(pool), nil)
	}
	if err := openAccounts(ctx, db); err != nil {
		return nil, err
	}
	return newRiver(ctx, s, db, riverpgxv5.New(pool), func(ctx context.Context, job *riverqueue.Job[order]) error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, "UPDATE account SET cents = cents + $1 WHERE id = $2",
				orderCents, job.Args.account())
			if err == nil {
				_, err = riverqueue.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job)
			}
			return err
		})
	})
}

func newRiver[Tx any](ctx context.Context, s shape, db *sql.DB, driver riverdriver.Driver[Tx],
	credit func(context.Context, *riverqueue.Job[order]) error) (system, error) {
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: errorsOnly})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	r := &riverPeer[Tx]{shape: s, db: db, credit: credit}
	workers := riverqueue.NewWorkers()
	riverqueue.AddWorker(workers, riverqueue.WorkFunc(func(ctx context.Context, job *riverqueue.Job[order]) error {
		defer r.handled(1)
		if credit != nil {
			return credit(ctx, job)
		}
		return nil
	}))
	r.client, err = riverqueue.NewClient(driver, &riverqueue.Config{
		Queues:            map[string]riverqueue.QueueConfig{riverqueue.QueueDefault: {MaxWorkers: 2000}},
		FetchCooldown:     2 * time.Millisecond,
		FetchPollInterval: 20 * time.Millisecond,
		Workers:           workers,
		Logger:            errorsOnly,
	})
	return r, err
}

func (r *riverPeer[Tx]) publish(ctx context.Context, first, count int) (err error) {
	if count == 1 {
		_, err = r.client.Insert(ctx, r.newOrder(first), nil)
		return err
	}
	params := make([]riverqueue.InsertManyParams, count)
	for i := range params {
		params[i].Args = r.newOrder(first + i)
	}
	_, err = r.client.InsertManyFast(ctx, params)
	return err
}

func (r *riverPeer[Tx]) waiting(ctx context.Context) (n int, err error) {
	err = r.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM river_job").Scan(&n)
	return n, err
}

// analyze lets River start with good plans.
func (r *riverPeer[Tx]) analyze(ctx context.Context) error {
	_, err := r.db.ExecContext(ctx, "ANALYZE")
	return err
}

func (r *riverPeer[Tx]) consume(ctx context.Context, handled func(int)) error {
	r.handled = handled
	return r.client.Start(ctx)
}

func (r *riverPeer[Tx]) settled(ctx context.Context) (done bool, err error) {
	err = r.db.QueryRowContext(ctx, "SELECT NOT EXISTS (SELECT 1 FROM river_job WHERE state = 'running')").Scan(&done)
	return done, err
}

func (r *riverPeer[Tx]) verify(ctx context.Context, total int) error {
	if r.credit != nil {
		if err := verifyAccounts(ctx, r.db, total); err != nil {
			return err
		}
	}
	var n int
	err := r.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM river_job WHERE state = 'completed'").Scan(&n)
	if err != nil {
		return err
	}
	return expectCount("completed jobs", n, total)
}
