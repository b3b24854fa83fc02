package followup

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

const width = 4000

func TestHeadersAlwaysFit(t *testing.T) {
	full := encode(map[string]string{"own": strings.Repeat("x", width-20)})
	for name, c := range map[string]struct {
		own, err        string
		keepsOwn, whole bool
	}{
		"usual":              {`{"own":"1"}`, "no credit", true, true},
		"long Chinese error": {`{"own":"1"}`, strings.Repeat("错", 2000), true, true},
		"error that grows":   {`{"own":"1"}`, strings.Repeat("<", 2000), true, false},
		"no room":            {full, "no credit", false, true},
		"not an object":      {`{"own":1}`, "no credit", false, true},
	} {
		t.Run(name, func(t *testing.T) {
			dead := DeadLetter{"sms", "orderPaid", "u1", 20, c.err}
			text, ok := Headers(dead, c.own, width)
			require.True(t, ok)
			require.LessOrEqual(t, utf8.RuneCountInString(text), width)
			var headers map[string]string
			require.NoError(t, json.Unmarshal([]byte(text), &headers))
			require.Equal(t, c.keepsOwn, headers["own"] != "")

			got := Read(headers)
			require.Equal(t, c.whole, *got == dead)
			require.True(t, strings.HasPrefix(c.err, got.Error))
			require.GreaterOrEqual(t, len(got.Error), min(len(c.err), leastError))
		})
	}
}

func TestAChainPassesEachQueueOnce(t *testing.T) {
	headers, ok := "", false
	for _, queue := range []string{"a", "b", "c"} {
		headers, ok = Headers(DeadLetter{Queue: queue}, headers, width)
		require.True(t, ok)
	}
	_, ok = Headers(DeadLetter{Queue: "a"}, headers, width)
	require.False(t, ok)
}
