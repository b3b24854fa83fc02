package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/testdb"
)

// newService writes each request's URI and body to posts, and answers with 200 and reply.
func newService(t *testing.T, posts *buffer, reply string) *httptest.Server {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		_, _ = posts.Write([]byte(req.RequestURI + " " + string(body) + "\n"))
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(service.Close)
	return service
}

func TestServeAlertsAChatRobot(t *testing.T) {
	for name, alerts := range map[string]string{
		"by its URL": `{url: "${ROBOT}/robot/send?access_token=hidden", secret: SEChidden}`,
		"by name":    `{url: "${ROBOT}/hidden", secret: SEChidden, service: DingTalk}`,
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(r *rig) {
				var posts buffer
				robot := newService(r.T, &posts, `{"errcode":310000,"errmsg":"sign not match: hidden"}`)
				r.ok("publish", "@all", "{}")
				p := r.start(app{getenv: env(map[string]string{"ROBOT": robot.URL})}, "", "serve",
					"--listen", "127.0.0.1:0", "--config", writeFile(r.T, "lease: 4s\nserve: {alerts: "+alerts+"}"))
				p.errOut.await(r.T, "error code 310000")
				p.interrupt()
				require.NotContains(r, p.expect(r.T, exitOK).errOut.String(), "hidden")
				require.Regexp(r, `sign=.*timestamp=\d{13} \{"msgtype":"text","text":\{"content":"acktable: .*＠all`,
					posts.String())
			}, testdb.SQLite)
		})
	}
}
