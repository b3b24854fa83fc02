package main

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"gorm.io/gorm"

	"github.com/acktable/acktable/internal/connect"
)

// Each run adds one to its input in each of these steps. A transactional step also inserts a row.
var stepNames = []string{"reserve", "charge", "ship"}

const (
	createEffects = "CREATE TABLE effect (run BIGINT NOT NULL, step VARCHAR(16) NOT NULL, PRIMARY KEY (run, step))"
	peerPool      = 32
)

// runner is a workflow engine under test.
type runner struct {
	// run starts a run, and waits for its result.
	run func(ctx context.Context, n int) (int, error)
	// completed is the query that counts the runs which it has recorded as done.
	completed string
}

var openRunner = map[string]func(ctx context.Context, url string, s shape) (runner, error){
	acktable: openFlow, dbos: openDBOS, goWorkflows: openGoWorkflows,
}

// runs has 256 callers start runs and await them for some seconds. The clock stops with the last result.
func runs(ctx context.Context, url string, s shape) (r result, err error) {
	const span = 5 * time.Second
	db, err := connect.Open(url)
	if err != nil {
		return r, err
	}
	db = db.WithContext(ctx)
	sys, err := openRunner[current.system](ctx, url, s)
	if err := cmp.Or(err, db.Exec(createEffects).Error); err != nil {
		return r, err
	}
	var started atomic.Int64
	if err := sys.call(ctx, peerPool, span/10, &started); err != nil { // which opens the connections
		return r, err
	}
	before, _, err := readCost(db)
	if err != nil {
		return r, err
	}
	warm, start := started.Load(), time.Now()
	if err := sys.call(ctx, 256, span, &started); err != nil {
		return r, err
	}
	timed := float64(started.Load() - warm)
	r.Value = timed / time.Since(start).Seconds()
	after, what, err := readCost(db)
	r.Note = fmt.Sprintf("%.2f %s for each run", float64(after-before)/timed, what)

	total, effects := int(started.Load()), 0
	if s.inTx {
		effects = total * len(stepNames)
	}
	return r, cmp.Or(err, expectRows(db, sys.completed, total), expectRows(db, "SELECT COUNT(*) FROM effect", effects))
}

func (sys runner) call(ctx context.Context, callers int, span time.Duration, started *atomic.Int64) error {
	group, ctx := errgroup.WithContext(ctx)
	end := time.Now().Add(span)
	for range callers {
		group.Go(func() (err error) {
			for err == nil && time.Now().Before(end) {
				n := int(started.Add(1))
				got, failure := sys.run(ctx, n)
				err = cmp.Or(failure, expectCount("as a result", got, n+len(stepNames)))
			}
			return err
		})
	}
	return group.Wait()
}

// readCost returns the total that the server keeps exactly. PostgreSQL numbers the transactions that write.
func readCost(db *gorm.DB) (total int64, what string, err error) {
	if current.database == postgres {
		err = db.Raw("SELECT txid_current()").Scan(&total).Error
		return total, "commits", err
	}
	c, err := readCounters(db)
	return c.statements, "statements", err
}

func expectRows(db *gorm.DB, query string, want int) error {
	var got int
	err := db.Raw(query).Scan(&got).Error
	return cmp.Or(err, expectCount("from "+query, got, want))
}
