package engine_test

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

// trace is a child's handler that prints when it starts and ends. A fifth of first attempts fail.
func trace(_ context.Context, m *handlers.Message) (err error) {
	fmt.Println("from", m.Queue, m.Key, string(m.Body), time.Now().UnixNano())
	dice := crc32.ChecksumIEEE([]byte(m.Queue + m.Key + string(m.Body)))
	time.Sleep(time.Duration(dice%20) * time.Millisecond)
	if dice%5 == 0 && m.Attempt == 1 {
		err = handlers.RetryAfter(10*time.Millisecond, errBoom)
	}
	fmt.Println("to", m.Queue, m.Key, string(m.Body), time.Now().UnixNano())
	return err
}

// span is one run of a handler, by this machine's clock.
type span struct {
	queue, key string
	step       int
	from, to   int64
}

// spans reads what a dead child printed. What it did not finish lasted until its death.
func (c *child) spans(died time.Time) (spans []span) {
	for _, line := range c.lines.all() {
		var (
			event string
			s     span
		)
		if n, _ := fmt.Sscan(line, &event, &s.queue, &s.key, &s.step, &s.from); n < 5 {
			continue
		}
		if s.to = died.UnixNano(); event == "from" {
			spans = append(spans, s)
			continue
		}
		for i, open := range slices.Backward(spans) {
			if open.queue == s.queue && open.key == s.key && open.step == s.step {
				spans[i].to = s.from
				break
			}
		}
	}
	return spans
}

func TestOrderAndLimitsSurviveFailuresAndKills(t *testing.T) {
	const keys, messages, concurrency, rate, kills = 12, 240, 4, 40, 3
	each(t, func(r *rig) {
		dice := rand.New(rand.NewPCG(1, uint64(len(r.Kind))))
		spec := childSpec{Lease: shortLease, Trace: map[string]engine.Queue{
			"sync": {Order: engine.ByKey}, "capped": {Order: engine.ByKey, Concurrency: concurrency},
			"paced": {Rate: engine.Rate{Count: rate}},
		}}
		var (
			children [3]*child
			spans    []span
			steps    [keys]int
		)
		for i := range children {
			children[i] = r.spawn(spec)
			children[i].await("ready")
		}
		bury := func(c *child) {
			c.kill()
			spans = append(spans, c.spans(time.Now())...)
		}
		for i := range messages {
			key, tableName := dice.IntN(keys), []string{"a", "b"}[dice.IntN(2)]
			if dice.IntN(2) == 0 {
				r.publish(step(tableName, strconv.Itoa(key), steps[key], engine.WithPriority(dice.IntN(2))))
			} else {
				r.exec("INSERT INTO ack_message (table_name, biz_key, msg) VALUES (?, ?, ?)",
					tableName, strconv.Itoa(key), strconv.Itoa(steps[key]))
			}
			steps[key]++
			if time.Sleep(5 * time.Millisecond); i%(messages/kills) == messages/kills/2 {
				victim := dice.IntN(len(children))
				bury(children[victim])
				children[victim] = r.spawn(spec)
			}
		}
		r.awaitDone(3 * messages)
		for _, c := range children {
			bury(c)
		}

		slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
		last, paced := map[[2]string]span{}, []int64{}
		for i, s := range spans {
			if s.queue == "paced" {
				paced = append(paced, s.from)
				continue
			}
			before, seen := last[[2]string{s.queue, s.key}]
			require.LessOrEqual(r, before.to, s.from, "%v overlaps %v", before, s)
			require.True(r, s.step == before.step || seen && s.step == before.step+1, "%v follows %v", s, before)
			last[[2]string{s.queue, s.key}] = s
			if s.queue == "capped" {
				running := slices.DeleteFunc(slices.Clone(spans[:i]), func(o span) bool {
					return o.queue != s.queue || o.to <= s.from
				})
				require.Less(r, len(running), concurrency)
			}
		}
		// A start can be late, but never earlier than the rate allows since the first publish.
		first := r.rows("ack_history ORDER BY created_at LIMIT 1")[0].CreatedAt * 1000
		for i, at := range paced {
			require.LessOrEqual(r, float64(i), rate*time.Duration(at-first).Seconds()+2)
		}
	})
}
