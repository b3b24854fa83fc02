package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/report"
)

const (
	defaultPage, largestPage = 100, 1000
	// A page loads no more bodies than this, unless it is of one uid.
	pageBytes = 16 << 20
)

// State is where a message stands in one queue.
type State string

// The states of a waiting message.
const (
	Waiting   State = "waiting"   // in a Search, any of the next five
	Due       State = "due"       // ready, and not claimed
	Running   State = "running"   // claimed by a node
	Scheduled State = "scheduled" // delayed or snoozed, and not yet due
	Retrying  State = "retrying"  // due later, after a failure
	Blocked   State = "blocked"   // behind another message with its business key or its unique key
)

// The outcomes in history.
const (
	Finished  State = "finished" // in a Search, any of the next six
	Done      State = "done"
	Duplicate State = "duplicate"
	Dead      State = "dead"
	Expired   State = "expired"
	Cancelled State = "cancelled"
	Discarded State = "discarded"
)

// Message is a row of either table, as an operator sees it.
type Message struct {
	ID        int64 // id while it waits, and hisid once it is finished
	UID       string
	TableName string
	Queue     string // empty if no queue is bound to it
	State     State
	Ack       int
	Attempts  int
	Error     string // the last

	Body     string // empty if it is too large for the page, or if there is a MissingKey
	Size     int    // of the body, in bytes
	Key      string
	Group    string
	RunID    string // of the workflow's run that it carries, if any
	Remark   string
	Headers  map[string]string
	Priority int
	// MissingKey is the id of the key that the body is encrypted with, if this engine cannot decrypt it.
	MissingKey string

	// Those that do not apply are zero. DueAt is the next attempt.
	PublishedAt, DueAt, ExpiresAt, FinishedAt time.Time
}

func messageOf(r *tables.Message, queue string, state State) Message {
	m := Message{
		ID: r.ID, UID: r.UID, TableName: r.TableName, Queue: queue, State: state,
		Ack: r.Ack, Attempts: r.Attempts, Error: r.Error,
		Size: r.Size, Key: r.Key, Group: r.Group, RunID: r.RunKey, Remark: r.Remark,
		Priority:    r.Priority,
		PublishedAt: r.CreatedAt.Std(), ExpiresAt: r.ExpiresAt.OrZero(), FinishedAt: r.FinishedAt.OrZero(),
	}
	const endless = 200 * 365 * 24 * time.Hour // as a run waits if it has no timeout
	if !r.Parked() && (r.RunKey == "" || r.DueAt.Sub(r.CreatedAt) < endless) {
		m.DueAt = r.DueAt.OrZero()
	}
	_ = json.Unmarshal([]byte(r.Headers), &m.Headers) // none, or the malformed ones that it dies of
	return m
}

// Search is a query for messages. All fields that are set must match.
type Search struct {
	Queue, TableName, UID, Key, Error string
	Group                             string
	// Since and Until bound when a waiting message was published, or a finished one finished.
	Since, Until time.Time
	// State defaults to Finished. With a UID or a Key it defaults to any, waiting ones first.
	State State

	Limit  int    // rows in the page; default 100, at most 1,000
	Cursor string // the Next of the page before
}

// Page is part of a search's result: waiting messages in due order, finished ones newest first.
// A message that is not yet routed is listed for each of its queues.
type Page struct {
	Messages []Message
	// Next is empty on the last page. A page takes a bounded time, so one for a rare
	// routing key or error may be short, or empty, and still have a next.
	Next string
}

// Search finds messages, whether or not the engine is started.
func (e *Engine) Search(ctx context.Context, s Search) (Page, error) {
	q, err := s.query(e.cfg.MaxBodyBytes)
	if err != nil {
		return Page{}, failure("search", err)
	}
	var page Page
	for {
		found, next, err := e.find(ctx, q)
		if err != nil {
			return Page{}, failure("search", err)
		}
		page.Messages = append(page.Messages, found...)
		if next != nil {
			page.Next = fmt.Sprintf("%t.%d.%d", q.Waiting, next.DueAt, next.ID)
		}
		if next != nil || !q.Waiting || s.State != "" {
			return page, nil
		}
		q.Waiting, q.From = false, nil // the way that rows move, so none slips by
	}
}

// find reads a page of one table, and lists each row for each of its queues.
func (e *Engine) find(ctx context.Context, q report.Search) (messages []Message, next *tables.Position, err error) {
	found, next, err := report.Find(ctx, e.store, q)
	for _, f := range found {
		if q.Queue != "" && len(f.Queues) > 1 {
			f.Queues = []string{q.Queue}
		}
		body, missingKey := e.reveal(f.Body)
		for _, queue := range append(f.Queues, "")[:max(len(f.Queues), 1)] {
			m := messageOf(f.Message, queue, State(f.State))
			if m.Body, m.MissingKey = body, missingKey; body != "" {
				m.Size = len(body)
			}
			messages = append(messages, m)
		}
	}
	return messages, next, err
}

func (s Search) query(maxBody int) (q report.Search, err error) {
	if err := inRange("Limit", s.Limit, largestPage); err != nil {
		return q, err
	}
	q.Filter = tables.Filter{Queue: s.Queue, TableName: s.TableName, UID: s.UID, Key: s.Key, Error: s.Error,
		Group: s.Group, Since: s.Since, Until: s.Until, Limit: cmp.Or(s.Limit, defaultPage)}
	if q.MaxBody = maxBody; s.UID == "" {
		q.MaxBody = min(maxBody, pageBytes/q.Limit)
	}
	waiting := []State{Due, Running, Scheduled, Retrying, Blocked}
	switch {
	case s.State == "":
		q.Waiting = s.UID != "" || s.Key != ""
	case s.State == Waiting || s.State == Finished:
		q.Waiting = s.State == Waiting
	case slices.Contains(waiting, s.State) || slices.Contains(tables.Outcomes, tables.Outcome(s.State)):
		q.Waiting, q.State = slices.Contains(waiting, s.State), string(s.State)
	default:
		return q, fault.Invalid.Errorf("the State is %.100q; use %q, one of %q, %q or one of %q",
			s.State, Waiting, waiting, Finished, tables.Outcomes)
	}
	if s.Cursor == "" {
		return q, nil
	}
	var inWaiting bool
	q.From = &tables.Position{}
	_, err = fmt.Sscanf(strings.ReplaceAll(s.Cursor, ".", " "), "%t %d %d", &inWaiting, &q.From.DueAt, &q.From.ID)
	if err != nil || inWaiting != q.Waiting && s.State != "" {
		return q, fault.Invalid.Errorf("the Cursor is not the Next of a page of this search")
	}
	q.Waiting = inWaiting
	return q, nil
}

// ErrorGroup is the dead letters of one Queue whose errors differ at most in words that have a digit, with their
// Count and the time of the Last. If they do differ, its Error has <*> in place of each such word. Its Queue and Error
// select exactly these in Search, Replay and Discard. Errors lists its exact errors, the commonest first.
type ErrorGroup = report.ErrorGroup

// ErrorCount is an exact Error, which a filter takes as it is, and the Count of dead letters that have it.
type ErrorCount = tables.ErrorCount

// ErrorGroups returns the 100 largest groups among the latest 10,000 dead letters, and whether
// there are dead letters beyond those.
func (e *Engine) ErrorGroups(ctx context.Context) (groups []ErrorGroup, more bool, err error) {
	groups, more, err = report.ErrorGroups(ctx, e.store, defaultPage)
	return groups, more, failure("group dead letters", err)
}
