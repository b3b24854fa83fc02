package dashboard_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/internal/testdb/migrated"
)

func TestDeadLetterActionsChangeOnlyWhatWasShown(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, db)
		for _, reason := range []string{"no\nroute", "no\nroute", "no\nroute", "other"} {
			r.publish("text", "", "reject "+reason)
		}
		r.publish("paid", "A1", "reject no\nroute")
		r.publish("paid", "A1", "fine")
		r.run()

		groups := r.page("dead")
		r.publish("text", "", "reject no\nroute")
		r.run()
		r.confirm(groups, "discard", "Dead letters discarded: 3.")
		assert.Equal(t, 3, r.count(engine.Discarded))
		assert.NotContains(t, r.page("dead"), `id="outcome"`, "a result is shown once")

		question := r.press(r.page("search?state=dead&queue=sms"), "replay")
		assert.Contains(t, question, `id="count">2<`)
		r.publish("text", "", "reject late")
		r.run()
		r.expect(r.press(question, ""), "Dead letters replayed: 2.")
		assert.Equal(t, 2, r.count(engine.Due))

		r.confirm(r.page("blocked"), "discard", "Dead letters discarded: 1.")
		r.run()
		assert.Equal(t, 1, r.count(engine.Done), "the message behind it has run")
	})
}

func TestRetryCancelAndPause(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, db, handlers.Raw("audit", "text", func(context.Context, *handlers.Message) error {
			return nil
		}))
		message := "message?uid=" + r.publish("text", "A1", "later busy")
		r.run()
		assert.Contains(t, r.page(message), "Next attempt")
		r.expect(r.press(r.page(message), "retry"), "Messages made due now: 1.")
		assert.Equal(t, 1, r.count(engine.Due))
		r.confirm(r.page("search?key=A1&state=waiting"), "cancel", "Messages cancelled: 1. Already done: 1.")

		message = "message?uid=" + r.publish("text", "", "fine", engine.WithDelay(time.Hour))
		r.confirm(r.page(message), "cancel", "Messages cancelled: 1.")
		assert.Equal(t, 1, r.count(engine.Scheduled), "the other queue keeps it")

		r.publish("paid", "A2", "fine")
		for address, problem := range map[string]string{
			"queue?name=ledger": "Queue “ledger” is paused", "system": "Lane “general” is paused",
		} {
			r.confirm(r.page(address), "pause", "Paused.")
			r.awaitPage("", problem)
			r.expect(r.press(r.page(address), "resume"), "Resumed.")
			gone := func() bool { return !strings.Contains(r.page(""), problem) }
			require.Eventually(t, gone, patience, 50*time.Millisecond)
		}
		assert.Contains(t, r.post(request("pause", "queue=nobody")).body, "there is no queue")
	})
}

func TestAnOperationOutlastsItsRequest(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, db)
		r.publish("text", "", "reject no")
		r.run()
		form := r.confirmation("replay", "queue=sms")
		lock := r.db.Begin()
		defer lock.Rollback()
		require.NoError(t, lock.Exec("UPDATE ack_history SET remark = 'locked'").Error)

		first := r.post(form)
		assert.Contains(t, first.body, "Still running.")
		assert.Equal(t, first.url, r.post(form).url, "a second click joins it")
		if db.Kind != testdb.SQLite { // where even its start waits for the lock
			r.serve()
			assert.Contains(t, r.page("dead"), "Still running.", "in any process")
			assert.Contains(t, r.post(form).body, "Still running.")
		}

		require.NoError(t, lock.Commit().Error)
		address := "operation?" + first.url.RawQuery
		r.awaitPage(address, "Dead letters replayed: 1.")
		assert.Equal(t, 1, r.count(engine.Due))

		r.serve()
		r.expect(r.post(form).body, "Dead letters replayed: 1.")
		assert.Equal(t, http.StatusNotFound, r.get("operation?id=none").status)
	})
}

func TestAnOutageHasAPageAndEnds(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		proxy := db.Proxy(t)
		r := newRig(t, proxy.DB)
		form := r.confirmation("replay", "queue=sms")
		proxy.Rule(func([]byte, [][]byte) testdb.Fate { return testdb.Cut })
		for _, address := range []string{
			"", "routing", "dead", "blocked", "search?q=A1", "message?uid=1", "sample?routing_key=paid", "operations",
		} {
			answer := r.get(address)
			assert.Equal(t, http.StatusServiceUnavailable, answer.status, address)
			assert.Contains(t, answer.body, "The database cannot be read.")
			assert.Contains(t, answer.body, "data-live")
		}
		assert.Equal(t, http.StatusServiceUnavailable, r.post(form).status)
		proxy.Rule(nil)
		r.awaitPage("", "Nothing is stuck.")
	}, servers.Kinds...)
}

func TestARowOffersOnlyWhatAppliesToIt(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, db, handlers.Raw("naps", "nap", func(context.Context, *handlers.Message) error {
			return handlers.Snooze(time.Hour)
		}))
		r.publish("nap", "", "")
		r.run()
		snoozed := r.page("search?state=scheduled")
		assert.Contains(t, snoozed, `data-action="cancel"`)
		assert.NotContains(t, snoozed, `data-action="retry"`)

		const insert = "INSERT INTO ack_message (uid, table_name, msg) VALUES ('', 'unheard', 'nameless')"
		require.NoError(t, r.db.Exec(insert).Error)
		for _, address := range []string{"search?state=due", "sample?routing_key=unheard"} {
			page := r.page(address)
			assert.Contains(t, page, "nameless")
			assert.NotRegexp(t, `data-action=|href="message`, page)
		}
	}, testdb.SQLite)
}
