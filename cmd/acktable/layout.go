package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

const maxLineBytes = 32 << 20 // the largest body that can be configured, escaped

// layout is how publish reads its input.
type layout struct {
	tableName string // from the command line
	holds     contents
	array     bool // its elements stand for lines
}

// contents is what each line is. If nobody has said, it is a body where there is a routing key.
type contents string

const (
	bodies   contents = "bodies"
	messages contents = "messages"
)

func (*contents) Type() string     { return "string" }
func (c *contents) String() string { return string(*c) }

func (c *contents) Set(text string) error {
	if *c = contents(text); *c != bodies && *c != messages {
		return errors.New("write bodies or messages")
	}
	return nil
}

// place is where in the input something stands.
type place struct {
	unit   string
	number int
}

func (p place) String() string { return fmt.Sprint(p.unit, " ", p.number) }

// read calls fn with each line or element.
func (in layout) read(input io.Reader, fn func(place, []byte) error) error {
	input = transform.NewReader(input, unicode.BOMOverride(transform.Nop))
	if in.array {
		return readArray(input, fn)
	}
	lines, arrays := 0, 0
	err := readLines(input, func(at place, line []byte) error {
		if lines++; line[0] == '[' {
			arrays++
		}
		return fn(at, line)
	})
	if err == nil && lines == 1 && arrays == 1 && in.holds == "" {
		return errors.New("the input is one JSON array, which is ambiguous; " +
			"add --array for a message of each element, or --lines bodies for one message of it all")
	}
	return err
}

func readLines(input io.Reader, fn func(place, []byte) error) error {
	scanner := bufio.NewScanner(input)
	scanner.Buffer(nil, maxLineBytes)
	at := place{"line", 1}
	for ; scanner.Scan(); at.number++ {
		if line := bytes.TrimSpace(scanner.Bytes()); len(line) > 0 {
			if err := fn(at, line); err != nil {
				return err
			}
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%v is longer than %d MiB", at, maxLineBytes>>20)
	}
	return scanner.Err()
}

// readArray holds one element at a time, and takes its indentation out.
func readArray(input io.Reader, fn func(place, []byte) error) error {
	limited := &io.LimitedReader{R: input, N: maxLineBytes}
	dec := json.NewDecoder(limited)
	if token, _ := dec.Token(); token != json.Delim('[') {
		return errors.New("the input is not a JSON array; leave out --array")
	}
	for at := (place{"element", 1}); dec.More(); at.number++ {
		var (
			element json.RawMessage
			line    bytes.Buffer
		)
		err := dec.Decode(&element)
		if err != nil && limited.N == 0 {
			return fmt.Errorf("%v is longer than %d MiB", at, maxLineBytes>>20)
		}
		if err = cmp.Or(err, json.Compact(&line, element)); err != nil {
			return fmt.Errorf("%v: %w", at, err)
		}
		if err := fn(at, line.Bytes()); err != nil {
			return err
		}
		limited.N = maxLineBytes
	}
	if token, _ := dec.Token(); token != json.Delim(']') {
		return errors.New("the JSON array has no end")
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is more text after the JSON array")
	}
	return nil
}

// notJSON adds to a line's syntax error the usual cause.
func notJSON(line []byte) error {
	err := json.Unmarshal(line, new(json.RawMessage))
	switch {
	case line[0] == '[':
		return fmt.Errorf("%w; %s", err, addArray)
	case bytes.ContainsRune(line, '\r'):
		return fmt.Errorf("%w; end each line with LF or CRLF", err)
	default:
		return fmt.Errorf("%w; write one object on each line, in strict JSON", err)
	}
}

const addArray = "write one object on each line, or add --array if the input is one JSON array"

func (in layout) payload(line []byte) (handlers.Payload, error) {
	switch {
	case !utf8.Valid(line):
		return nil, errors.New("it is not valid UTF-8")
	case !json.Valid(line):
		return nil, notJSON(line)
	case in.holds == messages || in.tableName == "":
		return parseEnvelope(line, in.tableName)
	case in.holds == "" && looksWhole(line):
		return nil, errors.New("it looks like a whole message, which is ambiguous beside a routing key; " +
			`add --lines messages to publish its "msg", or --lines bodies to publish the line as it is`)
	default:
		return engine.Raw(in.tableName, string(line)), nil
	}
}

// envelope is a whole message.
type envelope struct {
	TableName string          `json:"table_name"`
	Msg       json.RawMessage `json:"msg"`
	fields
}

func (e *envelope) decode(line []byte) error {
	dec := json.NewDecoder(bytes.NewReader(line))
	dec.DisallowUnknownFields()
	return dec.Decode(e)
}

// looksWhole reports whether a line has a msg with its routing key, or with only a message's other fields.
func looksWhole(line []byte) bool {
	var e envelope
	err := e.decode(line) // which goes on past a field that it does not know
	return e.Msg != nil && (e.TableName != "" || err == nil && !reflect.ValueOf(e.fields).IsZero())
}

// replacement is U+FFFD as the input may have it, rather than as decoding makes it.
var replacement = regexp.MustCompile(`(?i)\x{FFFD}|\\ufffd`)

var jsonKinds = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Int: "a whole number such as 2", reflect.Map: "an object",
}

// parseEnvelope takes valid JSON, and the routing key of the command line, if there is one.
func parseEnvelope(line []byte, tableName string) (handlers.Payload, error) {
	const hint = `a whole message needs "table_name" and "msg"; for bodies, give only the routing key as an argument`
	if line[0] != '{' {
		return nil, fmt.Errorf("it is not a JSON object; %s (%s)", addArray, hint)
	}
	e := envelope{TableName: tableName}
	err := e.decode(line)
	mismatch, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	body := string(e.Msg)
	switch {
	case mistyped:
		return nil, fmt.Errorf("%q is a %s, and must be %s",
			strings.TrimPrefix(mismatch.Field, "fields."), mismatch.Value, jsonKinds[mismatch.Type.Kind()])
	case err != nil:
		return nil, fmt.Errorf("%w (%s)", err, hint)
	case e.TableName == "" || body == "" || body == "null":
		return nil, errors.New(hint)
	case tableName != "" && e.TableName != tableName:
		return nil, fmt.Errorf("its table_name is %.100q, and the command line's is %q; leave one out",
			e.TableName, tableName)
	case body[0] == '"':
		if err := json.Unmarshal(e.Msg, &body); err != nil {
			return nil, err
		}
		if strings.ContainsRune(body, utf8.RuneError) && !replacement.Match(e.Msg) {
			return nil, errors.New(`"msg" has half of a surrogate pair, which is not valid UTF-8`)
		}
	}
	opts, err := e.options()
	return engine.Envelope(engine.Raw(e.TableName, body), opts...), err
}
