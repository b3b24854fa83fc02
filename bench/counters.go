package main

import (
	"context"
	"fmt"
	"time"

	"gorm.io/gorm"
)

// counters are MySQL's own totals. They are zero for other systems and databases.
type counters struct {
	statements, rows, redo, binlog int64
	busy                           time.Duration // in statements
}

func countersOf(ctx context.Context, sys system) (counters, error) {
	t, ok := sys.(interface{ gorm() *gorm.DB })
	if !ok || current.database != mysql {
		return counters{}, nil
	}
	return readCounters(t.gorm().WithContext(ctx))
}

func readCounters(db *gorm.DB) (c counters, err error) {
	err = db.Raw(`SELECT
		SUM(IF(variable_name = 'Questions', variable_value, 0)) DIV 1,
		SUM(IF(variable_name IN ('Innodb_rows_inserted', 'Innodb_rows_updated', 'Innodb_rows_deleted'),
		variable_value, 0)) DIV 1,
		SUM(IF(variable_name = 'Innodb_redo_log_current_lsn', variable_value, 0)) DIV 1,
		(SELECT SUM(sum_timer_wait) DIV 1000 FROM performance_schema.events_statements_summary_global_by_event_name)
		FROM performance_schema.global_status`).Row().Scan(&c.statements, &c.rows, &c.redo, &c.busy)
	if err != nil {
		return c, err
	}
	var logs []struct {
		Size int64 `gorm:"column:File_size"`
	}
	err = db.Raw("SHOW BINARY LOGS").Scan(&logs).Error
	for _, log := range logs {
		c.binlog += log.Size
	}
	return c, err
}

func (c counters) writesSince(before counters, deliveries int) string {
	if c == before {
		return ""
	}
	n := float64(deliveries)
	return fmt.Sprintf("%.1f row writes, %.0f B of binlog and %.0f B of redo each",
		float64(c.rows-before.rows)/n, float64(c.binlog-before.binlog)/n, float64(c.redo-before.redo)/n)
}
