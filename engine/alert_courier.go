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

// courier groups the alerts of all processes. It adds this one's to ack_alert, and calls the hook
// with those that it wins there. What it cannot add it sends by itself, so a failure may
// repeat an alert but loses none. It has a goroutine only while there is something to do.
type courier struct {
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

func newCourier(store *sqldb.DB, log *slog.Logger, hook func(Alert)) *courier {
	c := &courier{store: store, log: log, hook: hook, closing: make(chan struct{}), unshared: map[subject]Alert{}, awaited: map[string]bool{}}
	c.ctx, c.giveUp = context.WithCancel(context.Background())
	return c
}

// post does not block.
func (c *courier) post(about subject, alert Alert) {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier, ok := c.unshared[about]
	if alert.Kind == AlertDeadLetter {
		alert.Count += earlier.Count
	}
	if ok || len(c.unshared) < maxUnshared {
		c.unshared[about] = alert
	}
	c.wake()
}

// lookForStrays sends what was left by processes that have died or have no hook.
func (c *courier) lookForStrays() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hook != nil {
		c.wake()
	}
}

func (c *courier) wake() {
	if c.wanted = true; c.working == nil {
		c.working = make(chan struct{})
		go c.work()
	}
}

func (c *courier) work() {
	for alerts, ok := c.next(false); ok; {
		again := c.round(alerts, c.isClosing())
		if len(alerts) > 0 || again {
			select {
			case <-time.After(roundEvery):
			case <-c.closing:
			}
		}
		alerts, ok = c.next(again)
	}
}

// next takes the alerts for a round, or ends the goroutine's turn if none is wanted.
func (c *courier) next(again bool) (alerts map[subject]Alert, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !again && !c.wanted {
		close(c.working)
		c.working = nil
		return nil, false
	}
	alerts, c.unshared, c.wanted = c.unshared, map[subject]Alert{}, false
	return alerts, true
}

func (c *courier) isClosing() bool {
	select {
	case <-c.closing:
		return true
	default:
		return false
	}
}

// round reports whether another must follow. The last ones before a stop hold nothing back.
func (c *courier) round(alerts map[subject]Alert, last bool) (again bool) {
	var err error
	for about, alert := range alerts {
		if err = c.share(about, alert); err != nil {
			break
		}
		// The table now has the count. Any other alert is better repeated than late, should sendDue fail.
		if about.kind == AlertDeadLetter {
			delete(alerts, about)
		}
	}
	if err == nil {
		again, err = c.sendDue(last)
	}
	if err != nil && !c.failing && c.ctx.Err() == nil {
		c.log.Warn("could not group alerts with other processes, so this one alerts by itself", "error", err)
	}
	if c.failing = err != nil; c.failing {
		c.sendAlone(alerts, last)
		return !last && len(c.awaited) > 0
	}
	c.aloneWindow = 0
	return again
}

func (c *courier) share(about subject, alert Alert) error {
	ctx, cancel := context.WithTimeout(c.ctx, shareTimeout)
	defer cancel()
	key := about.key()
	latest, err := json.Marshal(alert)
	if err != nil {
		return err
	}
	if c.hook != nil {
		c.awaited[key] = true
	}
	if alert.Kind == AlertDeadLetter {
		return report.CountAlert(ctx, c.store, key, string(latest), alert.Count)
	}
	return report.RaiseAlert(ctx, c.store, key, string(latest))
}

// sendDue sends what no other process does, and reports whether to look again.
func (c *courier) sendDue(last bool) (again bool, err error) {
	ctx, cancel := context.WithTimeout(c.ctx, shareTimeout)
	defer cancel()
	rows, now, err := report.Alerts(ctx, c.store)
	if err != nil {
		return false, err
	}
	maps.DeleteFunc(c.awaited, func(key string, _ bool) bool {
		return !slices.ContainsFunc(rows, func(row report.Alert) bool { return row.Subject == key && row.Held > 0 })
	})
	var old []string
	for _, row := range rows {
		switch {
		case row.TakenUntil > now: // whoever has it looks again afterwards
		case c.hook != nil && row.Held > 0 && (row.QuietUntil <= now || last && c.awaited[row.Subject]):
			if again = true; err == nil {
				err = c.send(row, now)
			}
		case row.Old:
			old = append(old, row.Subject)
		}
	}
	for _, key := range old {
		_ = report.ForgetAlert(ctx, c.store, key) // or else a later round does
	}
	return again || !last && len(c.awaited) > 0, err
}

// send calls the hook, unless another process takes the row first.
func (c *courier) send(row report.Alert, now sqldb.Time) error {
	ctx, cancel := context.WithTimeout(c.ctx, shareTimeout)
	defer cancel()
	c.awaited[row.Subject] = true
	if won, err := report.TakeAlert(ctx, c.store, row, sendLease); !won {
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
	c.call(alert)

	// Even if the hook has outlasted a stop, since the alert would otherwise be repeated.
	ctx, cancel = context.WithTimeout(context.Background(), shareTimeout)
	defer cancel()
	return report.FinishAlert(ctx, c.store, row, quiet)
}

// sendAlone is for when the database fails. What it does not send yet waits for the next round.
func (c *courier) sendAlone(alerts map[subject]Alert, last bool) {
	quiet := time.Now().Before(c.aloneUntil)
	for about, alert := range alerts {
		counted := alert.Kind == AlertDeadLetter
		switch {
		case counted && !last && (quiet || c.hook == nil):
			c.post(about, alert)
		case c.hook != nil:
			c.call(alert)
			if counted && time.Now().After(c.aloneUntil) {
				c.aloneWindow = widen(c.aloneWindow)
				c.aloneUntil = time.Now().Add(c.aloneWindow)
			}
		}
	}
}

func (c *courier) call(alert Alert) {
	defer func() {
		if p := recover(); p != nil {
			c.log.Error("OnAlert panicked", "panic", p)
		}
	}()
	c.hook(alert)
}

// close gives the database and the hook a moment for what waits. With nothing
// waiting, it costs nothing.
func (c *courier) close(ctx context.Context) {
	defer c.giveUp()
	close(c.closing)
	c.mu.Lock()
	working := c.working
	c.mu.Unlock()
	if working == nil {
		return
	}
	defer time.AfterFunc(stopOverrun*3/4, c.giveUp).Stop()
	select {
	case <-working:
	case <-time.After(stopOverrun):
	case <-ctx.Done():
	}
}
