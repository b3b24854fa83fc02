package handlers

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/acktable/acktable/internal/jsontext"
)

// Payload is a message type that states its routing key. It travels as JSON. If
// it has a method Validate() error, that is called at publish and before handling.
type Payload interface {
	TableName() string
}

// Func makes a handler for queue from a function of a typed payload.
//
// A body that does not decode, shares no field with T or fails Validate never
// reaches fn. It fails like any other error, so a later deploy can still handle
// it. Numbers in fields of interface type arrive as [json.Number], digit for digit.
func Func[T Payload](queue string, fn func(ctx context.Context, payload T) error) Handler {
	if fn == nil || !concrete[T]() {
		return nil // Register reports it
	}
	return typed[T](Raw(queue, tableNameOf[T](), func(ctx context.Context, m *Message) error {
		payload, err := payloadOf[T](m.Body)
		if err != nil {
			return err
		}
		return fn(withMessage(ctx, m), payload)
	}))
}

// typed notes that a handler has its routing key from T.
func typed[T Payload](h Handler) Handler {
	noted, _ := h.(funcHandler)
	noted.payload = reflect.TypeFor[T]()
	return noted
}

func concrete[T Payload]() bool { return reflect.TypeFor[T]().Kind() != reflect.Interface }

func tableNameOf[T Payload]() string { return (*blank[T]()).TableName() }

func payloadOf[T any](body []byte) (T, error) {
	payload, err := decode[T](body)
	if err != nil {
		err = fmt.Errorf("payload %T: %w", *payload, err)
	}
	return *payload, err
}

type messageKey struct{}

func withMessage(ctx context.Context, m *Message) context.Context {
	return context.WithValue(ctx, messageKey{}, m)
}

// MessageFrom returns the message that the context of a [Func], [Tx] or [Pipeline]
// handler belongs to, and nil for any other context.
func MessageFrom(ctx context.Context) *Message {
	m, _ := ctx.Value(messageKey{}).(*Message)
	return m
}

// blank returns an empty T whose methods are safe to call, even if T is a pointer.
func blank[T any]() *T {
	payload := new(T)
	if v := reflect.ValueOf(payload).Elem(); v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
	}
	return payload
}

func decode[T any](body []byte) (*T, error) {
	payload := blank[T]()
	body = bytes.TrimSpace(body)
	if len(body) == 0 || string(body) == "null" {
		return payload, errors.New("the body is empty")
	}
	if err := jsontext.Decode(body, payload); err != nil {
		return payload, err
	}
	value := reflect.Indirect(reflect.ValueOf(payload).Elem())
	if value.Kind() == reflect.Struct && value.IsZero() && !sharesField[T](body) {
		return payload, errors.New("the body shares no field with this type")
	}
	return payload, selfCheck(payload)
}

type validator interface{ Validate() error }

// selfCheck calls a payload's Validate, whether that takes a value or a pointer.
func selfCheck[T any](payload *T) error {
	if v, ok := any(payload).(validator); ok {
		return v.Validate()
	}
	if kind := reflect.TypeFor[T]().Kind(); kind == reflect.Pointer || kind == reflect.Interface {
		if v, ok := any(*payload).(validator); ok {
			return v.Validate()
		}
	}
	return nil
}

// sharesField tells a T whose fields are all zero from a body meant for another
// type. It leaves the matching of names to encoding/json.
func sharesField[T any](body []byte) bool {
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil {
		return true // not an object, so T decodes itself
	}
	for name := range fields {
		probe, _ := json.Marshal(map[string]*T{name: nil})
		dec := json.NewDecoder(bytes.NewReader(probe))
		dec.DisallowUnknownFields()
		if dec.Decode(blank[T]()) == nil {
			return true
		}
	}
	empty, _ := json.Marshal(blank[T]())
	return len(fields) == 0 && string(empty) == "{}"
}
