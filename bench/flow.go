package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
)

const completedRuns = "SELECT COUNT(*) FROM ack_run WHERE state = 'done'"

func (s *ours) serve(ctx context.Context, all ...handlers.Handler) error {
	if err := s.eng.Register(all...); err != nil {
		return err
	}
	return s.eng.Start(ctx)
}

func addOne(ctx context.Context, name string, n int) (int, error) {
	return flow.Step(ctx, name, func(context.Context) (int, error) { return n + 1, nil })
}

func addOneInTx(ctx context.Context, name string, n int) (int, error) {
	return flow.Tx(ctx, name, func(_ context.Context, tx *gorm.DB) (int, error) {
		return n + 1, tx.Exec("INSERT INTO effect VALUES (?, ?)", n, name).Error
	})
}

func openFlow(ctx context.Context, url string, s shape) (runner, error) {
	sys, err := newOurs(ctx, url, shape{})
	if err != nil {
		return runner{}, err
	}
	step := addOne
	if s.inTx {
		step = addOneInTx
	}
	w := flow.New(sys.eng, "checkout", func(ctx context.Context, n int) (_ int, err error) {
		for _, name := range stepNames {
			if n, err = step(ctx, name, n); err != nil {
				break
			}
		}
		return n, err
	})
	return runner{completed: completedRuns, run: func(ctx context.Context, n int) (int, error) {
		if err := w.Start(ctx, strconv.Itoa(n), n); err != nil {
			return 0, err
		}
		return w.Result(ctx, strconv.Itoa(n))
	}}, sys.serve(ctx, w)
}

// fanIn times one run from its start until it has the results of all its children.
func fanIn(ctx context.Context, url string, s shape) (r result, err error) {
	sys, err := newOurs(ctx, url, shape{})
	if err != nil {
		return r, err
	}
	child := flow.New(sys.eng, "resize", func(ctx context.Context, n int) (int, error) { return addOne(ctx, "add", n) })
	parent := flow.New(sys.eng, "album", func(ctx context.Context, count int) (right int, _ error) {
		items := make([]int, count)
		for i := range items {
			items[i] = i
		}
		results, err := flow.Each(ctx, "photos", child, items)
		for i, n := range results {
			if n == i+1 {
				right++
			}
		}
		return right, err
	})
	if err := sys.serve(ctx, parent, child); err != nil {
		return r, err
	}
	start := time.Now()
	if err := parent.Start(ctx, "A1", s.count); err != nil {
		return r, err
	}
	right, err := parent.Result(ctx, "A1")
	r.Value = float64(s.count) / time.Since(start).Seconds()
	return r, cmp.Or(err, expectCount("right results", right, s.count), expectRows(sys.db, completedRuns, s.count+1))
}

// signalLatency is the median time from the commit of a signal until the step after its wait starts.
func signalLatency(ctx context.Context, url string, s shape) (r result, err error) {
	const count = 120
	sys, err := newOurs(ctx, url, shape{})
	if err != nil {
		return r, err
	}
	arrived := make(chan time.Time, 1)
	w := flow.New(sys.eng, "checkout", func(ctx context.Context, _ int) (int, error) {
		n, err := flow.Wait[int](ctx, "paid", time.Hour)
		if err != nil {
			return 0, err
		}
		return flow.Step(ctx, "ship", func(context.Context) (int, error) {
			arrived <- time.Now()
			return n, nil
		})
	})
	if err := cmp.Or(sys.serve(ctx, w), sys.park(ctx, w, count)); err != nil {
		return r, err
	}
	var sending []float64
	waits, err := timeArrivals(count, s.pause, arrived, func(n int) error {
		start := time.Now()
		err := w.Signal(ctx, strconv.Itoa(n), "paid", n)
		sending = append(sending, time.Since(start).Seconds()*1000)
		return err
	})
	if err != nil {
		return r, err
	}
	r.Note = milliseconds(median(waits)) + " from the call"
	for i := range waits {
		waits[i] -= sending[i]
	}
	r.Value = median(waits)
	return r, nil
}

// park starts some runs, and returns once they all wait.
func (s *ours) park(ctx context.Context, w *flow.Workflow[int, int], count int) (err error) {
	for n := 0; n < count && err == nil; n++ {
		err = w.Start(ctx, strconv.Itoa(n), n)
	}
	for waiting := 0; waiting < count && err == nil; time.Sleep(10 * time.Millisecond) {
		err = s.pool.QueryRowContext(ctx, "SELECT COUNT(*) FROM ack_run WHERE state = 'waiting'").Scan(&waiting)
	}
	return err
}

// sleeper is a workflow whose even runs sleep for a month, and whose odd ones wait as long for a signal.
func (s *ours) sleeper() *flow.Workflow[int, int] {
	const month = 30 * 24 * time.Hour
	return flow.New(s.eng, "trial", func(ctx context.Context, n int) (int, error) {
		if n%2 == 0 {
			return 0, flow.Sleep(ctx, "cool off", month)
		}
		return flow.Wait[int](ctx, "paid", month)
	})
}

// fillAsleep registers the sleeper. The first time, it has MySQL copy the rows of two real runs.
func (s *ours) fillAsleep(ctx context.Context) error {
	var stored int
	err := s.pool.QueryRowContext(ctx,
		"SELECT COALESCE(MAX(hisid), 0), (SELECT COUNT(*) FROM ack_run) FROM ack_history").Scan(&s.earlier, &stored)
	if err := cmp.Or(err, s.eng.Register(s.sleeper())); err != nil || stored >= s.asleep {
		return err
	}
	first, err := newOurs(ctx, s.url, shape{})
	if err != nil {
		return err
	}
	w := first.sleeper()
	if err := cmp.Or(first.serve(ctx, w), first.park(ctx, w, 2), first.eng.Stop(ctx)); err != nil {
		return err
	}
	const key = "CONCAT('A', LPAD(i, 35, '0'))"
	for _, insert := range []string{
		`ack_message (uid, biz_key, run_key, table_name, queue, msg, created_at, due_at, waits_for)
			SELECT %[1]s, %[1]s, %[1]s, table_name, queue, msg, created_at, due_at + i, waits_for FROM %[2]s
			STRAIGHT_JOIN (SELECT * FROM ack_message WHERE biz_key IN ('0', '1') LIMIT 2) m ON m.msg = i %% 2`,
		`ack_run (run_key, id, uid, biz_key, workflow, parent_key, parent_workflow, cancel, created_at, state,
			waits_for, step, ending, result, error, progress, changed_at, finished_at)
			SELECT %[1]s, %[1]s, %[1]s, %[1]s, workflow, '', '', 0, created_at, state, waits_for, step, '', '', '', '',
			changed_at + i, 0 FROM %[2]s
			STRAIGHT_JOIN (SELECT * FROM ack_run WHERE run_key IN ('0', '1') LIMIT 2) r ON r.run_key = i %% 2`,
		`ack_step (run_id, name, seq, kind, state, attempts, children, result, error, started_at, until_at, finished_at)
			SELECT %[1]s, name, 0, kind, state, 0, 0, '', '', started_at, until_at + i, 0 FROM %[2]s
			STRAIGHT_JOIN (SELECT s.*, run_key FROM ack_run JOIN ack_step s ON run_id = id WHERE run_key IN ('0', '1')
			LIMIT 2) s ON s.run_key = i %% 2`,
	} {
		err := s.generate(ctx, 0, s.asleep, func(numbers string) string {
			return "INSERT INTO " + fmt.Sprintf(insert, key, numbers)
		})
		if err != nil {
			return err
		}
	}
	return expectRows(s.db, `SELECT COUNT(*) FROM ack_run r JOIN ack_step s ON s.run_id = r.id`, s.asleep+2)
}
