package dashboard_test

import (
	"fmt"
	"html"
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
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/internal/testdb/migrated"
)

func TestSearch(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, db)
		uid := r.publish("paid", "A123", `{"Cents":9007199254740993}`)
		r.publish("text", "B7", "later busy", engine.WithUID("mine"))
		_, err := r.PublishMany(t.Context(), slices.Repeat([]handlers.Payload{engine.Raw("text", "fine")}, 60))
		require.NoError(t, err)
		r.run()

		rows := func(page string) int { return strings.Count(page, `<li class="message">`) }
		for query, want := range map[string]int{
			"q=+A123+": 1, "q=a123": 0, "q=" + uid: 1, "q=mine": 1, "q=" + strings.Repeat("k", 100): 0,
			"routing_key=paid": 1, "queue=ledger": 1, "state=retrying": 1, "state=waiting&error=YnVzeQ": 1,
			"key=A123&since=2100-01-01T00:00": 0, "key=A123&until=2100-01-01T00:00:00Z": 1,
		} {
			assert.Equal(t, want, rows(r.page("search?"+query)), query)
		}
		first := r.page("search?queue=sms")
		next := regexp.MustCompile(`rel="next" href="([^"]+)"`).FindStringSubmatch(first)
		assert.Equal(t, []int{50, 10}, []int{rows(first), rows(r.page(html.UnescapeString(next[1])))})

		for query, cause := range map[string]string{
			"queue=nobody": "there is no queue", "since=yesterday": "is not a time",
			"cursor=x": "Cursor", "key=%00": "NUL", "state=odd": "State",
		} {
			answer := r.get("search?" + query)
			assert.Equal(t, http.StatusBadRequest, answer.status, query)
			assert.Contains(t, answer.body, cause)
		}
		assert.Equal(t, http.StatusNotFound, r.get("message?uid=none").status)
		assert.Contains(t, r.page("sample?routing_key=paid"), ": 9007199254740993\n")

		long := "message?uid=" + r.publish("text", "", strings.Repeat("长", 40_000)+"the end")
		assert.NotContains(t, r.page(long), "the end")
		assert.Contains(t, r.page(long+"&whole=1"), "the end")
	})
}

func TestALargeBacklogAmongManyQueues(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		var idle []handlers.Handler
		for i := range 20 {
			idle = append(idle, handlers.Raw(fmt.Sprint("idle", i), "rare", obey))
		}
		r := newRig(t, db, idle...)
		require.NoError(t, r.db.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 150)
			INSERT INTO ack_message (table_name, msg, due_at) SELECT 'text', '', 4102444800000000 FROM n a, n b`).Error)
		r.publish("unheard", "", "sample of it")

		overview := r.page("")
		assert.Regexp(t, `queue=sms">≈[\d,]{6}<`, overview)
		assert.Contains(t, overview, "All 22 queues")
		assert.Contains(t, overview, "No queue is bound to “unheard”")
		assert.Regexp(t, `class="route unconsumed dead"\s+aria-label="unheard"`, r.page("routing"))
		assert.Contains(t, r.page("sample?routing_key=unheard"), "sample of it")
		assert.Equal(t, 11, strings.Count(r.page("queues?filter=IDLE1"), `scope="row"`))
	}, testdb.SQLite)
}

func TestMountsAndLanguages(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, db)
		assert.Equal(t, mount+"/", r.send(http.MethodGet, strings.TrimSuffix(r.url, "/"), nil).url.Path)
		pages, err := dashboard.New(r.Engine, dashboard.Config{Authorize: byHeader})
		require.NoError(t, err)
		for prefix, handler := range map[string]http.Handler{"/": pages, "/q/": http.StripPrefix("/q/", pages)} {
			server := httptest.NewServer(handler)
			defer server.Close()
			for _, address := range []string{"", "dead", "app.css"} {
				assert.Equal(t, http.StatusOK, r.send(http.MethodGet, server.URL+prefix+address, nil).status)
			}
		}

		r.header = http.Header{"Role": {"reader"}, "Accept-Language": {"fr, en;q=0.5, zh-CN;q=0.9"}}
		assert.Contains(t, r.page("dead"), "没有死信。")
		choice := url.Values{"language": {"en"}, "back": {"dead"}}
		assert.Contains(t, r.send(http.MethodPost, r.url+"prefer", choice).body, "No dead letters.")
	}, testdb.SQLite)
}

func TestTilesCountUnroutedMessages(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, db)
		r.publish("paid", "", "")
		r.publish("unheard", "", "")
		require.NoError(t, r.db.Exec("UPDATE ack_message SET due_at = due_at - ? WHERE table_name = 'unheard'",
			(3*time.Hour).Microseconds()).Error)
		assert.Regexp(t, `(?s)<span>Due</span><b>2</b>.*<span>Oldest due</span><b>3 h</b>`, r.page(""))
	}, testdb.SQLite)
}
