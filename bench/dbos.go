package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strconv"

	transact "github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5/pgxpool"
)

var errorsOnly = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))

// openDBOS takes its fastest ways. A run starts in its caller's process with no queue, and the application shares the
// system database's pool, so that a transactional step commits once.
func openDBOS(ctx context.Context, url string, s shape) (runner, error) {
	pool, err := pgxpool.New(ctx, fmt.Sprint(url, "&pool_max_conns=", peerPool))
	if err != nil {
		return runner{}, err
	}
	app, err := transact.NewContext(ctx, transact.Config{AppName: "bench", SystemDBPool: pool, Logger: errorsOnly})
	if err != nil {
		return runner{}, err
	}
	source, err := transact.NewDataSource(app, pool)
	if err != nil {
		return runner{}, err
	}
	step := func(ctx transact.Context, name string, n int) (int, error) {
		if !s.inTx {
			return transact.RunAsStep(ctx, func(context.Context) (int, error) { return n + 1, nil },
				transact.WithStepName(name))
		}
		return transact.RunAsTransaction(ctx, source, func(ctx context.Context, tx transact.Tx) (int, error) {
			_, err := tx.Exec(ctx, "INSERT INTO effect VALUES ($1, $2)", n, name)
			return n + 1, err
		}, transact.WithStepName(name))
	}
	checkout := func(ctx transact.Context, n int) (_ int, err error) {
		for _, name := range stepNames {
			if n, err = step(ctx, name, n); err != nil {
				break
			}
		}
		return n, err
	}
	transact.RegisterWorkflow(app, checkout)
	return runner{
		completed: "SELECT COUNT(*) FROM dbos.workflow_status WHERE status = 'SUCCESS'",
		run: func(_ context.Context, n int) (int, error) {
			handle, err := transact.RunWorkflow(app, checkout, n, transact.WithWorkflowID(strconv.Itoa(n)))
			if err != nil {
				return 0, err
			}
			return handle.GetResult()
		},
	}, transact.Launch(app)
}
