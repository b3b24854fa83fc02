// Package strictyaml decodes config files as people type them, and refuses what could be misread.
// Its errors give a line, speak of no Go types, and quote nothing that may be a password.
package strictyaml

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"

	"go.yaml.in/yaml/v3"
)

const maxBytes = 1 << 20

// Decode reads one document, which may be empty, into the fields of T that have a yaml tag.
//
//   - A field that T lacks is refused, unless its name starts with x-.
//   - ${NAME} is taken from getenv, except in a [Template], a yaml.Node or a field tagged expand:"no".
//   - A number is decimal, and a time.Duration is as package days reads it. Either may be in quotes.
//   - A field tagged zero:"ADVICE" refuses a 0, with that advice.
func Decode[T any](text []byte, getenv func(string) string) (file T, err error) {
	root, err := parse(text)
	if err == nil && root != nil {
		err = decoder{getenv: getenv}.value(root, reflect.ValueOf(&file).Elem())
	}
	return file, err
}

// Section is [Decode] for one field of the document, and ignores the others.
func Section[T any](text []byte, name string, getenv func(string) string) (section T, err error) {
	file, err := Decode[map[string]yaml.Node](text, getenv)
	if node, ok := file[name]; ok && err == nil {
		err = decoder{getenv: getenv}.value(&node, reflect.ValueOf(&section).Elem())
	}
	return section, err
}

// parse returns nil for a file with no document.
func parse(text []byte) (*yaml.Node, error) {
	if len(text) > maxBytes {
		return nil, fmt.Errorf("the YAML has %d bytes, over the limit of %d", len(text), maxBytes)
	}
	var first, next yaml.Node
	dec := yaml.NewDecoder(bytes.NewReader(text))
	err := dec.Decode(&first)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	if err == nil {
		// The library finds repeated keys, bad merges, and aliases that loop or multiply without end.
		err = first.Decode(new(any))
	}
	if err != nil {
		return nil, plainly(err, text)
	}
	if err := dec.Decode(&next); !errors.Is(err, io.EOF) && (err != nil || next.Content[0].ShortTag() != "!!null") {
		return nil, errors.New("the YAML has a second document, after ---; merge them")
	}
	return first.Content[0], nil
}

// Raw takes a section from the host's YAML library with each value as it was typed, where
// decoding into any would turn 010 into 8.
type Raw struct{ value any }

// UnmarshalYAML has the one form that every YAML library calls.
func (r *Raw) UnmarshalYAML(unmarshal func(any) error) error {
	var (
		text    string
		list    []*Raw
		mapping map[string]*Raw
	)
	switch {
	case unmarshal(&text) == nil:
		r.value = text
	case unmarshal(&list) == nil:
		r.value = list
	default:
		err := unmarshal(&mapping)
		r.value = mapping
		return err
	}
	return nil
}

// MarshalYAML gives the section back, for [Decode].
func (r *Raw) MarshalYAML() (any, error) { return r.value, nil }
