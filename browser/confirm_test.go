package browser

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

// ask presses a button, and waits for a question about so many messages.
func (b tab) ask(button, count string) {
	b.t.Helper()
	b.click(button)
	b.await(fmt.Sprintf(`document.getElementById("count")?.textContent == %q`, count))
}

// awaitResult finds it on the operation's own page too, where a slow machine leads.
func (b tab) awaitResult(english, chinese string) {
	b.t.Helper()
	b.awaitText("#outcome, #result", b.say(english, chinese))
}

func (s *shop) runDue() {
	_, err := s.RunDue(s.t.Context())
	require.NoError(s.t, err)
}

// reject makes a dead letter in the queue "hooks" for each body, which is also its error.
func (s *shop) reject(bodies ...string) {
	if s.count(engine.Search{}) == 0 {
		reject := func(_ context.Context, m *handlers.Message) error {
			return handlers.Reject(errors.New(string(m.Body)))
		}
		require.NoError(s.t, s.Register(handlers.Raw("hooks", "hook", reject)))
	}
	var batch []handlers.Payload
	for _, body := range bodies {
		batch = append(batch, engine.Raw("hook", body))
	}
	_, err := s.PublishMany(s.t.Context(), batch)
	require.NoError(s.t, err)
	s.runDue()
}

func TestACancelCoversWhatItShowed(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, b tab) {
		tonight := url.QueryEscape(time.Now().Add(12 * time.Hour).Format(time.RFC3339))
		for _, query := range []string{"until=" + tonight, "key=A1"} {
			s := newShop(t)
			later := func(context.Context, *handlers.Message) error { return handlers.Snooze(time.Hour) }
			require.NoError(t, s.Register(handlers.Raw("sms", "remind", later), handlers.Raw("mail", "remind", later)))
			s.runDue()
			publish := func() {
				three := slices.Repeat([]handlers.Payload{engine.Raw("remind", "")}, 3)
				_, err := s.PublishMany(t.Context(), three, engine.WithKey("A1"))
				require.NoError(t, err)
			}
			publish()
			b.open(s.url + "search?state=waiting&" + query)
			b.ask("#bulk [data-action=cancel]", "6")
			publish()
			s.runDue() // which routes them, so half of those shown are now copies
			b.click("#confirm")
			b.awaitResult("Messages cancelled: 6.", "已取消 6 条消息。")
			assert.Equal(t, 6, s.count(engine.Search{State: engine.Scheduled}), query)
		}
	})
}

func TestAConfirmationWorksOnce(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, b tab) {
		s := newShop(t)
		s.addProcess()
		s.reject(slices.Repeat([]string{"no route"}, 250)...)
		replayed := func() { b.awaitResult("Dead letters replayed: 250.", "已重放 250 条死信。") }
		b.open(s.url + "dead")
		b.ask("[data-action=replay]", "250")
		question := b.text("location.href")
		b.text(`sessionStorage.form = document.querySelector("main form").outerHTML`)
		s.reject("no route")

		// A double click: the first request arrives, and the browser shows the answer to the second.
		b.text(`(form => {
			const body = new URLSearchParams(new FormData(form));
			fetch("act", {method: "POST", body, keepalive: true, redirect: "manual"});
			form.requestSubmit();
		})(document.querySelector("main form"))`)
		replayed()
		s.runDue()
		assert.Equal(t, 251, s.count(engine.Search{State: engine.Dead}))

		b.text("window.old = true, history.back()")
		b.await(fmt.Sprintf("!window.old && location.href == %q", question))
		replayed()
		assert.Equal(t, "null", b.text(`document.getElementById("confirm")`))

		// As in a tab that has kept the question open.
		b.text(`document.querySelector("main").innerHTML = sessionStorage.form`)
		b.click("#confirm")
		replayed()
		assert.Equal(t, 251, s.count(engine.Search{State: engine.Dead}), "none was replayed again")
		b.open(s.url + "operations")
		assert.Equal(t, "1", b.text(`document.querySelectorAll("#operations li").length`))
	})
}

func TestADoubleClickWithNoQuestionActsOnce(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, b tab) {
		s := newShop(t)
		s.trade()
		require.NoError(t, s.PauseQueue(t.Context(), "sms"))
		b.open(s.url + "queue?name=sms")
		sent := b.text(`(form => [1, 2].map(() => {
			let passed;
			addEventListener("submit", (event) => passed = !event.defaultPrevented, {once: true});
			form.requestSubmit();
			return passed;
		}))(document.querySelector("[data-action=retry]").form)`)
		assert.Equal(t, "true,false", sent)
		b.awaitResult("Messages made due now: 6.", "已让 6 条消息立即重试。")
	})
}

func TestAGroupShowsItsExactErrors(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, b tab) {
		s := newShop(t)
		s.reject(slices.Repeat([]string{"status 503"}, 300)...)
		s.reject(slices.Repeat([]string{"status 400"}, 200)...)
		const listed = `[...document.querySelectorAll(".exact li")].map((li) =>
			li.children[0].textContent + " " + li.children[1].textContent).join() == "300 status 503,200 status 400"`
		b.open(s.url + "dead")
		b.await(listed)
		b.ask(".group > .buttons [data-action=discard]", "500")
		b.await(listed)

		b.open(s.url + "dead")
		b.click(".exact li:first-child .cause")
		b.awaitText("#messages", "status 503")
		assert.NotContains(t, b.text(`document.getElementById("messages").textContent`), "status 400")

		b.open(s.url + "dead")
		b.ask(".exact li:last-child [data-action=discard]", "200")
		b.click("#confirm")
		b.awaitResult("Dead letters discarded: 200.", "已丢弃 200 条死信。")
		assert.Equal(t, 300, s.count(engine.Search{State: engine.Dead, Error: "status 503"}))
	})
}
