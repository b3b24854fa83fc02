// Package seal encrypts the texts that users store, as text.
//
// A sealed text is "acktable:sealed:", the id of its key, a colon, and base64 of a salt, a check of all that comes
// before, and the output of AES-256-GCM. The check tells it from a text that only looks so. Each text has a key of its
// own, derived with the salt, since GCM allows one key only 2^32 random nonces: three days of busy publishing.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

const (
	// KeySize is the length of a secret, in bytes.
	KeySize = 32

	prefix              = "acktable:sealed:"
	saltSize, checkSize = 16, 8
	headSize            = saltSize + checkSize // which base64 writes with no padding
)

// Keys seals and opens texts. The zero value has no keys, and encrypts nothing.
type Keys struct {
	Secrets map[string][]byte // by id, which is not empty and has no colon
	Use     string            // the id to seal with, or empty for none
}

// Error says that a text needs a key which this process lacks.
type Error struct {
	KeyID string
	wrong bool // it has one with that id
}

func (e *Error) Error() string {
	if e.wrong {
		return fmt.Sprintf("key %q does not decrypt it: either it was encrypted with another secret under that id, "+
			"or it is damaged", e.KeyID)
	}
	return fmt.Sprintf("it is encrypted with key %q, which this process lacks; add that to Encryption.Keys", e.KeyID)
}

// IsError reports whether err wraps an [*Error]. It survives an Unwrap method that panics.
func IsError(err error) (is bool) {
	defer func() { _ = recover() }()
	_, is = errors.AsType[*Error](err)
	return is
}

// Seal returns what to store for a text. With no key in use that is the text itself, unless Open would take it for a
// sealed one. It is then wrapped under the empty id, so that nobody can have a stolen text decrypted by sending it in.
func (k Keys) Seal(text string) string {
	if text == "" || k.Use == "" && !isSealed(text) {
		return text
	}
	head := make([]byte, saltSize, headSize)
	_, _ = rand.Read(head) // it never fails
	head = append(head, check(k.Use, head)...)
	sealed := k.cipher(k.Use, head).Seal(head, nil, []byte(text), nil)
	return prefix + k.Use + ":" + base64.StdEncoding.EncodeToString(sealed)
}

// Open is the reverse of Seal, and returns any other text as it is. Its error is an [*Error].
func (k Keys) Open(stored string) (string, error) {
	id, head, rest := parse(stored)
	if head == nil {
		return stored, nil
	}
	if id != "" && k.Secrets[id] == nil {
		return "", &Error{KeyID: id}
	}
	text, err := base64.StdEncoding.DecodeString(rest)
	if err == nil {
		text, err = k.cipher(id, head).Open(nil, nil, text, nil)
	}
	if err != nil {
		return "", &Error{KeyID: id, wrong: true}
	}
	return string(text), nil
}

// Reseal is Seal, but keeps what is stored if that is already the text under the key in use.
func (k Keys) Reseal(text, stored string) string {
	if was, err := k.Open(stored); err == nil && was == text && KeyID(stored) == k.Use {
		return stored
	}
	return k.Seal(text)
}

// KeyID returns the id of the key that a stored text needs, if any.
func KeyID(stored string) string {
	id, _, _ := parse(stored)
	return id
}

func isSealed(text string) bool {
	_, head, _ := parse(text)
	return head != nil
}

// parse returns a nil head unless the text is sealed.
func parse(text string) (id string, head []byte, rest string) {
	const headChars = headSize / 3 * 4
	text, ok := strings.CutPrefix(text, prefix)
	if !ok {
		return "", nil, ""
	}
	if id, rest, _ = strings.Cut(text, ":"); len(rest) < headChars {
		return "", nil, ""
	}
	head, _ = base64.StdEncoding.DecodeString(rest[:headChars])
	if len(head) != headSize || !bytes.Equal(head[saltSize:], check(id, head[:saltSize])) {
		return "", nil, ""
	}
	return id, head, rest[headChars:]
}

func check(id string, salt []byte) []byte {
	sum := sha256.Sum256(append([]byte(prefix+id+":"), salt...))
	return sum[:checkSize]
}

func (k Keys) cipher(id string, head []byte) cipher.AEAD {
	secret := k.Secrets[id]
	if id == "" {
		secret = make([]byte, KeySize)
	}
	key := must(hkdf.Expand(sha256.New, secret, prefix+id+":"+string(head), KeySize))
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(key))))
}

// must is for calls that fail only on a wrong size of key.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
