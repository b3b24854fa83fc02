// Package webhook delivers messages and alerts by HTTP POST, so that a service in any
// language can consume a queue. Requests are signed as Standard Webhooks specifies, and
// alerts also go to chat services and Alertmanager.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/acktable/acktable/internal/each"
)

const (
	minKeyBytes    = 24
	maxReplyBytes  = 64 << 10 // of the headers, and again of the body
	replyBodyWait  = time.Second
	connectTimeout = 10 * time.Second
	idleConns      = 256
	idleTimeout    = time.Minute
	longestWait    = 24 * time.Hour

	secretAdvice = `use "whsec_" followed by the output of: openssl rand -base64 32`
)

// Endpoint is where requests go.
type Endpoint struct {
	// URL is http or https. A user and password in it are sent as basic authentication.
	// Errors name only its host.
	URL string
	// Secret signs each request. It is "whsec_" and then at least 24 bytes in base64, or for
	// alerts to DingTalk and Feishu the robot's own.
	Secret string
	// OldSecret signs each request too, so that the receiver can change over to Secret at any time.
	OldSecret string
	// Service is what receives alerts. By default it is recognised from the URL, so name it
	// where a proxy hides that.
	Service Service
}

// sender posts to one endpoint. It has no http.Client, which would follow redirects
// and quote the URL in its errors.
type sender struct {
	protocol
	url       *url.URL
	secret    string   // the service's own
	keys      [][]byte // for Standard Webhooks, the newest first
	transport *http.Transport
}

func newSender(to Endpoint) (*sender, error) {
	u, err := url.Parse(to.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("the webhook's URL is not valid; it must be like https://host/path")
	}
	p, known := protocols[Service(strings.ToLower(string(cmp.Or(to.Service, recognise(u)))))]
	if !known {
		return nil, fmt.Errorf("the webhook's service is not one of %s", slices.Sorted(maps.Keys(protocols)))
	}
	if strings.EqualFold(string(to.Service), string(Alertmanager)) && strings.Trim(u.Path, "/") == "" {
		u.Path = alertmanagerPath
	}
	s := &sender{protocol: p, url: u, transport: newTransport()}
	if to.OldSecret != "" && (to.Secret == "" || p.ownSecret) {
		return nil, errors.New("the webhook has an old secret, which goes only with a new one that starts with whsec_")
	}
	if p.ownSecret {
		s.secret = strings.TrimSpace(to.Secret)
		return s, nil
	}
	for i, secret := range []string{to.Secret, to.OldSecret} {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		switch {
		case secret == "":
		case err == nil && len(key) >= minKeyBytes:
			s.keys = append(s.keys, key)
		case p.address != nil:
			return nil, errors.New("the webhook's service takes no secret; leave it out")
		default:
			return nil, fmt.Errorf("the webhook's %s is not %d or more bytes in base64; %s "+
				"(or if it is a chat robot's, name the service)",
				[]string{"secret", "old secret"}[i], minKeyBytes, secretAdvice)
		}
	}
	return s, nil
}

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxIdleConnsPerHost:    idleConns,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxReplyBytes,
	}
}

// quoted matches where net/http repeats a malformed reply, which may echo the request.
var quoted = regexp.MustCompile(`(?s)".*"`)

// source matches a connection's own address, which would make every error a different one.
var source = regexp.MustCompile(`((?:tcp|udp)[46]? )\S+->`)

// post returns the body of a reply that accepts the request, and a *refusal for any other.
func (s *sender) post(ctx context.Context, id string, header http.Header, body []byte) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url.String(), bytes.NewReader(body))
	var reply *http.Response
	if err == nil {
		req.Header = header
		s.describe(req, id, body)
		reply, err = s.transport.RoundTrip(req)
	}
	if err != nil {
		text := source.ReplaceAllString(err.Error(), "$1")
		return nil, fmt.Errorf("POST to %s: %s", s.url.Host, quoted.ReplaceAllLiteralString(text, `"..."`))
	}
	if s.codeFields == nil { // so the status has decided
		defer time.AfterFunc(replyBodyWait, cancel).Stop()
	}
	answer, _ := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes))
	_ = reply.Body.Close()
	refused := &refusal{host: s.url.Host, status: reply.StatusCode, wait: retryAfter(reply.Header)}
	if reply.StatusCode/100 == 2 {
		if refused.objection = s.objection(answer); refused.objection == "" {
			return answer, nil
		}
	}
	return nil, refused
}

// describe adds the headers that every request has, and the signature.
func (s *sender) describe(req *http.Request, id string, body []byte) {
	id = strings.ReplaceAll(escape(id), ".", "%2E") // a dot separates the signed parts
	now := strconv.FormatInt(time.Now().Unix(), 10)
	req.Header.Set("User-Agent", "acktable")
	req.Header.Set("Idempotency-Key", id)
	req.Header.Set("Webhook-Id", id)
	req.Header.Set("Webhook-Timestamp", now)
	req.Header.Set("Content-Type", "text/plain; charset=utf-8")
	if json.Valid(body) {
		req.Header.Set("Content-Type", "application/json")
	}
	if user := s.url.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	if len(s.keys) > 0 {
		sign := func(key []byte) string { return "v1," + signature(key, []byte(id+"."+now+"."), body) }
		req.Header.Set("Webhook-Signature", strings.Join(each.Map(s.keys, sign), " "))
	}
	if s.signQuery != nil && s.secret != "" {
		query := req.URL.Query()
		s.signQuery(query, s.secret)
		req.URL.RawQuery = query.Encode()
	}
}

// escape percent-encodes text so that form decoders and URI decoders both restore it.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// refusal is a reply that does not accept the request. It keeps none of the reply's text, which may
// echo the URL or the payload.
type refusal struct {
	host      string
	status    int
	wait      time.Duration // zero if it asked for none
	objection string        // of a 2xx
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("POST to %s: %d %s %s", r.host, r.status, http.StatusText(r.status), r.objection)
	text = strings.TrimSpace(text)
	if r.status/100 == 3 {
		text += "; redirects are not followed, so configure the final URL"
	}
	return text
}

// retryAfter measures a date against the reply's own, since the two clocks may differ.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longestWait)
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(at.Sub(now), 0), longestWait)
}
