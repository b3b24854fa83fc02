package dashboard

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/internal/each"
)

const longestUID = 64 // in characters

const (
	pageSize = 50
	// A longer body is cut to this many characters, unless the viewer asks for all of it.
	shownBody = 32_000
)

var (
	waitingStates = []engine.State{
		engine.Waiting, engine.Due, engine.Running, engine.Scheduled, engine.Retrying, engine.Blocked,
	}
	finishedStates = []engine.State{
		engine.Finished, engine.Done, engine.Duplicate, engine.Dead, engine.Expired, engine.Cancelled, engine.Discarded,
	}
)

// results is a page of messages, and the search that found them.
type results struct {
	engine.Page
	Search engine.Search
}

// Changeable reports whether a button for all that match would have anything to change.
func (r results) Changeable() bool {
	states := []engine.State{engine.Dead, engine.Waiting, engine.Retrying}
	return len(r.Messages) > 0 && slices.Contains(states, r.Search.State)
}

// firstFound returns the results of the first search that has any, or else the first one's.
func (d *dashboard) firstFound(ctx context.Context, searches ...engine.Search) (results, error) {
	for _, s := range searches {
		if page, err := d.eng.Search(ctx, s); err != nil || len(page.Messages) > 0 || len(searches) == 1 {
			return results{page, s}, err
		}
	}
	return results{Search: searches[0]}, nil
}

// readings are the searches that text in the box at the top may mean, the likelier first.
func readings(s engine.Search, text string) []engine.Search {
	byKey, byUID := s, s
	byKey.Key, byUID.UID = text, text
	switch {
	case text == "":
		return []engine.Search{s}
	case utf8.RuneCountInString(text) > longestUID:
		return []engine.Search{byKey}
	case uuid.Validate(text) == nil:
		return []engine.Search{byUID, byKey}
	}
	return []engine.Search{byKey, byUID}
}

func (d *dashboard) search(ctx context.Context, v *view) error {
	v.AsOf = time.Now()
	var (
		found results
		runs  []flow.Run
	)
	typed := strings.TrimSpace(v.Query.Get("q"))
	s, err := parseSelection(v.Query)
	if s.Limit = pageSize; err == nil {
		found, err = d.firstFound(ctx, readings(s.Search, typed)...)
	}
	if err == nil {
		runs, err = d.runsWithKey(ctx, s.Search, typed)
	}
	var mistake *refusal
	if err == nil {
		s.Search = found.Search
	} else if r := d.explain(ctx, err); r.Status == http.StatusBadRequest {
		v.status, mistake = r.Status, &r // shown under the form, where it can be corrected
	} else {
		return r
	}
	s.All, found.Messages = true, v.masks.messages(found.Messages)
	v.Data = struct {
		results
		Runs      []flow.Run
		Selection selection
		Mistake   *refusal
		States    [][]engine.State
	}{found, each.Map(runs, v.masks.run), s, mistake, [][]engine.State{waitingStates, finishedStates}}
	return nil
}

// content is what a message has in common over its queues.
type content struct {
	engine.Message
	Cut bool
}

func contentOf(m engine.Message, whole bool) content {
	if !whole && utf8.RuneCountInString(m.Body) > shownBody {
		m.Body = clip(shownBody, m.Body)
		return content{m, true}
	}
	m.Body = indent(m.Body)
	return content{m, false}
}

// trace is the rows of one uid. It has several contents if the publisher used the uid again.
type trace struct {
	engine.Page
	Contents []content
}

func (d *dashboard) message(ctx context.Context, v *view) error {
	// The key is not needed, but spares MySQL a scan for a waiting message.
	s, whole := engine.Search{UID: v.Query.Get("uid"), Key: v.Query.Get("key")}, v.Query.Get("whole") != ""
	if s.UID == "" {
		return refusal{http.StatusBadRequest, "The address lacks a parameter.", "uid"}
	}
	read := func(ctx context.Context) (trace, error) {
		page, err := d.eng.Search(ctx, s)
		page.Messages = v.masks.messages(page.Messages)
		return traceOf(page, whole), err
	}
	t, err := current(ctx, d, v, link("message", "uid", s.UID, "key", s.Key, "whole", v.Query.Get("whole")), read)
	if err == nil && len(t.Messages) == 0 {
		return refusal{http.StatusNotFound, "There is no such message. It may have been purged.", s.UID}
	}
	waits := slices.ContainsFunc(t.Messages, func(m engine.Message) bool { return m.FinishedAt.IsZero() })
	v.Data, v.Live = t, waits && !whole
	return err
}

func traceOf(page engine.Page, whole bool) trace {
	t, seen := trace{Page: page}, map[[3]string]bool{}
	for i, m := range page.Messages {
		if identity := [3]string{m.TableName, m.Key, m.Body}; !seen[identity] {
			seen[identity], t.Contents = true, append(t.Contents, contentOf(m, whole))
		}
		t.Messages[i].Body = ""
	}
	slices.SortStableFunc(t.Messages, func(a, b engine.Message) int { return strings.Compare(a.Queue, b.Queue) })
	return t
}
