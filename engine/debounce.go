package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/acktable/acktable/tables"
)

// WithDebounce makes a burst of publishes one run, with the last body. The run starts once the key has had no
// publish for the quiet time, or else when the first publish has waited for the longest time.
//
// The key is a unique key, as in [WithUnique]: it has 1 to 191 characters and belongs to its routing key, and two of
// its runs never overlap in a queue. A publish that commits after a run has started brings one more run.
func WithDebounce(key string, quiet, longest time.Duration) Option {
	return func(d *draft) { d.debounce = &debounce{key, quiet, longest} }
}

type debounce struct {
	key            string
	quiet, longest time.Duration
}

func (d *draft) hasRepeats() bool { return d.unique || d.debounce != nil }

// setDebounce comes after all the options, so that their order does not matter.
func (d *draft) setDebounce() error {
	b := d.debounce
	switch {
	case b == nil:
		return nil
	case d.unique:
		return errors.New("WithDebounce gives it a unique key already; leave out WithUnique")
	case d.Delay != 0 || d.DueAt != 0:
		return errors.New("WithDebounce decides when it is due; leave out the delay or due time")
	case b.key == "":
		return errors.New("the debounce key is empty")
	case b.quiet < time.Millisecond:
		return fmt.Errorf("the debounce's quiet time is %v; it must be at least 1ms", b.quiet)
	case b.longest < b.quiet:
		return fmt.Errorf("the debounce's longest wait is %v; it must be at least the quiet time, %v",
			b.longest, b.quiet)
	}
	d.UniqueKey, d.Delay, d.Longest, d.WaitsFor = b.key, b.quiet, b.longest, tables.ForDebounce
	return tables.CheckText("the debounce key", b.key, tables.MaxKey)
}
