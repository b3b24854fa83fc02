package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/acktable/acktable/tables/sqldb"
)

// AlertKind says what an [Alert] is about.
type AlertKind string

// The kinds of alert.
const (
	AlertDeadLetter   AlertKind = "dead_letter"   // messages were given up
	AlertFailing      AlertKind = "failing"       // everything in a queue or group fails, or its breaker holds it
	AlertRecovered    AlertKind = "recovered"     // and now it works again
	AlertUnrouted     AlertKind = "unrouted"      // no queue is bound to a routing key that has messages
	AlertNoConsumer   AlertKind = "no_consumer"   // no running process has the handler that messages wait for
	AlertUnpolledLane AlertKind = "unpolled_lane" // no process with the handler polls the lane that they are in
	AlertStuck        AlertKind = "stuck"         // a message is long overdue, or a handler ignores its timeout
	AlertCatchAll     AlertKind = "catch_all"     // a pattern for any key is all that consumes a routing key
	AlertStraySignal  AlertKind = "stray_signal"  // signals wait for a run that has not come
	AlertRetired      AlertKind = "retired"       // a handler was deployed for a retired queue, and gets nothing
	AlertMissingKey   AlertKind = "missing_key"   // a process lacks the key that a message is encrypted with
	AlertNodeLost     AlertKind = "node_lost"     // a node's lease ran out
	AlertRepaired     AlertKind = "repaired"      // an accident, such as a DELETE by hand or a wrong clock
	AlertDatabase     AlertKind = "database"      // the engine's statements fail; it keeps trying
)

// Alert is something that needs a person. Each process logs its own. Those of all processes
// are grouped, and passed to Config.OnAlert in one of them.
type Alert struct {
	Kind AlertKind
	Text string // one line that says what is wrong

	// What it concerns, as far as that applies.
	Queue, TableName, Lane string
	Group                  string
	Since                  time.Time // when the outage of a whole queue began
	UID                    string    // of one of the messages
	Count                  int       // of dead letters, a lost node's messages, or the problems that it stands for
}

const (
	// A lasting problem is repeated this often. Dead letters that follow an alert are
	// summed over a window that starts short and grows to this.
	repeatEvery = time.Minute
	firstWindow = time.Second
)

// widen returns the window of dead letters that follows one, which is zero before the first.
func widen(window time.Duration) time.Duration { return min(max(4*window, firstWindow), repeatEvery) }

// alerter logs alerts, holds back this process's repeats, and hands the rest to the sender.
type alerter struct {
	log    *slog.Logger
	sender *alertSender

	mu       sync.Mutex
	groups   map[subject]*group
	outageAt time.Time // when the sender was last given a database alert
	closed   bool
}

// subject is what makes two alerts repeats of each other.
type subject struct {
	kind                   AlertKind
	queue, tableName, lane string
	source                 string // the lost node, the failed operation or the outage
}

func subjectOf(alert Alert, source string) subject {
	if !alert.Since.IsZero() {
		source = alert.Since.String()
	}
	return subject{alert.Kind, alert.Queue, alert.TableName, alert.Lane, source}
}

// key is its name in ack_alert.
func (s subject) key() string {
	parts := []string{string(s.kind), s.queue, s.tableName, s.lane, s.source}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// group is a subject that was alerted in its current window.
type group struct {
	window time.Duration
	timer  *time.Timer
	held   Alert // the dead letters since
}

func newAlerter(store *sqldb.DB, log *slog.Logger, hook func(Alert)) *alerter {
	return &alerter{log: log, sender: newAlertSender(store, log, hook), groups: map[subject]*group{}}
}

func (a *alerter) DeadLetters(queue string, count int, uid, reason string) {
	a.raise(Alert{Kind: AlertDeadLetter, Queue: queue, UID: uid, Count: count,
		Text: fmt.Sprintf("queue %q has new dead letters: %.200q", queue, reason)}, "")
}

func (a *alerter) Hung(queue, uid string, running time.Duration) {
	a.raise(Alert{Kind: AlertStuck, Queue: queue, UID: uid,
		Text: fmt.Sprintf("a handler of queue %q ignores its timeout, and has run for %v",
			queue, running.Round(time.Second))}, "")
}

func (a *alerter) NodeLost(name string, messages int) {
	a.raise(Alert{Kind: AlertNodeLost, Count: messages,
		Text: fmt.Sprintf("the lease of node %q ran out while it held %d messages", name, messages)}, name)
}

func (a *alerter) DatabaseFailed(operation string, err error) {
	text := fmt.Sprintf("could not %s, and will try again: %v", operation, err)
	a.raise(Alert{Kind: AlertDatabase, Text: text}, operation)
}

// logAfter runs change under the lock, and then logs what it returns. The log is the user's code, and may publish.
func (a *alerter) logAfter(change func() []Alert) {
	a.mu.Lock()
	alerts := change()
	a.mu.Unlock()
	for _, alert := range alerts {
		a.write(alert)
	}
}

func (a *alerter) raise(alert Alert, source string) {
	about := subjectOf(alert, source)
	a.logAfter(func() []Alert {
		g := a.groups[about]
		switch {
		case alert.Kind == AlertDatabase: // the log has each operation, and the hook the outage as a whole
			if time.Since(a.outageAt) >= repeatEvery {
				a.outageAt = time.Now()
				a.sender.post(subject{kind: AlertDatabase}, alert)
			}
		case alert.Kind == AlertDeadLetter || g == nil:
			a.sender.post(about, alert)
		}
		switch {
		case a.closed:
			return []Alert{alert}
		case g == nil:
			g = &group{window: repeatEvery}
			if alert.Kind == AlertDeadLetter {
				g.window = firstWindow
			}
			g.timer = time.AfterFunc(g.window, func() { a.endWindow(about, g) })
			a.groups[about] = g
			return []Alert{alert}
		case alert.Kind == AlertDeadLetter:
			alert.Count += g.held.Count
			g.held = alert
		}
		return nil
	})
}

func (a *alerter) endWindow(about subject, g *group) {
	a.logAfter(func() []Alert {
		if g.held.Count == 0 {
			delete(a.groups, about)
			return nil
		}
		g.window = widen(g.window)
		g.timer.Reset(g.window)
		return g.takeHeld()
	})
}

func (g *group) takeHeld() (held []Alert) {
	if g.held.Count > 0 {
		held, g.held = []Alert{g.held}, Alert{}
	}
	return held
}

func (a *alerter) write(alert Alert) {
	attrs := []slog.Attr{slog.String("alert", string(alert.Kind))}
	if alert.Count > 0 {
		attrs = append(attrs, slog.Int("count", alert.Count))
	}
	if alert.UID != "" {
		attrs = append(attrs, slog.String("uid", alert.UID))
	}
	level := slog.LevelError
	if alert.Kind == AlertRecovered {
		level = slog.LevelWarn
	}
	a.log.LogAttrs(context.Background(), level, alert.Text, attrs...)
}

// close logs and passes on what was held back.
func (a *alerter) close(ctx context.Context) {
	a.logAfter(func() (held []Alert) {
		a.closed = true
		for _, g := range a.groups {
			g.timer.Stop()
			held = append(held, g.takeHeld()...)
		}
		return held
	})
	a.sender.close(ctx)
}
