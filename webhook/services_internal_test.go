package webhook

import (
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// It only parses, and sends nothing.
func TestServiceIsRecognisedFromItsURL(t *testing.T) {
	for address, want := range map[string]Service{
		"https://oapi.dingtalk.com/robot/send?access_token=t":    DingTalk,
		"https://open.feishu.cn/open-apis/bot/v2/hook/t":         Feishu,
		"https://open.larksuite.com/open-apis/bot/v2/hook/t":     Feishu,
		"https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=t": WeCom,
		"https://Hooks.Slack.com:443/services/T0/B0/t":           Slack,
		"http://monitoring.test/alertmanager/api/v2/alerts":      Alertmanager,
		"https://hooks.slack.com/triggers/T0/1/t":                JSON, // a workflow takes fields by name
		"https://shop.test/services/alerts?next=/robot/send":     JSON,
	} {
		u, err := url.Parse(address)
		require.NoError(t, err)
		require.Equal(t, want, recognise(u), address)
	}
}

func TestPacerKeepsEveryMinuteWithinTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pace := &pacer{perMinute: 20}
		var sent []time.Time
		for i := range 100 {
			if i == 50 {
				time.Sleep(time.Hour)
			}
			asked := time.Now()
			pace.wait()
			sent = append(sent, time.Now())
			require.LessOrEqual(t, time.Since(asked), 6*time.Second)
			require.Equal(t, i%50 < 10, time.Since(asked) == 0, i)
			if i >= 20 {
				require.Greater(t, time.Since(sent[i-20]), time.Minute)
			}
		}
	})
}
