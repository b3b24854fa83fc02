package tables

import (
	"cmp"
	"slices"
	"strings"
)

// wildcard stands for an id or a number in the pattern of an error.
const wildcard = "<*>"

// PatternOf replaces each ASCII word that has a digit. Such a word runs on through a point,
// comma or colon before another digit, as in an amount or an address.
func PatternOf(text string) string {
	digit := func(i int) bool { return i < len(text) && '0' <= text[i] && text[i] <= '9' }
	var pattern strings.Builder
	for start, end := 0, 0; start < len(text); start = end {
		varies := false
		for ; end < len(text); end++ {
			c := text[end]
			inWord := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || c == '-' || digit(end)
			joins := varies && (c == '.' || c == ',' || c == ':') && digit(end+1)
			if !inWord && !joins {
				break
			}
			varies = varies || digit(end)
		}
		if end = max(end, start+1); varies {
			pattern.WriteString(wildcard)
		} else {
			pattern.WriteString(text[start:end])
		}
	}
	return pattern.String()
}

// HasPattern reports whether the filter's Error is a pattern. SQLite has no regular
// expressions, so SQL only narrows the rows down, and Admits decides.
func (f Filter) HasPattern() bool {
	return strings.Contains(f.Error, wildcard) && PatternOf(f.Error) == f.Error
}

// Admits completes the tests of [Where], given a row's error.
func (f Filter) Admits(text string) bool { return !f.HasPattern() || PatternOf(text) == f.Error }

// ErrorCount is how many dead letters have one exact error.
type ErrorCount struct {
	Error string
	Count int
}

// ErrorCounts lists counts by error, the commonest first.
func ErrorCounts(counts map[string]int) (all []ErrorCount) {
	for text, n := range counts {
		all = append(all, ErrorCount{text, n})
	}
	slices.SortFunc(all, func(a, b ErrorCount) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Error, b.Error)) })
	return all
}

// asLike turns a pattern into one for LIKE ... ESCAPE '!'.
var asLike = strings.NewReplacer(wildcard, "%", "%", "!%", "_", "!_", "!", "!!")
