package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCommandsForWhatIsStored(t *testing.T) {
	each(t, func(r *rig) {
		r.ok("retire", "sms", "--yes")
		r.exits(exitUnconfirmed, "unretire", "sms")
		r.ok("unretire", "sms", "--yes")
		require.Zero(r, r.count("ack_binding WHERE retired <> 0"))

		r.ok("migrate", "--config", writeFile(r.T, "lanes: [{name: billing}]"))
		r.ok("assign", "invoiceDue", "billing")
		r.exits(exitFailed, "forget", "lane", "billing", "--yes")
		r.ok("assign", "invoiceDue", "general")
		r.ok("forget", "lane", "billing", "--yes")
		require.Equal(r, 2, r.count("ack_lane"))

		require.NoError(r, r.sql.Exec("INSERT INTO ack_schedule (name, definition, last_at, next_at) "+
			"VALUES ('old', '{}', 0, 1)").Error)
		r.exits(exitUsage, "forget", "old")
		r.ok("forget", "schedule", "old", "--yes")
		require.Zero(r, r.count("ack_schedule WHERE name = 'old'"))

		require.Contains(r, r.ok("environment"), "not pinned")
		r.ok("environment", "production", "--yes")
		r.exits(exitFailed, "environment", "staging", "--yes")
		r.exits(exitUsage, "environment", "${APP_ENV}", "--environment", "production", "--yes")
		r.exits(exitUsage, "environment", "", "--environment", "production", "--yes")
		r.ok("environment", "staging", "--environment", "production", "--yes")
		require.Contains(r, r.ok("environment"), `"staging"`)
		r.ok("environment", "--unpin", "--environment", "staging", "--yes")
		require.Zero(r, r.count("ack_environment"))
	})
}
