package dashboard

import (
	"bytes"
	"encoding/json"
	"html/template"
	"strconv"
	"strings"
	"time"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
)

func (l language) functions() template.FuncMap {
	return template.FuncMap{
		"t":         l.say,
		"state":     func(s engine.State) string { return l.say(phrase(s)) },
		"duration":  l.duration,
		"number":    number,
		"count":     count,
		"link":      link,
		"instant":   instant,
		"clip":      clip,
		"errorID":   errorID,
		"tag":       tagOf,
		"runTag":    tagOfRun,
		"runStates": flow.States,
		"kind":      kindOf,
		"version":   assetVersion,
	}
}

// number groups digits in threes.
func number(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func count(n int, estimated bool) string {
	if estimated {
		return "≈" + number(n)
	}
	return number(n)
}

// duration gives the largest unit, with a decimal where that matters.
func (l language) duration(d time.Duration) string {
	size, name := time.Millisecond, phrase("%s ms")
	switch {
	case d >= 48*time.Hour:
		size, name = 24*time.Hour, "%s d"
	case d >= time.Hour:
		size, name = time.Hour, "%s h"
	case d >= time.Minute:
		size, name = time.Minute, "%s min"
	case d >= time.Second:
		size, name = time.Second, "%s s"
	case d < time.Microsecond*10:
		d = 0
	}
	return l.say(name, decimal(float64(d)/float64(size)))
}

// decimal keeps two significant digits, and all before the point.
func decimal(x float64) string {
	if x >= 10 {
		return number(int(x + 0.5))
	}
	return strconv.FormatFloat(x, 'g', 2, 64)
}

func instant(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// clip cuts text to a number of characters.
func clip(most int, text string) string {
	for at := range text {
		if most--; most < 0 {
			return text[:at] + "…"
		}
	}
	return text
}

// indent lays JSON out without decoding its values, so numbers keep their digits. Other text
// stays as it is, and so does JSON that is deep enough to explode in size.
func indent(body string) string {
	const deepest = 20
	tokens := json.NewDecoder(strings.NewReader(body))
	tokens.UseNumber()
	for depth := 0; depth <= deepest; {
		switch token, err := tokens.Token(); {
		case err != nil:
			var laidOut bytes.Buffer
			if json.Indent(&laidOut, []byte(body), "", "  ") != nil {
				return body
			}
			return laidOut.String()
		case token == json.Delim('['), token == json.Delim('{'):
			depth++
		case token == json.Delim(']'), token == json.Delim('}'):
			depth--
		}
	}
	return body
}
