package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// unit formats a value.
type unit func(float64) string

func perSecond(v float64) string    { return fmt.Sprintf("%.0f/s", v) }
func milliseconds(v float64) string { return fmt.Sprintf("%.2f ms", v) }

// results has each measurement's runs, by name.
type results map[string][]result

// median is the middle run, or zero if there was none.
func (all results) median(name string) result {
	runs := slices.SortedFunc(slices.Values(all[name]), func(a, b result) int { return cmp.Compare(a.Value, b.Value) })
	if len(runs) == 0 {
		return result{}
	}
	return runs[len(runs)/2]
}

// report prints Markdown tables, and fails if a bar was missed.
func (all results) report(out io.Writer) error {
	var text strings.Builder
	missed := all.writeFigures(&text)
	missed = append(missed, all.writeBars(&text)...)
	_, err := io.WriteString(out, text.String())
	return errors.Join(append(missed, err)...)
}

func (all results) writeFigures(text *strings.Builder) (missed []error) {
	text.WriteString("| Workload | System | Median | Range | acktable over it | Peak memory | Note " +
		"|\n|---|---|---|---|---|---|---|\n")
	for _, m := range measurements() {
		low, high, peak := math.Inf(1), 0.0, 0.0
		for _, r := range all[m.String()] {
			low, high, peak = min(low, r.Value), max(high, r.Value), max(peak, r.PeakMB)
			if r.Miss != "" && m.system == acktable {
				missed = append(missed, fmt.Errorf("%s: %s", m, r.Miss))
			}
		}
		if high == 0 {
			continue
		}
		middle := all.median(m.String())
		spread := m.unit(low) + " to " + m.unit(high)
		if len(all[m.String()]) == 1 {
			spread = "one run"
		}
		if peak >= m.memoryLimit() {
			missed = append(missed, fmt.Errorf("%s used %g MB or more", m, m.memoryLimit()))
		}
		fmt.Fprintf(text, "| %s | %s | %s | %s | %s | %.0f MB | %s |\n",
			m.name, m.side, m.unit(middle.Value), spread, all.ratio(m), peak, middle.Note)
	}
	return missed
}

// ratio compares acktable with a peer or a floor on the same database.
func (all results) ratio(m measurement) string {
	ours := all.median(measurement{m.workload, side{acktable, m.database}}.String()).Value
	if m.system == acktable || ours == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f", ours/all.median(m.String()).Value)
}

func (all results) writeBars(text *strings.Builder) (missed []error) {
	text.WriteString("\n| This | Over this | Is | Bar |\n|---|---|---|---|\n")
	for _, b := range bars {
		value, over := all.median(b.this).Value, 1.0
		if b.over != "" {
			over = all.median(b.over).Value
		}
		if value == 0 || over == 0 {
			continue
		}
		bounds := fmt.Sprintf("%g to %g", b.least, b.most)
		if value /= over; value < b.least || value > b.most {
			missed = append(missed, fmt.Errorf("%s misses its bar: %.2f is outside %s", b.this, value, bounds))
		}
		fmt.Fprintf(text, "| %s | %s | %.2f | %s |\n", b.this, b.over, value, bounds)
	}
	return missed
}
