package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/testdb"
)

func TestEveryFlagReadsAsTheConfigDoes(t *testing.T) {
	t.Parallel()
	seen := map[string]int{}
	for commands := []*cobra.Command{new(app).root()}; len(commands) > 0; commands = commands[1:] {
		commands = append(commands, commands[0].Commands()...)
		commands[0].Flags().VisitAll(func(f *pflag.Flag) {
			switch seen[f.Value.Type()]++; f.Value.Type() {
			case "duration", "time":
				require.ErrorContains(t, f.Value.Set("6M"), "ambiguous", f.Name)
				require.NoError(t, f.Value.Set("1d 12h"), f.Name)
				if at, ok := f.Value.(*timeFlag); ok {
					require.WithinDuration(t, time.Now().Add(-36*time.Hour), time.Time(*at), patience)
				} else {
					require.Equal(t, "36h0m0s", f.Value.String())
				}
			case "int", "int64":
				require.NoError(t, f.Value.Set("010"), f.Name)
				require.Equal(t, "10", f.Value.String(), f.Name)
			}
		})
	}
	require.Positive(t, min(seen["duration"], seen["time"], seen["int"]))
	require.Contains(t, mustFail(t, exitUsage, "", "publish", "k", "{}", "--delay", "6M"), "ambiguous")
}

func TestAddressThatIsNoPathCreatesNoFile(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, db := range []string{"Server=h;Uid=u;Pwd=secret", "${DATABASE_URL}", "jdbc:sqlite:a.db", "app:secret@db"} {
		require.NotContains(t, mustFail(t, exitFailed, "", "migrate", "--db", db), "secret")
	}
	files, err := os.ReadDir(".")
	require.NoError(t, err)
	require.Empty(t, files)

	mustRun(t, "", "migrate", "--db", "\"a.db\"\n")
	require.FileExists(t, "a.db")
}

func TestDatabaseIsNeverPinnedToAVariablesName(t *testing.T) {
	db := filepath.Join(t.TempDir(), "shop.db")
	migrate := []string{"migrate", "--db", db, "--config", writeFile(t, "environment: ${APP_ENV}")}
	t.Setenv("APP_ENV", "")
	require.Contains(t, mustFail(t, exitFailed, "", migrate...), "APP_ENV is empty or not set")
	require.Contains(t, mustFail(t, exitUsage, "", "migrate", "--db", db, "--environment", "${APP_ENV}"), "expanded")
	require.NoFileExists(t, db)

	t.Setenv("APP_ENV", "staging")
	mustRun(t, "", migrate...)
	require.Contains(t, mustFail(t, exitFailed, "", "publish", "k", "{}", "--db", db), `environment "staging"`)
}

func TestServeSectionSharesAnchors(t *testing.T) {
	each(t, func(r *rig) {
		config := writeFile(r.T, `
x-hook: &hook {url: "${SERVICE}", secret: "${SECRET}"}
serve:
  listen: localhost:0
  queues:
    php: {<<: *hook, table_names: ["${KEY}"]}
`)
		values := map[string]string{"SERVICE": newService(r.T, new(buffer), "").URL, "SECRET": testSecret + "\n",
			"KEY": "paid"}
		p := r.start(app{getenv: env(values)}, "", "serve", "--config", config)
		p.url(r.T)
		require.Regexp(r, `\npaid .* php\n`, r.ok("routes", "--config", config))
		p.interrupt()
		p.expect(r.T, exitOK)
	}, testdb.SQLite)
}
