package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/acktable/acktable/engine"
)

const (
	mostRoutes = 500
	// The height in pixels of a box on the map with its gap, as in app.css.
	rowHeight = 40
)

// route is one routing key's part of the map.
type route struct {
	engine.RouteStats
	Consumers         []queueRow
	Height            int
	ToLanes, ToQueues string // SVG paths
}

// Unconsumed reports whether no running process takes its messages.
func (r route) Unconsumed() bool {
	return !slices.ContainsFunc(r.Consumers, func(q queueRow) bool { return q.Nodes > 0 })
}

func (r route) urgency() int {
	return slices.Index([]bool{len(r.Queues) == 0, r.Unconsumed(), true}, true)
}

func (d *dashboard) routing(ctx context.Context, v *view) error {
	stats, err := d.stats(ctx, v)
	v.Live = false // a refresh would take away the samples that are open
	queues := map[string]queueRow{}
	for _, q := range queueRows(stats) {
		queues[q.Name] = q
	}
	var routes []route
	for _, s := range stats.Routes {
		if !mentions(v.Query.Get("filter"), slices.Concat([]string{s.TableName}, s.Lanes, s.Queues)...) {
			continue
		}
		r, ends := route{RouteStats: s}, max(len(s.Queues), 1)
		for _, name := range s.Queues {
			r.Consumers = append(r.Consumers, queues[name])
		}
		r.Height = rowHeight * max(len(s.Lanes), ends)
		r.ToLanes, r.ToQueues = wires(1, len(s.Lanes), r.Height), wires(len(s.Lanes), ends, r.Height)
		routes = append(routes, r)
	}
	slices.SortStableFunc(routes, func(a, b route) int { return cmp.Compare(a.urgency(), b.urgency()) })
	v.Data = struct {
		Routes []route
		Cut    bool
	}{routes[:min(len(routes), mostRoutes)], len(routes) > mostRoutes}
	return err
}

// wires joins each box of one column to each of the next. Both are centred in the height.
func wires(left, right, height int) (path string) {
	middle := func(i, of int) int { return (height + (2*i+1-of)*rowHeight) / 2 }
	for i := range left {
		for j := range right {
			path += fmt.Sprintf("M0 %[1]dC50 %[1]d 50 %[2]d 100 %[2]d", middle(i, left), middle(j, right))
		}
	}
	return path
}

// sampled is a message of a routing key, or else where the search for one ended.
type sampled struct {
	Found   *content
	Next    string // empty if it read all the history
	Reached time.Time
}

// sample finds a recent message of a routing key: one that finished lately, or else one that
// waits, or else an older one.
func (d *dashboard) sample(ctx context.Context, v *view) error {
	tableName := v.Query.Get("routing_key")
	if tableName == "" {
		return refusal{http.StatusBadRequest, "The address lacks a parameter.", "routing_key"}
	}
	start, finished := time.Now(), engine.Search{TableName: tableName, State: engine.Finished, Limit: 1}
	page, err := d.eng.Search(ctx, finished)
	if finished.Cursor = page.Next; err == nil && len(page.Messages) == 0 {
		page, err = d.eng.Search(ctx, engine.Search{TableName: tableName, State: engine.Waiting, Limit: 1})
	}
	for err == nil && len(page.Messages) == 0 && finished.Cursor != "" && time.Since(start) < d.samplePatience {
		page, err = d.eng.Search(ctx, finished)
		finished.Cursor = page.Next
	}
	var s sampled
	if len(page.Messages) > 0 {
		s.Found = new(contentOf(v.masks.message(page.Messages[0]), false))
	} else if err == nil && finished.Cursor != "" {
		finished.TableName = "" // the next row of any routing key tells the cursor's time
		if page, err = d.eng.Search(ctx, finished); len(page.Messages) > 0 {
			s.Next, s.Reached = finished.Cursor, page.Messages[0].FinishedAt
		}
	}
	v.Data = s
	return err
}
