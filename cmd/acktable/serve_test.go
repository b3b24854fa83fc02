package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/testdb"
)

const testSecret = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE="

func (p *process) url(t *testing.T) string {
	p.out.await(t, "http://127.0.0.1:")
	return regexp.MustCompile(`http://[\d.:]+`).FindString(p.out.String())
}

// get returns the status and the body. A host replaces the Host header.
func get(t *testing.T, url, host string) (int, string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	req.Host = host
	reply, err := new(http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(req)
	require.NoError(t, err)
	defer func() { _ = reply.Body.Close() }()
	body, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	return reply.StatusCode, string(body)
}

func TestServe(t *testing.T) {
	each(t, func(r *rig) {
		var posts buffer
		release := make(chan struct{})
		service := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			_, _ = fmt.Fprintln(&posts, req.URL.Path, req.Header.Get("Idempotency-Key"), string(body))
			if string(body) == "slow" {
				select {
				case <-release:
				case <-req.Context().Done():
				}
			}
		}))
		r.Cleanup(service.Close)
		config := writeFile(r.T, `
lease: 4s
schedules: [{name: nightly, cron: "@daily", zone: Asia/Shanghai}]
serve:
  listen: localhost:0
  hosts: [queues.test]
  username: ops
  password: ${PASSWORD}
  alerts: {url: "${SERVICE}/alerts"}
  queues:
    php:
      table_names: [userJoined, nightly]
      url: ${SERVICE}/hook
      secret: ${SECRET}
`)
		values := map[string]string{"PASSWORD": "hunter2", "SERVICE": service.URL, "SECRET": testSecret}
		p := r.start(app{getenv: env(values)}, "", "serve", "--config", config)
		open := p.url(r.T)
		signedIn := strings.Replace(open, "//", "//ops:hunter2@", 1)
		for _, c := range []struct {
			url, host string
			status    int
		}{
			{open + "/healthz", "", 200}, {open, "", 401}, {open + "/metrics", "", 401},
			{strings.Replace(signedIn, "2@", "3@", 1), "", 401},
			{signedIn, "", 200}, {signedIn, "localhost:1", 200}, {signedIn, "queues.test", 200},
			{signedIn, "rebound.test", 421}, {open + "/healthz", "127.0.0.1.rebound.test:80", 421},
		} {
			status, _ := get(r.T, c.url, c.host)
			require.Equal(r, c.status, status, c)
		}
		require.Regexp(r, `general, retry +php\n`, r.ok("nodes", "--config", config),
			"other commands need none of the secrets")
		require.Regexp(r, `nightly +@daily +Asia/Shanghai`, r.ok("schedules"))

		r.ok("publish", "typo", "{}")
		r.ok("publish", "userJoined", "slow", "--uid", "u1")
		posts.await(r.T, "/hook u1 slow")
		posts.await(r.T, `"kind":"unrouted"`)
		_, metrics := get(r.T, signedIn+"/metrics", "")
		require.Contains(r, metrics, `queue="php"`)

		p.interrupt()
		p.errOut.await(r.T, "stopping")
		close(release)
		require.NotContains(r, p.expect(r.T, exitOK).errOut.String(), "hunter2")
		require.Equal(r, 1, r.count("ack_history WHERE uid = 'u1' AND outcome = 'done'"),
			"the delivery under way must finish")
	})
}

func TestServeFollowsTheApplicationsLanes(t *testing.T) {
	each(t, func(r *rig) {
		service := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		defer service.Close()
		r.ok("migrate", "--config", writeFile(r.T, "lanes: [{name: billing, table_names: [invoiceDue]}]"))
		config := writeFile(r.T, "serve: {queues: {php: {table_names: [invoiceDue], url: '"+service.URL+"', "+
			"secret: "+testSecret+"}}}")
		p := r.start(app{}, "", "serve", "--listen", "127.0.0.1:0", "--config", config)
		p.url(r.T)
		r.ok("publish", "invoiceDue", "{}")
		require.Eventually(r, func() bool { return r.count("ack_history WHERE outcome = 'done' AND ack = 100") == 1 },
			patience, 50*time.Millisecond)
		p.interrupt()
		p.expect(r.T, exitOK)
	}, testdb.SQLite)
}

// It calls the check alone, so nothing is bound even if the check is broken.
func TestListeningElsewhereNeedsCredentials(t *testing.T) {
	t.Parallel()
	for address, local := range map[string]bool{
		"": true, "localhost:1": true, "[::1]:1": true, ":1": false, "0.0.0.0:1": false, "[::]:1": false,
		"192.0.2.1:1": false, "localhost.test:1": false,
	} {
		for password, strong := range map[string]bool{"": false, "short": false, "long enough to use": true} {
			both := expandable{Text: password}
			s, err := serveSettings{Username: both, Password: both}.site(env(nil), address)
			require.Equal(t, local || strong, err == nil, "%q with %q: %v", address, password, err)
			require.Equal(t, local, s.local)
		}
	}
}

func TestBadServeSettingsAreNamed(t *testing.T) {
	each(t, func(r *rig) {
		for text, want := range map[string]string{
			"serve:\n  lisen: x":                 `line 2: unknown field "lisen"`,
			"serve:\n  queues:\n    q: {uri: x}": `line 3: unknown field "uri"`,
			"serve: {}\nwrokers: 1":              `line 2: unknown field "wrokers"`,
			"serve:\n  password: ${UNSET}":       "line 2: the environment variable UNSET is empty",
			"serve:\n  password: $NO_BRACES":     "line 2: write an environment variable as ${NAME}",
			"serve:\n  password: ${A:-b}":        "line 2: write an environment variable as ${NAME}",

			"serve: {password: 1.5}":                                 "set both",
			"serve: {hosts: [a.test]}":                               "lets a proxy in",
			"serve: {queues: {q: {url: x}}}":                         `queue "q" needs table_names`,
			"serve: {queues: {q: {table_names: [k], url: nothing}}}": "URL is not valid",
			"\n":                      "is empty",
			"serve:\n\tusername: a":   "not tabs",
			"serve: {password: ${A}}": "quote a value",
			"serve: {alerts: {}}":     "URL is not valid",
		} {
			p := r.exits(exitFailed, "serve", "--listen", "127.0.0.1:0", "--config", writeFile(r.T, text))
			require.Contains(r, p.errOut.String(), want)
		}
	}, testdb.SQLite)
}

func TestDemoServe(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		p := start(t, app{}, "", "demo", "--serve", "--listen", "127.0.0.1:0", "--db", db.URL)
		url := p.url(t)
		for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
			if _, page := get(t, url+"/search?key=A1", ""); strings.Contains(page, "couponIssued") {
				break
			}
			require.True(t, time.Now().Before(deadline), "the dashboard shows no traffic")
		}
		p.interrupt()
		p.expect(t, exitOK)
		require.Contains(t, mustRun(t, "", "demo", "--db", db.URL), "ack_demo_history: 10 rows",
			"the plain demo starts afresh")
	})
}
