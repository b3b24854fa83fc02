package tables

import (
	"slices"
	"strings"

	"github.com/acktable/acktable/internal/fault"
)

// A binding key is a routing key, or a pattern behind this mark, which no routing key can have.
const patternMark = "\x00"

// PatternKey returns the binding key of a pattern.
func PatternKey(pattern string) string { return patternMark + pattern }

// SplitKey returns a binding key as people write it, and whether it is a pattern.
func SplitKey(key string) (text string, isPattern bool) { return strings.CutPrefix(key, patternMark) }

// Matches reports whether a binding key takes a routing key. In a pattern, as in AMQP, dots part the words, * stands
// for one word and # for any number of them.
func Matches(key, tableName string) bool {
	pattern, isPattern := SplitKey(key)
	if !isPattern {
		return key == tableName
	}
	wanted, words := strings.Split(pattern, "."), strings.Split(tableName, ".")
	lastAny, taken := -1, 0 // the latest #, and where the words after it begin
	for p, w := 0, 0; p < len(wanted) || w < len(words); {
		switch {
		case p < len(wanted) && wanted[p] == "#":
			lastAny, taken, p = p, w, p+1
		case p < len(wanted) && w < len(words) && (wanted[p] == "*" || wanted[p] == words[w]):
			p, w = p+1, w+1
		case lastAny >= 0 && taken < len(words):
			taken++
			p, w = lastAny+1, taken
		default:
			return false
		}
	}
	return true
}

func isWildcard(word string) bool { return word == "*" || word == "#" }

// HasWildcard reports whether a routing key looks like a pattern.
func HasWildcard(text string) bool { return slices.ContainsFunc(strings.Split(text, "."), isWildcard) }

// FixedWords counts the words of a pattern that are no wildcards. One with none is a catch-all.
func FixedWords(key string) int {
	text, _ := SplitKey(key)
	return len(slices.DeleteFunc(strings.Split(text, "."), isWildcard))
}

// CheckPattern refuses a wildcard that is part of a word, which AMQP would take for plain text.
func CheckPattern(pattern string) error {
	for word := range strings.SplitSeq(pattern, ".") {
		if !isWildcard(word) && strings.ContainsAny(word, "*#") {
			return fault.Invalid.Errorf("the pattern %q has a wildcard inside the word %q; "+
				"* and # stand for whole words between dots, as in order.*", pattern, word)
		}
	}
	return nil
}
