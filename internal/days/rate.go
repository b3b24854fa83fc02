package days

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseRate reads a count and a time, such as 500/s or 10/5m.
func ParseRate(text string) (count int, per time.Duration, err error) {
	number, span, _ := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	if per, err = Parse(span); errors.Is(err, ErrSyntax) {
		per, err = Parse("1" + span)
	}
	if err != nil && !errors.Is(err, ErrSyntax) {
		return 0, 0, fmt.Errorf("%q %w", text, err)
	}
	if count, err = strconv.Atoi(strings.ReplaceAll(number, "_", "")); err != nil || count < 1 || per <= 0 {
		return 0, 0, fmt.Errorf("rate is %q; write a count and a time, such as 500/s, 10/5m or 1000/d, or none", text)
	}
	return count, per, nil
}
