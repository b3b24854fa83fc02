package main

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func FuzzLine(f *testing.F) {
	f.Add([]byte(`{"table_name":"k","msg":{"n":1},"uid":"u","headers":{"a":"b"},` +
		`"priority":2,"delay":"30m","expiry":"1h"}`))
	f.Add([]byte(`{"table_name":"k","msg":"a\ud83d\ude00\n","due_at":"2030-01-02T15:04:05+08:00"}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		if line = bytes.TrimSpace(line); len(line) == 0 { // which never reaches the parser
			return
		}
		if payload, err := (layout{}).payload(line); err == nil {
			require.True(t, json.Valid(line))
			require.NotEmpty(t, payload.TableName())
		}
	})
}

// A time that is accepted must bound the filter, and how long ago must not be in the future.
func FuzzTimeFlag(f *testing.F) {
	for _, text := range []string{"90m", "7d", "65535d", "2030-01-02 15:04", "2030-01-02T15:04:05+08:00",
		"0001-01-01T00:00:00Z"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var flag timeFlag
		if flag.Set(text) != nil {
			return
		}
		require.NotEmpty(t, flag.String())
		if !strings.Contains(text, "-") {
			require.False(t, time.Time(flag).After(time.Now()))
		}
	})
}
