package engine

import (
	"maps"
	"reflect"
	"time"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/sqldb"
)

// Option sets something on a message that is being published.
type Option func(*draft)

// draft is a message before its insert.
type draft struct {
	move.Draft
	unique   bool
	debounce *debounce
	headers  map[string]string
	lane     string
	repeat   *bool
	payload  reflect.Type
}

func newDraft(opts []Option) *draft {
	d := &draft{}
	for _, opt := range opts {
		if opt != nil {
			opt(d)
		}
	}
	return d
}

// WithKey sets the business key, such as the order number, by which people look
// the message up. At most 191 characters.
func WithKey(key string) Option { return func(d *draft) { d.Key = key } }

// WithGroup names the tenant, or other group, that the message belongs to. The groups of a queue share its workers
// fairly, and messages with no group are one group. At most 191 characters.
func WithGroup(group string) Option { return func(d *draft) { d.Group = group } }

// WithRemark sets the publisher's note, which is never overwritten. At most 1,000 characters.
func WithRemark(remark string) Option { return func(d *draft) { d.Remark = remark } }

// WithUID replaces the generated uid. It does not deduplicate. At most 64 characters.
func WithUID(uid string) Option { return func(d *draft) { d.UID = uid } }

// WithHeaders adds headers. Together, as JSON, they have at most 4,000 characters.
func WithHeaders(headers map[string]string) Option {
	return func(d *draft) {
		if d.headers == nil {
			d.headers = map[string]string{}
		}
		maps.Copy(d.headers, headers)
	}
}

// offerHeaders adds headers to a checked draft, unless that would replace one of its own
// or make it invalid.
func (d *draft) offerHeaders(offered map[string]string) {
	if len(offered) == 0 {
		return
	}
	with := draft{headers: maps.Clone(offered)}
	maps.Copy(with.headers, d.headers)
	if len(with.headers) == len(offered)+len(d.headers) && with.setHeaders() == nil && with.check() == nil {
		d.Headers = with.Headers
	}
}

// WithLane publishes into the named special lane, or "general", whatever lane the
// routing key is configured for.
func WithLane(name string) Option { return func(d *draft) { d.lane = name } }

// WithPriority puts the message before those of lower priority in its queue and
// lane. Priorities go from -9 to 9, and the default is 0.
func WithPriority(priority int) Option { return func(d *draft) { d.Priority = priority } }

// WithDelay makes the message due after delay, by the database's clock.
func WithDelay(delay time.Duration) Option {
	return func(d *draft) { d.DueAt, d.Delay = 0, max(delay, 0) }
}

// WithDueAt makes the message due when the database's clock reaches t.
func WithDueAt(t time.Time) Option {
	return func(d *draft) {
		if d.DueAt, d.Delay = 0, 0; !t.IsZero() {
			d.DueAt = sqldb.At(t)
		}
	}
}

// WithExpiry keeps the message from starting later than ttl after its publish. It
// then goes to history as expired. Zero means no expiry.
func WithExpiry(ttl time.Duration) Option {
	return func(d *draft) {
		if d.TTL = ttl; ttl != 0 {
			d.TTL = max(ttl, time.Microsecond)
		}
	}
}

// WithUnique gives the message a key, of 1 to 191 characters, that it shares with its repeats under the same routing
// key. Once the publish commits, each queue starts a run of that key. Repeats that are still waiting collapse into
// one, which has the last body, and two runs of a key never overlap in a queue.
//
// With a window that is not 0, a repeat within that time of this publish stores nothing, and returns this
// message's uid. Cancelling the message ends its window.
func WithUnique(key string, window time.Duration) Option {
	return func(d *draft) { d.unique, d.UniqueKey, d.Window = true, key, window }
}

// ReportRepeat has a successful publish set *repeat to whether it stored no message of its own, because of
// [WithUnique].
func ReportRepeat(repeat *bool) Option { return func(d *draft) { d.repeat = repeat } }

// Raw is a payload whose body is the given text, JSON or not.
func Raw(tableName, body string) handlers.Payload { return raw{tableName, body} }

type raw struct{ tableName, body string }

func (r raw) TableName() string { return r.tableName }

// Envelope is a payload with options of its own, for [Engine.PublishMany].
func Envelope(payload handlers.Payload, opts ...Option) handlers.Payload {
	return envelope{payload, opts}
}

type envelope struct {
	handlers.Payload
	opts []Option
}
