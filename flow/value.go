package flow

import (
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/internal/jsontext"
	"github.com/acktable/acktable/tables"
)

// encoder gives a value's JSON, or says why what it is cannot be stored.
type encoder func(what string, maxBytes int) (string, error)

func encoderOf[T any](value T) encoder {
	return func(what string, maxBytes int) (string, error) {
		text, err := jsontext.Encode(what, &value)
		if err == nil && len(text) > maxBytes {
			err = fault.TooLarge.Errorf("%s has %d bytes, over the limit of %d (MaxBodyBytes)",
				what, len(text), maxBytes)
		}
		return text, fault.Invalid.Mark(err)
	}
}

func encoding[T any](value T, err error) (encoder, error) { return encoderOf(value), err }

func decode[T any](text string) (value T, err error) {
	err = jsontext.Decode([]byte(text), &value)
	return value, err
}

const maxName = tables.MaxKey

func checkName(name string) error {
	if name == "" {
		return fault.Invalid.Errorf("the name of a step or signal is empty")
	}
	return tables.CheckText("the name of a step or signal", name, maxName)
}
