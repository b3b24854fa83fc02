// Package dashboard serves web pages that show an engine's queues, messages and workflows, and let an
// operator replay, discard, cancel, retry, signal and pause.
// Everything that they need is embedded.
package dashboard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/acktable/acktable/engine"
)

// A page gives up on the database after this long.
const readTimeout = 10 * time.Second

// Access is what one request may do.
type Access int

// The levels of access. Any other value is Denied.
const (
	Denied    Access = iota
	ReadOnly         // sees everything, including bodies, unless Config.Masks hides some
	ReadWrite        // may also change messages, and pause
	Redacted         // is ReadOnly with no bodies, headers, errors or remarks
)

// Config sets up a dashboard.
type Config struct {
	// Authorize is asked about every request. It is required.
	Authorize func(*http.Request) Access
	// Masks is asked about every request that is ReadOnly or ReadWrite. If it is nil or returns nil, nothing is hidden.
	Masks func(*http.Request) *Masks
	// Logger records the start and end of each action, with the request's context. Default slog.Default().
	Logger *slog.Logger
}

type dashboard struct {
	eng           *engine.Engine
	authorize     func(*http.Request) Access
	masks         func(*http.Request) *Masks
	origins       http.CrossOriginProtection
	snapshots     snapshots
	confirmations confirmations

	samplePatience time.Duration // for reading back through history
}

// New returns the dashboard's handler. Its links are relative, so it can be mounted at the root,
// or under any path with [http.StripPrefix]. The engine need not be started.
func New(eng *engine.Engine, cfg Config) (http.Handler, error) {
	if eng == nil {
		return nil, errors.New("acktable: dashboard: the engine is nil")
	}
	if cfg.Authorize == nil {
		return nil, errors.New("acktable: dashboard: Config.Authorize is nil; " +
			"the pages show and change messages, so it must say who may use them")
	}
	d := &dashboard{eng: eng, authorize: cfg.Authorize, masks: cfg.Masks, samplePatience: 2 * time.Second}
	d.confirmations.log, d.confirmations.byID = cmp.Or(cfg.Logger, slog.Default()), map[string]*confirmation{}
	return d, nil
}

// A page fills in a view for the template of its own name.
type page func(*dashboard, context.Context, *view) error

// Every address is one segment deep, which is what lets the links be relative.
var pages = map[string]page{
	"overview":   (*dashboard).overview,
	"queues":     (*dashboard).queues,
	"queue":      (*dashboard).queue,
	"groups":     (*dashboard).groups,
	"routing":    (*dashboard).routing,
	"sample":     (*dashboard).sample,
	"search":     (*dashboard).search,
	"message":    (*dashboard).message,
	"runs":       (*dashboard).runs,
	"run":        (*dashboard).run,
	"dead":       (*dashboard).dead,
	"blocked":    (*dashboard).blocked,
	"system":     (*dashboard).system,
	"operations": (*dashboard).operations,
	"operation":  (*dashboard).operation,
}

var forms = map[string]func(*dashboard, http.ResponseWriter, *view){
	"act":    (*dashboard).act,
	"prefer": (*dashboard).prefer,
}

var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
		"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin", // no-referrer would blank the Origin of the forms
	"X-Content-Type-Options":       "nosniff",
}

func (d *dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range headers {
		w.Header().Set(name, value)
	}
	access := d.authorize(r)
	if access != ReadOnly && access != ReadWrite && access != Redacted {
		http.Error(w, languageOf(r).say("You are not allowed to see this dashboard."), http.StatusForbidden)
		return
	}
	name := cmp.Or(strings.TrimPrefix(r.URL.Path, "/"), "overview")
	v := newView(r, name, access)
	if access == Redacted {
		v.masks = &Masks{}
	} else if d.masks != nil {
		v.masks = d.masks(r)
	}
	switch reading := r.Method == http.MethodGet || r.Method == http.MethodHead; {
	case pages[name] != nil && reading:
		d.show(w, v)
	case assets[name] != nil && reading:
		serveAsset(w, r, name)
	case forms[name] != nil && r.Method == http.MethodPost:
		d.submit(w, v)
	case forms[name] != nil:
		redirect(w, "./") // the address of a refusal, opened again
	case reading:
		http.NotFound(w, r)
	default:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, http.StatusText(http.StatusMethodNotAllowed), http.StatusMethodNotAllowed)
	}
}

func (d *dashboard) show(w http.ResponseWriter, v *view) {
	asked, err := url.ParseRequestURI(v.request.RequestURI)
	if err == nil && v.request.URL.Path == "" && !strings.HasSuffix(asked.Path, "/") {
		redirect(w, "./"+path.Base(asked.EscapedPath())+"/") // or the links would lead out of the mount
		return
	}
	ctx, cancel := context.WithTimeout(v.request.Context(), readTimeout)
	defer cancel()
	if v.Masked() && v.Query.Get("error") != "" {
		v.fail(errMasked)
	} else if err := pages[v.Page](d, ctx, v); err != nil {
		v.fail(d.explain(ctx, err))
	}
	if v.status != http.StatusServiceUnavailable {
		d.addBanners(ctx, w, v)
	}
	v.render(w)
}

func (d *dashboard) submit(w http.ResponseWriter, v *view) {
	r := v.request
	r.Body = http.MaxBytesReader(w, r.Body, 64<<10)
	if d.origins.Check(r) != nil {
		v.refuse(w, refusal{http.StatusForbidden, "The request came from another site, so nothing was changed.", ""})
	} else if err := r.ParseForm(); err != nil {
		v.refuse(w, invalid(err))
	} else {
		v.Here = pageAddress(r.PostForm.Get("back"))
		forms[v.Page](d, w, v)
	}
}

// redirect leaves the address relative. [http.Redirect] would resolve it against the stripped path.
func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusSeeOther)
}

// pageAddress returns the address if it is one of the dashboard's pages, and otherwise the overview's.
func pageAddress(address string) string {
	name, query, _ := strings.Cut(address, "?")
	values, err := url.ParseQuery(query)
	if pages[name] == nil || err != nil {
		return "./"
	}
	return withQuery(name, values)
}

// refusal is an error that has a page.
type refusal struct {
	Status int
	Title  phrase
	Detail string
}

func (r refusal) Error() string { return string(r.Title) + " " + r.Detail }

func invalid(err error) refusal {
	return refusal{http.StatusBadRequest, "The request could not be carried out.", err.Error()}
}

func outage(err error) refusal {
	return refusal{http.StatusServiceUnavailable, "The database cannot be read.", err.Error()}
}

// explain tells bad input from an outage by whether the database answers a trivial question.
func (d *dashboard) explain(ctx context.Context, err error) refusal {
	if known, ok := errors.AsType[refusal](err); ok {
		return known
	}
	if _, down := d.eng.Activity(ctx, "", time.Minute); down != nil {
		return outage(err)
	}
	return invalid(err)
}
