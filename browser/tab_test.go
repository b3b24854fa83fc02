package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patience = 30 * time.Second

// Every page of a shop that has traded.
var addresses = []string{
	"", "queues", "queue?name=ledger", "routing", "sample?routing_key=orderPaid", "search", "search?q=A123",
	"search?state=dead", "message?uid=orderPaid-A123", "dead", "blocked", "system", "operations", "runs",
}

// recordFaults runs before each page, and keeps its faults across navigations.
const recordFaults = `
	const fault = (text) => sessionStorage.faults = (sessionStorage.faults ?? "") + location + ": " + text + "\n";
	addEventListener("securitypolicyviolation", (e) => fault(e.violatedDirective + " " + e.blockedURI));
	addEventListener("error", (e) => fault(e.message ?? "cannot load " + e.target.outerHTML), true);
	addEventListener("unhandledrejection", (e) => fault(e.reason));`

// tab is a Chromium of its own. Its test fails on any script error or violation of the CSP.
type tab struct {
	t        *testing.T
	ctx      context.Context
	language string
}

func newTab(t *testing.T) tab { return newTabIn(t, "en") }

func inBothLanguages(t *testing.T, test func(*testing.T, tab)) {
	t.Parallel()
	for _, language := range []string{"en", "zh-CN"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			test(t, newTabIn(t, language))
		})
	}
}

func (b tab) say(english, chinese string) string {
	if b.language == "en" {
		return english
	}
	return chinese
}

func newTabIn(t *testing.T, language string) tab {
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("ACKTABLE_TEST_ALL") != "1" {
		t.Skip("chromium is not installed")
	}
	require.NoError(t, err)
	ctx, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.Env("TZ=Asia/Shanghai"),
		chromedp.Flag("accept-lang", language), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	b := tab{t, ctx, language}
	require.NoError(t, chromedp.Do(ctx)) // starts the browser, which lives as long as this context
	_, err = chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument,
		page.AddScriptToEvaluateOnNewDocumentParams{Source: recordFaults})
	require.NoError(t, err)
	b.do(chromedp.EmulateViewport(1280, 800))
	t.Cleanup(func() { assert.Empty(t, b.faults()) })
	return b
}

func (b tab) faults() string { return b.text(`sessionStorage.faults ?? ""`) }

func run[T any](b tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return result
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(steps...))
}

func (b tab) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
}

func (b tab) text(expression string) string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[string]("String("+expression+")"))
}

// await waits for an expression to be true, through any navigation.
func (b tab) await(expression string) {
	b.t.Helper()
	require.Eventually(b.t, func() bool {
		loaded := `document.readyState == "complete" && !!(` + expression + ")"
		ok, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](loaded))
		return ok
	}, patience, 30*time.Millisecond, expression)
}

func (b tab) awaitText(selector, text string) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelector(%q)?.textContent.includes(%q)", selector, text))
}

func (b tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b tab) press(keys ...string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

// tabTo presses Tab until the element has the focus, which must be visible.
func (b tab) tabTo(selector string) {
	b.t.Helper()
	for range 60 {
		if b.press(kb.Tab); b.text(fmt.Sprintf("document.activeElement.matches(%q)", selector)) == "true" {
			assert.Equal(b.t, "solid", b.text("getComputedStyle(document.activeElement).outlineStyle"))
			return
		}
	}
	require.Fail(b.t, "Tab does not reach "+selector)
}

func (b tab) preferScheme(scheme string) {
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	require.NoError(b.t, err)
}

func (b tab) choose(language string) {
	b.t.Helper()
	b.text("window.old = true")
	b.click("[name=language][value=" + language + "]")
	b.await(fmt.Sprintf("!window.old && document.documentElement.lang == %q", language))
}
