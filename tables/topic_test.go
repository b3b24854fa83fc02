package tables

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPatternsMatchAsARegularExpressionDoes(t *testing.T) {
	random, matched := rand.New(rand.NewPCG(1, 2)), 0
	some := func(words ...string) []string {
		chosen := make([]string, 1+random.IntN(5))
		for i := range chosen {
			chosen[i] = words[random.IntN(len(words))]
		}
		return chosen
	}
	asExpression := strings.NewReplacer("*/", "[^/]*/", "#/", "([^/]*/)*")
	for range 5000 {
		pattern, key := some("a", "b", "", "*", "#"), some("a", "b", "")
		want := regexp.MustCompile("^" + asExpression.Replace(strings.Join(pattern, "/")+"/") + "$").
			MatchString(strings.Join(key, "/") + "/")
		got := Matches(PatternKey(strings.Join(pattern, ".")), strings.Join(key, "."))
		require.Equal(t, want, got, "%q %q", pattern, key)
		if want {
			matched++
		}
	}
	require.Greater(t, matched, 500)
	require.False(t, Matches("a.*", "a.b"), "a routing key has no wildcards")
}
