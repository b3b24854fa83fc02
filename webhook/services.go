package webhook

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/acktable/acktable/engine"
)

// Service is what receives alerts. It decides their JSON, their signature and what counts as delivered.
type Service string

// The services.
const (
	JSON         Service = "json" // a service of your own
	DingTalk     Service = "dingtalk"
	Feishu       Service = "feishu" // and Lark
	WeCom        Service = "wecom"
	Slack        Service = "slack"
	Alertmanager Service = "alertmanager"
)

// protocol is how to talk to a service.
type protocol struct {
	// address matches the host and path of its URLs. A path alone finds private installations too.
	address *regexp.Regexp
	alert   func(a engine.Alert, secret string) any
	// ownSecret says that the service issues the secret and defines the signature.
	ownSecret bool
	signQuery func(query url.Values, secret string)
	// codeFields are where a reply with 200 has a code, which is zero for success.
	codeFields []string
	causes     map[int]string // of the codes, since a reply's own words may echo the token
	perMinute  int            // the most messages that it takes
}

const (
	alertmanagerPath = "/api/v2/alerts"

	badToken = "the token in the URL is not valid"
	tooMany  = "the robot has sent too many messages"
)

var protocols = map[Service]protocol{
	JSON: {alert: ownAlert},
	DingTalk: {
		address: regexp.MustCompile(`/robot/send$`),
		alert:   robotAlert, ownSecret: true, signQuery: signForDingTalk,
		codeFields: []string{"errcode"}, perMinute: 20,
		causes: map[int]string{
			310000: "check the robot's security settings: its secret and this host's clock, " +
				`its IP addresses, or its keywords, which can include "acktable"`,
			300001: badToken, 300005: badToken, 130101: tooMany, 410100: tooMany,
		},
	},
	Feishu: {
		address: regexp.MustCompile(`/open-apis/bot/v2/hook/`),
		alert:   feishuAlert, ownSecret: true,
		codeFields: []string{"code", "StatusCode"}, perMinute: 100,
		causes: map[int]string{
			19021: "the signature does not match; check the secret and this host's clock",
			19022: "the robot does not allow this IP address",
			19024: `the text has none of the robot's keywords; add "acktable" to them`,
			19001: badToken, 11232: tooMany,
		},
	},
	WeCom: {
		address:    regexp.MustCompile(`/cgi-bin/webhook/send$`),
		alert:      robotAlert,
		codeFields: []string{"errcode"}, perMinute: 20,
		causes: map[int]string{93000: badToken, 45009: tooMany},
	},
	Slack:        {address: regexp.MustCompile(`^hooks\.slack(-gov)?\.com/services/`), alert: slackAlert},
	Alertmanager: {address: regexp.MustCompile(alertmanagerPath + `$`), alert: alertmanagerAlert},
}

func recognise(u *url.URL) Service {
	for service, p := range protocols {
		if p.address != nil && p.address.MatchString(strings.ToLower(u.Hostname())+u.Path) {
			return service
		}
	}
	return JSON
}

// objection returns why the body of a 2xx is a refusal, or "" if it is none.
func (p protocol) objection(reply []byte) string {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(reply, &fields)
	for _, name := range p.codeFields {
		switch code, err := strconv.Atoi(strings.Trim(string(fields[name]), `"`)); {
		case err != nil:
		case code == 0:
			return ""
		default:
			return fmt.Sprintf("with the error code %d: %s", code, cmp.Or(p.causes[code], "see the service's manual"))
		}
	}
	if p.codeFields != nil {
		return "without the service's answer; check the URL, and any proxy"
	}
	return ""
}

type object = map[string]any

func ownAlert(a engine.Alert, _ string) any {
	return struct {
		Text      string           `json:"text"`
		Kind      engine.AlertKind `json:"kind"`
		Queue     string           `json:"queue,omitempty"`
		TableName string           `json:"table_name,omitempty"`
		Lane      string           `json:"lane,omitempty"`
		Group     string           `json:"group,omitempty"`
		UID       string           `json:"uid,omitempty"`
		Count     int              `json:"count,omitempty"`
	}{a.Text, a.Kind, a.Queue, a.TableName, a.Lane, a.Group, a.UID, a.Count}
}

func robotAlert(a engine.Alert, _ string) any {
	return object{"msgtype": "text", "text": object{"content": a.Text}}
}

// signForDingTalk signs the time in milliseconds and the secret, with the secret as the key.
func signForDingTalk(query url.Values, secret string) {
	now := strconv.FormatInt(time.Now().UnixMilli(), 10)
	query.Set("timestamp", now)
	query.Set("sign", signature([]byte(secret), []byte(now+"\n"+secret)))
}

// feishuAlert signs nothing, with the time in seconds and the secret as the key.
func feishuAlert(a engine.Alert, secret string) any {
	body := object{"msg_type": "text", "content": object{"text": a.Text}}
	if secret != "" {
		now := strconv.FormatInt(time.Now().Unix(), 10)
		body["timestamp"], body["sign"] = now, signature([]byte(now+"\n"+secret))
	}
	return body
}

func slackAlert(a engine.Alert, _ string) any {
	return object{
		"text": strings.ReplaceAll(a.Text, "&", "&amp;"), "mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
	}
}

// alertmanagerAlert has as labels only what makes alerts repeats of each other. Alertmanager resolves it when
// the repeats stop, or at a recovery, which is the end of the alert that the queue fails.
func alertmanagerAlert(a engine.Alert, _ string) any {
	labels := object{"alertname": "acktable_" + a.Kind}
	about := map[string]string{"queue": a.Queue, "table_name": a.TableName, "lane": a.Lane, "group": a.Group}
	for name, value := range about {
		if value != "" {
			labels[name] = value
		}
	}
	annotations := object{"summary": a.Text}
	if a.UID != "" {
		annotations["uid"] = a.UID
	}
	alert := object{"labels": labels, "annotations": annotations}
	if a.Kind == engine.AlertRecovered {
		labels["alertname"], alert["endsAt"] = "acktable_"+engine.AlertFailing, time.Now().UTC()
	}
	return []object{alert}
}

// signature is HMAC-SHA256 in base64.
func signature(key []byte, parts ...[]byte) string {
	mac := hmac.New(sha256.New, key)
	for _, part := range parts {
		mac.Write(part)
	}
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
