package main

import (
	"cmp"
	"context"
	"database/sql"
	"net/url"
	"strconv"
	"time"

	"github.com/cschleiden/go-workflows/backend"
	"github.com/cschleiden/go-workflows/backend/monoprocess"
	mysqlbackend "github.com/cschleiden/go-workflows/backend/mysql"
	"github.com/cschleiden/go-workflows/client"
	"github.com/cschleiden/go-workflows/worker"
	"github.com/cschleiden/go-workflows/workflow"
)

func addOneActivity(_ context.Context, n int) (int, error) { return n + 1, nil }

func checkoutWorkflow(ctx workflow.Context, n int) (_ int, err error) {
	for range stepNames {
		n, err = workflow.ExecuteActivity[int](ctx, workflow.DefaultActivityOptions, addOneActivity, n).Get(ctx)
		if err != nil {
			break
		}
	}
	return n, err
}

// openGoWorkflows follows that project's own benchmark, whose backend wakes the workers of its process. It also keeps
// its connections open, and has a cache with room for every run.
func openGoWorkflows(ctx context.Context, address string, _ shape) (runner, error) {
	const connections = 100
	u, err := url.Parse(address)
	if err != nil {
		return runner{}, err
	}
	port, err := strconv.Atoi(u.Port())
	if err != nil {
		return runner{}, err
	}
	store := monoprocess.NewMonoprocessBackend(mysqlbackend.NewMysqlBackend(
		u.Hostname(), port, u.User.Username(), "", u.Path[1:],
		mysqlbackend.WithBackendOptions(backend.WithLogger(errorsOnly)),
		mysqlbackend.WithMySQLOptions(func(db *sql.DB) {
			db.SetMaxOpenConns(connections)
			db.SetMaxIdleConns(connections)
		})))
	options := worker.DefaultOptions
	options.WorkflowExecutorCacheSize = 1024
	w, c := worker.New(store, &options), client.New(store)
	return runner{
		completed: "SELECT COUNT(*) FROM instances WHERE completed_at IS NOT NULL",
		run: func(ctx context.Context, n int) (int, error) {
			id := client.WorkflowInstanceOptions{InstanceID: strconv.Itoa(n)}
			instance, err := c.CreateWorkflowInstance(ctx, id, checkoutWorkflow, n)
			if err != nil {
				return 0, err
			}
			return client.GetWorkflowResult[int](ctx, c, instance, 5*time.Minute)
		},
	}, cmp.Or(w.RegisterWorkflow(checkoutWorkflow), w.RegisterActivity(addOneActivity), w.Start(ctx))
}
