package work

import "time"

// Defaults are the settings that a handler wants where its queue's config is silent.
type Defaults struct {
	Timeout  time.Duration // at most
	Failures int           // for a breaker
}

// DefaultsOf returns zeros for most handlers.
func DefaultsOf[H any](h H) Defaults {
	if d, ok := any(h).(interface{ QueueDefaults() Defaults }); ok {
		return d.QueueDefaults()
	}
	return Defaults{}
}

// StopError is a failure that pauses the handler's queue, and costs no attempt.
type StopError struct{ Reason error }

func (e *StopError) Error() string { return e.Reason.Error() }
func (e *StopError) Unwrap() error { return e.Reason }
