package dashboard_test

import (
	"context"
	"errors"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/dashboard"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

const (
	mount    = "/admin/queues"
	patience = 30 * time.Second
)

var quiet = slog.New(slog.DiscardHandler)

// rig is an engine that is never started, and a viewer of its dashboard.
type rig struct {
	*engine.Engine
	t      *testing.T
	db     *gorm.DB
	url    string
	client *http.Client
	header http.Header
}

// byHeader grants what the request's Role header asks for.
func byHeader(r *http.Request) dashboard.Access {
	roles := map[string]dashboard.Access{"reader": dashboard.ReadOnly, "writer": dashboard.ReadWrite, "odd": 7}
	return roles[r.Header.Get("Role")]
}

// obey does what the body says.
func obey(_ context.Context, m *handlers.Message) error {
	switch verb, reason, _ := strings.Cut(string(m.Body), " "); verb {
	case "reject":
		return handlers.Reject(errors.New(reason))
	case "later":
		return handlers.RetryAfter(time.Hour, errors.New(reason))
	}
	return nil
}

// newRig binds the ordered queue "ledger" to "paid", and "sms" to "text".
func newRig(t *testing.T, db testdb.DB, more ...handlers.Handler) *rig {
	r := &rig{t: t, db: db.Open(t), header: http.Header{"Role": {"writer"}}}
	var err error
	r.Engine, err = engine.New(r.db, engine.Config{
		Logger: quiet, Queues: map[string]engine.Queue{"ledger": {Order: engine.ByKey}},
		Lanes: []engine.Lane{{Name: "billing"}},
	})
	require.NoError(t, err)
	require.NoError(t, r.Migrate(t.Context()))
	more = append(more, handlers.Raw("ledger", "paid", obey), handlers.Raw("sms", "text", obey))
	require.NoError(t, r.Register(more...))
	r.run()
	r.serve()
	return r
}

// serve replaces the dashboard, as a restart would.
func (r *rig) serve() {
	pages, err := dashboard.New(r.Engine, dashboard.Config{Authorize: byHeader, Logger: quiet})
	require.NoError(r.t, err)
	server := httptest.NewServer(http.StripPrefix(mount, pages))
	r.t.Cleanup(server.Close)
	r.url, r.client = server.URL+mount+"/", server.Client()
	r.client.Jar, _ = cookiejar.New(nil)
}

func (r *rig) publish(tableName, key, body string, opts ...engine.Option) string {
	uid, err := r.Publish(r.t.Context(), engine.Raw(tableName, body), append(opts, engine.WithKey(key))...)
	require.NoError(r.t, err)
	return uid
}

func (r *rig) run() {
	_, err := r.RunDue(r.t.Context())
	require.NoError(r.t, err)
}

func (r *rig) count(state engine.State) int {
	page, err := r.Search(r.t.Context(), engine.Search{State: state, Limit: 1000})
	require.NoError(r.t, err)
	return len(page.Messages)
}

type response struct {
	status int
	header http.Header
	url    *url.URL // after redirects
	body   string
}

func (r *rig) send(method, address string, form url.Values) response {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.t.Context(), method, address, strings.NewReader(form.Encode()))
	require.NoError(r.t, err)
	request.Header = r.header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	answer, err := r.client.Do(request)
	require.NoError(r.t, err)
	defer func() { _ = answer.Body.Close() }()
	body, err := io.ReadAll(answer.Body)
	require.NoError(r.t, err)
	return response{answer.StatusCode, answer.Header, answer.Request.URL, string(body)}
}

func (r *rig) get(address string) response {
	r.t.Helper()
	return r.send(http.MethodGet, r.url+address, nil)
}

// page is the body of a page that must work.
func (r *rig) page(address string) string {
	r.t.Helper()
	answer := r.get(address)
	require.Equal(r.t, http.StatusOK, answer.status, "%s: %s", address, answer.body)
	return answer.body
}

func (r *rig) post(form url.Values) response {
	r.t.Helper()
	return r.send(http.MethodPost, r.url+"act", form)
}

func (r *rig) awaitPage(address, text string) {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(c *assert.CollectT) {
		assert.Contains(c, r.get(address).body, text)
	}, patience, 50*time.Millisecond)
}

var (
	formPattern  = regexp.MustCompile(`(?s)<form[^>]* action="act".*?</form>`)
	fieldPattern = regexp.MustCompile(`name="(\w+)" value="([^"]*)"`)
	linkPattern  = regexp.MustCompile(`(?:href|src)="([^"#][^"]*)"`)
)

// formFor returns the fields of the page's first form for an action, or of its confirmation if that is empty.
func (r *rig) formFor(page, action string) url.Values {
	r.t.Helper()
	for _, form := range formPattern.FindAllString(page, -1) {
		fields := url.Values{}
		for _, field := range fieldPattern.FindAllStringSubmatch(form, -1) {
			fields.Set(field[1], html.UnescapeString(field[2]))
		}
		if fields.Get("action") == action {
			return fields
		}
	}
	require.Fail(r.t, "no button for "+action, page)
	return nil
}

func (r *rig) press(page, action string) string {
	r.t.Helper()
	answer := r.post(r.formFor(page, action))
	require.Equal(r.t, http.StatusOK, answer.status, answer.body)
	return answer.body
}

// expect waits for the result of an action, which a slow machine moves to the operation's page.
func (r *rig) expect(page, result string) {
	r.t.Helper()
	if strings.Contains(page, `id="result"`) {
		r.awaitPage("operations", result)
		return
	}
	require.Contains(r.t, page, result)
}

func (r *rig) confirm(page, action, result string) {
	r.t.Helper()
	r.expect(r.press(r.press(page, action), ""), result)
}

func request(action, selection string) url.Values {
	return url.Values{"action": {action}, "selection": {selection}}
}

// confirmation asks for an action, and returns the form that would confirm it.
func (r *rig) confirmation(action, selection string) url.Values {
	r.t.Helper()
	return r.formFor(r.post(request(action, selection)).body, "")
}
