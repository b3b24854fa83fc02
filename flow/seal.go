package flow

import (
	"encoding/json"
	"fmt"

	"github.com/acktable/acktable/internal/seal"
	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/move"
	"github.com/acktable/acktable/tables/report"
)

// A run's results and signals are plain in memory, and are encrypted only in the changes that it hands to its node.

// sealChange gives the change copies of its steps, since the run goes on with the originals.
func sealChange(keys seal.Keys, c *move.RunChange) {
	if keys.Use == "" {
		return
	}
	c.Run.Result = keys.Seal(c.Run.Result)
	for i, s := range c.Steps {
		c.Steps[i] = new(*s)
		c.Steps[i].Result = keys.Seal(s.Result)
	}
}

// valuesOf lists the texts of a run that may be encrypted.
func valuesOf(l *report.Loaded) []*string {
	values := make([]*string, 0, 1+len(l.Steps)+len(l.Signals))
	for i := range l.Steps {
		values = append(values, &l.Steps[i].Result)
	}
	for i := range l.Signals {
		values = append(values, &l.Signals[i].Body)
	}
	return append(values, &l.Result)
}

// open decrypts a run before its function is called, so that a missing key changes no decision.
func open(keys seal.Keys, l *report.Loaded) (err error) {
	for _, value := range valuesOf(l) {
		if *value, err = keys.Open(*value); err != nil {
			return fmt.Errorf("a result or signal of the run: %w", err)
		}
	}
	return nil
}

// reveal decrypts a value for an operator. If it cannot, it returns a JSON string that says why.
func reveal(keys seal.Keys, stored string) string {
	text, err := keys.Open(stored)
	if err != nil {
		note, _ := json.Marshal("(needs the key " + seal.KeyID(stored) + ")")
		return string(note)
	}
	return text
}

func resultOf[T any](keys seal.Keys, r *tables.Run) (result T, err error) {
	text, err := keys.Open(r.Result)
	if err != nil {
		return result, err
	}
	return decode[T](text)
}
