package dashboard_test

import (
	"context"
	"encoding/base64"
	"errors"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/dashboard"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

var (
	secrets = regexp.MustCompile(`SECRET[a-z]+`)
	// It knows a secret only by its end, so it fails on a text that was cut or made a pattern first.
	wholeSecret = regexp.MustCompile(`SECRET[a-z]+ x*7!`)
)

func secret(field string) string { return "SECRET" + field + " 7!" }

func blank(text string) string { return wholeSecret.ReplaceAllString(text, "(masked)") }

// serveMasked adds the role "redacted", and "support", who may write and has masks.
func (r *rig) serveMasked() {
	pages, err := dashboard.New(r.Engine, dashboard.Config{
		Logger: quiet,
		Authorize: func(r *http.Request) dashboard.Access {
			if r.Header.Get("Role") == "redacted" {
				return dashboard.Redacted
			}
			return dashboard.ReadWrite
		},
		Masks: func(r *http.Request) *dashboard.Masks {
			if r.Header.Get("Role") != "support" {
				return nil
			}
			return &dashboard.Masks{Body: blank, Error: blank, Remark: blank, Header: func(name, value string) string {
				return map[bool]string{false: value}[name == "token"]
			}}
		},
	})
	require.NoError(r.t, err)
	server := httptest.NewServer(http.StripPrefix(mount, pages))
	r.t.Cleanup(server.Close)
	r.url = server.URL + mount + "/"
}

// plant puts a secret in every private field, and returns the pages to which no link leads.
func (r *rig) plant() (addresses []string) {
	t, ctx := r.t, r.t.Context()
	w := flow.New(r.Engine, "checkout", func(ctx context.Context, input string) (string, error) {
		flow.Progress(ctx, secret("progress"))
		pay := func(context.Context) (string, error) { return secret("step"), nil }
		if _, err := flow.Step(ctx, "pay", pay); err != nil {
			return "", err
		}
		switch input {
		case "fail":
			_, _ = flow.Step(ctx, "ship", func(context.Context) (int, error) {
				return 0, handlers.Reject(errors.New(secret("steperror")))
			})
			return "", errors.New(secret("runerror"))
		case "retry":
			return flow.Step(ctx, "ship", func(context.Context) (string, error) {
				return "", handlers.RetryAfter(time.Hour, errors.New(secret("retryerror")))
			})
		}
		_, err := flow.Wait[string](ctx, "paid", 0)
		return secret("result"), err
	})
	require.NoError(t, errors.Join(r.Register(w), w.Start(ctx, "R1", secret("input")), w.Start(ctx, "R2", "fail"),
		w.Start(ctx, "R3", "retry"), w.Start(ctx, "R4", ""), w.Signal(ctx, "R1", "paid", secret("signal"))))
	r.publish("text", "K1", secret("body"), engine.WithRemark(secret("remark")),
		engine.WithHeaders(map[string]string{"token": secret("header")}))
	r.publish("text", "K2", "SECRETlong "+strings.Repeat("x", 40_000)+"7!")
	r.publish("text", "K3", "later "+secret("later"))
	r.publish("paid", "K4", "reject order 1 "+secret("error"))
	r.publish("paid", "K4", secret("blocked"))
	r.publish("paid", "K5", "reject order 2 "+secret("error"))
	r.publish("unrouted", "K6", secret("waiting"), engine.WithHeaders(map[string]string{
		"acktable-dead-error": secret("followup"),
	}))
	r.run()
	hooks, err := engine.New(r.db, engine.Config{
		Logger: quiet, FailingAfter: time.Millisecond, Queues: map[string]engine.Queue{
			"whole": {Breaker: engine.Breaker{Failures: 1}},
			"part":  {Breaker: engine.Breaker{Failures: 1, PerGroup: true}},
		},
	})
	require.NoError(t, err)
	require.NoError(t, hooks.Register(handlers.Raw("whole", "hook", obey), handlers.Raw("part", "hook", obey)))
	r.publish("hook", "K7", "later "+secret("outage"), engine.WithGroup("tenant"))
	for range 2 {
		_, err = hooks.RunDue(ctx)
		require.NoError(t, err)
	}
	for _, request := range []engine.Request{
		{Action: engine.DiscardAction, Filter: engine.Filter{Error: "order <*> SECRETerror <*>!"}},
		{Action: engine.DiscardAction, Filter: engine.Filter{Queue: "ledger"}},
		{Action: engine.CancelAction, Filter: engine.Filter{TableName: "unrouted"}},
		{Action: engine.SignalAction, Filter: engine.Filter{Queue: "checkout", Key: "R4"},
			Signal: "paid", Value: `"` + secret("value") + `"`},
		{Action: engine.ReplayAction, Filter: engine.Filter{Error: secret("filter")}},
	} {
		op, err := r.Propose(ctx, request)
		require.NoError(t, err)
		addresses = append(addresses, "operation?id="+op.ID)
	}
	require.NoError(t, r.db.Exec("UPDATE ack_operation SET started_at = 1, finished_at = 1, failure = ? "+
		"WHERE action = 'replay'", secret("failure")).Error)
	return append(addresses, "overview", "search?q=R1", "search?state=waiting", "groups?queue=sms")
}

var errorParameter = regexp.MustCompile(`error(?:=|%3D|" value=")([\w-]+)`)

// crawl follows every link, and returns the secrets that it saw, also in base64, with a page for each.
func (r *rig) crawl(addresses []string) (found map[string]string, all string) {
	found, queue, seen := map[string]string{}, slices.Clone(addresses), map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] || strings.Contains(queue[0], "?v=") || strings.Contains(queue[0], "back=") {
			continue
		}
		seen[queue[0]] = true
		page := r.page(queue[0])
		for _, link := range linkPattern.FindAllStringSubmatch(page, -1) {
			queue = append(queue, strings.TrimPrefix(html.UnescapeString(link[1]), "./"))
		}
		for _, id := range errorParameter.FindAllStringSubmatch(page, -1) {
			text, _ := base64.RawURLEncoding.DecodeString(id[1])
			page += string(text)
		}
		for _, text := range secrets.FindAllString(page, -1) {
			found[strings.TrimPrefix(text, "SECRET")] = queue[0]
		}
		all += page
	}
	return found, all
}

func TestMasksHoldOnEveryPage(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, db)
		r.serveMasked()
		addresses := r.plant()
		r.header.Set("Acktable-Refresh", "1") // so that the viewers share what snapshots there are
		planted := strings.Fields("progress step steperror runerror retryerror result input signal body remark " +
			"header long later error blocked waiting followup value filter failure outage")
		for _, role := range []string{"support", "writer", "redacted"} {
			r.header.Set("Role", role)
			found, pages := r.crawl(addresses)
			if role == "writer" {
				assert.ElementsMatch(t, planted, slices.Collect(maps.Keys(found)))
				continue
			}
			assert.Empty(t, found, role)
			assert.Equal(t, role == "support", strings.Contains(pages, "order 1 (masked)"), role)
			assert.Equal(t, role == "support", strings.Contains(pages, `data-action=`), role)
		}
	}, testdb.SQLite)
}

func TestAMaskedErrorCannotBeGuessed(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, db)
		r.serveMasked()
		r.publish("text", "K1", "reject "+secret("pin"))
		r.publish("text", "K2", "reject "+secret("other"))
		r.run()
		for _, role := range []string{"redacted", "support"} {
			r.header.Set("Role", role)
			for _, guess := range []string{secret("pin"), secret("wrong"), "SECRETpin <*>!"} {
				query := url.Values{"queue": {"sms"}, "error": {base64.RawURLEncoding.EncodeToString([]byte(guess))}}
				for _, page := range []string{"search?state=dead&", "dead?"} {
					assert.Equal(t, http.StatusForbidden, r.get(page+query.Encode()).status, page)
				}
				assert.Equal(t, http.StatusForbidden, r.post(request("replay", query.Encode())).status)
			}
			assert.Equal(t, 1, strings.Count(r.page("dead"), `class="group"`), "the two look the same")
		}
		r.confirm(r.page("search?state=dead&queue=sms"), "discard", "Dead letters discarded: 2.")
	})
}

func TestHideFields(t *testing.T) {
	hide := dashboard.HideFields("card", "Phone")
	for text, want := range map[string]string{
		`{"No":12345678901234567890,"Card":"4111"}`:   `{"No":12345678901234567890,"Card":"•••"}`,
		`[{"a":{"PHONE" : [1,{"x":2}] ,"b":"card"}}]`: `[{"a":{"PHONE":"•••" ,"b":"card"}}]`,
		`{"c\u0061rd":1e999,"card":null,"n":1e999}`:   `{"c\u0061rd":"•••","card":"•••","n":1e999}`,
		` ["card","phone"] `:                          ` ["card","phone"] `,
		`{"card":"4111"`:                              "•••",
		`<card>4111</card>`:                           "•••",
		`"4111"`:                                      "•••",
		``:                                            "•••",
	} {
		assert.Equal(t, want, hide(text))
	}
}
