package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/acktable/acktable/tables/report"
	"github.com/acktable/acktable/tables/sqldb"
)

const (
	roundEvery   = 500 * time.Millisecond // while anything waits
	shareTimeout = 5 * time.Second
	// sendLease is how long the hook may take before another process sends the same alert.
	sendLease = time.Minute
	// A lasting problem stays quiet a little less than repeatEvery, so that its repeat passes.
	lastingQuiet = repeatEvery - 5*time.Second
	// How many subjects wait for a hook that hangs. Further ones are only logged.
	maxUnshared = 1000
)

// alertSender groups the alerts of all processes. It adds this one's to ack_alert, and calls the hook
// with those that it wins there. What it cannot add it sends by itself, so a failure may
// repeat an alert but loses none. It has a goroutine only while there is something to do.
type alertSender struct {
	store *sqldb.DB
	log   *slog.Logger
	hook  func(Alert) // may be nil, which leaves the sending to other processes

	ctx     context.Context // ends when a stop has no more time for the database
	giveUp  context.CancelFunc
	closing chan struct{}

	mu       sync.Mutex
	unshared map[subject]Alert
	wanted   bool          // another round
	working  chan struct{} // closed when the goroutine ends

	// The rest belong to the goroutine.
	awaited     map[string]bool // subjects that this process added to or sent, until they hold nothing
	failing     bool
	aloneWindow time.Duration // over which dead letters are summed while the database fails
	aloneUntil  time.Time
}

func newAlertSender(store *sqldb.DB, log *slog.Logger, hook func(Alert)) *alertSender {
	s := &alertSender{store: store, log: log, hook: hook, closing: make(chan struct{}),
		unshared: map[subject]Alert{}, awaited: map[string]bool{}}
	s.ctx, s.giveUp = context.WithCancel(context.Background())
	return s
}

// post does not block.
func (s *alertSender) post(about subject, alert Alert) {
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier, ok := s.unshared[about]
	if alert.Kind == AlertDeadLetter {
		alert.Count += earlier.Count
	}
	if ok || len(s.unshared) < maxUnshared {
		s.unshared[about] = alert
	}
	s.wake()
}

// sendLeftOver sends what was left by processes that have died or have no hook.
func (s *alertSender) sendLeftOver() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hook != nil {
		s.wake()
	}
}

func (s *alertSender) wake() {
	if s.wanted = true; s.working == nil {
		s.working = make(chan struct{})
		go s.work()
	}
}

func (s *alertSender) work() {
	for alerts, ok := s.next(false); ok; {
		again := s.round(alerts, s.isClosing())
		if len(alerts) > 0 || again {
			select {
			case <-time.After(roundEvery):
			case <-s.closing:
			}
		}
		alerts, ok = s.next(again)
	}
}

// next takes the alerts for a round, or ends the goroutine if none is wanted.
func (s *alertSender) next(again bool) (alerts map[subject]Alert, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !again && !s.wanted {
		close(s.working)
		s.working = nil
		return nil, false
	}
	alerts, s.unshared, s.wanted = s.unshared, map[subject]Alert{}, false
	return alerts, true
}

func (s *alertSender) isClosing() bool {
	select {
	case <-s.closing:
		return true
	default:
		return false
	}
}

// round reports whether another must follow. The last ones before a stop hold nothing back.
func (s *alertSender) round(alerts map[subject]Alert, last bool) (again bool) {
	var err error
	for about, alert := range alerts {
		if err = s.share(about, alert); err != nil {
			break
		}
		// The table now has the count. Any other alert is better repeated than late, should sendDue fail.
		if about.kind == AlertDeadLetter {
			delete(alerts, about)
		}
	}
	if err == nil {
		again, err = s.sendDue(last)
	}
	if err != nil && !s.failing && s.ctx.Err() == nil {
		s.log.Warn("could not group alerts with other processes, so this one alerts by itself", "error", err)
	}
	if s.failing = err != nil; s.failing {
		s.sendAlone(alerts, last)
		return !last && len(s.awaited) > 0
	}
	s.aloneWindow = 0
	return again
}

func (s *alertSender) share(about subject, alert Alert) error {
	ctx, cancel := context.WithTimeout(s.ctx, shareTimeout)
	defer cancel()
	key := about.key()
	latest, err := json.Marshal(alert)
	if err != nil {
		return err
	}
	if s.hook != nil {
		s.awaited[key] = true
	}
	if alert.Kind == AlertDeadLetter {
		return report.CountAlert(ctx, s.store, key, string(latest), alert.Count)
	}
	return report.RaiseAlert(ctx, s.store, key, string(latest))
}

// sendDue sends what no other process does, and reports whether to look again.
func (s *alertSender) sendDue(last bool) (again bool, err error) {
	ctx, cancel := context.WithTimeout(s.ctx, shareTimeout)
	defer cancel()
	rows, now, err := report.Alerts(ctx, s.store)
	if err != nil {
		return false, err
	}
	maps.DeleteFunc(s.awaited, func(key string, _ bool) bool {
		return !slices.ContainsFunc(rows, func(row report.Alert) bool { return row.Subject == key && row.Held > 0 })
	})
	var old []string
	for _, row := range rows {
		switch {
		case row.TakenUntil > now: // whoever has it looks again afterwards
		case s.hook != nil && row.Held > 0 && (row.QuietUntil <= now || last && s.awaited[row.Subject]):
			if again = true; err == nil {
				err = s.send(row, now)
			}
		case row.Old:
			old = append(old, row.Subject)
		}
	}
	for _, key := range old {
		_ = report.ForgetAlert(ctx, s.store, key) // or else a later round does
	}
	return again || !last && len(s.awaited) > 0, err
}

// send calls the hook, unless another process takes the row first.
func (s *alertSender) send(row report.Alert, now sqldb.Time) error {
	ctx, cancel := context.WithTimeout(s.ctx, shareTimeout)
	defer cancel()
	s.awaited[row.Subject] = true
	if won, err := report.TakeAlert(ctx, s.store, row, sendLease); !won {
		return err
	}
	var alert Alert
	if err := json.Unmarshal([]byte(row.Latest), &alert); err != nil {
		alert = Alert{Kind: AlertDatabase, Text: fmt.Sprintf("a stored alert cannot be read: %v", err)}
	}
	quiet := lastingQuiet
	if alert.Kind == AlertDeadLetter {
		alert.Count, quiet = row.Held, firstWindow
		if now.Sub(row.QuietUntil) < repeatEvery {
			quiet = widen(row.QuietUntil.Sub(row.SentAt))
		}
	}
	s.call(alert)

	// Even if the hook has outlasted a stop, since the alert would otherwise be repeated.
	ctx, cancel = context.WithTimeout(context.Background(), shareTimeout)
	defer cancel()
	return report.FinishAlert(ctx, s.store, row, quiet)
}

// sendAlone is for when the database fails. What it does not send yet waits for the next round.
func (s *alertSender) sendAlone(alerts map[subject]Alert, last bool) {
	quiet := time.Now().Before(s.aloneUntil)
	for about, alert := range alerts {
		counted := alert.Kind == AlertDeadLetter
		switch {
		case counted && !last && (quiet || s.hook == nil):
			s.post(about, alert)
		case s.hook != nil:
			s.call(alert)
			if counted && time.Now().After(s.aloneUntil) {
				s.aloneWindow = widen(s.aloneWindow)
				s.aloneUntil = time.Now().Add(s.aloneWindow)
			}
		}
	}
}

func (s *alertSender) call(alert Alert) {
	defer func() {
		if p := recover(); p != nil {
			s.log.Error("OnAlert panicked", "panic", p)
		}
	}()
	s.hook(alert)
}

// close gives the database and the hook a moment for what waits. With nothing
// waiting, it costs nothing.
func (s *alertSender) close(ctx context.Context) {
	defer s.giveUp()
	close(s.closing)
	s.mu.Lock()
	working := s.working
	s.mu.Unlock()
	if working == nil {
		return
	}
	defer time.AfterFunc(stopOverrun*3/4, s.giveUp).Stop()
	select {
	case <-working:
	case <-time.After(stopOverrun):
	case <-ctx.Done():
	}
}
