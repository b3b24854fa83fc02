package dashboard_test

import (
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/dashboard"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/internal/testdb/migrated"
)

func TestOnlyAnAuthorisedWriterOnTheSameSiteChangesAnything(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, db)
		_, err := dashboard.New(r.Engine, dashboard.Config{})
		require.ErrorContains(t, err, "Config.Authorize")
		uid := r.publish("paid", "A1", "reject secret")
		r.run()
		discard := r.confirmation("discard", "queue=ledger")

		for _, role := range []string{"", "odd"} {
			r.header.Set("Role", role)
			for _, answer := range []response{
				r.get(""), r.get("dead"), r.get("app.js"), r.get("nowhere"), r.post(discard),
			} {
				assert.Equal(t, http.StatusForbidden, answer.status)
				assert.NotContains(t, answer.body, "secret")
			}
		}

		r.header.Set("Role", "reader")
		for _, address := range []string{
			"dead", "blocked", "system", "queue?name=ledger", "search?state=dead", "message?uid=" + uid,
		} {
			assert.NotContains(t, r.page(address), `action="act"`)
		}
		assert.Equal(t, http.StatusForbidden, r.post(discard).status)

		for name, value := range map[string]string{
			"Sec-Fetch-Site": "same-site", "Origin": "https://elsewhere.example",
		} {
			r.header = http.Header{"Role": {"writer"}, name: {value}}
			assert.Contains(t, r.post(discard).body, "came from another site")
		}

		r.header = http.Header{"Role": {"writer"}, "Sec-Fetch-Site": {"same-origin"}}
		r.get("act?" + discard.Encode())
		assert.Equal(t, http.StatusMethodNotAllowed, r.send(http.MethodPut, r.url+"dead", discard).status)
		assert.Contains(t, r.post(request("discard", "queue=ledger")).body, "cannot be undone")
		for _, selection := range []string{
			"", "key=", "queue=ledger&id=x", "queue=ledger&id=", "queue=ledger&until=soon", "queue=ledger&error=*",
			"queue=ledger&key=%zz", "all=1&lane=retry", "all=1&state=done",
		} {
			assert.Equal(t, http.StatusBadRequest, r.post(request("discard", selection)).status, selection)
		}
		assert.Equal(t, http.StatusBadRequest, r.post(request("erase", "key=A1")).status)
		assert.Equal(t, http.StatusBadRequest, r.post(request("purge", "key=A1")).status)
		require.Equal(t, 1, r.count(engine.Dead))

		discard.Set("back", "../../elsewhere")
		answer := r.post(discard)
		assert.True(t, strings.HasPrefix(answer.url.Path, mount+"/"), answer.url)
		r.expect(answer.body, "Dead letters discarded: 1.")
	})
}

// It follows every link from the overview, so it also finds any that is broken or leaves the mount.
func TestUsersTextStaysTextOnEveryPage(t *testing.T) {
	const odd = `"'><xss a=1>&amp;%s#?/ 订单`
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, db, handlers.Raw(odd, odd, obey))
		for _, tableName := range []string{odd, "paid", "paid", odd + "2"} {
			r.publish(tableName, odd, "reject "+odd+"\n"+odd,
				engine.WithUID(odd), engine.WithRemark(odd), engine.WithHeaders(map[string]string{odd: odd}))
		}
		r.publish("text", odd, "later "+odd)
		r.run()

		seen, todo := map[string]bool{}, []string{"./"}
		for len(todo) > 0 {
			address := todo[0]
			if todo = todo[1:]; seen[address] {
				continue
			}
			seen[address] = true
			require.NotRegexp(t, `^(/|\.\.|\w+:)`, address)
			answer := r.get(strings.TrimPrefix(address, "./"))
			require.Equal(t, http.StatusOK, answer.status, address)
			policy := answer.header.Get("Content-Security-Policy")
			assert.Regexp(t, `^default-src 'none'; .*frame-ancestors 'none'`, policy)
			assert.NotContains(t, policy, "unsafe")
			assert.Equal(t, "nosniff", answer.header.Get("X-Content-Type-Options"))
			if !strings.HasPrefix(answer.header.Get("Content-Type"), "text/html") {
				continue
			}
			assert.Equal(t, "no-store", answer.header.Get("Cache-Control"))
			for _, forbidden := range []string{"<xss", "<style", " style=", "<script>", "ZgotmplZ", "%!"} {
				assert.NotContains(t, answer.body, forbidden, address)
			}
			for _, link := range linkPattern.FindAllStringSubmatch(answer.body, -1) {
				todo = append(todo, html.UnescapeString(link[1]))
			}
		}
		message := url.Values{"uid": {odd}, "key": {odd}}
		require.True(t, seen["message?"+message.Encode()])
		assert.Contains(t, r.page("message?"+message.Encode()), html.EscapeString("reject "+odd+"\n"+odd))
		assert.NotContains(t, r.get("queue?name=1"+url.QueryEscape(odd)).body, "<xss")

		question := r.press(r.page("search?state=dead&queue="+url.QueryEscape(odd)), "replay")
		assert.NotContains(t, question, "<xss")
		r.expect(r.press(question, ""), "Dead letters replayed: 1.")
	})
}
