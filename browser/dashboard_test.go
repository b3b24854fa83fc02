package browser

import (
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
)

func TestTraceAndReplayByKeyboard(t *testing.T) {
	t.Parallel()
	b, s := newTab(t), newShop(t)
	s.trade()
	b.open(s.url[:len(s.url)-1])
	// As one event, like a keyboard's. KeyEvent types the character even if the page takes the key.
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent,
		input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	require.NoError(t, err)
	b.press("A123", kb.Enter)
	b.awaitText("#messages", "account 6001 is closed")
	b.tabTo(`#messages a[href*="orderPaid-A123"]`)
	b.press(kb.Enter)
	b.awaitText("#deliveries", "Next attempt")

	s.fixed.Store(true)
	b.tabTo("[data-action=replay]")
	b.press(kb.Enter)
	b.awaitText("#count", "1")
	b.tabTo("#confirm")
	b.press(kb.Enter)
	b.awaitText("#outcome", "Dead letters replayed: 1.")
	s.await(engine.Search{Queue: "ledger", Key: "A123", State: engine.Done}, 2) // with the refund that it blocked
	b.await(`document.querySelectorAll("#deliveries .tag.done").length == 2`)

	// This error has a line end, which a browser rewrites in a plain form field.
	b.open(s.url + "dead")
	b.click("#groups .cause")
	b.await(`document.querySelector(".search .error")`)
	b.click(".search button")
	b.await(`location.search.includes("since=") && document.querySelectorAll("#messages li").length == 9`)
	b.click("#bulk [data-action=replay]")
	b.awaitText("#count", "9")
	b.click("#confirm")
	b.awaitText("#outcome", "Dead letters replayed: 9.")
}

func TestLiveUpdates(t *testing.T) {
	t.Parallel()
	b, s := newTab(t), newShop(t)
	s.trade()
	b.open(s.url)
	const scheduled = ".tiles .scheduled"
	b.tabTo(scheduled)
	s.publish("orderUnpaid", 5000, 1, engine.WithDelay(time.Hour))
	b.awaitText(scheduled, "1,285")
	assert.Equal(t, "scheduled", b.text("document.activeElement.className"), "the focus stays")

	// A headless tab is always visible, so the test says otherwise.
	b.text(`Object.defineProperty(document, "hidden", {value: true, configurable: true})`)
	before := s.refreshes.Load()
	require.Never(t, func() bool { return s.refreshes.Load() > before+1 }, 5*time.Second, 50*time.Millisecond)
	b.text("delete document.hidden")

	s.down.Store(true)
	b.await(`!document.getElementById("stale").hidden`)
	b.awaitText(scheduled, "1,285")
	s.down.Store(false)
	b.await(`document.getElementById("stale").hidden`)
}

func TestLanguageThemeAndZone(t *testing.T) {
	t.Parallel()
	b, s := newTab(t), newShop(t)
	s.publish("orderPaid", 123, 1, engine.WithDueAt(time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)))
	b.open(s.url + "search?key=A123&until=2100-01-01T00:00:00Z")
	b.choose("zh-Hans")
	b.awaitText("h1", "消息")
	b.awaitText("#messages", "2100-01-01 08:00:00")
	assert.Equal(t, "2100-01-01T08:00", b.text(`document.querySelector("[name=until]").value`))
	b.click(".search button")
	b.await(`new URLSearchParams(location.search).get("until") == "2100-01-01T00:00:00.000Z"`)

	const background = "getComputedStyle(document.body).backgroundColor == "
	const light, dark = background + `"rgb(246, 247, 249)"`, background + `"rgb(13, 16, 23)"`
	b.await(light)
	b.preferScheme("dark")
	b.await(dark)
	b.click("[name=theme][value=light]")
	b.await(light)
	b.open(s.url)
	b.await(light)
	b.awaitText("h1", "概览")
}

func TestCrowdedPagesOnAPhone(t *testing.T) {
	t.Parallel()
	b, s := newTab(t), newShop(t)
	s.crowd()
	b.do(chromedp.EmulateViewport(360, 740))
	for _, address := range append([]string{"message?uid=odd"}, addresses...) {
		b.open(s.url + address)
		assert.Equal(t, "360", b.text("document.documentElement.scrollWidth"), address)
		assert.Equal(t, "0", b.text(`document.querySelectorAll("main img, main script").length`), address)
	}

	b.open(s.url + "routing?filter=华东")
	b.click("summary")
	b.awaitText("details pre", markup)
	assert.Equal(t, "undefined", b.text("window.ran"))

	// The policy is in force, and a violation would have been noticed.
	assert.Empty(t, b.faults())
	b.text(`document.body.append(Object.assign(document.createElement("script"), {textContent: "window.ran = 1"}))`)
	b.await(`sessionStorage.faults?.includes("script-src") && !window.ran && delete sessionStorage.faults`)
}
