// Package move takes messages from their publish to history. A message's way is publish.go, poll.go, claim.go,
// admit.go, route.go, settle.go and finish.go. One that cannot run yet is in wait.go.
//
// It is internal to acktable, and nothing here is kept compatible between releases.
package move

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Draft is a message to publish. It falls due at its DueAt or after its Delay, and never before its publish.
type Draft struct {
	tables.Message
	Delay  time.Duration
	TTL    time.Duration // until it expires, or 0 for never
	Window time.Duration // for which its unique key admits no repeat
	// Longest is how long its repeats may put it off, if it is debounced. Its Delay is then the quiet time.
	Longest time.Duration

	// RepeatOf is set by a publish that stored no row, to the uid of the message that stands for it.
	RepeatOf string
}

var draftColumns = each.Map(tables.Inserted, func(c sqldb.Column[tables.Message]) sqldb.Column[Draft] {
	field := c.Fields[0]
	to := sqldb.Col(c.Name, func(d *Draft) any { return field(&d.Message) })
	switch to.Optional, to.Formula = c.Optional, c.Formula; c.Name {
	case "due_at":
		to.Formula, to.Fields = "{greatest}(?, {now} + ?)", append(to.Fields, func(d *Draft) any { return &d.Delay })
	case "expires_at":
		to.Formula, to.Fields[0] = "COALESCE({now} + NULLIF(?, 0), 0)", func(d *Draft) any { return &d.TTL }
	}
	return to
})

// Publish commits messages together, on a connection from the pool.
func Publish(ctx context.Context, db *sqldb.DB, drafts []*Draft) error {
	if n, _ := sqldb.FitOneInsert(draftColumns, drafts); n == len(drafts) && len(uniqueOf(drafts)) == 0 {
		return db.WriteOne(ctx, func(x sqldb.Session) error { return insertDrafts(x, drafts) })
	}
	return db.Write(ctx, func(x sqldb.Session) error { return publish(x, drafts, checkWindows, joinWaiting) })
}

// PublishIn adds messages to a transaction that may stay open. So it locks no message that waits.
func PublishIn(x sqldb.Session, drafts []*Draft) error { return publish(x, drafts, checkWindows) }

// publish inserts the messages that none of the checks takes for a repeat.
func publish(x sqldb.Session, drafts []*Draft, checks ...func(sqldb.Session, []*Draft) error) error {
	unique := uniqueOf(drafts)
	if len(unique) == 0 {
		return insertDrafts(x, drafts)
	}
	if err := x.BeginByWriting(); err != nil {
		return err
	}
	firsts, repeats := firstOfEachKey(unique)
	for _, check := range checks {
		if firsts = toStore(firsts); len(firsts) == 0 {
			break
		}
		if err := check(x, firsts); err != nil {
			return err
		}
	}
	for d, first := range repeats {
		d.RepeatOf = cmp.Or(first.RepeatOf, first.UID)
	}
	if err := insertDrafts(x, toStore(drafts)); err != nil {
		return err
	}
	return indexRepeats(x, toStore(firsts))
}

func toStore(drafts []*Draft) []*Draft {
	return slices.DeleteFunc(slices.Clone(drafts), func(d *Draft) bool { return d.RepeatOf != "" })
}

func insertDrafts(x sqldb.Session, drafts []*Draft) error {
	return sqldb.Insert(x, "ack_message", draftColumns, drafts)
}
