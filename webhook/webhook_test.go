package webhook_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/acktest"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/webhook"
)

const secret = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="

// serve starts a server, and returns an endpoint whose URL has things to hide.
func serve(t *testing.T, fn http.HandlerFunc) webhook.Endpoint {
	server := httptest.NewServer(fn)
	t.Cleanup(server.Close)
	return webhook.Endpoint{URL: "http://app:hidden@" + server.Listener.Addr().String() + "/hidden?token=hidden",
		Secret: secret}
}

func deliver(ctx context.Context, to webhook.Endpoint, attempt int) error {
	return webhook.Handler("q", "k", to).Handle(ctx, &handlers.Message{UID: "u", Body: []byte("{}"), Attempt: attempt})
}

type request struct {
	*http.Request
	body string
}

// verified checks the signature with the reference library.
func verified(t *testing.T, r *http.Request) request {
	body, err := io.ReadAll(r.Body)
	assert.NoError(t, err)
	verifier, err := standard.NewWebhook(secret)
	assert.NoError(t, err)
	assert.NoError(t, verifier.Verify(body, r.Header))
	return request{r, string(body)}
}

func TestMessageIsPostedUntilItIsAccepted(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		const odd = " 订单 a+b%.\r\nX-Other: 1 "
		requests := make(chan request, 10)
		to := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if requests <- verified(t, r); r.Header.Get("Acktable-Attempt") == "1" {
				w.Header().Set("Retry-After", "600")
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
		kit := acktest.New(t, db.Open(t), engine.Config{})
		require.NoError(t, kit.Register(webhook.Handler("积分", "order paid", to)))
		_, err := kit.Publish(t.Context(), engine.Raw("order paid", `{"n": 9007199254740993}`), engine.WithKey(odd),
			engine.WithUID(odd))
		require.NoError(t, err)

		require.Error(t, kit.Run()[0].Err)
		kit.Advance(5 * time.Minute)
		require.Empty(t, kit.Run())
		kit.Advance(5 * time.Minute)
		require.NoError(t, kit.Run()[0].Err)

		for _, attempt := range []string{"1", "2"} {
			r := <-requests
			require.Contains(t, r.body, `"n": 9007199254740993`)
			require.Equal(t, "POST /hidden?token=hidden", r.Method+" "+r.RequestURI)
			user, password, _ := r.BasicAuth()
			require.Equal(t, "app:hidden", user+":"+password)
			for name, want := range map[string]string{
				"Idempotency-Key": odd, "Webhook-Id": odd, "Acktable-Key": odd, "Acktable-Queue": "积分",
				"Acktable-Table-Name": "order paid", "Acktable-Attempt": attempt, "Content-Type": "application/json",
				"X-Other": "",
			} {
				for _, decode := range []func(string) (string, error){url.QueryUnescape, url.PathUnescape} {
					got, err := decode(r.Header.Get(name))
					require.NoError(t, err)
					require.Equal(t, want, got, name)
				}
			}
		}
	})
}

func TestReplyDecidesTheOutcome(t *testing.T) {
	t.Parallel()
	const later, after = handlers.ActionRetryLater, handlers.ActionRetryAfter
	for _, c := range []struct {
		status, attempt int
		retryAfter      string
		action          handlers.Action
		delay           time.Duration
	}{
		{500, 1, "", "", 0},
		{502, 1, "", later, 0},
		{504, 1, "", later, 0},
		{400, 1, "", later, 0},
		{307, 1, "", later, 0},
		{429, 1, "90", after, 90 * time.Second},
		{429, 7, "1", after, 64 * time.Second},
		{429, 1000, "1", after, 24 * time.Hour},
		{503, 1, "99999999999999999999999", after, 24 * time.Hour},
		{503, 1, "Mon, 01 Jan 2001 00:05:00 GMT", after, 5 * time.Minute},
		{503, 1, "Sun, 31 Dec 2000 00:00:00 GMT", "", 0},
		{503, 1, "-5", "", 0},
		{503, 1, "soon", "", 0},
	} {
		var requests atomic.Int32
		err := deliver(t.Context(), serve(t, func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			w.Header().Set("Date", "Mon, 01 Jan 2001 00:00:00 GMT")
			w.Header().Set("Location", "/hidden/elsewhere")
			w.Header().Set("Retry-After", c.retryAfter)
			http.Error(w, r.RequestURI, c.status)
		}), c.attempt)
		require.ErrorContains(t, err, fmt.Sprint(c.status, " "))
		require.NotContains(t, err.Error(), "hidden")
		got := &handlers.Outcome{}
		errors.As(err, &got)
		require.Equal(t, []any{c.action, c.delay, int32(1)}, []any{got.Action, got.Delay, requests.Load()}, c)
	}
}

func TestBrokenServerRevealsNothing(t *testing.T) {
	t.Parallel()
	for want, fn := range map[string]http.HandlerFunc{
		"EOF": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"malformed": func(w http.ResponseWriter, r *http.Request) {
			conn, _, err := http.NewResponseController(w).Hijack()
			assert.NoError(t, err)
			_, _ = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\n\r\n", r.RequestURI)
			_ = conn.Close()
		},
		"exceeded 65536": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X", strings.Repeat("hidden", 20_000))
		},
	} {
		err := deliver(t.Context(), serve(t, fn), 1)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hidden")
	}

	ctx, cancel := context.WithCancel(t.Context())
	require.ErrorContains(t, deliver(ctx, serve(t, func(_ http.ResponseWriter, r *http.Request) {
		verified(t, r)
		cancel()
		<-r.Context().Done()
	}), 1), "canceled")
}

func TestEndlessReplyStillAcks(t *testing.T) {
	t.Parallel()
	for _, chunk := range []int{0, 4096} {
		require.NoError(t, deliver(t.Context(), serve(t, func(w http.ResponseWriter, r *http.Request) {
			verified(t, r)
			for ; r.Context().Err() == nil; time.Sleep(time.Millisecond) {
				_, _ = w.Write(make([]byte, chunk))
				_ = http.NewResponseController(w).Flush()
			}
		}), 1))
	}
}

func TestWorkersReuseTheirConnections(t *testing.T) {
	t.Parallel()
	const workers = 32
	var (
		conns   atomic.Int32
		arrived sync.WaitGroup
	)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		arrived.Done()
		arrived.Wait()
		_, _ = io.WriteString(w, "thanks")
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			conns.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	h := webhook.Handler("q", "k", webhook.Endpoint{URL: server.URL, Secret: secret})
	for range 5 {
		var group sync.WaitGroup
		arrived.Add(workers)
		for range workers {
			group.Go(func() { assert.NoError(t, h.Handle(t.Context(), &handlers.Message{UID: "u"})) })
		}
		group.Wait()
	}
	require.EqualValues(t, workers, conns.Load())
}

func TestBadEndpointIsRefusedAtRegister(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		eng, err := engine.New(db.Open(t), engine.Config{})
		require.NoError(t, err)
		good := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }).URL
		for to, want := range map[webhook.Endpoint]string{
			{URL: good}:                             "no secret",
			{URL: good, Secret: "hidden words"}:     "base64",
			{URL: good, Secret: "whsec_hiddenAA"}:   "24 or more",
			{URL: good, Secret: "whsec_"}:           "24 or more",
			{Secret: secret}:                        "URL",
			{URL: "ftp" + good[4:], Secret: secret}: "URL",
			{URL: good + "\n", Secret: secret}:      "URL",
			{URL: "http:///hidden", Secret: secret}: "URL",
		} {
			err := eng.Register(webhook.Handler("q", "k", to))
			require.ErrorContains(t, err, want)
			require.NotContains(t, err.Error(), "hidden")
		}
		_, err = webhook.Alerts(webhook.Endpoint{}, nil)
		require.ErrorContains(t, err, "URL")
	}, testdb.SQLite)
}

func TestAlertIsRetriedUnderOneID(t *testing.T) {
	t.Parallel()
	requests := make(chan request, 10)
	post, err := webhook.Alerts(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests <- verified(t, r); len(requests) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
	}), nil)
	require.NoError(t, err)
	post(engine.Alert{Kind: engine.AlertDeadLetter, Text: "no <!channel>", Queue: "sms", UID: "u", Count: 7})

	require.Len(t, requests, 2)
	first, second := <-requests, <-requests
	require.Equal(t, first.Header.Get("Webhook-Id"), second.Header.Get("Webhook-Id"))
	require.JSONEq(t, `{"text": "acktable: no ‹!channel› (7 in all)", "kind": "dead_letter",
		"queue": "sms", "uid": "u", "count": 7}`, second.body)
}

func TestAlertThatCannotBePostedIsLogged(t *testing.T) {
	t.Parallel()
	var (
		log   bytes.Buffer
		tries atomic.Int32
	)
	to := serve(t, func(w http.ResponseWriter, r *http.Request) {
		tries.Add(1)
		assert.Empty(t, r.Header.Get("Webhook-Signature"))
		w.WriteHeader(http.StatusInternalServerError)
	})
	post, err := webhook.Alerts(webhook.Endpoint{URL: to.URL}, slog.New(slog.NewTextHandler(&log, nil)))
	require.NoError(t, err)
	post(engine.Alert{Kind: engine.AlertStuck})

	require.EqualValues(t, 3, tries.Load())
	require.Contains(t, log.String(), "500 Internal Server Error")
	require.NotContains(t, log.String(), "hidden")
}

func TestResetsHaveOneError(t *testing.T) {
	to := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			assert.NoError(t, errors.Join(conn.(*net.TCPConn).SetLinger(0), conn.Close()))
		}
	})
	first := deliver(t.Context(), to, 1)
	require.ErrorContains(t, first, "reset")
	require.EqualError(t, deliver(t.Context(), to, 1), first.Error())
}
