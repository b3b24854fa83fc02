package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/handlers"
)

// The tables that an operator's questions are timed on.
const liveRows, historyRows, operatedQueues = 1_000_000, 10_000_000, 20

// operate returns the time of the slowest question, each by the median of three askings.
func operate(ctx context.Context, sys system, _ shape) (slowest result, err error) {
	s, ok := sys.(*ours)
	if !ok {
		return slowest, errOnlyOurs
	}
	if err := s.fillLive(ctx); err != nil {
		return slowest, err
	}
	questions, err := s.questions()
	for _, q := range questions {
		var times []float64
		for range 3 {
			start := time.Now()
			if err := q.ask(ctx); err != nil {
				return slowest, fmt.Errorf("%s: %w", q.name, err)
			}
			times = append(times, time.Since(start).Seconds()*1000)
		}
		log.Printf("         %-60s %s", q.name, milliseconds(median(times)))
		if median(times) > slowest.Value {
			slowest = result{Value: median(times), Note: "the slowest: " + q.name}
		}
	}
	return slowest, err
}

// MySQL makes these rows itself, each with a key of its own.
const generated = "CONCAT('uid', LPAD(i, 33, '0')), CONCAT('order', i % 20), REPEAT('x', 200), CONCAT('A', LPAD(i, " +
	"8, '0')), @start + i * 1000"

// fillHistory does nothing the second time. One row in 997 is a dead letter.
func (s *ours) fillHistory(ctx context.Context) error {
	err := s.pool.QueryRowContext(ctx, "SELECT COALESCE(MAX(hisid), 0) FROM ack_history").Scan(&s.earlier)
	if err != nil || s.earlier > 0 {
		return err
	}
	err = s.generate(ctx, 0, historyRows, fromNumbers(
		`INSERT INTO ack_history (uid, table_name, msg, biz_key, created_at, finished_at, queue, outcome, error,
		remark, ack, attempts, headers, priority, expires_at) SELECT `+generated+
			`, @start + i * 1000, CONCAT('queue', i % 20),
		IF(i % 997 = 0, 'dead', 'done'), IF(i % 997 = 0, CONCAT('error ', i % 7), ''), '', 0, 1, '', 0, 0`))
	if err != nil {
		return err
	}
	return s.fillHistory(ctx)
}

// fillLive adds messages of which 60% are due, 30% scheduled and 10% retrying.
func (s *ours) fillLive(ctx context.Context) error {
	for i := range operatedQueues {
		h := handlers.Raw(fmt.Sprint("queue", i),
			fmt.Sprint("order", i), func(context.Context, *handlers.Message) error { return nil })
		if err := s.eng.Register(h); err != nil {
			return err
		}
	}
	if _, err := s.eng.RunDue(ctx); err != nil { // which binds the queues
		return err
	}
	return s.generate(ctx, historyRows, liveRows, fromNumbers(
		`INSERT INTO ack_message (uid, table_name, msg, biz_key, created_at, due_at, queue, ack, attempts)
		SELECT `+generated+
			`, @start + i * 1000 + IF(i DIV 20 % 10 < 6, 0, 86400000000),
			IF(i DIV 20 % 10 = 9, CONCAT('queue', i % 20), ''),
		IF(i DIV 20 % 10 = 9, 2, 0), IF(i DIV 20 % 10 = 9, 2, 0)`))
}

func fromNumbers(insert string) func(string) string {
	return func(numbers string) string { return insert + " FROM " + numbers }
}

// generate runs an INSERT ... SELECT over a table with count values of i.
func (s *ours) generate(ctx context.Context, first, count int, insert func(numbers string) string) error {
	const chunk = 100_000
	statements := []string{
		"SET sql_log_bin = 0, cte_max_recursion_depth = 100000, @start = (UNIX_TIMESTAMP() - 12000) * 1000000",
		"CREATE TEMPORARY TABLE number (i INT PRIMARY KEY) WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 " +
			"FROM n WHERE i < 99999) SELECT i FROM n",
	}
	for i := first; i < first+count; i += chunk {
		statements = append(statements, insert(fmt.Sprintf("(SELECT %d + i AS i FROM number ORDER BY i) n", i)))
	}
	return s.db.WithContext(ctx).Connection(func(conn *gorm.DB) error {
		for _, statement := range append(statements, "DROP TABLE number", "SET sql_log_bin = 1") {
			if err := conn.Exec(statement).Error; err != nil {
				return err
			}
		}
		return nil
	})
}
