// Package days reads the durations that people write in config files and on the command line.
package days

import (
	"errors"
	"math"
	"regexp"
	"strings"
	"time"
)

const day = 24 * time.Hour

var units = map[string]time.Duration{}

func init() {
	for unit, names := range map[time.Duration]string{
		time.Nanosecond:  "ns",
		time.Microsecond: "us µs μs",
		time.Millisecond: "ms millisecond milliseconds",
		time.Second:      "s sec secs second seconds",
		time.Minute:      "m min mins minute minutes",
		time.Hour:        "h hr hrs hour hours",
		day:              "d day days",
		7 * day:          "w week weeks",
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = unit
		}
	}
}

var (
	part     = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*(\pL+)\s*`)
	calendar = regexp.MustCompile(`^(mo|mon|months?|y|yrs?|years?)$`)
)

// The errors complete a sentence that starts with the text.
var (
	// ErrSyntax is for text that does not look like a duration at all.
	ErrSyntax    = errors.New("is not a duration such as 500ms, 30s, 2h or 7d")
	errAmbiguous = errors.New("is ambiguous, since M may be minutes or months; write m for minutes, " +
		"or days such as 180d")
	errCalendar = errors.New("has no fixed length; write days, such as 30d or 365d")
	errTooLong  = errors.New("is too long; the most is 290 years")
)

// Parse is [time.ParseDuration] that also takes days and weeks, units in words or capitals, and
// spaces: 1d12h, 30 days. A day is 24 hours.
func Parse(text string) (total time.Duration, err error) {
	rest, negative := strings.CutPrefix(strings.TrimSpace(text), "-")
	if !negative {
		rest = strings.TrimPrefix(rest, "+")
	}
	if rest == "0" {
		return 0, nil
	}
	for more := true; more; more = rest != "" {
		match := part.FindStringSubmatch(rest)
		if match == nil {
			return 0, ErrSyntax
		}
		d, err := times(match[1], match[2])
		if err != nil {
			return 0, err
		}
		if total, rest = total+d, rest[len(match[0]):]; total < 0 {
			return 0, errTooLong
		}
	}
	if negative {
		total = -total
	}
	return total, nil
}

func times(number, name string) (time.Duration, error) {
	unit := units[strings.ToLower(name)]
	switch {
	case name == "M":
		return 0, errAmbiguous
	case calendar.MatchString(strings.ToLower(name)):
		return 0, errCalendar
	case unit == 0:
		return 0, ErrSyntax
	}
	// Go reads a fraction of any unit up to a second exactly, and the rest are whole seconds.
	small := min(unit, time.Second)
	d, err := time.ParseDuration(number + strings.TrimPrefix(small.String(), "1"))
	if err != nil || d > math.MaxInt64/(unit/small) {
		return 0, errTooLong
	}
	return d * (unit / small), nil
}
