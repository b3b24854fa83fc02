package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestScheduleCommands(t *testing.T) {
	each(t, func(r *rig) {
		require.Regexp(r, `billing:42 +billDue +0 9 15 \* \* +Asia/Shanghai`, r.ok("schedule", "set", "billing:42",
			"--cron", "0 9 15 * *", "--zone", "Asia/Shanghai", "-t", "billDue", "--body", "42", "--group", "t42"))
		r.ok("schedule", "set", "report", "--every", "1d")
		r.exits(exitFailed, "schedule", "set", "report", "--cron", "@daily")
		r.exits(exitUsage, "schedule", "report")
		r.exits(exitUsage, "schedule", "run")

		r.ok("pause", "schedule", "billing:42")
		for _, filter := range [][]string{{"bill"}, {"--group", "t42"}, {"--limit", "1"}} {
			listed := decode[[]object](r, append([]string{"schedules"}, filter...)...)
			require.Len(r, listed, 1)
			require.Subset(r, listed[0], object{"name": "billing:42", "paused": true, "next_at": nil, "group": "t42"})
		}
		require.NotContains(r, r.ok("schedules", "--after", "billing:42"), "billing")
		require.Subset(r, decode[object](r, "stats")["run_time_schedules"], object{"active": 1.0, "paused": 1.0})

		r.ok("schedule", "run", "billing:42")
		require.Equal(r, 1, r.count("ack_message WHERE table_name = 'billDue' AND msg = '42' AND group_key = 't42'"))
		r.ok("resume", "schedule", "billing:42")
		require.NotNil(r, decode[[]object](r, "schedules")[0]["next_at"])

		r.exits(exitUnconfirmed, "schedule", "delete", "billing:42")
		r.ok("schedule", "delete", "billing:42", "--yes")
		r.exits(exitFailed, "schedule", "delete", "billing:42", "--yes")
		require.Equal(r, 1, r.count("ack_schedule"))
	})
}

func TestPublishWithDebounce(t *testing.T) {
	each(t, func(r *rig) {
		r.ok("publish", "edit", "1", "--debounce", "P1", "--quiet", "1h", "--longest", "1d")
		r.ok("publish", "--file",
			writeFile(r.T, `{"table_name":"edit","msg":2,"debounce":"P1","quiet":"1h","longest":"1d"}`))
		r.exits(exitUsage, "publish", "edit", "3", "--debounce", "P1")
		r.exits(exitUsage, "publish", "edit", "3", "--quiet", "1h")
		require.Equal(r, 2, r.count("ack_message WHERE unique_key = 'P1' AND waits_for = 'debounce'"))
	})
}
