package seal

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func keysOf(use string, fill byte) Keys {
	return Keys{Use: use, Secrets: map[string][]byte{"k1": bytes.Repeat([]byte{fill}, KeySize)}}
}

func TestNoChangedTextOpensAsAnother(t *testing.T) {
	keys := keysOf("k1", 1)
	sealed := keys.Seal("card 4111")
	assert.NotEqual(t, sealed, keys.Seal("card 4111"))
	body := len(prefix+"k1:") + headSize/3*4
	for i := range len(sealed) - 4 { // the last digit of base64 has spare bits
		for _, changed := range []string{sealed[:i], sealed[:i] + string(sealed[i]^2) + sealed[i+1:]} {
			text, err := keys.Open(changed)
			if i < body {
				require.NoError(t, err)
				require.Equal(t, changed, text, "it only looks sealed")
			} else {
				require.ErrorContains(t, err, `key "k1" does not decrypt it`)
			}
		}
	}
	_, err := keysOf("k1", 2).Open(sealed)
	require.ErrorContains(t, err, "another secret")
	_, err = Keys{}.Open(sealed)
	require.ErrorContains(t, err, `key "k1", which this process lacks`)
}

func TestResealKeepsOnlyWhatIsCurrent(t *testing.T) {
	keys := keysOf("k1", 1)
	stored := keys.Seal("a")
	assert.Equal(t, stored, keys.Reseal("a", stored))
	assert.NotEqual(t, stored, keys.Reseal("b", stored))
	assert.Equal(t, "k1", KeyID(keys.Reseal("a", "a")))
	assert.Equal(t, "a", keysOf("", 1).Reseal("a", stored))
}

func TestItCostsNothingWhenOff(t *testing.T) {
	text := strings.Repeat("x", 200)
	assert.Zero(t, testing.AllocsPerRun(10, func() { text, _ = Keys{}.Open(Keys{}.Seal(text)) }))
}

func FuzzEveryTextComesBack(f *testing.F) {
	keys := keysOf("k1", 1)
	for _, seed := range []string{"", "短信", prefix, prefix + "k1:" + strings.Repeat("A", 80), keys.Seal("stolen")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, sender := range []Keys{{}, keys} {
			got, err := keys.Open(sender.Seal(text))
			require.NoError(t, err)
			require.Equal(t, text, got)
		}
	})
}

func BenchmarkSealAndOpen(b *testing.B) {
	keys, text := keysOf("k1", 1), strings.Repeat("x", 200)
	for b.Loop() {
		text, _ = keys.Open(keys.Seal(text))
	}
}
