package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

const bodyLimit = 4 << 20

type refund struct {
	Cents int
	Notes map[string]any
}

func (refund) TableName() string { return "refund" }

func (r *refund) Validate() error {
	if r.Cents < 0 {
		return errors.New("negative refund")
	}
	return nil
}

func TestBadPublishIsRefusedWhole(t *testing.T) {
	each(t, func(r *rig) {
		with := func(opt engine.Option) handlers.Payload { return engine.Envelope(OrderPaid{}, opt) }
		for want, payload := range map[string]handlers.Payload{
			"4194305 bytes, over the limit of 4194304":     engine.Raw("k", strings.Repeat("x", bodyLimit+1)),
			"the body is not valid UTF-8":                  engine.Raw("k", "\xb6\xa9"),
			"the body contains a NUL":                      engine.Raw("k", "a\x00b"),
			"the payload has text that is not valid UTF-8": refund{Notes: map[string]any{"a": []string{"\xb6\xa9"}}},
			"a header has text that is not valid UTF-8":    with(engine.WithHeaders(map[string]string{"\xff": ""})),
			"the routing key is empty":                     engine.Raw("", "{}"),
			"routing key is longer than 100":               engine.Raw(strings.Repeat("k", 101), "{}"),
			"business key is longer than 191":              with(engine.WithKey(strings.Repeat("键", 192))),
			"uid is longer than 64":                        with(engine.WithUID(strings.Repeat("u", 65))),
			"remark is longer than 1000":                   with(engine.WithRemark(strings.Repeat("r", 1001))),
			"headers is longer than 4000": with(
				engine.WithHeaders(map[string]string{"h": strings.Repeat("h", 4000)})),
			"the priority is 10":     with(engine.WithPriority(10)),
			"negative refund":        refund{Cents: -1},
			"unsupported value: NaN": &refund{Notes: map[string]any{"a": math.NaN()}},
			"payload is nil":         (*refund)(nil),
			"the payload is nil":     nil,
		} {
			_, err := r.pub.Publish(r.Context(), payload)
			require.ErrorContains(r, err, want)

			_, err = r.pub.PublishMany(r.Context(), append(orders(2), payload))
			refused, ok := errors.AsType[*engine.MessageError](err)
			require.True(r, ok, want)
			require.Equal(r, 2, refused.Index)
		}
		require.Zero(r, r.count("ack_message"))
	})
}

func TestTextAtItsLimitsComesBackUnchanged(t *testing.T) {
	each(t, func(r *rig) {
		var in inbox
		name, key, remark := strings.Repeat("😀", 100), strings.Repeat("😀", 191), strings.Repeat("😀", 1000)
		// The lease also bounds each statement, and these move megabytes.
		r.start(engine.Config{Lease: patience}, handlers.Raw(name, name, in.then(failOnce)),
			handlers.Raw("copy", name, in.then(succeed)))
		bodies := map[string]string{}
		for _, body := range []string{
			"", "\uFFFD", strings.Repeat("x", 8<<10), strings.Repeat("'", 65_536),
			strings.Repeat("😀", bodyLimit/4), strings.Repeat("x", bodyLimit), strings.Repeat("y", bodyLimit),
		} {
			bodies[r.publish(engine.Raw(name, body), engine.WithKey(key), engine.WithRemark(remark))] = body
		}
		r.awaitDone(2 * len(bodies))
		for _, m := range in.all() {
			require.True(r, string(m.Body) == bodies[m.UID] && m.Key == key && m.Remark == remark, len(m.Body))
		}
		for _, got := range r.rows("ack_history") {
			require.True(r, got.Msg == bodies[got.UID] && got.BizKey == key && got.Remark == remark, len(got.Msg))
		}
	})
}

func TestTextThatLooksLikeATimeComesBackUnchanged(t *testing.T) {
	each(t, func(r *rig) {
		const day, moment = "2027-01-04", "2027-01-04 10:00:00"
		var in inbox
		r.exec("INSERT INTO ack_message (uid, table_name, msg, biz_key) VALUES (?, ?, ?, ?)", day, day, moment, day)
		n := r.start(engine.Config{}, handlers.Raw(day, day, in.then(returning(handlers.Reject(errors.New(moment))))))
		r.awaitCount(1, "ack_history")
		m := in.all()[0]
		assert.Equal(r, []string{day, day, day, moment}, []string{m.UID, m.TableName, m.Key, string(m.Body)})
		page, err := n.Search(r.Context(), engine.Search{Key: day})
		require.NoError(r, err)
		require.Len(r, page.Messages, 1)
		assert.Equal(r, moment, page.Messages[0].Body)
		groups, _, err := n.ErrorGroups(r.Context())
		require.NoError(r, err)
		require.Len(r, groups, 1)
		assert.Equal(r, []string{day, moment}, []string{groups[0].Queue, groups[0].Error})
	})
}

func TestMalformedRowsStallNothing(t *testing.T) {
	each(t, func(r *rig) {
		insert := func(uid, column string, value any) {
			r.exec("INSERT INTO ack_message (uid, table_name, msg, "+column+") VALUES (?, 'orderPaid', '{}', ?)",
				uid, value)
		}
		insert("", "remark", "empty uid")
		insert("many attempts", "attempts", math.MaxInt32)
		insert("negative attempts", "attempts", -5)
		insert("negative crashes", "crashes", -5)
		insert("odd priority", "priority", 127)
		insert("ancient", "due_at", int64(math.MinInt64))
		insert("created", "created_at", int64(math.MinInt64))
		insert("far expiry", "expires_at", int64(math.MaxInt64))
		insert("negative expiry", "expires_at", -1)
		const runs = 9
		insert("negative ack", "ack", -1)
		insert("huge ack", "ack", math.MaxInt32)
		insert("never", "due_at", int64(math.MaxInt64))
		insert("no such queue", "queue", "gone")
		r.exec("INSERT INTO ack_message (table_name, msg) VALUES ('', '')")
		const waits = 5
		dead := map[string]string{
			"headers": "headers are not a JSON object", "oversized": "2001 bytes, over the limit of 2000",
		}
		insert("headers", "headers", "[1]")
		r.exec("INSERT INTO ack_message (uid, table_name, msg) VALUES ('oversized', 'orderPaid', ?)",
			strings.Repeat("x", 2001))
		if r.Kind == testdb.SQLite { // the others refuse these
			r.exec(
				"INSERT INTO ack_message (uid, table_name, msg) VALUES ('gbk', 'orderPaid', CAST(X'b6a90027' AS TEXT))")
			dead["gbk"] = "not valid UTF-8"
		}
		r.publishMany(orders(10))

		n := r.start(engine.Config{MaxBodyBytes: 2000}, on("points", succeed), on("sms", succeed))
		r.awaitCount(waits, "ack_message")
		require.Equal(r, 2*(runs+10), r.count("ack_history WHERE outcome = 'done' AND uid <> ''"))
		for uid, reason := range dead {
			rows := r.rows("ack_history WHERE uid = ? AND outcome = 'dead'", uid)
			require.Len(r, rows, 2)
			require.Contains(r, rows[0].Error, reason)
			require.Equal(r, []string{rows[0].Error, rows[0].Msg}, []string{rows[1].Error, rows[1].Msg})
		}
		require.Len(r, r.stats().Problems, 6, "two lanes for two queues, one queue and one routing key")
		require.Empty(r, n.alertsOf(engine.AlertDatabase))

		replayed, err := n.Replay(r.Context(), engine.Filter{UID: "oversized"})
		require.ErrorContains(r, err, "2 messages were left out")
		require.Zero(r, replayed)
	})
}

func TestConcurrentPublishesEachStoreOneMessage(t *testing.T) {
	each(t, func(r *rig) {
		var (
			group           sync.WaitGroup
			stored, unknown recorder[string]
		)
		for caller := range 16 {
			group.Go(func() {
				for i := range 30 {
					uid, limit := fmt.Sprint(caller, "-", i), patience
					if i%3 == 0 {
						limit = time.Duration(i) * 50 * time.Microsecond
					}
					ctx, cancel := context.WithTimeout(r.Context(), limit)
					_, err := r.pub.Publish(ctx, OrderPaid{}, engine.WithUID(uid))
					cancel()
					if err == nil {
						stored.add(uid)
					} else if assert.Less(r, limit, patience, "another caller's time-out failed this publish: %v",
						err) && limit > 0 {
						unknown.add(uid)
					}
				}
			})
		}
		group.Wait()
		require.Equal(r, stored.len(), r.count("ack_message WHERE uid IN ?", stored.all()))
		require.Zero(r, r.count("ack_message WHERE uid NOT IN ?", append(stored.all(), unknown.all()...)))
	})
}

func TestBadHandlerIsRefused(t *testing.T) {
	each(t, func(r *rig) {
		n := r.node(engine.Config{}, on("points", succeed))
		for want, h := range map[string]handlers.Handler{
			`queue "points" already has a handler for "orderPaid"`: on("points", succeed),
			`queue "sms" already has a handler`:                    on("sms", succeed),
			`queue name of the handler for "orderPaid" is empty`:   on("", succeed),
			`routing key of the handler in queue "q" is empty`:     handlers.Raw("q", "", succeed),
			"longer than 100": on(strings.Repeat("q", 101), succeed),
			"nil function":    handlers.AutoAck(on("q", nil)),
		} {
			require.ErrorContains(r, n.Register(on("sms", succeed), h), want)
		}
		n.start()
		require.Equal(r, 1, r.count("ack_binding"))
	}, testdb.SQLite)
}

type bigPayment struct{ Amount big.Int }

func (bigPayment) TableName() string { return "bigPayment" }

func TestPayloadKeepsFieldsThatMarshalThroughAPointer(t *testing.T) {
	each(t, func(r *rig) {
		r.publish(bigPayment{*big.NewInt(995)})
		require.JSONEq(r, `{"Amount":995}`, r.awaitRow("ack_message").Msg)
		_, err := r.pub.Publish(r.Context(), OrderPaid{}, engine.WithDelay(time.Hour), engine.WithExpiry(time.Minute))
		require.ErrorContains(r, err, "expire before it is due")
	}, testdb.SQLite)
}
