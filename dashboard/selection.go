package dashboard

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/acktable/acktable/engine"
)

// errorID stands for an error's text in an address or a form, where a browser would rewrite its line ends.
func errorID(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

// selection is what a search or an action applies to.
type selection struct {
	engine.Search
	ID   int64 // of one dead letter
	Lane string
	All  bool // means every message if nothing else is set
}

// parseSelection refuses a value that it cannot read, since ignoring it would select more.
func parseSelection(values url.Values) (s selection, err error) {
	s = selection{Lane: values.Get("lane"), All: values.Get("all") != "", Search: engine.Search{
		Queue: values.Get("queue"), TableName: values.Get("routing_key"),
		UID: values.Get("uid"), Key: values.Get("key"), Group: values.Get("group"),
		State: engine.State(values.Get("state")), Cursor: values.Get("cursor"),
	}}
	text, err := base64.RawURLEncoding.DecodeString(values.Get("error"))
	if s.Error = string(text); err != nil {
		return s, invalid(fmt.Errorf("the parameter error is not in base64: %w", err))
	}
	if values.Has("id") {
		if s.ID, err = strconv.ParseInt(values.Get("id"), 10, 64); err != nil || s.ID <= 0 {
			return s, invalid(fmt.Errorf("the id is %.40q; it must be a positive number", values.Get("id")))
		}
	}
	var badSince, badUntil error
	s.Since, badSince = parseTime(values.Get("since"))
	s.Until, badUntil = parseTime(values.Get("until"))
	return s, cmp.Or(badSince, badUntil)
}

// parseTime takes a time without a zone as UTC, which is what the form sends without the script.
func parseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		t, err := time.Parse(layout, text)
		if err == nil && t.After(time.Time{}) && t.UTC().Year() <= 9999 { // as encode can write it
			return t.UTC(), nil
		}
	}
	return time.Time{}, invalid(fmt.Errorf("%.40q is not a time; write it like 2030-01-31T15:04:05Z", text))
}

// encode is the reverse of parseSelection, for the fields that an action uses.
func (s selection) encode() string {
	values := valuesOf([]string{"lane", s.Lane, "queue", s.Queue, "routing_key", s.TableName,
		"uid", s.UID, "key", s.Key, "group", s.Group, "error", errorID(s.Error)})
	for name, t := range map[string]time.Time{"since": s.Since, "until": s.Until} {
		if !t.IsZero() {
			values.Set(name, instant(t))
		}
	}
	if s.ID != 0 {
		values.Set("id", strconv.FormatInt(s.ID, 10))
	}
	if s.All {
		values.Set("all", "1")
	}
	return values.Encode()
}

func (s selection) filter() engine.Filter {
	f := engine.Filter{Queue: s.Queue, TableName: s.TableName, UID: s.UID, Key: s.Key, Error: s.Error,
		Group: s.Group, Since: s.Since, Until: s.Until, All: s.All}
	if s.ID != 0 {
		f.IDs = []int64{s.ID}
	}
	return f
}
