package tables

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/acktable/acktable/internal/fault"
)

// CheckText says why text would not come back unchanged from a column of the given
// width, on every database. The error names the text as what and does not quote it.
func CheckText(what, text string, width int) error {
	switch {
	case len(text) > width && (len(text) > width*utf8.UTFMax || utf8.RuneCountInString(text) > width):
		return fault.TooLarge.Errorf("%s is longer than %d characters", what, width)
	case !utf8.ValidString(text):
		return fault.Invalid.Errorf("%s is not valid UTF-8", what)
	case strings.IndexByte(text, 0) >= 0:
		return fault.Invalid.Errorf("%s contains a NUL character", what)
	}
	return nil
}

// CheckName is CheckText for a routing key, queue or lane, which must not be empty.
func CheckName(what, name string) error {
	if name == "" {
		return fault.Invalid.Errorf("%s is empty", what)
	}
	return CheckText(what, name, MaxName)
}

// ErrorText makes any error's text fit the error column.
func ErrorText(err error) string {
	text := fmt.Sprintf("%.*s", MaxError, err) // which survives an Error method that panics
	text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	if text == "" {
		return fmt.Sprintf("%T with no text", err)
	}
	return fmt.Sprintf("%.*s", MaxError, text)
}
