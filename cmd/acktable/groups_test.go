package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/testdb"
)

func TestGroupsAreListedPausedLimitedAndSelected(t *testing.T) {
	each(t, func(r *rig) {
		r.register("export", func(string) error { return nil })
		r.runDue()
		for _, group := range []string{"甲", "甲", "b"} {
			r.ok("publish", "orderPaid", "{}", "--group", group)
		}
		require.Contains(r, r.exits(exitUsage, "pause", "group", "甲").errOut.String(), "group pause QUEUE GROUP")
		r.ok("group", "pause", "export", "甲")
		r.ok("group", "limit", "export", "b", "--concurrency", "3", "--rate", "none")
		r.exits(exitUsage, "group", "limit", "export", "b", "--concurrency", "0")
		r.exits(exitUsage, "group", "limit", "export", "b", "--rate", "10/6M")
		r.exits(exitFailed, "group", "pause", "exprot", "b")
		r.runDue()
		require.Regexp(r, `甲 +2 +2 .* yes.*\nb +0 +0 .* 3 at once, any rate`, r.ok("groups", "export"))
		require.Contains(r, r.ok("queues"), "groups paused: 1")

		r.ok("publish", "orderPaid", "{}", "--group", "b")
		r.ok("cancel", "--group", "b", "--queue", "export", "--yes")
		r.ok("group", "resume", "export", "甲")
		r.runDue()
		require.Equal(r, 2, r.count("ack_history WHERE queue = 'export' AND group_key = '甲' AND outcome = 'done'"))
		require.Equal(r, 1, r.count("ack_history WHERE outcome = 'cancelled'"))
	}, testdb.SQLite)
}
