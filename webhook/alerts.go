package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/acktable/acktable/engine"
)

// Together these keep one alert under the minute after which another node would send it too.
const (
	alertTries       = 3
	alertTimeout     = 10 * time.Second
	longestAlertWait = 10 * time.Second
)

// Alerts returns a function for [engine.Config].OnAlert that posts each alert in the form of the
// endpoint's [Service]. It tries three times, for 10 s each, and then logs the failure to log, or
// else to slog.Default(). The secret is optional.
func Alerts(to Endpoint, log *slog.Logger) (func(engine.Alert), error) {
	s, err := newSender(to)
	if err != nil {
		return nil, fmt.Errorf("acktable: alerts: %w", err)
	}
	pace := &pacer{perMinute: s.perMinute}
	return func(a engine.Alert) {
		if err := s.postAlert(a, pace); err != nil {
			cmp.Or(log, slog.Default()).Error("could not post an alert", "kind", a.Kind, "error", err)
		}
	}, nil
}

func (s *sender) postAlert(a engine.Alert, pace *pacer) error {
	a.Text = alertText(a)
	body, err := json.Marshal(s.alert(a, s.secret))
	if err != nil {
		return err
	}
	id := rand.Text()
	for try := 1; ; try++ {
		pace.wait()
		ctx, cancel := context.WithTimeout(context.Background(), alertTimeout)
		reply, err := s.post(ctx, id, http.Header{}, body)
		cancel()
		if err = cmp.Or(err, s.hiddenRefusal(reply)); err == nil || try == alertTries {
			return err
		}
		wait := leastWait(try)
		if refused, ok := errors.AsType[*refusal](err); ok {
			wait = min(max(wait, refused.wait), longestAlertWait)
		}
		time.Sleep(wait)
	}
}

// hiddenRefusal finds the answer of a chat service behind a proxy that nobody has named.
func (s *sender) hiddenRefusal(reply []byte) error {
	var answer struct {
		Errcode, Code int
		OK            any
	}
	_ = json.Unmarshal(reply, &answer)
	const feishuNoType = 19002
	failed := answer.Errcode != 0 && answer.Errcode != http.StatusOK || answer.Code == feishuNoType
	if failed || answer.OK == false {
		return &refusal{host: s.url.Host, status: http.StatusOK,
			objection: "with an error in its body; if a chat service is behind that URL, name the service"}
	}
	return nil
}

// Chat services read these as mentions, links and emphasis even in plain text.
var noMarkup = strings.NewReplacer("<", "‹", ">", "›", "@", "＠", "](", "] (", "**", "∗∗")

// alertText fits in the 2,048 bytes that WeCom takes, which is the least of all services.
func alertText(a engine.Alert) string {
	const mostBytes = 2000
	text := "acktable: " + noMarkup.Replace(strings.ToValidUTF8(a.Text, "\uFFFD"))
	if len(text) > mostBytes {
		text = strings.ToValidUTF8(text[:mostBytes], "") + "…"
	}
	if a.Kind == engine.AlertDeadLetter {
		text += fmt.Sprintf(" (%d in all)", a.Count)
	}
	return text
}

// pacer keeps within a limit on messages, past which DingTalk mutes a robot for ten minutes. Half of
// a minute's may go at once, and the rest are spaced, so that no alert waits long.
type pacer struct {
	perMinute int // zero for no limit

	mu     sync.Mutex
	paidAt time.Time // when those sent so far would have gone, had all been spaced
}

func (p *pacer) wait() {
	if p.perMinute == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	space := 2 * time.Minute / time.Duration(p.perMinute)
	owed := max(time.Until(p.paidAt), 0) + space
	p.paidAt = time.Now().Add(owed)
	time.Sleep(owed - time.Minute)
}
