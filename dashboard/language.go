package dashboard

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"

	bcp47 "golang.org/x/text/language"
)

type language string

const (
	english language = "en"
	chinese language = "zh-Hans"
)

// phrase is English text, and the key of its translation.
type phrase string

//go:embed zh-Hans.json
var chineseFile []byte

var chinesePhrases = sync.OnceValue(func() (phrases map[phrase]string) {
	if err := json.Unmarshal(chineseFile, &phrases); err != nil {
		panic(err)
	}
	return phrases
})

// say translates a phrase, and fills in its verbs.
func (l language) say(p phrase, args ...any) string {
	text := string(p)
	if translated, ok := chinesePhrases()[p]; ok && l == chinese {
		text = translated
	}
	if len(args) == 0 {
		return text
	}
	return fmt.Sprintf(text, args...)
}

// languageOf is the viewer's choice, or else the browser's.
func languageOf(r *http.Request) language {
	if chosen := preference(r, "language"); chosen != "" {
		return language(chosen)
	}
	accepted, _, _ := bcp47.ParseAcceptLanguage(r.Header.Get("Accept-Language"))
	for _, tag := range accepted {
		switch base, _ := tag.Base(); base.String() {
		case "zh":
			return chinese
		case "en":
			return english
		}
	}
	return english
}

const cookiePrefix = "acktable_"

var preferences = map[string][]string{
	"language": {string(english), string(chinese)},
	"theme":    {"auto", "light", "dark"},
}

func preference(r *http.Request, name string) string {
	if c, err := r.Cookie(cookiePrefix + name); err == nil && slices.Contains(preferences[name], c.Value) {
		return c.Value
	}
	return ""
}

func (d *dashboard) prefer(w http.ResponseWriter, v *view) {
	for name, choices := range preferences {
		if value := v.request.PostForm.Get(name); slices.Contains(choices, value) {
			setCookie(w, name, value, 365*24*60*60)
		}
	}
	redirect(w, v.Here)
}

// setCookie names no path, so the browser confines the cookie to the mount.
func setCookie(w http.ResponseWriter, name, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookiePrefix + name, Value: value, MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}
