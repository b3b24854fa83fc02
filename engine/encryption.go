package engine

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/acktable/acktable/internal/seal"
)

// NoKey is the Encryption.Use of a process that decrypts, and does not encrypt.
const NoKey = "none"

// Encryption keeps bodies, and the inputs, results and signals of workflows, encrypted in the database.
// The zero value encrypts nothing.
type Encryption struct {
	// Keys has every key that something stored may need. An id has 1 to 32 letters, digits, dots, dashes or
	// underscores.
	Keys map[string]Secret `yaml:"keys"`
	// Use is the id of the key to encrypt with, or [NoKey]. It is required if there are Keys.
	Use string `yaml:"use"`
}

// Secret is 32 random bytes in base64 or hex, as from `openssl rand -base64 32`. It does not show in a log.
type Secret string

func (Secret) String() string { return "(secret)" }

// GoString implements [fmt.GoStringer].
func (s Secret) GoString() string { return s.String() }

// MarshalJSON is for structured logs.
func (s Secret) MarshalJSON() ([]byte, error) { return fmt.Appendf(nil, "%q", s.String()), nil }

// LogValue implements [slog.LogValuer].
func (s Secret) LogValue() slog.Value { return slog.StringValue(s.String()) }

// bytes returns nil unless the secret is well formed.
func (s Secret) bytes() []byte {
	text := strings.TrimRight(strings.TrimSpace(string(s)), "=")
	for _, decode := range []func(string) ([]byte, error){
		hex.DecodeString, base64.RawStdEncoding.DecodeString, base64.RawURLEncoding.DecodeString,
	} {
		if secret, err := decode(text); err == nil && len(secret) == seal.KeySize {
			return secret
		}
	}
	return nil
}

var keyID = regexp.MustCompile(`^[\w.-]{1,32}$`)

// validate quotes no malformed id, which may be a secret in the wrong place.
func (c Encryption) validate() error {
	ids := slices.Sorted(maps.Keys(c.Keys))
	for _, id := range ids {
		if !keyID.MatchString(id) || id == NoKey {
			return fmt.Errorf("an id in Encryption.Keys is not valid; use 1 to 32 letters, digits, dots, dashes or "+
				"underscores, other than %q", NoKey)
		}
		if c.Keys[id].bytes() == nil {
			return fmt.Errorf("the secret of key %q is not 32 bytes in base64 or hex; "+
				"make one with `openssl rand -base64 32`", id)
		}
	}
	switch {
	case len(ids) == 0 && cmp.Or(c.Use, NoKey) != NoKey:
		return errors.New("there is a key to use in Encryption, but it has no Keys")
	case len(ids) > 0 && c.Use != NoKey && !slices.Contains(ids, c.Use):
		return fmt.Errorf("the Use of Encryption must be one of %q, or %q to decrypt only", ids, NoKey)
	}
	return nil
}

// keys returns those of a valid config.
func (c Encryption) keys() seal.Keys {
	keys := seal.Keys{Secrets: map[string][]byte{}}
	for id, secret := range c.Keys {
		keys.Secrets[id] = secret.bytes()
	}
	if c.Use != NoKey {
		keys.Use = c.Use
	}
	return keys
}

// reveal decrypts a stored text for an operator. If it cannot, it returns the id of the key in its place.
func (e *Engine) reveal(stored string) (text, missingKey string) {
	text, err := e.keys.Open(stored)
	if err != nil {
		return "", seal.KeyID(stored)
	}
	return text, ""
}

func (a *alerter) Undecryptable(queue, uid, reason string) {
	a.raise(Alert{Kind: AlertMissingKey, Queue: queue, UID: uid,
		Text: fmt.Sprintf("a message of queue %q waits for a key: %.300s", queue, reason)}, "")
}
