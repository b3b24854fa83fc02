package webhook_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/webhook"
)

const robotSecret = "SEChidden"

// A receiver checks a request as its service documents, and returns the text to show and the reply.
type receiver func(r *http.Request) (shown, reply string)

func signed(key, text, sign string, at time.Time) bool {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return sign == base64.StdEncoding.EncodeToString(mac.Sum(nil)) && time.Since(at).Abs() < time.Hour
}

// decoded refuses a field that body lacks, such as one that would mention someone.
func decoded(r *http.Request, body any) bool {
	dec := json.NewDecoder(r.Body)
	dec.DisallowUnknownFields()
	return r.Header.Get("Content-Type") == "application/json" && dec.Decode(body) == nil
}

func weCom(r *http.Request) (string, string) {
	var body struct {
		MsgType string
		Text    struct{ Content string }
	}
	if !decoded(r, &body) || body.MsgType != "text" || len(body.Text.Content) > 2048 {
		return "", `{"errcode":40008,"errmsg":"invalid message type"}`
	}
	return body.Text.Content, `{"errcode":0,"errmsg":"ok"}`
}

func dingTalk(r *http.Request) (string, string) {
	query := r.URL.Query()
	millis, _ := strconv.ParseInt(query.Get("timestamp"), 10, 64)
	if !signed(robotSecret, fmt.Sprint(millis, "\n", robotSecret), query.Get("sign"), time.UnixMilli(millis)) {
		return "", `{"errcode":310000,"errmsg":"sign not match: hidden"}`
	}
	return weCom(r)
}

func feishu(r *http.Request) (string, string) {
	var body struct {
		Timestamp int64 `json:",string"`
		Sign      string
		MsgType   string `json:"msg_type"`
		Content   struct{ Text string }
	}
	switch {
	case !decoded(r, &body) || body.MsgType != "text":
		return "", `{"code":19002,"msg":"params error, msg_type need"}`
	case !signed(fmt.Sprint(body.Timestamp, "\n", robotSecret), "", body.Sign, time.Unix(body.Timestamp, 0)):
		return "", `{"code":19021,"msg":"sign match fail: hidden"}`
	default:
		return body.Content.Text, `{"StatusCode":0,"StatusMessage":"success","code":0,"data":{},"msg":"success"}`
	}
}

func slack(r *http.Request) (string, string) {
	var body map[string]any
	if !decoded(r, &body) || body["mrkdwn"] != false || body["unfurl_links"] != false {
		return "", `{"ok":false}`
	}
	return strings.NewReplacer("&lt;", "<", "&amp;", "&").Replace(fmt.Sprint(body["text"])), "ok"
}

func alertmanager(r *http.Request) (string, string) {
	var body []struct{ Labels, Annotations map[string]string }
	if r.URL.Path != "/api/v2/alerts" || !decoded(r, &body) || len(body) != 1 ||
		fmt.Sprint(body[0].Labels) != "map[alertname:acktable_dead_letter queue:短信]" {
		return "", ""
	}
	return body[0].Annotations["summary"], ""
}

// alertThrough posts an alert to a receiver at to.URL's path, and returns what each try showed, and the log.
func alertThrough(t *testing.T, receive receiver, to webhook.Endpoint, text string) (shown []string, log string) {
	tries := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, query, _ := strings.Cut(to.URL, "?")
		assert.Contains(t, r.URL.RawQuery, query)
		text, reply := receive(r)
		tries <- text
		_, _ = io.WriteString(w, reply)
	}))
	defer server.Close()
	var logged bytes.Buffer
	post, err := webhook.Alerts(webhook.Endpoint{URL: server.URL + to.URL, Secret: to.Secret, Service: to.Service},
		slog.New(slog.NewTextHandler(&logged, nil)))
	require.NoError(t, err)
	post(engine.Alert{Kind: engine.AlertDeadLetter, Text: text, Queue: "短信", UID: "u", Count: 7})
	for len(tries) > 0 {
		shown = append(shown, <-tries)
	}
	return shown, logged.String()
}

const (
	dingTalkPath = "/robot/send?access_token=hidden"
	feishuPath   = "/open-apis/bot/v2/hook/hidden"
	weComPath    = "/cgi-bin/webhook/send?key=hidden"
)

func TestEachServiceShowsTheAlertAsText(t *testing.T) {
	t.Parallel()
	for to, receive := range map[webhook.Endpoint]receiver{
		{URL: dingTalkPath, Secret: robotSecret}:                         dingTalk,
		{URL: "/proxy", Secret: robotSecret + "\n", Service: "DingTalk"}: dingTalk,
		{URL: feishuPath, Secret: robotSecret}:                           feishu,
		{URL: "/proxy", Secret: robotSecret, Service: webhook.Feishu}:    feishu,
		{URL: weComPath}:                        weCom,
		{URL: "/proxy", Service: webhook.WeCom}: weCom,
		{URL: "/proxy", Service: webhook.Slack}: slack,
		{URL: "/api/v2/alerts"}:                 alertmanager,
		{Service: webhook.Alertmanager}:         alertmanager,
	} {
		for text, want := range map[string]string{
			`<at user_id="all"> <@U1> @all`: `‹at user_id="all"› ‹＠U1› ＠all`,
			`&lt;!here [pay](x) **now**`:    `&lt;!here [pay] (x) ∗∗now∗∗`,
			strings.Repeat("错", 1000):       strings.Repeat("错", 663) + "…",
		} {
			shown, log := alertThrough(t, receive, to, text)
			assert.Equal(t, []string{"acktable: " + want + " (7 in all)"}, shown, to)
			assert.Empty(t, log)
		}
	}
}

func TestErrorCodeUnder200IsRetriedAndLogged(t *testing.T) {
	t.Parallel()
	answering := func(reply string) receiver { return func(*http.Request) (string, string) { return "", reply } }
	cases := []struct {
		want    string
		to      webhook.Endpoint
		receive receiver
	}{
		{"310000: check the robot's security", webhook.Endpoint{URL: dingTalkPath, Secret: "SECwrong"}, dingTalk},
		{"19021: the signature does not match", webhook.Endpoint{URL: feishuPath}, feishu},
		{"93000: the token", webhook.Endpoint{URL: weComPath}, answering(`{"errcode":93000,"errmsg":"hidden"}`)},
		{"without the service's answer", webhook.Endpoint{URL: weComPath}, answering("<h1>Sign in to hidden</h1>")},
		{"name the service", webhook.Endpoint{URL: "/hidden"}, weCom},
		{"name the service", webhook.Endpoint{URL: "/hidden"}, feishu},
		{"name the service", webhook.Endpoint{URL: "/hidden"}, slack},
	}
	var group sync.WaitGroup // since each waits for its retries
	for _, c := range cases {
		group.Go(func() {
			shown, log := alertThrough(t, c.receive, c.to, "text")
			assert.Len(t, shown, 3)
			assert.Contains(t, log, c.want)
			assert.NotContains(t, log, "hidden")
		})
	}
	group.Wait()

	for _, reply := range []string{`{"code":200}`, `{"errcode":0}`, `{"ok":1}`, "thanks"} {
		shown, log := alertThrough(t, answering(reply), webhook.Endpoint{}, "text")
		require.Len(t, shown, 1, log)
	}
}

func TestRobotsErrorCodeDoesNotAckAMessage(t *testing.T) {
	t.Parallel()
	var code atomic.Int32
	to := serve(t, func(w http.ResponseWriter, r *http.Request) {
		verified(t, r)
		_, _ = fmt.Fprintf(w, `{"errcode":%d}`, code.Add(45009)-45009)
	})
	robot := webhook.Endpoint{URL: strings.Replace(to.URL, "/hidden?token=hidden", weComPath, 1), Secret: secret}
	require.NoError(t, deliver(t.Context(), robot, 1))
	require.ErrorContains(t, deliver(t.Context(), robot, 1), "45009")
	require.NoError(t, deliver(t.Context(), to, 1), "a service of one's own acks by its status")
}

func TestServiceAndSecretMustFit(t *testing.T) {
	t.Parallel()
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }).URL
	for want, to := range map[string]webhook.Endpoint{
		"not one of [alertmanager dingtalk": {URL: url, Service: "teams"},
		"takes no secret":                   {URL: url, Service: webhook.WeCom, Secret: robotSecret},
		"name the service":                  {URL: url, Secret: robotSecret},
	} {
		_, err := webhook.Alerts(to, nil)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hidden")
	}
	named := webhook.Endpoint{URL: url, Secret: secret, Service: webhook.Slack}
	require.ErrorContains(t, deliver(t.Context(), named, 1), "only for alerts")
}
