// Package jsontext turns users' values into stored text and back, and changes nothing on the way.
package jsontext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"
)

// Encode writes JSON that a SQL client shows as it was written. It refuses the
// strings that encoding/json would silently change.
func Encode[T any](what string, value T) (string, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		return "", err
	}
	if bytes.Contains(out.Bytes(), []byte(`\ufffd`)) && hasInvalidText(reflect.ValueOf(value), 0) {
		return "", fmt.Errorf("%s has text that is not valid UTF-8", what)
	}
	return string(bytes.TrimSuffix(out.Bytes(), []byte("\n"))), nil
}

func hasInvalidText(v reflect.Value, depth int) bool {
	const deepest = 32 // a field that JSON skips may lead in a circle
	if depth++; depth > deepest {
		return false
	}
	switch v.Kind() {
	case reflect.String:
		return !utf8.ValidString(v.String())
	case reflect.Pointer, reflect.Interface:
		return hasInvalidText(v.Elem(), depth)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-" && hasInvalidText(value, depth) {
				return true
			}
		}
	case reflect.Slice, reflect.Array, reflect.Map:
		for key, value := range v.Seq2() {
			if hasInvalidText(key, depth) || hasInvalidText(value, depth) {
				return true
			}
		}
	default:
	}
	return false
}

// decoder is reused, since making one costs more than decoding a small body.
type decoder struct {
	*json.Decoder
	input bytes.Reader
}

var decoders = sync.Pool{New: func() any {
	d := new(decoder)
	d.Decoder = json.NewDecoder(&d.input)
	d.UseNumber()
	return d
}}

// Decode is json.Unmarshal without the rounding of large numbers. Its errors quote no value.
func Decode[T any](body []byte, into *T) error {
	body = bytes.TrimSpace(body)
	d := decoders.Get().(*decoder)
	d.input.Reset(body)
	start := d.InputOffset()
	if err := d.Decode(into); err != nil {
		return withoutValues(err)
	}
	if d.InputOffset()-start < int64(len(body)) {
		return errors.New("the body has more text after its JSON value")
	}
	if body[0] == '{' { // after a bare number, the decoder has seen its input end
		decoders.Put(d)
	}
	return nil
}

var quoted = regexp.MustCompile(`"([^"\\]|\\.)*"`)

// withoutValues keeps the payload out of a decoding error, which is logged.
func withoutValues(err error) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		mismatch.Value, _, _ = strings.Cut(mismatch.Value, " ")
		return mismatch
	}
	return errors.New(quoted.ReplaceAllLiteralString(err.Error(), `"..."`))
}
