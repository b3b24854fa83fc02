package dashboard

import (
	"context"
	"time"

	"github.com/acktable/acktable/engine"
)

// A group lists this many of its exact errors, and more on a page of its own.
const errorsInList, errorsOnPage = 5, 200

// group is an error group with some of its exact errors, if they differ.
type group struct {
	engine.ErrorGroup
	Exact  []engine.ErrorGroup
	Others int // dead letters with none of those
}

func groupOf(g engine.ErrorGroup, most int) group {
	if len(g.Errors) == 1 {
		return group{ErrorGroup: g}
	}
	listed := g.Errors[:min(len(g.Errors), most)]
	shown := group{ErrorGroup: g, Others: g.Count - sum(listed)}
	for _, e := range listed {
		exact := engine.ErrorGroup{Queue: g.Queue, Error: e.Error, Count: e.Count, Last: g.Last}
		shown.Exact = append(shown.Exact, exact)
	}
	return shown
}

// dead lists the error groups, or only the one that the address names.
func (d *dashboard) dead(ctx context.Context, v *view) error {
	type deadLetters struct {
		groups []engine.ErrorGroup
		more   bool
	}
	dead, err := shared(ctx, &d.snapshots, v, "dead", func(ctx context.Context) (dead deadLetters, err error) {
		dead.groups, dead.more, err = d.eng.ErrorGroups(ctx)
		return dead, err
	})
	var all, named []group
	for _, g := range v.masks.errorGroups(dead.groups) {
		all = append(all, groupOf(g, errorsInList))
		if v.Query.Get("queue") == g.Queue && v.Query.Get("error") == errorID(g.Error) {
			named = []group{groupOf(g, errorsOnPage)}
		}
	}
	if named != nil {
		all = named
	}
	v.Data = struct {
		Groups    []group
		More, One bool
	}{all, dead.more, named != nil}
	return err
}

// GroupButtons leave out the dead letters that came after the group was read.
func (v *view) GroupButtons(g engine.ErrorGroup) []*button {
	if g.Error == "" || v.Masked() { // a filter takes no error for any error
		return nil
	}
	s := selection{Search: engine.Search{Queue: g.Queue, Error: g.Error, Until: g.Last.Add(time.Microsecond)}}
	return []*button{v.ButtonFor(engine.ReplayAction, s), v.ButtonFor(engine.DiscardAction, s)}
}

// GroupLink leads to a group's dead letters or, for a viewer with masks, to all of its queue's.
func (v *view) GroupLink(g engine.ErrorGroup) string {
	if v.Masked() {
		g.Error = ""
	}
	return link("search", "state", "dead", "queue", g.Queue, "error", errorID(g.Error))
}
