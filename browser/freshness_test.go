//go:build unix

package browser

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// awaitSign waits until the sign by the heading reads so, and the page looks old or does not.
func (b tab) awaitSign(english, chinese string, old bool) {
	b.t.Helper()
	b.await(fmt.Sprintf(`document.getElementById("live").innerText.trim() == %q &&
		document.documentElement.hasAttribute("data-old") == %t`, b.say(english, chinese), old))
}

func (b tab) reassures() bool {
	return strings.Contains(b.text("document.body.innerText"), b.say("Nothing is stuck.", "没有卡住的消息。"))
}

func TestADatabaseThatHangsAndGoes(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, b tab) {
		server, err := servers.Start(t.Context(), servers.MySQL, false)
		if errors.Is(err, servers.ErrNotInstalled) && os.Getenv("ACKTABLE_TEST_ALL") != "1" {
			t.Skip(err)
		}
		require.NoError(t, err)
		t.Cleanup(server.Stop)
		address, _, err := servers.CreateDatabase(server.URL, "shop")
		require.NoError(t, err)
		s := newShopOn(t, testdb.DB{Kind: servers.MySQL, URL: address})
		b.open(s.url)
		b.awaitSign("Live", "实时", false)
		require.True(t, b.reassures())

		// It answers again before the read gives up, so that read succeeds, and is slow.
		require.NoError(t, server.Signal(syscall.SIGSTOP))
		time.Sleep(9 * time.Second)
		require.NoError(t, server.Signal(syscall.SIGCONT))
		s.publish("unheard", 1, 1)
		b.awaitText("#problems", "unheard")
		b.awaitSign("Live", "实时", false)
		_, err = s.Cancel(t.Context(), engine.Filter{All: true})
		require.NoError(t, err)
		require.Eventually(t, b.reassures, patience, 50*time.Millisecond)

		require.NoError(t, server.Signal(syscall.SIGSTOP))
		b.awaitSign("Not current", "数据已过时", true)
		assert.False(t, b.reassures())
		require.NoError(t, server.Signal(syscall.SIGCONT))
		b.awaitSign("Live", "实时", false)

		server.Kill()
		b.awaitText("h1", b.say("Database unavailable", "数据库不可用"))
		b.open(s.url)
		b.awaitSign("Not current", "数据已过时", true)
		assert.False(t, b.reassures())
	})
}

func TestSelectedTextHoldsThePageAndSaysSo(t *testing.T) {
	inBothLanguages(t, func(t *testing.T, b tab) {
		s := newShop(t)
		b.open(s.url)
		b.text(`getSelection().selectAllChildren(document.querySelector("h1"))`)
		s.publish("unheard", 1, 1)
		b.awaitSign("Held while text is selected", "选中文字期间暂停更新", true)
		assert.False(t, b.reassures())
		assert.Equal(t, b.say("Overview", "概览"), b.text("getSelection()"))

		b.text("getSelection().empty()")
		b.awaitText("#problems", "unheard")
		b.awaitSign("Live", "实时", false)
		b.click("#live")
		b.awaitSign("Updates off", "已停止更新", true)
	})
}
