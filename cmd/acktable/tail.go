package main

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/acktable/acktable/engine"
)

const (
	tailEvery   = 250 * time.Millisecond
	tailBacklog = 10_000 // the most rows that one poll takes
)

// A row gets its time before it commits, so it can turn up behind later ones. Each stretch of
// time is therefore read at once, soon after, and when no transaction of the engine can be open.
var tailLags = [...]time.Duration{0, 2 * time.Second, 35 * time.Second}

func (a *app) tailCommand() *cobra.Command {
	var (
		f    filter
		last uint16
		dead bool
	)
	cmd := &cobra.Command{
		Use:     "tail",
		Short:   "Follow messages as they finish, until interrupted",
		Example: "  acktable tail --queue sms\n  acktable tail --dead --json",
		Args:    cobra.NoArgs,
		RunE: a.with(reads, func(ctx context.Context, t target, _ []string) error {
			w := &follower{target: t, search: f.search(engine.Finished), backlog: tailBacklog}
			if dead {
				w.search.State = engine.Dead
			}
			if err := a.tail(ctx, w, int(last)); ctx.Err() == nil {
				return err
			}
			return nil
		}),
	}
	f.addNameFlags(cmd.Flags())
	cmd.Flags().Uint16VarP(&last, "last", "n", 10, "how many earlier ones to show first")
	cmd.Flags().BoolVar(&dead, "dead", false, "only dead letters")
	return cmd
}

func (a *app) tail(ctx context.Context, w *follower, last int) error {
	var columns table
	news, err := w.begin(ctx, last)
	if err != nil {
		return err
	}
	for {
		if err := a.printNews(&columns, news); err != nil {
			return err
		}
		select {
		case <-time.After(tailEvery):
		case <-ctx.Done():
			return nil
		}
		failing := err != nil
		if news, err = w.poll(ctx, time.Now()); err != nil && !failing && ctx.Err() == nil {
			a.note("%v; tail keeps trying", err)
		} else if err == nil && failing {
			a.note("acktable: the database answers again")
		}
	}
}

func (a *app) printNews(columns *table, n news) error {
	if !n.gapUntil.IsZero() {
		a.note("acktable: tail cannot keep up, and left out messages that finished up to %s; narrow the filter, "+
			"or use search",
			n.gapUntil.Local().Format(timeLayout))
	}
	rows := records(n.messages, messageRecord)
	if !a.json {
		return a.print(nil, columns.format(records(rows, func(r record) record {
			return r.only("finished_at", "uid", "table_name", "key", "queue", "state", "attempts", "error")
		})))
	}
	for _, row := range rows {
		if err := writeJSON(a.out, row); err != nil {
			return err
		}
	}
	return nil
}

// follower finds the rows that are new in history.
type follower struct {
	target
	search  engine.Search
	backlog int

	// The newest row's time, and when it was first seen. The database's clock is at least
	// the one plus the time since the other, whatever this machine's says.
	newest, newestSeen time.Time

	from [len(tailLags)]time.Time // where each reading goes on
	seen map[finish]bool
}

// finish identifies an outcome. A dead letter that is discarded has a second, in the same row.
type finish struct{ id, at int64 }

// news is what a poll found, oldest first.
type news struct {
	messages []engine.Message
	gapUntil time.Time // if not zero, there were too many, and some up to this time are left out
}

// begin passes over what has finished, but for the last few.
func (w *follower) begin(ctx context.Context, last int) (news, error) {
	if _, err := w.clock(ctx, time.Now()); err != nil {
		return news{}, err
	}
	if w.seen = map[finish]bool{}; w.newest.IsZero() {
		_, err := w.Search(ctx, w.search) // refuses a bad filter now, since later errors are retried
		return news{}, err
	}
	// The latest rows are marked as seen, so that one which turns up behind them is news.
	w.skipTo(w.newest.Add(-tailLags[1]))
	if _, err := w.read(ctx, 0, w.newest); err != nil || last == 0 {
		return news{}, err
	}
	s := w.search
	s.Limit, s.Until = last, w.newest.Add(time.Microsecond)
	page, err := w.collect(ctx, s)
	w.unseen(page.Messages)
	slices.Reverse(page.Messages)
	return news{messages: page.Messages}, err
}

// poll returns what it found even with an error, since those rows now count as seen.
func (w *follower) poll(ctx context.Context, now time.Time) (all news, err error) {
	clock, err := w.clock(ctx, now)
	if err != nil || w.newest.IsZero() {
		return all, err
	}
	for i := 0; i < len(tailLags) && err == nil; i++ {
		var n news
		n, err = w.read(ctx, i, clock.Add(-tailLags[i]))
		if all.messages = append(all.messages, n.messages...); !n.gapUntil.IsZero() {
			all.gapUntil = n.gapUntil
		}
	}
	settled := w.from[len(w.from)-1].UnixMicro()
	maps.DeleteFunc(w.seen, func(f finish, _ bool) bool { return f.at < settled })
	slices.Reverse(all.messages)
	return all, err
}

// clock returns a time that the database has reached.
func (w *follower) clock(ctx context.Context, now time.Time) (time.Time, error) {
	page, err := w.Search(ctx, engine.Search{Limit: 1})
	if len(page.Messages) > 0 && page.Messages[0].FinishedAt.After(w.newest) {
		w.newest, w.newestSeen = page.Messages[0].FinishedAt, now
	}
	return w.newest.Add(now.Sub(w.newestSeen)).Truncate(time.Microsecond), err
}

// read takes one reading on to a time, and returns the unseen rows, newest first.
func (w *follower) read(ctx context.Context, reading int, upTo time.Time) (n news, err error) {
	s := w.search
	s.Since, s.Until, s.Limit = w.from[reading], upTo.Add(time.Microsecond), min(w.backlog, largestPage)
	for more := s.Since.Before(s.Until); more; more = s.Cursor != "" {
		if len(n.messages) >= w.backlog {
			n.gapUntil = n.messages[len(n.messages)-1].FinishedAt
			w.skipTo(n.gapUntil.Add(time.Microsecond))
			break
		}
		page, err := w.Search(ctx, s)
		if err != nil {
			return n, err
		}
		n.messages, s.Cursor = append(n.messages, w.unseen(page.Messages)...), page.Next
	}
	w.from[reading] = later(w.from[reading], s.Until)
	return n, nil
}

func (w *follower) skipTo(at time.Time) {
	for i := range w.from {
		w.from[i] = later(w.from[i], at)
	}
}

func (w *follower) unseen(messages []engine.Message) (fresh []engine.Message) {
	for _, m := range messages {
		if f := (finish{m.ID, m.FinishedAt.UnixMicro()}); !w.seen[f] {
			w.seen[f], fresh = true, append(fresh, m)
		}
	}
	return fresh
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
