package main

import (
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// printable escapes what a terminal would obey or hide, so that text stays on one line.
func printable(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		char := text[:size]
		if !unicode.IsGraphic(r) || !utf8.ValidString(char) {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		b.WriteString(char)
		text = text[size:]
	}
	return b.String()
}

// escapeLines is printable for lines of JSON or of a log, whose encoders let DEL, the C1 controls
// and direction marks through. JSON reads the same afterwards.
func escapeLines(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// passwords matches one in a URL, in a Go MySQL DSN and in a list of options.
var passwords = []*regexp.Regexp{
	regexp.MustCompile(`(:/+[^\s:/@"]*:)[^\s"]+(@)`),
	regexp.MustCompile(`(\w:)(?:[^\s"/]|/[^\s"/])[^\s"]*(@(?:(?:tcp[46]?|unix)?\(|[\w.:-]*/))`),
	regexp.MustCompile(`(?i)((?:password|passwd|pwd) ?= ?)(?:'[^']*'|[^\s&"\\]+)()`),
}

func redact(text string) string {
	for _, pattern := range passwords {
		text = pattern.ReplaceAllString(text, "${1}xxxxx${2}")
	}
	return text
}

// logWriter is the way to standard error. Each write must be of whole lines.
type logWriter struct{ to io.Writer }

func (w logWriter) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.to, escapeLines(strings.ReplaceAll(redact(string(p)), "\t", "  ")))
	return len(p), err
}

// note tells the person something that is not part of the result.
func (a *app) note(format string, args ...any) {
	_, _ = fmt.Fprintf(logWriter{a.errOut}, format+"\n", args...)
}

func (a *app) logger() *slog.Logger {
	if a.json {
		return slog.New(slog.NewJSONHandler(logWriter{a.errOut}, nil))
	}
	return slog.New(slog.NewTextHandler(logWriter{a.errOut}, nil))
}

// columnsOf is how many columns of a terminal printable text takes.
func columnsOf(text string) (n int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

// shorten cuts text that is longer than n characters.
func shorten(text string, n int) string {
	if utf8.RuneCountInString(text) <= n {
		return text
	}
	return fmt.Sprintf("%.*s…", n-1, text)
}
