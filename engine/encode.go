package engine

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/internal/jsontext"
	"github.com/acktable/acktable/internal/seal"
	"github.com/acktable/acktable/tables"
)

const highestPriority = 9

// encode turns a payload into a row that every database stores unchanged, or says why not.
func encode(payload handlers.Payload, opts []Option, maxBody int, keys seal.Keys) (*draft, error) {
	if wrapped, ok := payload.(envelope); ok {
		return encode(wrapped.Payload, slices.Concat(opts, wrapped.opts), maxBody, keys)
	}
	if v := reflect.ValueOf(payload); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, errors.New("the payload is nil")
	}
	d := newDraft(opts)
	d.TableName, d.payload = payload.TableName(), reflect.TypeOf(payload)
	if err := tables.CheckName("the routing key", d.TableName); err != nil {
		return nil, err
	}
	err := cmp.Or(d.setBody(payload, maxBody, keys), d.setHeaders(), d.setDebounce(), d.check(), d.checkUnique())
	if err != nil {
		return nil, fmt.Errorf("%q: %w", d.TableName, err)
	}
	if d.UID == "" {
		d.UID = tables.NewUID()
	}
	return d, nil
}

func (d *draft) setBody(payload handlers.Payload, maxBody int, keys seal.Keys) (err error) {
	if r, ok := payload.(raw); ok {
		d.Body = r.body
	} else if d.Body, err = encodeValid(payload); err != nil {
		return err
	}
	if len(d.Body) > maxBody {
		return tables.TooLarge(len(d.Body), maxBody)
	}
	if err := tables.CheckText("the body", d.Body, maxBody); err != nil {
		return err
	}
	if d.Body = keys.Seal(d.Body); len(d.Body) > maxBody {
		return fmt.Errorf("once it is encrypted, %w", tables.TooLarge(len(d.Body), maxBody))
	}
	return nil
}

func (d *draft) setHeaders() (err error) {
	size := 0
	for name, value := range d.headers {
		size += len(name) + len(value)
	}
	if size > tables.MaxHeaders*utf8.UTFMax { // refused before it is copied
		return fault.TooLarge.Errorf("the JSON of the headers is longer than %d characters", tables.MaxHeaders)
	}
	if len(d.headers) > 0 {
		d.Headers, err = jsontext.Encode("a header", d.headers)
	}
	return err
}

func (d *draft) check() error {
	if d.Priority < -highestPriority || d.Priority > highestPriority {
		return fmt.Errorf("the priority is %d; it must be from %d to %d", d.Priority, -highestPriority, highestPriority)
	}
	if d.TTL > 0 && d.TTL <= d.Delay {
		return errors.New("it would expire before it is due, since an expiry counts from the publish")
	}
	return cmp.Or(
		tables.CheckText("the uid", d.UID, tables.MaxUID),
		tables.CheckText("the business key", d.Key, tables.MaxKey),
		tables.CheckText("the group", d.Group, tables.MaxKey),
		tables.CheckText("the remark", d.Remark, tables.MaxRemark),
		tables.CheckText("the JSON of the headers", d.Headers, tables.MaxHeaders),
	)
}

func (d *draft) checkUnique() error {
	if d.unique && d.UniqueKey == "" {
		return errors.New("the unique key is empty")
	}
	return cmp.Or(
		tables.CheckText("the unique key", d.UniqueKey, tables.MaxKey),
		atLeast("the unique window", d.Window, time.Millisecond),
	)
}

// encodeValid calls the payload's Validate, and returns its JSON. Both go through a
// pointer to a copy, or methods with pointer receivers would be skipped.
func encodeValid(payload handlers.Payload) (string, error) {
	if t := reflect.TypeOf(payload); t.Kind() != reflect.Pointer {
		pointer := reflect.New(t)
		pointer.Elem().Set(reflect.ValueOf(payload))
		payload, _ = reflect.TypeAssert[handlers.Payload](pointer)
	}
	if v, ok := payload.(interface{ Validate() error }); ok {
		if err := v.Validate(); err != nil {
			return "", err
		}
	}
	return jsontext.Encode("the payload", payload)
}
