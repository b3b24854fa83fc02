package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/testdb"
)

func TestOutagesAreListedWithTheirReason(t *testing.T) {
	each(t, func(r *rig) {
		require.Equal(r, "[]\n", r.ok("outages", "--json"))
		require.NoError(r, r.sql.Exec("UPDATE ack_queue SET breaker = 2 WHERE name = 'sms'").Error)
		r.sell("A1", "A2")
		require.Regexp(r, `sms .*held .*网关超时`, r.ok("outages"))
		require.Contains(r, r.ok("queues"), "HELD, breaker at 2")
	}, testdb.SQLite)
}
