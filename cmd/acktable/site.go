package main

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/acktable/acktable/ackprom"
	"github.com/acktable/acktable/dashboard"
)

const (
	defaultAddress = "127.0.0.1:8080"
	leastPassword  = 12 // bytes, beyond loopback, since nothing limits guesses
	healthPatience = 2 * time.Second
)

// site is where the dashboard, the metrics and the health check are served, and to whom.
type site struct {
	address            string
	hosts              []string // allowed on loopback besides its own names, for a proxy
	username, password string
	readOnly           bool

	local bool // the address is a loopback one
}

// checked refuses a site that would be open to the network.
func (s site) checked() (site, error) {
	host, port, err := net.SplitHostPort(s.address)
	if err != nil {
		return site{}, fmt.Errorf("the address to listen on is %q; write a host and a port, such as %s", s.address,
			defaultAddress)
	}
	if strings.EqualFold(host, "localhost") { // whatever the resolver would make of it
		s.address = net.JoinHostPort("127.0.0.1", port)
	}
	switch s.local = isLoopback(host); {
	case (s.username == "") != (s.password == ""):
		return site{}, errors.New("set both serve.username and serve.password, or neither")
	case strings.Contains(s.username, ":"):
		return site{}, errors.New("serve.username has a colon, which basic authentication cannot carry")
	case !s.local && len(s.password) < leastPassword:
		return site{}, fmt.Errorf("%q is not a loopback address, so anyone could read and change messages; "+
			"set serve.username and a serve.password of %d or more characters in the config", s.address, leastPassword)
	case len(s.hosts) > 0 && s.password == "":
		return site{}, errors.New("serve.hosts lets a proxy in; set serve.username and serve.password too")
	}
	return s, nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

func (s site) handler(t target, deliveries *ackprom.Deliveries, log *slog.Logger) (http.Handler, error) {
	access := dashboard.ReadWrite
	if s.readOnly {
		access = dashboard.ReadOnly
	}
	pages, err := dashboard.New(t.Engine,
		dashboard.Config{Authorize: func(*http.Request) dashboard.Access { return access }, Logger: log})
	if err != nil {
		return nil, err
	}
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(ackprom.NewCollector(t.Engine), deliveries, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	mux := http.NewServeMux()
	mux.Handle("/", s.authenticated(pages))
	mux.Handle("GET /metrics",
		s.authenticated(promhttp.HandlerFor(metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})))
	mux.HandleFunc("GET /healthz", t.health)
	return s.ownHostsOnly(mux), nil
}

// health is open to all, so it gives no reason.
func (t target) health(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), healthPatience)
	defer cancel()
	pool, err := t.db.DB()
	if err != nil || pool.PingContext(ctx) != nil {
		http.Error(w, "the database does not answer", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

// ownHostsOnly keeps out a web page whose name has been made to resolve to loopback.
func (s site) ownHostsOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if s.local && !isLoopback(host) &&
			!slices.ContainsFunc(s.hosts, func(own string) bool { return strings.EqualFold(own, host) }) {
			http.Error(w, "this server answers only to localhost; behind a proxy, add its name to serve.hosts",
				http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s site) authenticated(next http.Handler) http.Handler {
	if s.password == "" {
		return next
	}
	want := sha256.Sum256([]byte(s.username + ":" + s.password))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		username, password, _ := r.BasicAuth()
		if got := sha256.Sum256([]byte(username + ":" + password)); subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="acktable", charset="UTF-8"`)
			http.Error(w, "give the username and password", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
