package strictyaml

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/acktable/acktable/internal/days"
)

// decoder lets the field's type say what a value is. The library goes by how the value looks, and
// has no place for days or variables.
type decoder struct {
	getenv   func(string) string
	verbatim bool
}

func refuse(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", node.Line, fmt.Errorf(format, args...))
}

func resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func (d decoder) value(node *yaml.Node, out reflect.Value) error {
	node = resolve(node)
	target := out.Addr().Interface()
	_, custom := target.(yaml.Unmarshaler)
	_, template := target.(*Template)
	if raw, ok := target.(*yaml.Node); ok {
		*raw = *node
		return nil
	}
	switch tag := node.ShortTag(); {
	case !strings.HasPrefix(tag, "!!") || tag == "!!binary" || tag == "!!null" && node.Anchor != "" && node.Value == "":
		return refuse(node, "a value that starts with ! or & must be in quotes")
	case tag == "!!null":
		return nil
	case custom || template:
		return d.scalar(node, out)
	}
	switch out.Kind() {
	case reflect.Pointer:
		out.Set(reflect.New(out.Type().Elem()))
		return d.value(node, out.Elem())
	case reflect.Slice:
		return d.list(node, out)
	case reflect.Map:
		return d.mapping(node, out)
	case reflect.Struct:
		if node.Kind == yaml.ScalarNode && out.NumField() > 0 && out.Type().Field(0).Tag.Get("alone") == "yes" {
			return d.scalar(node, out.Field(0)) // which stands for the whole
		}
		return d.settings(node, out)
	default:
		return d.scalar(node, out)
	}
}

func (d decoder) list(node *yaml.Node, out reflect.Value) error {
	if node.Kind != yaml.SequenceNode {
		return refuse(node, "a list belongs here, such as [a, b]")
	}
	out.Set(reflect.MakeSlice(out.Type(), len(node.Content), len(node.Content)))
	for i, item := range node.Content {
		switch {
		case item.ShortTag() == "!!null":
			return refuse(item, "an item of the list is empty; remove it, or put it in quotes if it is a name")
		case node.Style&yaml.FlowStyle != 0 && item.Style == 0 && strings.ContainsAny(item.Value, "，、"):
			return refuse(item, "only a plain comma separates items; put the item in quotes if it is one name")
		}
		if err := d.value(item, out.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// entries calls fn for a mapping's own entries, and then for those that it takes from others with <<.
func entries(node *yaml.Node, seen map[string]bool, fn func(key, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode {
		return refuse(node, "a mapping of names to settings belongs here, with a space after each colon")
	}
	var merged []*yaml.Node
	for entry := range slices.Chunk(node.Content, 2) {
		switch key, value := resolve(entry[0]), entry[1]; {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = value.Content
		case key.ShortTag() == "!!merge":
			merged = entry[1:]
		case !seen[key.Value]:
			seen[key.Value] = true
			if err := fn(key, value); err != nil {
				return err
			}
		}
	}
	for _, other := range merged {
		if err := entries(resolve(other), seen, fn); err != nil {
			return err
		}
	}
	return nil
}

func (d decoder) mapping(node *yaml.Node, out reflect.Value) error {
	out.Set(reflect.MakeMap(out.Type()))
	return entries(node, map[string]bool{}, func(key, value *yaml.Node) error {
		name, item := reflect.New(out.Type().Key()).Elem(), reflect.New(out.Type().Elem()).Elem()
		if err := cmp.Or(d.scalar(key, name), d.value(value, item)); err != nil {
			return err
		}
		if out.MapIndex(name).IsValid() {
			return refuse(key, "%q is already defined", name)
		}
		out.SetMapIndex(name, item)
		return nil
	})
}

func (d decoder) settings(node *yaml.Node, out reflect.Value) error {
	fields := fieldsOf(out.Type())
	return entries(node, map[string]bool{}, func(key, value *yaml.Node) error {
		field, known := fields[key.Value]
		switch {
		case known:
			return d.field(value, field, out.FieldByIndex(field.Index))
		case strings.HasPrefix(key.Value, "x-"):
			return nil
		case value.ShortTag() == "!!null" && node.Style&yaml.FlowStyle != 0 || strings.ContainsAny(key.Value, ":： "):
			// The key is a piece of a value, which may be a password.
			return refuse(key, "a name has no value; put a space after each colon, "+
				"and quotes around a value with commas")
		default:
			return refuse(key, "unknown field %q; %s", key.Value, suggest(key.Value, slices.Sorted(maps.Keys(fields))))
		}
	})
}

func (d decoder) field(node *yaml.Node, field reflect.StructField, out reflect.Value) error {
	err := decoder{d.getenv, field.Tag.Get("expand") == "no"}.value(node, out)
	if advice := field.Tag.Get("zero"); err == nil && advice != "" && out.IsZero() && node.ShortTag() != "!!null" {
		return refuse(node, "0 is ambiguous here; %s", advice)
	}
	return err
}

// fieldsOf returns a struct's fields by their names in YAML. Its own hide those that it inlines.
func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for field := range t.Fields() {
		switch name, option, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
		case option == "inline":
			for name, inner := range fieldsOf(field.Type) {
				if _, hidden := fields[name]; !hidden {
					inner.Index = slices.Concat(field.Index, inner.Index)
					fields[name] = inner
				}
			}
		case name != "" && name != "-":
			fields[name] = field
		}
	}
	return fields
}

var leadingZeros = regexp.MustCompile(`^([+-]?)[0_]+(\d)`)

func (d decoder) scalar(node *yaml.Node, out reflect.Value) (err error) {
	text := node.Value
	switch later, deferred := reflect.TypeAssert[*Template](out.Addr()); {
	case node.Kind != yaml.ScalarNode:
		return refuse(node, "a single value belongs here; put it in quotes if it has brackets")
	case d.verbatim:
	case Unexpanded(variable.ReplaceAllString(text, "x")):
		return refuse(node, "write an environment variable as ${NAME}")
	case deferred:
		*later = Template{text, node.Line}
		return nil
	default:
		if text, err = (Template{text, node.Line}).Expand(d.getenv); err != nil {
			return err
		}
	}
	plain := &yaml.Node{Kind: yaml.ScalarNode, Value: text, Line: node.Line}
	switch target := out.Addr().Interface().(type) {
	case yaml.Unmarshaler:
		return target.UnmarshalYAML(plain)
	case *time.Duration:
		if *target, err = days.Parse(text); text == "0" { // which may be meant as "never", and would be the default
			err = days.ErrSyntax
		}
		if err != nil {
			return refuse(node, "%.40q %w", text, err)
		}
	case *int:
		n, err := strconv.ParseInt(leadingZeros.ReplaceAllString(strings.TrimSpace(text), "$1$2"), 0, 0)
		if *target = int(n); err != nil {
			return refuse(node, "%.40q is not a whole number such as 1000", text)
		}
	case *bool:
		if plain.ShortTag() == "!!null" || plain.Decode(target) != nil {
			return refuse(node, "true or false belongs here")
		}
	default:
		if out.Kind() != reflect.String {
			return plain.Decode(target)
		}
		out.SetString(text)
	}
	return nil
}
