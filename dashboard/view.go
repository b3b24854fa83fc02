package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"sync"
	"time"
)

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed assets/app.css
	styles []byte
	//go:embed assets/app.js
	script []byte
	//go:embed assets/icon.svg
	icon []byte
)

type asset struct {
	kind    string // stated, since the machine's own table of types may be wrong
	content []byte
}

var assets = map[string]*asset{
	"app.css":  {"text/css; charset=utf-8", styles},
	"app.js":   {"text/javascript; charset=utf-8", script},
	"icon.svg": {"image/svg+xml", icon},
}

// assetVersion is in the assets' addresses, so that browsers may keep them for good.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.Sum256(bytes.Join([][]byte{styles, script, icon}, nil))
	return fmt.Sprintf("%x", sum[:6])
})

func serveAsset(w http.ResponseWriter, r *http.Request, name string) {
	if r.URL.Query().Get("v") == assetVersion() { // during a deploy, another process may have made the page
		w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	}
	w.Header().Set("Content-Type", assets[name].kind)
	_, _ = w.Write(assets[name].content)
}

// templates holds each page in each language, by "language/page.html".
var templates = sync.OnceValue(func() map[string]*template.Template {
	all := map[string]*template.Template{}
	files, _ := fs.Glob(templateFiles, "templates/*.html")
	for _, l := range []language{english, chinese} {
		shared := template.New("layout.html").Funcs(l.functions())
		template.Must(shared.ParseFS(templateFiles, "templates/layout.html", "templates/parts/*.html"))
		for _, file := range files {
			page := template.Must(template.Must(shared.Clone()).ParseFS(templateFiles, file))
			all[path.Join(string(l), path.Base(file))] = page
		}
	}
	return all
})

// view is what a template is given.
type view struct {
	request *http.Request
	status  int
	masks   *Masks // nil if the viewer sees everything

	Page     string
	Query    url.Values
	Here     string // where its forms come back to
	Language language
	Theme    string
	Writable bool

	Live    bool       // the script keeps it up to date
	AsOf    time.Time  // when the reading of its oldest data began
	Outcome *operation // of the action that led here
	Running []operation
	Data    any // the page's own type
}

func newView(r *http.Request, name string, access Access) *view {
	query := r.URL.Query()
	return &view{request: r, status: http.StatusOK, Page: name, Query: query, Here: withQuery(name, query),
		Language: languageOf(r), Theme: preference(r, "theme"), Writable: access == ReadWrite}
}

// refreshing reports whether the script sent the request, and not a person.
func (v *view) refreshing() bool { return v.request.Header.Get("Acktable-Refresh") != "" }

// LiveFor is for how many more milliseconds the page's data counts as current. The script counts them down,
// since the browser's clock may differ.
func (v *view) LiveFor() int64 {
	if v.AsOf.IsZero() {
		return 0
	}
	return max(liveFor-time.Since(v.AsOf), 0).Milliseconds()
}

// Masked reports whether the viewer has masks, and so cannot select by error.
func (v *view) Masked() bool { return v.masks != nil }

func (v *view) fail(r refusal) {
	if r.Status == http.StatusServiceUnavailable { // so the words are the database's
		r.Detail = v.masks.fault(r.Detail)
	}
	v.Page, v.status, v.Data, v.AsOf = "error", r.Status, r, time.Time{}
	v.Live = r.Status == http.StatusServiceUnavailable && v.request.Method != http.MethodPost
}

func (v *view) refuse(w http.ResponseWriter, r refusal) {
	v.fail(r)
	v.render(w)
}

func (v *view) render(w http.ResponseWriter) {
	var html bytes.Buffer
	if err := templates()[path.Join(string(v.Language), v.Page+".html")].Execute(&html, v); err != nil {
		http.Error(w, "acktable: dashboard: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(v.status)
	_, _ = html.WriteTo(w)
}

// With is this page's address with one parameter changed, or removed if the value is empty.
func (v *view) With(name, value string) string {
	query := v.request.URL.Query()
	query.Del("cursor")
	if query.Del(name); value != "" {
		query.Set(name, value)
	}
	return withQuery(v.Page, query)
}

// link is the address of a page, with those of the parameters that have a value.
func link(page string, namesAndValues ...string) string {
	return withQuery(page, valuesOf(namesAndValues))
}

func valuesOf(namesAndValues []string) url.Values {
	values := url.Values{}
	for i := 0; i+1 < len(namesAndValues); i += 2 {
		if namesAndValues[i+1] != "" {
			values.Set(namesAndValues[i], namesAndValues[i+1])
		}
	}
	return values
}

func withQuery(page string, query url.Values) string {
	return (&url.URL{Path: page, RawQuery: query.Encode()}).String()
}
