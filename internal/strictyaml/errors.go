package strictyaml

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const quoteStar = "a value that starts with * must be in quotes, as in cron: \"*/5 * * * *\", unless it names an anchor"

// syntaxHints give the usual cause of the parser's errors.
var syntaxHints = map[string]string{
	"cannot start any token": "indent with spaces and not tabs, " +
		"and quote a value that starts with a symbol such as @ or `",
	"tab character": "indent with spaces and not tabs",
	"mapping values are not allowed": "check the indentation, and that here and on the line before " +
		"a plain space follows the colon",
	"could not find expected ':'": "a plain colon and a space must follow each name",
	"expected key":                "check the indentation, and that quotes enclose a whole value",
	"expected ',' or":             "within brackets, quote a value that has brackets or commas itself",
	"alphabetic or numeric":       "quote a value that starts with * or &",
	"unknown escape":              "put a value that has backslashes in single quotes",
	"UTF-8":                       "save the file as UTF-8",
}

var (
	// bareCron finds a value that starts with * and is no alias.
	bareCron      = regexp.MustCompile(`(?m)^[^#\n]*cron: +\*[^\w]`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

// plainly rewords the parser's error about text.
func plainly(err error, text []byte) error {
	if typed, ok := errors.AsType[*yaml.TypeError](err); ok {
		return errors.New(strings.Join(typed.Errors, "\n"))
	}
	said := strings.TrimPrefix(err.Error(), "yaml: ")
	lineOf := func(offset int) int { return 1 + bytes.Count(text[:max(offset, 0)], []byte("\n")) }
	if anchor := unknownAnchor.FindStringSubmatch(said); anchor != nil { // whose name may be a password
		return fmt.Errorf("line %d: %s", lineOf(bytes.Index(text, []byte("*"+anchor[1]))), quoteStar)
	}
	switch at := bareCron.FindIndex(text); {
	case at != nil && strings.Contains(said, "alphabetic or numeric"):
		return fmt.Errorf("line %d: %s", lineOf(at[0]), quoteStar)
	case strings.HasPrefix(said, "invalid map key"): // this and the next quote a value
		return errors.New("a value has {{...}} that no template has filled in; " +
			"write an environment variable as ${NAME}")
	case strings.HasPrefix(said, "cannot decode"):
		return errors.New("a value does not fit its !! tag; leave the tag out")
	}
	for symptom, hint := range syntaxHints {
		if strings.Contains(said, symptom) {
			return fmt.Errorf("%s; %s", said, hint)
		}
	}
	return errors.New(said)
}

// suggest says which of the known fields may be meant.
func suggest(name string, known []string) string {
	separators := strings.NewReplacer("_", "", "-", "")
	for _, field := range known {
		if strings.EqualFold(separators.Replace(field), separators.Replace(name)) {
			return "write " + field
		}
	}
	return "the fields here are " + strings.Join(known, ", ")
}
