package browser

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
)

var (
	screenshot = flag.String("screenshot", "", "write the manual's screenshot to this file")
	gallery    = flag.String("gallery", "", "write screenshots of every page into this folder")
)

func (b tab) photograph(file string) {
	require.NoError(b.t, os.WriteFile(file, run(b, chromedp.CaptureScreenshot()), 0o644))
}

func TestScreenshot(t *testing.T) {
	if *screenshot == "" {
		t.Skip("-screenshot is not set")
	}
	b, s := newTab(t), newShop(t)
	s.trade()
	s.inventPast()
	b.do(chromedp.EmulateViewport(1280, 860))
	b.open(s.url)
	b.photograph(*screenshot)
}

func TestGallery(t *testing.T) {
	if *gallery == "" {
		t.Skip("-gallery is not set")
	}
	require.NoError(t, os.MkdirAll(*gallery, 0o755))
	scenes := map[string]func(*shop){"empty": func(*shop) {}, "busy": func(s *shop) {
		s.crowd()
		s.inventPast()
	}}
	for scene, fill := range scenes {
		for _, l := range []look{
			{"en", "light", 1280, 900}, {"zh-Hans", "dark", 1280, 900},
			{"en", "dark", 375, 1200}, {"zh-Hans", "light", 375, 1200},
		} {
			name := fmt.Sprintf("%s-%s-%s-%d", scene, l.language, l.scheme, l.width)
			t.Run(name, func(t *testing.T) {
				b, s := newTab(t), newShop(t)
				fill(s)
				b.photographAll(s, l, filepath.Join(*gallery, name))
			})
		}
	}
}

type look struct {
	language, scheme string
	width, height    int64
}

func (b tab) photographAll(s *shop, l look, prefix string) {
	b.do(chromedp.EmulateViewport(l.width, l.height))
	b.preferScheme(l.scheme)
	b.open(s.url)
	b.choose(l.language)
	for i, address := range slices.Concat(addresses, []string{"message?uid=odd", "queue?name=" + longName}) {
		b.open(s.url + address)
		b.photograph(fmt.Sprintf("%s-%02d.png", prefix, i))
	}
	if s.count(engine.Search{State: engine.Dead}) > 0 {
		b.open(s.url + "dead")
		b.click("[data-action=discard]")
		b.await(`document.getElementById("confirm")`)
		b.photograph(prefix + "-confirm.png")
	}
}
