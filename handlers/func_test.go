package handlers_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/handlers"
)

type base struct {
	Shop string `json:"shop_id"`
}

type order struct {
	base
	Cents int64
	Extra any
}

func (order) TableName() string { return "order" }

func (o *order) Validate() error {
	if o.Cents < 0 {
		return errors.New("negative amount")
	}
	return nil
}

type ping struct{}

func (ping) TableName() string { return "ping" }

type count int

func (count) TableName() string { return "count" }

func deliver[T handlers.Payload](t *testing.T, body string) (got T, err error) {
	t.Helper()
	m := &handlers.Message{Body: []byte(body)}
	err = handlers.Func("q", func(ctx context.Context, payload T) error {
		require.Same(t, m, handlers.MessageFrom(ctx))
		got = payload
		return nil
	}).Handle(t.Context(), m)
	return got, err
}

func TestFuncDecodes(t *testing.T) {
	for body, want := range map[string]order{
		`{"Cents":9007199254740993,"Extra":9007199254740993}`: {
			Cents: 9007199254740993, Extra: json.Number("9007199254740993"),
		},
		` {"cents": 1, "added": true}` + "\r\n": {Cents: 1},
		`{"Cents":0}`:                           {},
		`{"other":1,"shop_id":""}`:              {},
	} {
		got, err := deliver[order](t, body)
		require.NoError(t, err, body)
		require.Equal(t, want, got)

		pointer, err := deliver[*order](t, body)
		require.NoError(t, err, body)
		require.Equal(t, &want, pointer)
	}
	_, err := deliver[ping](t, `{}`)
	require.NoError(t, err)
	for range 3 { // decoders are reused
		n, err := deliver[count](t, `7`)
		require.NoError(t, err)
		require.EqualValues(t, 7, n)
	}
}

func TestFuncRefuses(t *testing.T) {
	for body, want := range map[string]string{
		``:                       "empty",
		`null`:                   "empty",
		`{}`:                     "shares no field",
		`{"Shop":"a","id":1}`:    "shares no field",
		`{"Cents":-1}`:           "negative amount",
		`{"Cents":1.5}`:          "cannot unmarshal",
		`[1]`:                    "cannot unmarshal",
		`{"Cents":1}{"Cents":2}`: "more text",
		`{"Cents":1`:             "unexpected EOF",
	} {
		_, err := deliver[order](t, body)
		require.ErrorContains(t, err, want, body)
		_, err = deliver[*order](t, body)
		require.ErrorContains(t, err, want, body)

		got, err := deliver[order](t, `{"Cents":3}`)
		require.NoError(t, err, "after "+body)
		require.EqualValues(t, 3, got.Cents)
	}
}

type stamped struct {
	At    time.Time
	Cents int
}

func (stamped) TableName() string { return "stamped" }

func TestDecodingErrorsQuoteNoValues(t *testing.T) {
	for body, want := range map[string]string{
		`{"At":"13800138000"}`: "parsing time", `{"Cents":1380.5}`: "stamped.Cents",
	} {
		_, err := deliver[stamped](t, body)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "138")
	}
}

// The decoders are reused, so no body may affect the next.
func FuzzDecode(f *testing.F) {
	f.Add(`{"Cents":1,"Extra":[1.5,{"a":null}]} `)
	f.Fuzz(func(t *testing.T, body string) {
		if _, err := deliver[order](t, body); err == nil {
			require.True(t, json.Valid([]byte(strings.TrimSpace(body))))
		}
		next, err := deliver[order](t, `{"Cents":3}`)
		require.NoError(t, err)
		require.Equal(t, order{Cents: 3}, next)
	})
}
