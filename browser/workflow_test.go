package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
)

type payment struct {
	Cents int
	Buyer string
}

// checkOut starts runs that wait for their payments. Until the shop is fixed, the carrier times out.
func (s *shop) checkOut(ids ...string) *flow.Workflow[string, string] {
	label := flow.New(s.Engine, "label", func(_ context.Context, item string) (string, error) {
		return strings.ToUpper(item), nil
	})
	w := flow.New(s.Engine, "checkout", func(ctx context.Context, _ string) (string, error) {
		_, _ = flow.Tx(ctx, "reserve", func(context.Context, *gorm.DB) (int, error) { return 4071, nil })
		flow.UndoTx(ctx, "release", func(context.Context, *gorm.DB) error { return nil })
		if _, err := flow.Wait[payment](ctx, "paid", 30*time.Minute); err != nil {
			return "", err
		}
		flow.Undo(ctx, "refund", func(context.Context) error { return nil })
		_, _ = flow.Each(ctx, "print labels", label, []string{"tea-250g", "cup"})
		return flow.Step(ctx, "ship", func(context.Context) (string, error) {
			if !s.fixed.Load() {
				return "", handlers.RetryAfter(time.Hour, errors.New("the carrier answered 504 Gateway Timeout"))
			}
			return "SF1207", nil
		})
	})
	require.NoError(s.t, s.Register(w, label))
	for _, id := range ids {
		require.NoError(s.t, w.Start(s.t.Context(), id, id))
	}
	s.runDue()
	return w
}

func TestARunIsFoundSignalledRetriedAndCancelled(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, b tab) {
		s := newShop(t)
		w := s.checkOut("A1", markup)
		b.open(s.url)
		b.click("#find")
		b.press("A1", kb.Enter)
		b.click("#runs a")
		b.awaitText("#state", b.say("awaits a signal", "等待信号"))

		// What is typed outlasts an update that changes the page, and a slash does not leave the field.
		b.click("[name=value]")
		b.press(`{"Cents":995,"Buyer":"a/b"}`)
		require.NoError(t, w.Signal(t.Context(), "A1", "gift", markup))
		b.awaitText("#signals", b.say("not received", "未接收"))
		b.press(kb.Enter)
		b.awaitText("#value", `{"Cents":995,"Buyer":"a/b"}`)
		b.click("#confirm")
		b.awaitResult("The signal is sent.", "信号已发送。")
		s.runDue()
		b.open(s.url + "run?workflow=checkout&id=A1")
		b.awaitText("#trouble", "504 Gateway Timeout")
		b.keep("retrying")

		s.fixed.Store(true)
		b.click("[data-action=retry]")
		b.awaitResult("Messages made due now: 1.", "已让 1 条消息立即重试。")
		b.open(s.url + "run?workflow=checkout&id=A1")
		s.runDue()
		b.awaitText("#timeline", "SF1207") // with no reload
		b.click(`#timeline a[href^="runs"]`)
		b.awaitText("#runs", "TEA-250G")

		b.open(s.url + "runs?state=waiting")
		b.click("#runs a")
		b.click("[data-action=cancel-run]")
		b.click("#confirm")
		b.awaitResult("The run is to stop", "实例将在下一个步骤之前停止")
		s.runDue()
		b.open(s.url + "runs")
		b.keep("runs")
		b.click("#runs a")
		b.awaitText("#state", b.say("cancelled", "已取消"))
		b.keep("cancelled")

		b.do(chromedp.EmulateViewport(360, 740))
		for _, address := range []string{"run" + b.text("location.search"), "runs", "run?workflow=checkout&id=A1"} {
			b.open(s.url + address)
			assert.Equal(t, "360", b.text("document.documentElement.scrollWidth"), address)
			assert.Equal(t, "0", b.text(`document.querySelectorAll("main img, main script").length`), address)
		}
		b.keep("phone")
	})
}

// keep adds the page to the gallery, if there is one.
func (b tab) keep(name string) {
	if *gallery != "" {
		require.NoError(b.t, os.MkdirAll(*gallery, 0o755))
		b.photograph(fmt.Sprintf("%s/run-%s-%s.png", *gallery, name, b.language))
	}
}
