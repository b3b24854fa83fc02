package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

// search reads every page.
func (r *rig) search(s engine.Search) (all []engine.Message) {
	r.Helper()
	for {
		page, err := r.pub.Search(r.Context(), s)
		require.NoError(r, err)
		if all, s.Cursor = append(all, page.Messages...), page.Next; page.Next == "" {
			return all
		}
	}
}

func states(messages []engine.Message) (states []string) {
	for _, m := range messages {
		states = append(states, m.Queue+" "+string(m.State))
	}
	return states
}

func TestSearchShowsEachQueuesState(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		r.start(ordered("ledger"), on("points", succeed), on("sms", returning(handlers.RetryAfter(time.Hour, errBoom))),
			on("mail", returning(handlers.Reject(errBoom))), on("ledger", in.then(r.gate().wait)))
		first := r.publish(OrderPaid{}, engine.WithKey("A1"))
		r.publish(OrderPaid{}, engine.WithKey("A1"))
		later := r.publish(OrderPaid{}, engine.WithDelay(time.Hour))
		unrouted := r.publish(Receipt{}, engine.WithKey("A1"))
		r.awaitCount(4, "ack_history")
		r.awaitCount(2, "ack_message WHERE attempts = 1")
		r.awaitDeliveries(&in, 1)

		for want, s := range map[string]engine.Search{
			"[ledger running sms retrying]": {UID: first, State: engine.Waiting},
			"[sms retrying sms retrying]":   {Error: "boom", State: engine.Waiting, Limit: 1},
			"[ledger blocked]":              {State: engine.Blocked},
			"[ledger running]":              {State: engine.Running, TableName: "orderPaid"},
			"[ due]":                        {State: engine.Due},
			"[sms scheduled]":               {UID: later, Queue: "sms"},
			"[points done points done]":     {Key: "A1", State: engine.Done, Limit: 1},
			"[mail dead mail dead]":         {Error: "boom", TableName: "orderPaid", Limit: 1},
			"[]":                            {Until: time.Now().Add(-time.Hour)},
		} {
			require.Equal(r, want, fmt.Sprint(states(r.search(s))), s)
		}
		require.Len(r, r.search(engine.Search{Key: "A1", Limit: 2}), 9)
		require.Len(r, r.search(engine.Search{UID: later}), 4)
		require.Len(r, r.search(engine.Search{UID: unrouted}), 1)
		require.Len(r, r.search(engine.Search{Since: time.Now().Add(-time.Hour), Limit: 3}), 4)
		retrying := r.search(engine.Search{UID: first, Queue: "sms"})[0]
		require.WithinDuration(r, retrying.PublishedAt.Add(time.Hour), retrying.DueAt, patience)

		for want, s := range map[string]engine.Search{
			"the State is": {State: "stuck"}, "Cursor": {Cursor: "x"}, "no queue": {Queue: "x"}, "Limit": {Limit: -1},
		} {
			_, err := r.pub.Search(r.Context(), s)
			require.ErrorContains(r, err, want)
		}

		erased, err := r.pub.Erase(r.Context(), "A1")
		require.NoError(r, err)
		require.Equal(r, 9, erased)
		require.Equal(r, []int{1, 0}, []int{r.count("ack_message"), r.count("ack_history")})
	})
}

func TestErrorGroupsActivityAndPurge(t *testing.T) {
	each(t, func(r *rig) {
		n := r.start(noRetry, on("sms", succeed), handlers.Func("points", func(_ context.Context, o OrderPaid) error {
			return []error{nil, errors.New("odd"), nil, errors.New("odd"), errors.New("rare")}[o.Cents%5]
		}))
		r.publishMany(orders(500))
		r.awaitCount(1000, "ack_history")
		n.stop()

		require.Equal(r, 300, r.stats().Lanes[0].Dead)
		groups, more, err := r.pub.ErrorGroups(r.Context())
		require.NoError(r, err)
		require.Equal(r, []any{false, 2, "points", "odd", 200, 100},
			[]any{more, len(groups), groups[0].Queue, groups[0].Error, groups[0].Count, groups[1].Count})

		for queue, want := range map[string][3]int{"": {700, 300, 300}, "sms": {500, 0, 0}} {
			points, err := r.pub.Activity(r.Context(), queue, time.Hour)
			require.NoError(r, err)
			require.Len(r, points, 120)
			var got [3]int
			for _, p := range points {
				got = [3]int{got[0] + p.Done, got[1] + p.Failed, got[2] + p.Dead}
				require.Equal(r, p.Done+p.Failed > 0, p.Wait > 0)
			}
			require.Equal(r, want, got)
		}
		r.exec("UPDATE ack_activity SET at = at - ? WHERE queue <> 'sms'", (26 * time.Hour).Microseconds())
		_, err = n.RunDue(r.Context())
		require.NoError(r, err)
		require.Equal(r, r.count("ack_activity"), r.count("ack_activity WHERE queue = 'sms'"))

		purged, err := r.pub.Purge(r.Context(), engine.Filter{Until: time.Now().Add(time.Minute)})
		require.NoError(r, err)
		require.Equal(r, []int{700, 300}, []int{purged, r.count("ack_history")})
	})
}

func TestLargeBacklogIsEstimated(t *testing.T) {
	each(t, func(r *rig) {
		r.exec("CREATE TABLE n (i INT)")
		for i := range 33 {
			r.exec("INSERT INTO n VALUES (?)", i)
		}
		r.exec("INSERT INTO ack_message (uid, table_name, msg, due_at) SELECT CAST(a.i AS CHAR(2)), " +
			"CASE WHEN c.i < 22 THEN 'big' ELSE 'mid' END, '', 1 FROM n a, n b, n c")
		r.Cleanup(func() { r.exec("DELETE FROM ack_message") }) // whose uids repeat
		r.publishMany(orders(700))
		routes := r.stats().Routes
		require.InEpsilon(r, 33*33*22, routes[0].Due, 0.15)
		require.InEpsilon(r, 33*33*11, routes[1].Due, 0.15)
		require.Equal(r, []any{true, 700, false}, []any{routes[0].Estimated, routes[2].Due, routes[2].Estimated})
	})
}

func TestErrorGroupsIgnoreIdsAndSelectExactly(t *testing.T) {
	each(t, func(r *rig) {
		long := strings.Repeat("1 ", 999)
		want := map[string][]string{
			"order <*> has no tax number": {
				"order A1 has no tax number", "order 0198c5f2-7b1e-7c3a-9d4f-abcdefabcdef has no tax number",
			},
			"order of Bob has no tax number":    {"order of Bob has no tax number"},
			"order <*> <*> has no tax number":   {"order A1 B2 has no tax number", "order 3 4 has no tax number"},
			"Order <*> has no tax number":       {"Order A1 has no tax number", "Order A2 has no tax number"},
			"订单<*>超时<*>, at <*>.":               {"订单A1超时1.5s, at 10.0.0.1:80.", "订单B22超时2s, at db2:3306."},
			`<*>% of a_b! \ '?' <*>`:            {`5% of a_b! \ '?' 1`, `6% of a_b! \ '?' <*>`},
			"status 503":                        {"status 503", "status 503"},
			strings.Repeat("<*> ", 999) + "<*>": {long + "1", long + "2"},
		}
		n := r.start(engine.Config{}, on("points", func(_ context.Context, m *handlers.Message) error {
			return handlers.Reject(errors.New(string(m.Body)))
		}))
		for _, texts := range want {
			for _, text := range texts {
				r.publish(engine.Raw("orderPaid", text))
			}
		}
		r.awaitCount(15, "ack_history")
		n.stop()

		groups, _, err := r.pub.ErrorGroups(r.Context())
		require.NoError(r, err)
		require.Len(r, groups, len(want))
		for _, g := range groups {
			var found []string
			for _, m := range r.search(engine.Search{Queue: g.Queue, Error: g.Error, State: engine.Dead, Limit: 1}) {
				found = append(found, m.Error)
			}
			require.ElementsMatch(r, want[g.Error], found, g.Error)
			require.Len(r, found, g.Count)
		}
		for _, g := range groups {
			discarded, err := r.pub.Discard(r.Context(), engine.Filter{Queue: g.Queue, Error: g.Error, Limit: 1})
			require.NoError(r, err)
			replayed, err := r.pub.Replay(r.Context(), engine.Filter{Queue: g.Queue, Error: g.Error})
			require.NoError(r, err)
			require.Equal(r, []int{1, g.Count - 1}, []int{discarded, replayed}, g.Error)
		}
		_, err = r.pub.Purge(r.Context(), engine.Filter{Error: "order <*> has no tax number"})
		require.ErrorContains(r, err, "exact text")
	})
}
