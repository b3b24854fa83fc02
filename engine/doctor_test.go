package engine_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// examine returns the doctor's findings by check.
func (r *rig) examine(db testdb.DB, cfg engine.Config) map[string]engine.Finding {
	r.Helper()
	findings, err := r.nodeOn(db.Open(r.T), cfg).Doctor(r.Context())
	require.NoError(r, err)
	byCheck := map[string]engine.Finding{}
	for _, f := range findings {
		require.Equal(r, f.Verdict == engine.VerdictOK, f.Fix == "", "%+v", f)
		byCheck[f.Check] = f
	}
	return byCheck
}

func TestDoctorFindsWhatWaitsInVain(t *testing.T) {
	each(t, func(r *rig) {
		found := r.examine(r.DB, engine.Config{Environment: "staging", Lanes: []engine.Lane{{Name: "new"}}})
		for _, check := range []string{"settings", "grants", "schema", "environment", "messages"} {
			require.Equal(r, engine.VerdictOK, found[check].Verdict, check)
		}
		require.Zero(r, r.count("ack_environment")+r.count("ack_lane WHERE name = 'new'"), "it must store nothing")

		r.start(engine.Config{}, on("points", succeed))
		r.publish(engine.Raw("typo", "{}"))
		r.exec("INSERT INTO ack_message (table_name, msg, ack) VALUES ('orderPaid', '{}', 700)")
		r.exec(`INSERT INTO ack_schedule (name, definition, last_at, next_at) VALUES ('old', '{}', 0, 1)`)
		require.NoError(r, r.pub.PauseLane(r.Context(), "retry"))
		r.exec("INSERT INTO ack_environment (id, name) VALUES (1, 'live')")
		found = r.examine(r.DB, engine.Config{Environment: "staging"})
		for check, want := range map[string]engine.Verdict{
			"unrouted": engine.VerdictFailed, "unpolled_lane": engine.VerdictFailed,
			"environment": engine.VerdictFailed, "paused": engine.VerdictWarning, "schedule": engine.VerdictWarning,
		} {
			require.Equal(r, want, found[check].Verdict, check)
		}
		require.Equal(r, 2, r.count("ack_message"))
	})
}

func TestDoctorChecksTheSchema(t *testing.T) {
	each(t, func(r *rig) {
		require.Contains(r, r.examine(r.DB, engine.Config{Prefix: "other_"})["schema"].Fix, "acktable migrate")
		r.exec("DROP TABLE ack_turn")
		require.Contains(r, r.examine(r.DB, engine.Config{})["schema"].Text, "missing: ack_turn")
		r.exec("INSERT INTO ack_migration (version, min_version) VALUES (99, 99)")
		require.Equal(r, "upgrade acktable", r.examine(r.DB, engine.Config{})["schema"].Fix)
	})
}

func TestDoctorChecksSettings(t *testing.T) {
	each(t, func(r *rig) {
		verdict := func(options, check string) engine.Verdict {
			return r.examine(r.With(r.T, options), engine.Config{})[check].Verdict
		}
		switch r.Kind {
		case servers.Postgres:
			require.Equal(r, engine.VerdictWarning, verdict("synchronous_commit=off", "synchronous_commit"))
			require.Equal(r, engine.VerdictOK, verdict("synchronous_commit=on", "synchronous_commit"))
			require.Equal(r, engine.VerdictFailed, verdict("default_transaction_read_only=on", "transaction_read_only"))
		case testdb.SQLite:
			require.Equal(r, engine.VerdictWarning, verdict("_pragma=synchronous(OFF)", "synchronous"))
			require.Equal(r, engine.VerdictOK, verdict("_pragma=synchronous(FULL)", "synchronous"))
			require.Equal(r, engine.VerdictFailed, verdict("_pragma=busy_timeout(0)", "settings"))
		default: // these are global, so the test takes the server as it is
			durable := r.count("DUAL WHERE @@innodb_flush_log_at_trx_commit = 1") == 1
			require.Equal(r, durable, verdict("", "innodb_flush_log_at_trx_commit") == engine.VerdictOK)
			durable = r.count("DUAL WHERE @@sync_binlog = 1 OR NOT @@log_bin") == 1
			require.Equal(r, durable, verdict("", "sync_binlog") == engine.VerdictOK)
		}
	})
}

func TestDoctorNamesMissingGrants(t *testing.T) {
	each(t, func(r *rig) {
		u, err := url.Parse(r.URL)
		require.NoError(r, err)
		name := strings.TrimPrefix(u.Path, "/")
		all, drop := name+".*", "DROP USER "+name
		if r.Kind == servers.Postgres {
			all, drop = "ALL TABLES IN SCHEMA public", "DROP OWNED BY "+name+"; "+drop
		}
		r.exec("CREATE USER " + name)
		r.Cleanup(func() { r.exec(drop) })
		u.User = url.User(name)
		after := func(grant string) engine.Finding {
			r.exec("GRANT " + grant + " TO " + name)
			return r.examine(testdb.DB{URL: u.String()}, engine.Config{})["grants"]
		}
		require.Contains(r, after("INSERT ON "+all).Text, "lacks SELECT on ack_message")
		require.Regexp(r, `lacks UPDATE on ack_message and \d+ more; DELETE on ack_message`,
			after("SELECT ON "+all).Text)
		require.Contains(r, after("DELETE ON ack_message").Text, "DELETE on ack_history")
		require.Equal(r, engine.VerdictOK, after("UPDATE, DELETE ON "+all).Verdict)
	}, servers.Kinds...)
}
